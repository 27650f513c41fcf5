// Which lanes are unfolded, and where each lies from the top.

import type { Lane, LaneRun } from "../data/types";
import type { Filter } from "./filter";

/** Above the first row of bars, and below the last. */
const PADDING = 3;

export const THINNEST_ROW = 2;

const HEIGHTS = { heading: 26, usage: 34, curves: 54 };

export interface Box {
  top: number;
  height: number;
}

/**
 * A lane of many rows is `squeezed`, so that its lower rows are thin, until it is `stretched`.
 * A `flat` one has all its rows on one line, with the deepest in front.
 */
type Fit = "whole" | "squeezed" | "stretched" | "flat";

export class Rows {
  /** So many of the first rows have room for names. */
  readonly full: number;
  private readonly tall: number;
  private readonly thin: number;

  constructor(
    private readonly lane: Lane,
    readonly fit: Fit,
  ) {
    this.tall = fit === "flat" ? HEIGHTS.heading - 2 * PADDING : lane.kind === "stacks" ? 16 : 18;
    this.full = fit !== "squeezed" ? lane.rows : !lane.executes ? 0 : lane.kind === "stacks" ? 10 : 5;
    this.thin = lane.rows > 60 ? THINNEST_ROW : lane.executes ? 3 : 5;
  }

  /** From the top of the lane. */
  private top(row: number): number {
    return PADDING + Math.min(row, this.full) * this.tall + Math.max(0, row - this.full) * this.thin;
  }

  box(laneTop: number, row: number): Box {
    if (this.fit === "flat") return { top: laneTop + PADDING, height: this.tall };
    return { top: laneTop + this.top(row), height: this.top(row + 1) - this.top(row) };
  }

  /** With a fraction. It may lie outside the lane's rows. */
  at(y: number): number {
    const below = y - this.top(this.full);
    return this.full + below / (below < 0 ? this.tall : this.thin);
  }

  get height(): number {
    const { kind, rows } = this.lane;
    if (this.fit === "flat") return HEIGHTS.heading;
    return kind in HEIGHTS ? HEIGHTS[kind as keyof typeof HEIGHTS] : Math.max(24, this.top(rows) + PADDING);
  }
}

export interface Placed extends Box {
  /** The lane that gives the place its name. */
  position: number;
  lane: Lane;
  /** The lane that is drawn there. That is the same one, unless a folded lane has a lead. */
  source: number;
  content: Lane;
  rows: Rows;
  /** `undefined` if it has nothing to unfold. */
  isFolded: boolean | undefined;
  /** The folded rank that it belongs to, if it is pinned and shown in spite of that. */
  holder: Placed | undefined;
}

export class Layout {
  shown: Placed[] = [];
  height = 0;
  /** The lanes that are folded or unfolded unlike at the start. */
  toggled = new Set<number>();
  /** The lanes of many rows that show them all at full height. */
  stretched = new Set<number>();
  filter: Filter | undefined;
  /** By lane: where it is, or else the folded lane that holds it. A lane that is filtered out has none. */
  private places: (Placed | undefined)[] = [];

  constructor(readonly lanes: Lane[]) {}

  private isFolded(position: number): boolean | undefined {
    const [lane, next] = [this.lanes[position], this.lanes[position + 1]];
    if (!lane || !next || next.depth <= lane.depth) return undefined;
    const startsFolded = Boolean(lane.collapsed) && !this.filter?.unfolded.has(position);
    return startsFolded !== this.toggled.has(position);
  }

  private add(lane: Lane, position: number, holder: Placed | undefined): Placed {
    const isFolded = holder ? undefined : this.isFolded(position);
    const source = position + ((isFolded && lane.lead) || 0);
    const content = this.lanes[source] ?? lane;
    const hasMany = lane.rows > (lane.kind === "stacks" ? 16 : lane.executes ? 10 : 4);
    const ownFit = !hasMany ? "whole" : this.stretched.has(position) ? "stretched" : "squeezed";
    const rows = new Rows(content, source === position ? ownFit : "flat");
    const { height } = rows;
    const place = { position, lane, source, content, rows, isFolded, holder, top: this.height, height };
    this.shown.push(place);
    this.height += height;
    return place;
  }

