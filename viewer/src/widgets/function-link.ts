// A function's name as a link to all that is known about it.

import { type NamedFunction, showFunction } from "../calls/show";
import { h } from "../dom";
import type { Context } from "../view";

/** It is plain text if the profile has no call paths. */
export function functionLink(
  context: Context,
  name: string,
  { module, metric, text = name }: Omit<NamedFunction, "name"> & { text?: string } = {},
): HTMLElement {
  if (context.scene.metrics.length === 0 || name === "") return h("span", {}, text);
  const onclick = (event: Event) => {
    event.preventDefault();
    event.stopPropagation();
    showFunction(context, { name, module, metric });
  };
  const address = new URLSearchParams({ view: "calls", shape: "function", function: name });
  if (module) address.set("module", module);
  if (metric) address.set("metric", metric);
  return h(
    "a.function",
    { href: `#${address}`, title: `Callers, callees and source of ${name}`, onclick },
    text,
  );
}
