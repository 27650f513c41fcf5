// Call paths: a flame graph or a tree, and below it the source and the threads of what is selected.

import type { Metric } from "../data/types";
import { type Child, fill, h } from "../dom";
import { count, percent } from "../format";
import * as state from "../state";
import type { Context, View } from "../view";
import { failure } from "../widgets/retry";
import { SearchBox } from "../widgets/search-box";
import { coloring } from "./colors";
import type { Scope } from "./contexts";
import { Details } from "./details";
import { picture } from "./picture";
import { type Search, search } from "./search";
import type { Shape } from "./shapes";
import { PLACE_KEYS, showInCalls } from "./show";
import { chosenColoring, chosenShape, Toolbar } from "./toolbar";
import { type Anchor, type CallNode, type CallTree, keysOf, lineage } from "./tree";
import { Trees } from "./trees";

function forget(...keys: string[]): void {
  for (const key of keys) state.set(key, undefined);
}

export class CallsView implements View {
  private readonly box = new SearchBox({
    key: "match",
    label: "Find a function",
    onChange: () => {
      forget("nth");
      // These two list only the hits, so their rows are others now.
      if (["bottom-up", "flat"].includes(chosenShape())) forget("paths-at", "open");
      this.restore();
    },
    onEnter: (step) => void this.show((tree) => this.stepToHit(tree, step)),
  });
  private readonly legend = h("div");
  private readonly paths = h("div.paths");
  private readonly toolbar: Toolbar;
  private readonly details: Details;
  private readonly trees: Trees;
  readonly element: HTMLElement;
  /** What is on the screen. */
  private shown: { tree: CallTree; selected: CallNode } | undefined;
  /** The selection of the shape before, so that a visit to a shape without call paths does not lose the path. */
  private anchor: Anchor | undefined;
  private latest = 0;

  constructor(private readonly context: Context) {
    this.trees = new Trees(context);
    this.details = new Details(context, () => this.deselect());
    this.toolbar = new Toolbar(context.scene.metrics, this.box.element, {
      setShape: (shape) => this.setShape(shape),
      showHotPath: () => this.showHotPath(),
      showPeak: ({ name }) => showInCalls(context, { metric: name }),
      restore: () => this.restore(),
    });
    const { element, handle } = this.details;
    const colorKey = h("div.color-key", {}, this.toolbar.colorings, this.legend);
    this.element = h("div.calls", {}, this.toolbar.element, colorKey, this.paths, handle, element);
  }

  restore(): void {
    void this.show();
  }

  press(key: string): boolean {
    if (key === "/") this.box.focus();
    else if (key === "Escape" && this.box.text) this.box.clear();
    else if (key === "Escape") this.deselect();
    else if (key.startsWith("Arrow") && document.activeElement === document.body) {
      const target = this.paths.querySelector<HTMLElement>(".flame, .outline");
      target?.focus({ preventScroll: true });
      target?.dispatchEvent(new KeyboardEvent("keydown", { key }));
    } else return false;
    return true;
  }

  private get isWhole(): boolean {
    return state.get("whole") === "1";
  }

  private chosenTree(metric: Metric): Promise<CallTree> {
    const [shape, name] = [chosenShape(), state.get("function")];
    if (shape !== "function" || !name) return this.trees.inShape(metric, this.isWhole, shape);
    const others = state.get("metric") === metric.name ? [] : this.context.scene.metrics.slice(1);
    return this.trees.ofFunction([metric, ...others], this.isWhole, { name, module: state.get("module") });
  }

  /** `prepare` may change the address once the tree is at hand. Of several calls under way, the last wins. */
  private async show(prepare?: (tree: CallTree) => void): Promise<void> {
    const { metrics } = this.context.scene;
    const metric = metrics.find(({ name }) => name === state.get("metric")) ?? metrics[0];
    if (!metric) return;
    const own = ++this.latest;
    this.toolbar.show(metric);
    this.box.restore();
    this.paths.ariaBusy = "true";
    try {
      const tree = await this.chosenTree(metric);
      if (own === this.latest) prepare?.(tree);
      if (own === this.latest) this.draw(tree);
    } catch (error) {
      if (own !== this.latest) return;
      this.shown = undefined;
      this.details.hide();
      fill(this.legend);
      fill(this.box.status);
      fill(
        this.paths,
        failure(error, () => void this.show(prepare)),
      );
    }
    if (own === this.latest) this.paths.ariaBusy = null;
  }

