// The functions of a source file that have cost, with the cost of each line.

import type { Excerpt, LineCost } from "../data/types";
import { type Child, fill, h, notice } from "../dom";
import { baseName, count, percent } from "../format";
import type { Scope } from "./contexts";
import { callers, lines } from "./shapes";
import type { CallNode, CallTree } from "./tree";

/** Of more lines, this many around the place are shown until the reader asks for all. */
const LINES_AT_FIRST = 3000;

/** The line to show for a node: that with which a caller calls, else a function's hottest, else where the scope starts. */
export function placeOf({ data, family, isFunction }: CallNode): Scope | undefined {
  const { scope, site, unfold } = family;
  const isKnown = (place: Scope | undefined) => place !== undefined && place.line > 0 && place.path !== "";
  if (unfold === callers && isKnown(site)) return site;
  const contexts = [...new Set(family.shown)].sort((a, b) => a - b);
  const parts = isFunction ? lines(data, { ...family, contexts }) : [];
  const hottestFirst = parts.sort((a, b) => b.total - a.total).map((part) => part.scope);
  return [...hottestFirst, scope, site].find(isKnown);
}

export function sourceListing(
  tree: CallTree,
  place: Scope,
  excerpts: Excerpt[],
  lineCosts: LineCost[],
): Child[] {
  const costs = new Map(lineCosts.map((cost) => [cost.line, cost]));
  const highest = lineCosts.reduce((most, { own }) => Math.max(most, own), 0);
  const texts = new Map(
    excerpts.flatMap(({ firstLine, lines }) => lines.map((text, at) => [firstLine + at, text] as const)),
  );
  const known = [...(texts.size > 0 ? texts : costs).keys()].sort((a, b) => a - b);
  const before = known.filter((line) => line < place.line).length;
  const first = Math.max(0, Math.min(before - LINES_AT_FIRST / 2, known.length - LINES_AT_FIRST));

  const row = (line: number, position: number, shown: number[]) => {
    const { total = 0, own = 0 } = costs.get(line) ?? {};
    const cell = (cost: number) =>
      h("td.numeric", { title: tree.format(cost) }, cost !== 0 && percent(cost, tree.root.total));
    const properties = {
      ariaCurrent: line === place.line ? "location" : null,
      style: `--heat:${highest > 0 ? (32 * own) / highest : 0}%`,
    };
    return h(
      position > 0 && shown[position - 1] !== line - 1 ? "tr.after-gap" : "tr",
      properties,
      cell(total),
      cell(own),
      h("td.numeric.faint", {}, String(line)),
      h("td.code", {}, texts.get(line)),
    );
  };
  const body = h("tbody", {}, known.slice(first, first + LINES_AT_FIRST).map(row));
  const showAll = () => {
    fill(body, known.map(row));
    rest.remove();
    body.querySelector("[aria-current]")?.scrollIntoView({ block: "center" });
  };
  const rest = h(
    "p.rest",
    {},
    `${count(LINES_AT_FIRST)} of ${count(known.length)} lines are shown. `,
    h("button.link", { onclick: showAll }, "Show all"),
  );
  const title = h(
    "th.file",
    { title: place.path },
    `${baseName(place.path)}:${place.line}`,
    h("span.faint", {}, place.path),
  );
  const headings = [...["Total", "Self", "Line"].map((title) => h("th.numeric", {}, title)), title];
  return [
    texts.size === 0 &&
      notice(
        "The text of this file is not at hand. Give its directory with -I, or rewrite its path with -R.",
      ),
    h("div.scroll", {}, h("table.grid.source", {}, h("thead", {}, h("tr", {}, headings)), body)),
    known.length > LINES_AT_FIRST && rest,
  ];
}
