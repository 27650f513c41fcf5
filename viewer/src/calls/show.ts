// The ways into the call paths from other views.

import * as state from "../state";
import type { Context } from "../view";

/** The keys of the address that say what is shown in one tree, and mean nothing in another. */
export const PLACE_KEYS = ["node", "widen", "open", "order", "paths-at", "callees-at", "source-at", "nth"];

/** Opens the call paths with `settings`, and with nothing left of an earlier search or selection. */
function go(context: Context, settings: Record<string, string | number[] | undefined>): void {
  state.checkpoint();
  for (const key of [...PLACE_KEYS, "match", "function", "module"]) state.set(key, undefined);
  for (const [key, value] of Object.entries(settings)) state.set(key, value);
  context.open("calls");
}

/** Shows the flame graph of a metric, with the frame selected that `keys` lead to. */
export function showInCalls(context: Context, { metric, keys }: { metric: string; keys?: number[] }): void {
  go(context, { shape: "flame", metric, node: keys });
}

export interface NamedFunction {
  name: string;
  /** Without it, the costliest function of that name is meant. */
  module?: string | undefined;
  /** Without it, the first metric in which the function has a cost is shown. */
  metric?: string | undefined;
}

/** Shows a function's callers and callees, its source at the hottest line, and its cost on each rank. */
export function showFunction(context: Context, { name, module, metric }: NamedFunction): void {
  go(context, { shape: "function", function: name, module, metric });
}