  private draw(tree: CallTree): void {
    const { context } = this;
    const found = tree.find(state.numbers("node"));
    const selected = found === tree.root && tree.shape === "function" ? (found.children[0] ?? found) : found;
    const colors = coloring(tree.data, chosenColoring());
    const hits = this.box.text ? search(tree, this.box.text) : undefined;
    const select = (node: CallNode) => {
      this.setSelection(node);
      this.shown = { tree, selected: node };
      this.details.show(tree, node, this.isWhole);
    };
    const { content, start } = picture({
      context,
      tree,
      selected,
      colors,
      search: hits,
      select,
      restore: () => this.restore(),
    });
    this.shown = { tree, selected };
    this.toolbar.show(tree.metric);
    fill(this.box.status, hits && this.status(tree, hits));
    const about = [`${tree.format(tree.root.total)} in all`, tree.metric.description]
      .filter(Boolean)
      .join(": ");
    fill(this.legend, colors.legend, h("span.faint.about", { title: about }, about));
    fill(this.paths, this.cutNotice(tree), content);
    this.details.show(tree, selected, this.isWhole);
    start();
  }

  private status(tree: CallTree, { hits, arePaths, total }: Search): string {
    if (hits.length === 0) return "No hits";
    const [nth] = state.numbers("nth");
    const noun = `${arePaths ? "call path" : "function"}${hits.length > 1 ? "s" : ""}`;
    return `${nth ? `${count(nth)} of ` : ""}${count(hits.length)} ${noun}, ${percent(total, tree.root.total)}`;
  }

  private cutNotice({ data: { cut } }: CallTree): Child {
    if (!cut) return false;
    const loadAll = () => {
      state.set("whole", 1);
      this.restore();
    };
    return h(
      "p.rest",
      {},
      `These are the ${count(cut.keptCalls)} costliest of ${count(cut.calls)} calls. The figures of functions and modules count all. `,
      this.context.source.calls.hasMore
        ? h("button.link", { onclick: loadAll }, "Load all")
        : "“perfloom view” shows the rest.",
    );
  }

  private setSelection(node: CallNode): void {
    state.set("node", keysOf(node));
    forget("source-at");
  }

  private deselect(): void {
    if (!this.shown?.selected.parent) return;
    forget("node");
    this.restore();
  }

  private stepToHit(tree: CallTree, step: number): void {
    const { hits } = search(tree, this.box.text);
    const [last = step > 0 ? 0 : 1] = state.numbers("nth");
    const position = (last - 1 + step + hits.length) % hits.length;
    const hit = hits[position];
    if (!hit || !this.box.text) return;
    state.set("nth", position + 1);
    forget("paths-at");
    if (tree.shape === "function") {
      forget("node", "open", "callees-at", "source-at");
      this.focusOn(hit.scope);
      this.restore();
      return;
    }
    const node = tree.locate(hit);
    this.setSelection(node);
    if (!lineage(node).includes(tree.find(state.numbers("widen")))) forget("widen");
  }

  private focusOn(scope: Scope): void {
    state.set("function", scope.name);
    state.set("module", scope.module);
  }

  private selectedAnchor(): Anchor | undefined {
    const { selected } = this.shown ?? {};
    if (!selected?.parent) return undefined;
    const { data, family, context } = selected;
    const kept = this.anchor?.context;
    const isSame =
      kept !== undefined && data.scope(kept) === this.anchor?.scope && family.shown.includes(kept);
    return isSame ? this.anchor : { scope: family.scope, context };
  }

  private setShape(shape: Shape): void {
    if (shape === chosenShape()) return;
    const [anchor, tree] = [this.selectedAnchor(), this.shown?.tree];
    this.anchor = anchor;
    state.set("shape", shape);
    // The metric may have been chosen for a linked function, and the anchor is of that metric.
    if (tree && !state.get("metric")) state.set("metric", tree.metric.name);
    forget(...PLACE_KEYS);
    if (shape === "function" && anchor && tree) {
      const { data } = tree;
      this.focusOn(anchor.context === undefined ? anchor.scope : data.scope(data.frame(anchor.context)));
    }
    void this.show(
      (next) =>
        anchor && next.data === tree?.data && shape !== "function" && this.setSelection(next.locate(anchor)),
    );
  }

  private showHotPath(): void {
    state.set("shape", "top-down");
    forget(...PLACE_KEYS);
    void this.show((tree) => this.setSelection(tree.hottest()));
  }
}
