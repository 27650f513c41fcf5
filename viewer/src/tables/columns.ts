// How the cells of a table are shown: numbers in their units, and spans and functions as links.

import type { Cell, TablePage } from "../data/types";
import { type Child, h } from "../dom";
import { amount, bytes, count, duration, number } from "../format";
import { showOnTimeline } from "../timeline/show";
import type { Context } from "../view";
import { functionLink } from "../widgets/function-link";
import type { Column } from "../widgets/grid";

/** Columns that hold the id of a span. */
const SPAN_COLUMNS = ["span", "cause", "link"];

/** Columns that name a function, each with the column that names its module. */
const FUNCTION_COLUMNS = new Map([
  ["function", "module"],
  ["caller", "caller_module"],
  ["cause_function", ""],
  ["region_function", ""],
]);

/** Columns whose unit is that of their row's metric. */
const METRIC_COLUMNS = [
  "inclusive",
  "exclusive",
  "total",
  "mean",
  "stddev",
  "min",
  "max",
  "interpreter",
  "native",
];

function readable(column: string, cell: number, unit: string | undefined): string {
  if (unit && METRIC_COLUMNS.includes(column)) return amount(cell, unit);
  if (column.endsWith("_ns")) return duration(cell);
  if (column.endsWith("bytes")) return bytes(cell);
  if (!Number.isInteger(cell)) return number(cell);
  return column === "count" ? count(cell) : String(cell);
}

export function columnsOf(context: Context, { columns, rows }: TablePage): Column[] {
  const units = new Map(context.scene.metrics.map(({ name, unit }) => [name, unit]));
  const text = (row: Cell[], column: string) => String(row[columns.indexOf(column)] ?? "");
  const show = (column: string, cell: Cell, row: Cell[]): Child => {
    const metric = text(row, "metric");
    if (typeof cell === "number") {
      if (SPAN_COLUMNS.includes(column) && context.scene.lanes.length > 0)
        return h("button.link", { onclick: () => showOnTimeline(context, { span: cell }) }, String(cell));
      return h("span", { title: String(cell) }, readable(column, cell, units.get(metric)));
    }
    const isFunction = column === "name" && metric !== "" && text(row, "kind") === "function";
    const modules = isFunction ? "module" : FUNCTION_COLUMNS.get(column);
    if (cell === null || modules === undefined) return cell && h("span", { title: cell }, cell);
    return functionLink(context, cell, { module: text(row, modules), metric });
  };
  return columns.map((title, at) => ({
    title,
    isNumeric: rows.some((row) => typeof row[at] === "number"),
    show: (cell, row) => show(title, cell, row),
  }));
}
