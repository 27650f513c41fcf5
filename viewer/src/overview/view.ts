import { CardsView, openTable } from "../charts/page";
import { type Child, h } from "../dom";
import type { Context } from "../view";
import { charts } from "./charts";
import { keyFigures } from "./figures";
import { findingList } from "./findings";
import { card } from "./verdict";

export class OverviewView extends CardsView {
  constructor(context: Context) {
    super(context, "overview-y");
  }

  protected async load(): Promise<Child[]> {
    const { context } = this;
    const { source } = context;
    const [{ verdict, findings, notes }, summary, health] = await Promise.all([
      source.overview(),
      source.table("summary", undefined, 0),
      source.table("health", undefined, 0),
    ]);
    const [headline, ...rest] = verdict;
    const lines = headline?.blocks.flatMap((block) => (block.kind === "line" ? [block.text] : [])) ?? [];
    return [
      h(
        "div.headline",
        {},
        h("h2", {}, headline?.heading),
        [...lines, ...notes].map((line) => h("p.faint", {}, line)),
      ),
      findingList(findings, context),
      keyFigures(summary.rows, health.total),
      h("div.charts", {}, charts(context)),
      h(
        "div.cards",
        {},
        rest.map((section) => card(section, (name) => openTable(context, name))),
      ),
    ];
  }
}
