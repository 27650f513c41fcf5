// The sections of the terminal's report, set as cards.

import type { Block, Section } from "../data/types";
import { h } from "../dom";

function cell(text: string, isNumeric: boolean | undefined): HTMLElement {
  if (!isNumeric) return h("td.text", {}, text);
  if (!text.endsWith("%")) return h("td.numeric", {}, text);
  return h("td.numeric.share", { style: `--share:${Math.min(100, Number.parseFloat(text))}%` }, text);
}

function block(shown: Block, openTable: (name: string) => void): HTMLElement {
  switch (shown.kind) {
    case "line":
      return h("p", {}, shown.text);
    case "table": {
      const { columns, rows } = shown;
      const titles = columns.map(({ title, isNumeric }) => h(isNumeric ? "th.numeric" : "th", {}, title));
      const cells = (row: string[]) => row.map((text, at) => cell(text, columns[at]?.isNumeric));
      return h(
        "table.plain",
        {},
        [titles, ...rows.map(cells)].map((row) => h("tr", {}, row)),
      );
    }
    case "figures": {
      const rows = shown.figures.map(({ title, text }) => h("tr", {}, h("th", {}, title), cell(text, false)));
      return h("table.plain", {}, rows);
    }
    case "rest": {
      const link = h("button.link", { onclick: () => openTable(shown.table) }, `the table ${shown.table}`);
      return h("p", {}, `and ${shown.count} more in `, link);
    }
  }
}

export function card(
  { heading, isAlarming, blocks }: Section,
  openTable: (name: string) => void,
): HTMLElement {
  const [title, ...rest] = heading.split(": ");
  return h(
    isAlarming ? "section.card.alarming" : "section.card",
    {},
    h("h2", {}, title, rest.length > 0 && h("span.faint", {}, rest.join(": "))),
    blocks.map((shown) => block(shown, openTable)),
  );
}
