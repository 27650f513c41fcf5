// The parts that the details of a selection are made of.

import type { Field } from "../data/types";
import { type Child, h } from "../dom";
import { count } from "../format";
import type { Context } from "../view";
import { functionLink } from "../widgets/function-link";

const TONES = ["", "slow", "very-slow", "doubtful"];

/** A longer text would push the details after it out of sight. */
const LONGEST_TEXT = 160;

/** A long list shows this many more entries at a time. */
const ENTRIES_AT_ONCE = 200;

export type Follow = (span: number) => void;

/** Keeps both ends, as the names of templates differ in either. */
export function abridged(text: string): string {
  return text.length > LONGEST_TEXT ? `${text.slice(0, LONGEST_TEXT - 41)}…${text.slice(-40)}` : text;
}

/** A long text is abridged, and unfolds to all of it. */
export function folded(text: string): Child {
  if (text.length <= LONGEST_TEXT) return text;
  return h("details.long", {}, h("summary", {}, abridged(text)), h("div", {}, text));
}

export function linkToFunction(context: Context, name: string): HTMLElement {
  return functionLink(context, name, { text: abridged(name) });
}

export function spanLink(text: string, span: number, follow: Follow): HTMLElement {
  return h("button.link", { type: "button", onclick: () => follow(span) }, abridged(text));
}

function value({ text, tone, link }: Field, follow: Follow): HTMLElement {
  if (link !== undefined) return h("div", {}, spanLink(text, link, follow));
  const [first, ...rest] = text.split("\n");
  return rest.length > 0
    ? h("details", {}, h("summary", {}, first), h("pre", {}, rest.join("\n")))
    : h(`div.${TONES[tone]}`, {}, folded(text));
}

/** Neighbours with one key are a list. */
export function listed(fields: Field[], follow: Follow): [string, Child[]][] {
  const lines: [string, Child[]][] = [];
  for (const field of fields) {
    if (lines.at(-1)?.[0] !== field.key) lines.push([field.key, []]);
    lines.at(-1)?.[1].push(value(field, follow));
  }
  return lines;
}

/** The first entries, and a button that says how many there are and shows more. */
export function longList<T>(entries: T[], show: (entry: T) => HTMLElement): HTMLElement {
  const list = h("div");
  const showMore = () => {
    const shown = list.childElementCount;
    list.append(...entries.slice(shown, shown + ENTRIES_AT_ONCE).map(show));
    more.hidden = list.childElementCount === entries.length;
    more.textContent = `${count(list.childElementCount)} of ${count(entries.length)} are shown. Show more`;
  };
  const more = h("button.link", { type: "button", onclick: showMore });
  showMore();
  return h("div", {}, list, more);
}

export function column(title: string, ...content: (Child | Child[])[]): HTMLElement {
  return h("section", {}, h("h3", {}, title), ...content);
}
