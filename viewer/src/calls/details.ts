// The pane below the call paths: the selected node's figures, its source, and its cost on each rank or thread.

import type { LineCosts, Thread } from "../data/types";
import { button, type Child, fill, h, Loader } from "../dom";
import { percent } from "../format";
import type { Context } from "../view";
import { functionLink } from "../widgets/function-link";
import { failure } from "../widgets/retry";
import { keepScroll } from "../widgets/scroll-memory";
import { splitter } from "../widgets/splitter";
import type { Scope } from "./contexts";
import { slotsOf } from "./shapes";
import { placeOf, sourceListing } from "./source";
import { spreadPlot } from "./spread";
import type { CallNode, CallTree } from "./tree";

export class Details {
  private readonly title = h("div.selection");
  private readonly listing = new Loader(h("section.listing-pane"));
  private readonly spread = new Loader(h("section.spread"));
  private readonly divider = splitter(this.spread.parent, {
    edge: "left",
    key: "spread-width",
    label: "Width of the threads",
  });
  private readonly parts = h("div.side-by-side", {}, this.listing.parent, this.divider, this.spread.parent);
  readonly element = h("aside.details", { hidden: true }, this.title, this.parts);
  /** It goes between the call paths and `element`. */
  readonly handle = splitter(this.element, {
    edge: "top",
    key: "details-height",
    label: "Height of the details",
  });
  private threads: Thread[] | undefined;
  private readonly lineCosts = new Map<number, LineCosts>();

  constructor(
    private readonly context: Context,
    private readonly dismiss: () => void,
  ) {
    this.hide();
  }

  hide(): void {
    this.listing.cancel();
    this.spread.cancel();
    this.element.hidden = this.handle.hidden = true;
  }

  show(tree: CallTree, node: CallNode, isWhole: boolean): void {
    if (node === tree.root) {
      this.hide();
      return;
    }
    const place = placeOf(node);
    this.element.hidden = this.handle.hidden = false;
    this.listing.parent.hidden = this.divider.hidden = !place;
    this.element.classList.toggle("brief", !place);
    fill(this.title, this.heading(tree, node, place));
    if (place) void this.showSource(tree, place);
    else this.listing.cancel();
    this.showSpread(tree, node, isWhole);
  }

  private heading(tree: CallTree, node: CallNode, place: Scope | undefined): Child[] {
    const { module } = node.family.scope;
    const figure = (title: string, value: number) =>
      h(
        "span.figure-of",
        {},
        h("span.faint", {}, title),
        ` ${tree.format(value)} (${percent(value, tree.root.total)})`,
      );
    const name = node.isFunction
      ? functionLink(this.context, node.name, { module, metric: tree.metric.name })
      : node.name;
    return [
      h("h2", {}, name),
      h(
        "span.faint.where",
        {},
        [module, !place && node.isFunction && "no source lines"].filter(Boolean).join(" · "),
      ),
      figure("Total", node.total),
      figure("Self", node.own),
      tree.shape !== "function" && button("×", "Close", this.dismiss),
    ];
  }

  private async showSource(tree: CallTree, place: Scope): Promise<void> {
    const { calls } = this.context.source;
    const { id } = tree.metric;
    let isShown = () => false;
    await this.listing.show(async (isCurrent) => {
      isShown = isCurrent;
      try {
        const [excerpts, costs] = await Promise.all([
          calls.excerpts(place.file),
          this.lineCosts.get(id) ?? calls.lines(id),
        ]);
        this.lineCosts.set(id, costs);
        return sourceListing(tree, place, excerpts, costs[place.file] ?? []);
      } catch (error) {
        return failure(error, () => void this.showSource(tree, place));
      }
    });
    const pane = this.listing.parent.querySelector<HTMLElement>(".scroll");
    const line = pane?.querySelector<HTMLElement>("[aria-current]");
    if (pane && isShown() && !keepScroll(pane, "source-at") && line)
      pane.scrollTop = line.offsetTop - pane.clientHeight / 2;
  }

  private showSpread(tree: CallTree, node: CallNode, isWhole: boolean): void {
    const { calls } = this.context.source;
    const again = () => this.showSpread(tree, node, isWhole);
    void this.spread.show(async () => {
      try {
        const slots = slotsOf(tree.data, node.family);
        const [threads, values] = await Promise.all([
          this.threads ?? calls.threads(),
          calls.spread(tree.metric.id, isWhole, slots),
        ]);
        this.threads = threads;
        this.element.classList.toggle("one-thread", threads.length < 2);
        return spreadPlot({ threads, values, total: node.total, format: tree.format }, again);
      } catch (error) {
        return failure(error, again);
      }
    });
  }
}
