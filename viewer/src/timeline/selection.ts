// What is selected on the timeline: a span, a mark, a sampled frame or a range.

import type { Area, Interval, Item, ItemKind } from "../data/types";
import { notice } from "../dom";
import * as state from "../state";
import type { Context } from "../view";
import { areaDetails, frameDetails } from "./breakdown";
import { itemDetails } from "./details";
import { RowOfBars } from "./neighbours";
import type { CallWaiting, Selected } from "./paint";
import { Pane } from "./pane";
import type { Stage } from "./stage";

const KEYS = ["span", "mark", "frame", "range"] as const;

function waitingOf({ call, start, lane, row }: Item): CallWaiting | undefined {
  if (!call?.wait || lane === null) return undefined;
  const { time, late } = call.wait;
  const cause = late && late.lane !== null ? { lane: late.lane, row: late.row } : undefined;
  return { start, end: start + time, lane, row, cause };
}

export class Selection {
  readonly pane = new Pane(() => this.clear());

  constructor(
    private readonly context: Context,
    private readonly stage: Stage,
  ) {
    // A range sums only the lanes that are shown.
    stage.onWiden = () => stage.overlays.area && this.area(stage.overlays.area);
  }

  get isEmpty(): boolean {
    return KEYS.every((key) => state.get(key) === undefined);
  }

  /** With `seeks`, the view goes to what the state names. */
  restore(seeks: boolean): void {
    const [[span], [mark], [wait]] = [state.numbers("span"), state.numbers("mark"), state.numbers("wait")];
    const [lane = -1, row = 0, time] = state.numbers("frame");
    const [start, end, first = 0, past = 0] = state.numbers("range");
    if (span !== undefined) this.item("span", span, seeks, wait);
    else if (mark !== undefined) this.item("mark", mark, seeks);
    else if (time !== undefined && this.context.scene.lanes[lane]?.kind === "stacks")
      this.frame(lane, row, time);
    else if (start !== undefined && end !== undefined) this.area({ start, end, first, past });
    else this.clear();
  }

  private become(key: (typeof KEYS)[number] | undefined, value?: number | number[]): void {
    for (const other of [...KEYS, "wait"]) state.set(other, other === key ? value : undefined);
    Object.assign(this.stage.overlays, { selected: undefined, area: undefined, waiting: undefined });
    this.stage.repaint();
  }

  clear(): void {
    this.become(undefined);
    this.pane.hide();
  }

  /** A bar that was found, or clicked at the time `near`. The pane that this opens does not cover it. */
  bar(bar: Selected, near?: number): void {
    const kind = this.context.scene.lanes[bar.lane]?.kind;
    if (kind === "stacks") this.frame(bar.lane, bar.row, Math.round(near ?? bar.start));
    else this.item(kind === "marks" ? "mark" : "span", bar.id, false, near);
    this.stage.overlays.selected = bar;
    this.stage.scrollTo(bar);
  }

  /** The span's wait at the time `near` is chosen, if it has one there. */
  item(kind: ItemKind, id: number, seeks: boolean, near?: number): void {
    const { stage, context } = this;
    const follow = (span: number) => {
      state.checkpoint();
      this.item("span", span, true);
    };
    this.become(kind, id);
    state.set("wait", near === undefined ? undefined : Math.round(near));
    this.pane.show(async (isCurrent) => {
      const item = await context.source.item(kind, id);
      if (!isCurrent()) return [];
      const place = item.lane === null ? undefined : { ...item, id, lane: item.lane };
      const choose = (wait: Interval | undefined) => {
        if (!isCurrent()) return;
        state.set("wait", wait?.start);
        stage.overlays.waiting = wait && place ? { ...place, ...wait } : waitingOf(item);
        stage.repaint();
      };
      Object.assign(stage.overlays, { selected: place, waiting: waitingOf(item) });
      if (place && seeks) stage.reveal(place);
      if (item.waitCount === 0) choose(undefined);
      stage.repaint();
      return itemDetails(context, item, { span: id, near, follow, choose });
    });
  }

  private frame(lane: number, row: number, time: number): void {
    const { stage, context } = this;
    this.become("frame", [lane, row, time]);
    this.pane.show(async (isCurrent) => {
      const frame = await new RowOfBars(context, lane, row).nearest(time);
      if (!frame || !isCurrent()) return notice("No sampled frame is there.");
      state.set("frame", [lane, row, frame.start]);
      stage.overlays.selected = { ...frame, lane };
      stage.repaint();
      return frameDetails(context, frame, lane);
    });
  }

  area(area: Area): void {
    this.become("range", [area.start, area.end, area.first, area.past]);
    this.stage.overlays.area = area;
    const lanes = this.stage.layout.keptRuns(area.first, area.past);
    this.pane.show(() => areaDetails(this.context, area, lanes));
  }
}
