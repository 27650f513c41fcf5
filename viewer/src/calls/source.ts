// The functions of a source file that have cost, with the cost of each line.

import type { SourcePlace } from "../data/types";
import { type Child, h, notice } from "../dom";
import { percent } from "../format";
import type { CallTree } from "./tree";

/** Of more lines, this many around the place are shown. */
const LINES_SHOWN = 3000;

export function baseName(path: string): string {
  return path.slice(path.lastIndexOf("/") + 1);
}

export async function sourceListing(tree: CallTree, place: SourcePlace): Promise<Child[]> {
  const [excerpts, files] = await Promise.all([
    tree.source.excerpts(place.file),
    tree.source.lines(tree.metric.id),
  ]);
  const costs = new Map((files[place.file] ?? []).map((cost) => [cost.line, cost]));
  const highest = [...costs.values()].reduce((most, { own }) => Math.max(most, own), 0);
  const texts = new Map(
    excerpts.flatMap(({ firstLine, lines }) => lines.map((text, at) => [firstLine + at, text] as const)),
  );
  const known = [...(texts.size > 0 ? texts : costs).keys()].sort((a, b) => a - b);
  const before = known.filter((line) => line < place.line).length;
  const first = Math.max(0, before - LINES_SHOWN / 2);
  const lines = known.slice(first, first + LINES_SHOWN);

  const row = (line: number, position: number) => {
    const { total = 0, own = 0 } = costs.get(line) ?? {};
    const cell = (cost: number) =>
      h("td.numeric", { title: tree.format(cost) }, cost !== 0 && percent(cost, tree.root.total));
    const properties = {
      ariaCurrent: line === place.line ? "location" : null,
      style: `--heat:${highest > 0 ? (32 * own) / highest : 0}%`,
    };
    return h(
      position > 0 && lines[position - 1] !== line - 1 ? "tr.after-gap" : "tr",
      properties,
      cell(total),
      cell(own),
      h("td.numeric.faint", {}, String(line)),
      h("td.code", {}, texts.get(line)),
    );
  };
  const headings = [...["Total", "Self", "Line"].map((title) => h("th.numeric", {}, title)), h("th")];
  return [
    h(
      "h2",
      { title: place.path },
      `${baseName(place.path)}${place.line > 0 ? `:${place.line}` : ""}`,
      h("span.faint", {}, place.path),
    ),
    texts.size === 0 &&
      notice(
        "The text of this file is not at hand. Give its directory with -I, or rewrite its path with -R.",
      ),
    h(
      "div.scroll",
      {},
      h("table.grid.source", {}, h("thead", {}, h("tr", {}, headings)), h("tbody", {}, lines.map(row))),
    ),
  ];
}
