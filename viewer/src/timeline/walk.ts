// Moves the selection from bar to bar, for those who use no pointer.

import type { Context } from "../view";
import type { Placed } from "./layout";
import { type Direction, RowOfBars } from "./neighbours";
import type { Selected } from "./paint";
import type { Selection } from "./selection";
import type { Stage } from "./stage";

export class Walk {
  /** Keys come faster than tiles, and each must start from where the last one led. */
  private latest = Promise.resolve();

  constructor(
    private readonly context: Context,
    private readonly stage: Stage,
    private readonly selection: Selection,
  ) {}

  /** Whether it had a use for the key. */
  press(key: string): boolean {
    const moves: Record<string, (from: Selected) => Promise<Selected | undefined>> = {
      ArrowLeft: (from) => this.along(from, -1),
      ArrowRight: (from) => this.along(from, 1),
      ArrowUp: (from) => this.across(from, -1),
      ArrowDown: (from) => this.across(from, 1),
    };
    const move = moves[key];
    const { overlays } = this.stage;
    if (key === "Enter" && !overlays.selected) this.go(() => this.firstInView());
    else if (move && overlays.selected) this.go(async () => overlays.selected && move(overlays.selected));
    else return false;
    return true;
  }

  private go(find: () => Promise<Selected | undefined>): void {
    const arrive = (found: Selected | undefined) => {
      if (!found) return;
      this.selection.bar(found);
      this.stage.follow(found);
    };
    this.latest = this.latest.then(find).then(arrive, this.context.complain);
  }

  private row(lane: number, row: number): RowOfBars {
    return new RowOfBars(this.context, lane, row);
  }

  private async along(from: Selected, direction: Direction): Promise<Selected | undefined> {
    const bar = await this.row(from.lane, from.row).next(from, direction);
    return bar && { ...bar, lane: from.lane };
  }

  /** To the first child or to the parent, and where there is none, on to the next lane that has bars. */
  private async across(from: Selected, direction: Direction): Promise<Selected | undefined> {
    const { layout, viewport } = this.stage;
    const time = Math.min(from.end, Math.max(from.start, Math.round(viewport.start)));
    const row = from.row + direction;
    if (row >= 0 && row < (layout.lanes[from.lane]?.rows ?? 0)) {
      const bars = this.row(from.lane, row);
      const bar = await (direction > 0 ? bars.from(time) : bars.nearest(time));
      if (bar && (direction < 0 || bar.start < from.end)) return { ...bar, lane: from.lane };
    }
    const place = layout.place(from.lane);
    return this.onLaneFrom(place && layout.beside(place, direction), direction, time);
  }

  private firstInView(): Promise<Selected | undefined> {
    const { layout, viewport, scroller } = this.stage;
    return this.onLaneFrom(layout.at(scroller.scrollTop), 1, Math.round(viewport.start));
  }

  private async onLaneFrom(first: Placed | undefined, direction: Direction, time: number) {
    for (let place = first; place; place = this.stage.layout.beside(place, direction)) {
      const bar = place.content.rows > 0 && (await this.row(place.source, 0).nearest(time));
      if (bar) return { ...bar, lane: place.source };
    }
    return undefined;
  }
}
