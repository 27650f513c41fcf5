import { button, h } from "../dom";
import { duration } from "../format";
import * as state from "../state";
import type { Context, View } from "../view";
import { OPACITY } from "./bars";
import { CriticalPathControls } from "./critical";
import { listen, navigate } from "./gestures";
import { Hover } from "./hover";
import { RowOfBars } from "./neighbours";
import { Search } from "./search";
import { Selection } from "./selection";
import { Stage, type Target } from "./stage";
import { Walk } from "./walk";

function legend(): HTMLElement {
  const states = Object.entries({ running: 1, ready: OPACITY.ready, waiting: OPACITY.waiting });
  return h(
    "span.legend",
    {},
    states.flatMap(([name, opacity]) => [h("span.swatch", { style: `opacity:${opacity}` }), name]),
  );
}

export class TimelineView implements View {
  readonly element: HTMLElement;
  private readonly stage: Stage;
  private readonly selection: Selection;
  private readonly search: Search;
  private readonly path: CriticalPathControls;
  private readonly walk: Walk;
  private readonly messages = button("Messages", "Draw an arrow for each message", () =>
    this.toggleMessages(),
  );
  private readonly hidesShort = h("input", { type: "checkbox" });

  constructor(private readonly context: Context) {
    const { height, hideUpTo, hasWaits, hasMessages } = context.scene;
    const stage = new Stage(context);
    const selection = new Selection(context, stage);
    const hover = new Hover(context, stage);
    [this.stage, this.selection] = [stage, selection];
    this.search = new Search(context, stage, selection);
    this.path = new CriticalPathControls(context, stage, selection);
    this.walk = new Walk(context, stage, selection);
    listen(stage, {
      hover: (at) => hover.show(at),
      click: (target) =>
        target?.bar
          ? selection.bar({ ...target.bar, lane: target.place.source }, target.time)
          : selection.clear(),
      doubleClick: (target) => void this.zoomTo(target).catch(context.complain),
      selectArea: (area) => selection.area(area),
    });
    this.hidesShort.onchange = () => {
      state.set("short", this.hidesShort.checked ? undefined : 1);
      this.restoreHiding();
    };

    const fold = (folds: boolean) => () => stage.rearrange(() => stage.layout.foldAll(folds));
    const key = (text: string, title: string, name: string) => button(text, title, () => this.press(name));
    const toolbar = h(
      "div.toolbar",
      {},
      this.search.element,
      this.path.element,
      hasMessages && this.messages,
      h("span.spring"),
      hideUpTo !== null && h("label", {}, this.hidesShort, `Hide spans up to ${duration(hideUpTo)}`),
      hasWaits && legend(),
      h(
        "span.choices",
        {},
        button("Fold", "Fold all tracks", fold(true)),
        button("Unfold", "Unfold all tracks", fold(false)),
      ),
      h(
        "span.choices",
        {},
        key("−", "Zoom out", "s"),
        key("+", "Zoom in", "w"),
        key("Fit", "Show the whole run", "0"),
      ),
    );
    const body = h("div.body", {}, stage.element, this.search.list.bar, this.search.list.element);
    if (height !== null) body.style.flex = `0 0 ${height}px`;
    this.element = h("div.timeline", {}, toolbar, body, selection.pane.bar, selection.pane.element);
  }

  private async zoomTo(target: Target | undefined): Promise<void> {
    const { viewport } = this.stage;
    const bar =
      target?.bar?.count === 1 && target.place.content.kind === "stacks"
        ? await new RowOfBars(this.context, target.place.source, target.bar.row).nearest(target.time)
        : target?.bar;
    viewport.frame(bar ?? viewport.whole, 0.8);
    this.stage.moved();
  }

  private toggleMessages(): void {
    state.set("arrows", state.get("arrows") === "0" ? undefined : 0);
    this.restoreMessages();
  }

  private restoreMessages(): void {
    const isOn = this.context.scene.hasMessages && state.get("arrows") !== "0";
    [this.stage.overlays.showsMessages, this.messages.ariaPressed] = [isOn, String(isOn)];
    this.stage.repaint();
  }

  private restoreHiding(): void {
    this.hidesShort.checked = state.get("short") === undefined;
    this.stage.hideUpTo = (this.hidesShort.checked && this.context.scene.hideUpTo) || undefined;
    this.stage.repaint();
  }

  restore(): void {
    // Another view asks for an item to be sought by naming it along with `seek`.
    const seeks = state.get("seek") !== undefined;
    state.set("seek", undefined);
    this.stage.restore();
    this.restoreHiding();
    this.restoreMessages();
    this.selection.restore(seeks);
    this.search.restore();
    this.stage.restoreScroll();
    void this.path.restore();
  }

  press(key: string): boolean {
    const actions: Record<string, () => unknown> = {
      "/": () => this.search.box.select(),
      Escape: () => (this.selection.isEmpty ? this.search.clear() : this.selection.clear()),
      m: () => this.toggleMessages(),
      c: () => this.path.toggle(),
      "[": () => this.path.step(-1),
      "]": () => this.path.step(1),
    };
    actions[key]?.();
    // Enter belongs to the control that has the focus, and the arrow keys do within the pane.
    const focused = document.activeElement;
    const isOnStage = focused === this.stage.plot || focused === document.body;
    if (key.startsWith("Arrow") && this.selection.pane.element.contains(focused)) return false;
    return (
      key in actions || ((isOnStage || key !== "Enter") && this.walk.press(key)) || navigate(this.stage, key)
    );
  }
}
