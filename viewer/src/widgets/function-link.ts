// A function's name as a link to all that is known about it.

import { type NamedFunction, showFunction } from "../calls/show";
import type { Mention } from "../data/types";
import { type Child, h } from "../dom";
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

/** A word that English has too is taken for a function only next to these. */
const BEFORE_A_NAME = /(^|\b(in|from|by|to|calls?|under|called|function) |> )$/;
const AFTER_A_NAME = /^($| \(| at \S+:\d| on rank| [<>←→]|[,.:;)](\s|$))/;

function isNamedAt(text: string, start: number, name: string): boolean {
  const [before, after] = [text.slice(0, start), text.slice(start + name.length)];
  if (/[\w./:-]$/.test(before) || /^(\w|[.:/-]+\w)/.test(after)) return false;
  return !/^[A-Za-z][a-z]*$/.test(name) || (BEFORE_A_NAME.test(before) && AFTER_A_NAME.test(after));
}

/** `text` with a link wherever it names one of `functions`. Of two names that start at one place, the longer wins. */
export function withLinks(context: Context, text: string, functions: Mention[]): Child[] {
  const found = functions.flatMap((mention) => {
    const starts = [];
    for (let at = text.indexOf(mention.text); at >= 0; at = text.indexOf(mention.text, at + 1))
      if (isNamedAt(text, at, mention.text)) starts.push({ at, ...mention });
    return starts;
  });
  const parts: Child[] = [];
  let done = 0;
  for (const { at, text: written, name } of found.sort(
    (a, b) => a.at - b.at || b.text.length - a.text.length,
  )) {
    if (at < done) continue;
    parts.push(text.slice(done, at), functionLink(context, name, { text: written }));
    done = at + written.length;
  }
  return [...parts, text.slice(done)];
}
