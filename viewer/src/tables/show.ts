// The way into the tables from other views.

import * as state from "../state";
import type { Context } from "../view";

/** Chooses a table, with nothing left of how the one before was listed. */
export function chooseTable(name: string): void {
  state.set("table", name);
  for (const key of ["sort", "row", "filter", "table-metric", "table-at"]) state.set(key, undefined);
}

export function showTable(context: Context, name: string): void {
  state.checkpoint();
  chooseTable(name);
  context.open("tables");
}
