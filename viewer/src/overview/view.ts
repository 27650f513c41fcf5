import { CardsView, link } from "../charts/page";
import { type Child, fill, h, Loader } from "../dom";
import * as state from "../state";
import { showTable } from "../tables/show";
import type { Context } from "../view";
import { withLinks } from "../widgets/function-link";
import { charts } from "./charts";
import { keyFigures } from "./figures";
import { findingList } from "./findings";
import { rankPicture } from "./ranks";
import { card } from "./verdict";

export class OverviewView extends CardsView {
  constructor(context: Context) {
    super(context, "overview-y");
  }

  /** The verdict reads the whole run, which takes long if that is large. The curves and the timeline do not wait. */
  private showWhatIsReady(curves: HTMLElement): void {
    const { context } = this;
    const toTimeline = () => {
      state.checkpoint();
      context.open("timeline");
    };
    const meanwhile = context.scene.lanes.length > 0 && link("The timeline is ready now.", toTimeline);
    fill(this.element, h("p.notice", {}, "Working out the verdict… ", meanwhile), curves);
  }

  protected async load(): Promise<Child[]> {
    const { context } = this;
    const { source } = context;
    const curves = h("div.charts", {}, charts(context));
    if (!this.element.firstChild) this.showWhatIsReady(curves);
    const overview = await source.overview();
    const figures = new Loader(h("div.key-figures"));
    void figures.show(async () => {
      const [summary, health] = await Promise.all([
        source.table("summary", undefined, 0),
        source.table("health", undefined, 0),
      ]);
      return keyFigures(summary.rows, health.total);
    });
    const { verdict, notes, activities } = overview;
    const linked = (text: string) => withLinks(context, text, overview.functions);
    const [headline, ...rest] = verdict;
    const lines = headline?.blocks.flatMap((block) => (block.kind === "line" ? [block.text] : [])) ?? [];
    return [
      h(
        "div.headline",
        {},
        h("h2", {}, headline?.heading),
        [...lines, ...notes].map((line) => h("p.faint", {}, line)),
      ),
      activities && rankPicture(context, activities),
      findingList(overview, context, linked),
      figures.parent,
      curves,
      h(
        "div.cards",
        {},
        rest.map((section) => card(section, (name) => showTable(context, name), linked)),
      ),
    ];
  }
}
