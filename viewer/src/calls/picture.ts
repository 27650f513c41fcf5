// The upper part of the call paths: a flame graph, an outline, or one function's callers beside its callees.

import { type Child, h, notice } from "../dom";
import * as state from "../state";
import type { Context } from "../view";
import { flameGraph } from "../widgets/flame";
import { functionLink } from "../widgets/function-link";
import { keepScroll } from "../widgets/scroll-memory";
import { splitter } from "../widgets/splitter";
import type { Coloring } from "./colors";
import { Outline, type OutlineOptions } from "./outline";
import type { Search } from "./search";
import { type CallNode, type CallTree, keysOf, lineage } from "./tree";
import { Unfolded } from "./unfolded";

export interface PictureOptions {
  context: Context;
  tree: CallTree;
  selected: CallNode;
  colors: Coloring;
  search: Search | undefined;
  select(node: CallNode): void;
  /** Shows what the address now says. */
  restore(): void;
}

export interface Picture {
  content: Child[];
  /** Call it once the content is on the page. */
  start(): void;
}

function flamePicture({ tree, selected, colors, search, select, restore }: PictureOptions): Picture {
  const reveal = (block: ScrollLogicalPosition) => pane.querySelector(".selected")?.scrollIntoView({ block });
  const graph = flameGraph<CallNode>({
    path: lineage(tree.find(state.numbers("widen"))),
    selected: selected.parent && lineage(selected),
    format: tree.format,
    color: colors.of,
    matches: search && (({ family }) => search.matches(family.scope)),
    about: ({ family: { scope } }) => (scope.module ? [["In", scope.module]] : []),
    select(path) {
      select(path.at(-1) ?? tree.root);
      reveal("nearest");
    },
    widen(path) {
      state.checkpoint();
      state.set("widen", keysOf(path.at(-1) ?? tree.root));
      state.set("paths-at", undefined);
      restore();
    },
  });
  const pane = h("div.scroll", {}, graph);
  return { content: [pane], start: () => keepScroll(pane, "paths-at") || reveal("center") };
}

type Own = Pick<OutlineOptions, "top" | "title" | "whenEmpty" | "scrollKey" | "lists">;

/** Outlines of one tree, which share its selection. */
function outlines(options: PictureOptions, atFirst: CallNode[], parts: Own[]): Outline[] {
  const { context, tree, selected, colors, search } = options;
  const unfolded = new Unfolded(selected, atFirst);
  const select = (node: CallNode) => {
    unfolded.follow(node);
    for (const outline of all) outline.mark(node);
    options.select(node);
  };
  const link = ({ name, family: { scope } }: CallNode) =>
    Object.assign(
      functionLink(context, name, { module: scope.module, metric: tree.metric.name, text: "↗" }),
      {
        tabIndex: -1,
        ariaLabel: "Callers and callees",
      },
    );
  const matches = search && (({ family }: CallNode) => search.matches(family.scope));
  const all = parts.map(
    (own) => new Outline({ tree, selected, colors, unfolded, select, link, matches, ...own }),
  );
  return all;
}

function outlinePicture(options: PictureOptions): Picture {
  const { tree, search } = options;
  const { root, shape } = tree;
  // A search leaves only its hits in the lists of functions, and their modules.
  const level = shape === "flat" ? 2 : 1;
  const lists = (node: CallNode): boolean =>
    node.depth < level
      ? node.children.some(lists)
      : node.depth > level || !search || search.matches(node.family.scope);
  // A first look shows more than a list of entries or modules.
  const atFirst =
    shape === "bottom-up" ? [] : root.children.slice(0, search && shape === "flat" ? undefined : 1);
  const own = {
    top: root,
    title: "Scope",
    whenEmpty: "No function has that in its name.",
    scrollKey: "paths-at",
  };
  const all = outlines(options, atFirst, [
    { ...own, lists: search && shape !== "top-down" ? lists : undefined },
  ]);
  return { content: all.map(({ element }) => element), start: () => all[0]?.start() };
}

function functionPicture(options: PictureOptions): Picture {
  const { tree, select } = options;
  const [above, below] = tree.root.children;
  if (!above || !below) {
    const name = state.get("function");
    const text = name
      ? `No call path with a cost in ${tree.metric.name} has ${name}.`
      : "Select a function in another shape, or search for one with /.";
    return { content: [notice(text)], start() {} };
  }
  const [callers, callees] = outlines(
    options,
    [],
    [
      { top: above, title: "Callers", whenEmpty: "Nothing calls it.", scrollKey: "paths-at" },
      {
        top: below,
        title: "Callees",
        whenEmpty: "It calls nothing that has a cost.",
        scrollKey: "callees-at",
      },
    ],
  );
  if (!callers || !callees) return { content: [], start() {} };
  const reselect = () => {
    for (const outline of [callers, callees]) outline.mark(above);
    select(above);
  };
  const title = h(
    "h2.focus",
    {},
    h("button.link", { title: "Show its own source", onclick: reselect }, above.name),
  );
  const divider = splitter(callees.element, {
    edge: "left",
    key: "callees-width",
    label: "Width of the callees",
  });
  const start = () => {
    callers.start();
    callees.start();
  };
  return { content: [title, h("div.side-by-side", {}, callers.element, divider, callees.element)], start };
}

export function picture(options: PictureOptions): Picture {
  const { shape } = options.tree;
  return (shape === "flame" ? flamePicture : shape === "function" ? functionPicture : outlinePicture)(
    options,
  );
}
