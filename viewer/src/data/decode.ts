// The compact forms in which tiles and details travel.

import type {
  Bar,
  Call,
  Field,
  Item,
  Message,
  Point,
  Tile,
  TileKey,
  Wait,
  WireArrow,
  WireBars,
  WireCall,
  WireCurves,
  WireDetails,
  WireField,
  WireWait,
} from "./types";

export type WireTile = WireBars | WireCurves;

export function tileName({ lane, band, shift, index }: TileKey): string {
  return `${lane}.${band}.${shift}.${index}`;
}

export function coarser(key: TileKey): TileKey {
  return { ...key, shift: key.shift + 1, index: Math.floor(key.index / 2) };
}

export function halves(key: TileKey): TileKey[] {
  return [0, 1].map((half) => ({ ...key, shift: key.shift - 1, index: 2 * key.index + half }));
}

function decodeBars(wire: WireBars): Bar[] {
  let [start, id] = [0, 0];
  const unfinished = new Set(wire.unfinished);
  return wire.row.map((row, at) => {
    const count = wire.count[at] ?? 1;
    const unit = count > 1 ? wire.grain : 1;
    start += (wire.start[at] ?? 0) * unit;
    id += wire.id[at] ?? 0;
    const toParent = wire.parent[at];
    return {
      row,
      layer: wire.layer[at] ?? 0,
      start,
      end: start + (wire.length[at] ?? 0) * unit,
      id,
      name: wire.names[wire.name[at] ?? 0] ?? "",
      count,
      busy: (wire.busy[at] ?? 0) / 100,
      parent: toParent ? id - toParent : undefined,
      unfinished: unfinished.has(at),
    };
  });
}

function decodeMessages(arrows: WireArrow[]): Message[] {
  let [id, sent] = [0, 0];
  return arrows.map(([idStep, timeStep, flight, isSent, row, otherTrack, otherRow]) => {
    id += idStep;
    sent += timeStep;
    return { id, sent, received: sent + flight, isSent: isSent === 1, row, otherTrack, otherRow };
  });
}

export function decodeTile(wire: WireTile): Tile {
  if ("row" in wire) {
    const { arrows = [], crowded: isCrowded = false } = wire.messages ?? {};
    return {
      exact: wire.exact,
      bars: decodeBars(wire),
      curves: [],
      messages: decodeMessages(arrows),
      isCrowded,
    };
  }
  const curves = wire.curves.map(({ time: steps, value }): Point[] => {
    let time = 0;
    return steps.map((step, at) => {
      time += step;
      return { time, value: value[at] ?? 0 };
    });
  });
  return { exact: wire.exact, bars: [], curves, messages: [], isCrowded: false };
}

function decodeFields(fields: WireField[], texts: string[]): Field[] {
  return fields.map(([key, value, tone, link]) => ({
    key: texts[key] ?? "",
    text: texts[value] ?? "",
    tone,
    link: link ?? undefined,
  }));
}

/** `origin` is the start of their span. */
export function decodeWaits(
  { waits, texts }: { waits: WireWait[]; texts: string[] },
  origin: number,
): Wait[] {
  return waits.map(([start, ready, end, fields]) => ({
    start: origin + start,
    ready: origin + ready,
    end: origin + end,
    fields: decodeFields(fields, texts),
  }));
}

function decodeCall(wire: WireCall, text: (position: number) => string): Call {
  const { wait } = wire;
  return {
    function: text(wire.function),
    place: text(wire.place),
    wait: wait && {
      ...wait,
      kind: text(wait.kind),
      late: wait.late && { ...wait.late, name: text(wait.late.name) },
      causeFunction: text(wait.causeFunction),
    },
    messages: wire.messages.map(([isSent, span, rank, size, tag]) => ({
      isSent: isSent === 1,
      span,
      rank,
      size,
      tag,
    })),
  };
}

export function decodeItem({ first, items, texts }: WireDetails, id: number): Item {
  const wire = items[id - first];
  if (!wire) throw new Error("There is no such item.");
  const text = (position: number) => texts[position] ?? "";
  return {
    ...wire,
    title: text(wire.title),
    name: text(wire.name),
    category: text(wire.category),
    end: wire.start + wire.length,
    fields: decodeFields(wire.fields, texts),
    waits: decodeWaits({ waits: wire.waits ?? [], texts }, wire.start),
    waitPages: (wire.waitPages ?? []).map((start) => wire.start + start),
    children: (wire.children ?? []).map(([name, count, total, first]) => ({
      name: text(name),
      count,
      total,
      first,
    })),
    unfinished: wire.unfinished ?? false,
    call: wire.call && decodeCall(wire.call, text),
  };
}