  arrange(): void {
    [this.shown, this.places, this.height] = [[], [], 0];
    let holder: Placed | undefined;
    this.lanes.forEach((lane, position) => {
      if (holder && lane.depth <= holder.lane.depth) holder = undefined;
      if (this.filter && !this.filter.kept[position]) {
        this.places.push(undefined);
      } else if (holder && !(lane.pinned && holder.lane.rank !== undefined)) {
        this.places.push(holder);
      } else {
        const place = this.add(lane, position, holder);
        this.places.push(place);
        if (place.isFolded) holder = place;
      }
    });
  }

  private flip(position: number): void {
    if (!this.toggled.delete(position)) this.toggled.add(position);
  }

  toggle(position: number): void {
    this.flip(position);
    this.arrange();
  }

  stretch(position: number): void {
    if (!this.stretched.delete(position)) this.stretched.add(position);
    this.arrange();
  }

  /** Folding folds the ranks if there are several, and else the outermost lanes. */
  foldAll(folds: boolean): void {
    const hasRanks = this.lanes.filter((lane) => lane.rank !== undefined).length > 1;
    this.lanes.forEach(({ depth, rank }, position) => {
      const isOutermost = hasRanks ? rank !== undefined : depth === 0;
      if (this.isFolded(position) === !folds && (!folds || isOutermost)) this.flip(position);
    });
    this.arrange();
  }

  /** Unfolds and stretches as much as it takes to give a row a line of its own, with room for names. */
  reveal(position: number, row: number): void {
    const isHidden = (place: Placed) =>
      place.position !== position && (place.source !== position || place.content.rows > 1);
    for (let place = this.places[position]; place && isHidden(place); place = this.places[position]) {
      this.toggle(place.position);
    }
    const place = this.places[position];
    if (place?.lane.executes && place.rows.fit === "squeezed" && row >= place.rows.full)
      this.stretch(position);
  }

  place(position: number): Placed | undefined {
    return this.places[position];
  }

  /** The shown lane `by` lines below another. */
  beside(place: Placed, by: number): Placed | undefined {
    return this.shown[this.indexAt(place.top) + by];
  }

  /** The position after a shown lane and all that is folded into it. */
  past(place: Placed): number {
    return this.beside(place, 1)?.position ?? this.lanes.length;
  }

  /** Those of the lanes from `first` up to `past` that the filter keeps. */
  keptRuns(first: number, past: number): LaneRun[] {
    const runs: LaneRun[] = [];
    for (let position = Math.max(0, first); position < Math.min(past, this.lanes.length); position++) {
      if (!this.places[position]) continue;
      const last = runs.at(-1);
      if (last?.past === position) last.past++;
      else runs.push({ first: position, past: position + 1 });
    }
    return runs;
  }

  /** Where the lanes from `first` up to `past` are. */
  lanesBox(first: number, past: number): Box | undefined {
    const top = this.places[first] ?? this.shown.find((place) => place.position >= first);
    const bottom = this.shown.findLast((place) => place.position < past);
    return top && bottom && { top: top.top, height: bottom.top + bottom.height - top.top };
  }

  /** Where a row is. In a lane that is folded away, that is all of the lane that holds it. */
  rowBox(position: number, row: number): Box | undefined {
    const place = this.places[position];
    return place?.source === position ? place.rows.box(place.top, row) : place;
  }

  private indexAt(y: number): number {
    let [low, high] = [0, this.shown.length - 1];
    while (low < high) {
      const middle = Math.ceil((low + high) / 2);
      if ((this.shown[middle]?.top ?? 0) <= y) low = middle;
      else high = middle - 1;
    }
    return low;
  }

  /** The nearest, if `y` is above or below all. */
  at(y: number): Placed | undefined {
    return this.shown[this.indexAt(y)];
  }

  within({ top, height }: Box): Placed[] {
    return this.shown.slice(this.indexAt(top), this.indexAt(top + height) + 1);
  }
}
