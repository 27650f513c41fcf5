// The sections of the terminal's report, set as cards.

import type { Block, Section } from "../data/types";
import { type Child, h } from "../dom";

/** Makes links of the functions that a text names. */
export type Linker = (text: string) => Child[];

/** What these columns name is no function, though one may have the same name. */
const UNLINKED_COLUMNS = [
  "at",
  "category",
  "command",
  "group",
  "host",
  "kind",
  "module",
  "mostly",
  "path",
  "state",
];

function cell(text: string, isNumeric: boolean | undefined, linked?: Linker): HTMLElement {
  if (!isNumeric) return h("td.text", {}, linked?.(text) ?? text);
  if (!text.endsWith("%")) return h("td.numeric", {}, text);
  return h("td.numeric.share", { style: `--share:${Math.min(100, Number.parseFloat(text))}%` }, text);
}

function block(shown: Block, openTable: (name: string) => void, linked: Linker): HTMLElement {
  switch (shown.kind) {
    case "line":
      return h("p", {}, linked(shown.text));
    case "table": {
      const { columns, rows } = shown;
      const titles = columns.map(({ title, isNumeric }) => h(isNumeric ? "th.numeric" : "th", {}, title));
      const linkers = columns.map(({ title }) => (UNLINKED_COLUMNS.includes(title) ? undefined : linked));
      const cells = (row: string[]) => row.map((text, at) => cell(text, columns[at]?.isNumeric, linkers[at]));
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
  linked: Linker,
): HTMLElement {
  const [title, ...rest] = heading.split(": ");
  return h(
    isAlarming ? "section.card.alarming" : "section.card",
    {},
    h("h2", {}, title, rest.length > 0 && h("span.faint", {}, rest.join(": "))),
    blocks.map((shown) => block(shown, openTable, linked)),
  );
}
