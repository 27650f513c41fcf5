// Messages as arrows, from the call that sent each to the call that received it.

import type { Lane, Place } from "../data/types";
import type { Canvas } from "./canvas";
import type { Layout, Placed } from "./layout";
import type { TileCache } from "./tile-cache";

/** More than this many would hide the calls that they join. */
const MOST_ARROWS = 400;

const HEAD_LENGTH = 7;

/** An instant in one row. */
export interface End {
  lane: number;
  row: number;
  time: number;
}

export interface Link {
  from: End;
  to: End;
}

export function drawArrows({ pen, viewport }: Canvas, layout: Layout, links: Link[]): void {
  const [shafts, heads] = [new Path2D(), new Path2D()];
  for (const { from, to } of links) {
    const [first, last] = [layout.rowBox(from.lane, from.row), layout.rowBox(to.lane, to.row)];
    if (!first || !last) continue;
    const [x0, y0] = [viewport.x(from.time), first.top + first.height / 2];
    const [x1, y1] = [viewport.x(to.time), last.top + last.height / 2];
    // A canvas draws nothing of a line that strays very far off it.
    const onCanvas = (x: number, y: number): [number, number] => {
      const kept = Math.max(-20, Math.min(viewport.width + 20, x));
      return [kept, kept === x || x0 === x1 ? y : y0 + ((y1 - y0) * (kept - x0)) / (x1 - x0)];
    };
    shafts.moveTo(...onCanvas(x0, y0));
    shafts.lineTo(...onCanvas(x1, y1));
    const angle = Math.atan2(y1 - y0, x1 - x0);
    heads.moveTo(x1, y1);
    for (const side of [angle - 0.42, angle + 0.42])
      heads.lineTo(x1 - HEAD_LENGTH * Math.cos(side), y1 - HEAD_LENGTH * Math.sin(side));
    heads.closePath();
  }
  pen.stroke(shafts);
  pen.fill(heads);
}

export class MessagePainter {
  /** By track, the lane of its spans. */
  private readonly laneOfTrack = new Map<number | undefined, number>();

  constructor(
    lanes: Lane[],
    private readonly layout: Layout,
    private readonly tiles: TileCache,
  ) {
    lanes.forEach(({ kind, track }, position) => {
      if (kind === "spans") this.laneOfTrack.set(track, position);
    });
  }

  /** The messages in view that the calls of `places` sent or received, unless there are too many. */
  private inView({ viewport }: Canvas, places: Placed[]): Link[] | undefined {
    const links = new Map<number, Link>();
    for (const { source: lane } of places.filter((place) => place.content.kind === "spans")) {
      for (const { tile } of this.tiles.cover(lane, 0, viewport)) {
        if (tile.isCrowded) return undefined;
        for (const { id, sent, received, isSent, row, otherTrack, otherRow } of tile.messages) {
          if (Math.max(sent, received) < viewport.start || Math.min(sent, received) > viewport.end) continue;
          const other = { lane: this.laneOfTrack.get(otherTrack) ?? -1, row: otherRow };
          if (!this.layout.place(other.lane)) continue;
          const [from, to] = isSent ? [{ lane, row }, other] : [other, { lane, row }];
          links.set(id, { from: { ...from, time: sent }, to: { ...to, time: received } });
          if (links.size > MOST_ARROWS) return undefined;
        }
      }
    }
    return [...links.values()];
  }

  /** It returns how many arrows it drew, or nothing if there were too many. Those of `selected` stand out. */
  paint(canvas: Canvas, places: Placed[], selected: Place | undefined): number | undefined {
    const { pen, inks } = canvas;
    const links = this.inView(canvas, places);
    if (!links?.length) return links?.length;
    [pen.strokeStyle, pen.fillStyle, pen.lineWidth] = [inks.text, inks.text, 1];
    pen.globalAlpha = Math.max(0.25, Math.min(0.7, 30 / links.length));
    drawArrows(canvas, this.layout, links);
    pen.globalAlpha = 1;
    const isInSelected = ({ lane, row, time }: End) =>
      lane === selected?.lane && row === selected.row && selected.start <= time && time <= selected.end;
    [pen.strokeStyle, pen.fillStyle, pen.lineWidth] = [inks.accent, inks.accent, 2];
    drawArrows(
      canvas,
      this.layout,
      links.filter(({ from, to }) => isInSelected(from) || isInSelected(to)),
    );
    return links.length;
  }
}
