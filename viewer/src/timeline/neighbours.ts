// Finds single bars in a row, however small they are on the screen, by going down through the tiles.

import { halves } from "../data/decode";
import { type Bar, BUCKETS, ITEM, type Tile, type TileKey } from "../data/types";
import type { Context } from "../view";

export type Direction = 1 | -1;

export class RowOfBars {
  private readonly root: TileKey;

  constructor(
    private readonly context: Context,
    lane: number,
    private readonly row: number,
  ) {
    const { rootShift, rowsPerBand } = context.scene;
    this.root = { lane, band: Math.floor(row / rowsPerBand), shift: rootShift, index: 0 };
  }

  /** The first bar in that direction that `isWanted`, of those that reach `time` or lie beyond it. */
  private async seek(
    time: number,
    direction: Direction,
    isWanted: (bar: Bar) => boolean,
    key = this.root,
    coarser?: Tile,
  ): Promise<Bar | undefined> {
    const [tile] = await this.context.source.tiles([key]);
    if (!tile) return undefined;
    // A file gives the coarser tile again where it has no finer one.
    const isFinest = tile === coarser || key.shift === 0;
    const bucket = 2 ** key.shift;
    const reaches = (start: number, end: number) => (direction > 0 ? end >= time : start <= time);
    const candidates = tile.bars.filter(
      (bar) =>
        bar.row === this.row &&
        bar.layer === ITEM &&
        (bar.count === 1 || isFinest ? isWanted(bar) : reaches(bar.start - bucket, bar.end + bucket)),
    );
    const first = candidates.at(direction > 0 ? 0 : -1);
    if (!first || first.count === 1 || isFinest) return first;
    const length = (BUCKETS * bucket) / 2;
    for (const half of direction > 0 ? halves(key) : halves(key).reverse()) {
      if (!reaches(half.index * length, (half.index + 1) * length)) continue;
      const found = await this.seek(time, direction, isWanted, half, tile);
      if (found) return found;
    }
    return undefined;
  }

  private endingAfter(time: number): Promise<Bar | undefined> {
    return this.seek(time, 1, (bar) => bar.end > time || bar.start >= time);
  }

  private startingBefore(time: number): Promise<Bar | undefined> {
    return this.seek(time, -1, (bar) => bar.start < time);
  }

  /** A sampled frame is cut at the edges of tiles, so its pieces are joined again. */
  private async whole(piece: Bar | undefined): Promise<Bar | undefined> {
    if (!piece || this.context.scene.lanes[this.root.lane]?.kind !== "stacks") return piece;
    const bar = { ...piece };
    while (bar.start % BUCKETS === 0) {
      const before = await this.startingBefore(bar.start);
      if (before?.id !== bar.id || before.end < bar.start) break;
      bar.start = before.start;
    }
    while (bar.end % BUCKETS === 0) {
      const after = await this.endingAfter(bar.end);
      if (after?.id !== bar.id || after.start > bar.end || after.end <= bar.end) break;
      bar.end = after.end;
    }
    return bar;
  }

  /** The bar at `time`, or else the closest to it. */
  async nearest(time: number): Promise<Bar | undefined> {
    const after = await this.endingAfter(time);
    if (after && after.start <= time) return this.whole(after);
    const before = await this.startingBefore(time);
    return this.whole(before && (!after || time - before.end < after.start - time) ? before : after);
  }

  /** The first bar that ends after `time`. */
  async from(time: number): Promise<Bar | undefined> {
    return this.whole(await this.endingAfter(time));
  }

  /** The bar after or before another. Ids put in order those that have no length and share a time. */
  async next(from: Pick<Bar, "start" | "end" | "id">, direction: Direction): Promise<Bar | undefined> {
    const edge = direction > 0 ? from.end : from.start;
    const isBeyond = (bar: Bar) =>
      (direction > 0 ? bar.start >= edge : bar.end <= edge) &&
      direction * (bar.start - from.start || bar.end - from.end || bar.id - from.id) > 0;
    return this.whole(await this.seek(edge, direction, isBeyond));
  }
}
