// Filtering, sorting and saving tables that are wholly in the page.

import type { Cell, Listing, Sorting } from "./types";

function compare(a: Cell, b: Cell): number {
  if (a === b) return 0;
  return a === null || (b !== null && a < b) ? -1 : 1;
}

export function sorted(rows: Cell[][], sorting: Sorting | undefined): Cell[][] {
  if (!sorting) return rows;
  const { column, descending } = sorting;
  return [...rows].sort((a, b) => compare(a[column] ?? null, b[column] ?? null) * (descending ? -1 : 1));
}

export function listed(columns: string[], rows: Cell[][], { sorting, text = "", metric }: Listing): Cell[][] {
  const [wanted, metrics] = [text.toLowerCase(), metric ? columns.indexOf("metric") : -1];
  const hasText = (cell: Cell) => typeof cell === "string" && cell.toLowerCase().includes(wanted);
  const passes = (row: Cell[]) => (metrics < 0 || row[metrics] === metric) && (!wanted || row.some(hasText));
  return sorted(rows.filter(passes), sorting);
}

/** A quote goes in front of text that a spreadsheet would take for a formula. */
function csvCell(cell: Cell): string {
  const isFormula =
    typeof cell === "string" && /^[=+\-@\t\r]/.test(cell) && !/^[+-][\d.]+(e[+-]?\d+)?$/i.test(cell);
  const text = `${isFormula ? "'" : ""}${cell ?? ""}`;
  return /[",\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

export function csv(columns: string[], rows: Cell[][]): Blob {
  return new Blob(
    [columns, ...rows].map((row) => `${row.map(csvCell).join()}\n`),
    { type: "text/csv" },
  );
}
