// The compact forms in which tiles and details travel.

import type {
  Bar,
  Field,
  Item,
  Point,
  Tile,
  TileKey,
  WireBars,
  WireCurves,
  WireDetails,
  WireField,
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
    };
  });
}

export function decodeTile(wire: WireTile): Tile {
  if ("row" in wire) return { exact: wire.exact, bars: decodeBars(wire), curves: [] };
  const curves = wire.curves.map(({ time: steps, value }): Point[] => {
    let time = 0;
    return steps.map((step, at) => {
      time += step;
      return { time, value: value[at] ?? 0 };
    });
  });
  return { exact: wire.exact, bars: [], curves };
}

export function decodeItem({ first, items, texts }: WireDetails, id: number): Item {
  const wire = items[id - first];
  if (!wire) throw new Error("There is no such item.");
  const text = (position: number) => texts[position] ?? "";
  const field = ([key, value, tone, link]: WireField): Field => ({
    key: text(key),
    text: text(value),
    tone,
    link: link ?? undefined,
  });
  return {
    ...wire,
    title: text(wire.title),
    name: text(wire.name),
    category: text(wire.category),
    end: wire.start + wire.length,
    fields: wire.fields.map(field),
    waits: (wire.waits ?? []).map(([start, ready, end, fields]) => ({
      start: wire.start + start,
      ready: wire.start + ready,
      end: wire.start + end,
      fields: fields.map(field),
    })),
    children: (wire.children ?? []).map(([name, count, total, first]) => ({
      name: text(name),
      count,
      total,
      first,
    })),
    moreChildren: wire.moreChildren ?? false,
  };
}
