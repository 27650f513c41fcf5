// A table whose columns sort when their heading is clicked.

import { sorted } from "../data/rows";
import type { Cell, Sorting } from "../data/types";
import { type Child, fill, h } from "../dom";
import { count } from "../format";

export interface Column {
  title: string;
  isNumeric: boolean;
  show?: (cell: Cell, row: Cell[]) => Child | Child[];
}

export function heading(
  column: Column,
  at: number,
  sorting: Sorting | undefined,
  sort: (by: Sorting) => void,
) {
  const isSorted = sorting?.column === at;
  // The largest numbers are what one looks for first.
  const onclick = () => sort({ column: at, descending: isSorted ? !sorting.descending : column.isNumeric });
  const ariaSort = isSorted ? (sorting.descending ? "descending" : "ascending") : null;
  return h(
    column.isNumeric ? "th.numeric" : "th",
    { ariaSort },
    h("button", { type: "button", onclick }, column.title),
  );
}

export function grid(
  columns: Column[],
  rows: Cell[][],
  sorting: Sorting | undefined,
  sort: (by: Sorting) => void,
) {
  const line = (row: Cell[]) =>
    columns.map(({ isNumeric, show }, at) => {
      const cell = row[at] ?? null;
      return h(isNumeric ? "td.numeric" : "td", {}, show ? show(cell, row) : String(cell ?? ""));
    });
  return h(
    "table.grid",
    {},
    h(
      "thead",
      {},
      h(
        "tr",
        {},
        columns.map((column, at) => heading(column, at, sorting, sort)),
      ),
    ),
    h(
      "tbody",
      {},
      rows.map((row) => h("tr", {}, line(row))),
    ),
  );
}

/**
 * For rows that are all at hand. It shows `step` of them, and as many more each time that the reader asks.
 * `onSort` is told each order, so that a download can follow it.
 */
export function localGrid(
  columns: Column[],
  rows: Cell[][],
  first: Sorting | undefined,
  step = 500,
  onSort?: (rows: Cell[][]) => void,
): HTMLElement {
  const holder = h("div.scroll");
  let limit = step;
  const show = (sorting?: Sorting) => {
    const { scrollTop, scrollLeft } = holder;
    const inOrder = sorted(rows, sorting);
    const showMore = () => {
      limit += step;
      show(sorting);
    };
    const rest =
      rows.length > limit &&
      h(
        "p.rest",
        {},
        `${count(limit)} of ${count(rows.length)} rows are shown. `,
        h("button.link", { onclick: showMore }, `Show ${count(Math.min(step, rows.length - limit))} more`),
      );
    fill(holder, grid(columns, inOrder.slice(0, limit), sorting, show), rest);
    holder.scrollTo(scrollLeft, scrollTop);
    onSort?.(inOrder);
  };
  show(first);
  return holder;
}

export function download(blob: Blob, name: string): void {
  const href = URL.createObjectURL(blob);
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
