import { h, Loader } from "../dom";
import * as state from "../state";
import type { Context, View } from "../view";
import { charts } from "./charts";
import { keyFigures } from "./figures";
import { findingList } from "./findings";
import { card } from "./verdict";

export class OverviewView implements View {
  readonly element = h("div.overview");
  private readonly content = new Loader(this.element);

  constructor(private readonly context: Context) {}

  restore(): void {
    const { source } = this.context;
    const openTable = (name: string) => {
      state.checkpoint();
      state.set("table", name);
      for (const key of ["sort", "row"]) state.set(key, undefined);
      this.context.open("tables");
    };
    void this.content.show(async () => {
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
        findingList(findings, this.context),
        keyFigures(summary.rows, health.total),
        h("div.charts", {}, charts(this.context)),
        h(
          "div.cards",
          {},
          rest.map((section) => card(section, openTable)),
        ),
      ];
    });
  }
}
