// What the pointer is over.

import { type Bar, type Item, WAITING } from "../data/types";
import { h } from "../dom";
import { count, duration, instant, percent, quantity } from "../format";
import type { Context } from "../view";
import { hideTooltip, pairs, showTooltip, swatch } from "../widgets/tooltip";
import { valueAt } from "./curves";
import { abridged } from "./fields";
import { causeOf } from "./mpi-call";
import type { Stage, Target } from "./stage";

/** A pointer that only passes over a span does not ask for its details. */
const DETAILS_DELAY_MS = 60;

const CHILDREN_SHOWN = 6;

export class Hover {
  private timer: number | undefined;
  private latest: PointerEvent | undefined;
  private known: { id: number; item: Item } | undefined;

  constructor(
    private readonly context: Context,
    private readonly stage: Stage,
  ) {}

  /** Without a pointer, it hides what it showed. */
  show(at?: PointerEvent): void {
    clearTimeout(this.timer);
    this.latest = at;
    const target = at && this.stage.target(at);
    const content = target && (target.bar ? this.ofBar(target, target.bar) : this.ofCurves(target));
    this.stage.plot.style.cursor = target?.bar ? "pointer" : "";
    if (at && content) showTooltip(at, content);
    else hideTooltip();
  }

  private fetchDetails(id: number): void {
    const arrived = (item: Item) => {
      this.known = { id, item };
      this.show(this.latest);
    };
    // Without the details, the tile's own figures stay.
    this.timer = setTimeout(
      () => this.context.source.item("span", id).then(arrived, () => {}),
      DETAILS_DELAY_MS,
    );
  }

  private ofBar({ place, time, wait }: Target, bar: Bar): HTMLElement[] {
    const title = (text: string) => h("h3", {}, swatch(bar.name), abridged(text));
    const { kind } = place.content;
    if (bar.count > 1) {
      const covered =
        kind !== "marks" && `${Math.round(100 * bar.busy)}% of ${duration(bar.end - bar.start)}`;
      return [
        title(`${count(bar.count)} items`),
        pairs([
          [covered ? "Longest" : "First", abridged(bar.name)],
          covered !== false && ["Covering", covered],
        ]),
      ];
    }
    if (kind === "marks")
      return [title(bar.name), pairs([["At", instant(bar.start, this.stage.viewport.perPixel)]])];
    if (kind === "stacks")
      return [
        title(bar.name),
        pairs([[wait ? "Off its core at" : "On the stack at", instant(time, this.stage.viewport.perPixel)]]),
      ];

    const item = this.known?.id === bar.id ? this.known.item : undefined;
    if (!item) this.fetchDetails(bar.id);
    const figure = (part: number) =>
      `${duration(part)} (${percent(part, this.context.scene.duration)} of the run)`;
    const parent = item?.fields.find((field) => field.key === "Caller");
    const children = (item?.children ?? [])
      .slice(0, CHILDREN_SHOWN)
      .map((child) =>
        h("div", {}, `${count(child.count)} × ${abridged(child.name)}, ${duration(child.total)}`),
      );
    const unlisted = (item?.children.length ?? 0) - children.length;
    const callWait = item?.call?.wait ?? undefined;
    return [
      title(item?.title ?? bar.name),
      pairs([
        ["Total", `${bar.unfinished ? "unfinished after " : ""}${figure(bar.end - bar.start)}`],
        item && ["Self", figure(item.own)],
        wait && [wait.layer === WAITING ? "Waiting here" : "Ready here", duration(wait.end - wait.start)],
        callWait && ["Waited", duration(callWait.time)],
        callWait && callWait.causeRank !== null && ["Cause", causeOf(callWait, abridged)],
        parent && ["Parent", abridged(parent.text)],
        children.length > 0 && ["Children", [...children, unlisted > 0 && `and ${count(unlisted)} more`]],
      ]),
    ];
  }

  private ofCurves({ place, time }: Target): HTMLElement[] | undefined {
    const { tiles, viewport } = this.stage;
    const { source: position, content: lane } = place;
    if (!lane.scale) return undefined;
    const { unit, curves } = lane.scale;
    const tile = tiles.cover(position, 0, viewport).find((piece) => time < piece.end)?.tile;
    const values = curves.map(([name, joining], at): [string, string] | false => {
      const value = valueAt(tile?.curves[at] ?? [], joining, time);
      return value !== undefined && [name, quantity(value, unit, this.context.scene.bits)];
    });
    return [
      h("h3", {}, lane.name, h("span.faint", {}, `at ${instant(time, viewport.perPixel)}`)),
      pairs(values),
    ];
  }
}
