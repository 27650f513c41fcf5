// The statistics and the flame graph of a selected range.

import { csv } from "../data/rows";
import type { Bar, Branch, Cell, Interval, LaneRun } from "../data/types";
import { button, type Child, fill, h, notice, reason } from "../dom";
import { count, duration, instant, percent } from "../format";
import type { Context } from "../view";
import { type Frame, flameGraph } from "../widgets/flame";
import { type Column, download, localGrid } from "../widgets/grid";
import { splitter } from "../widgets/splitter";
import { swatch } from "../widgets/tooltip";
import { abridged, linkToFunction } from "./fields";
import { trackName } from "./filter";

const ROWS_AT_ONCE = 500;

interface Node extends Frame<Node>, Branch {}

/** The root first, then a node for each branch. */
function nodes(branches: Branch[]): Node[] {
  const root: Node = { parent: null, name: "all", count: 0, total: 0, waiting: 0, own: 0, children: [] };
  const all = [
    root,
    ...branches.map((branch): Node => ({ ...branch, own: branch.total - branch.waiting, children: [] })),
  ];
  for (const node of all.slice(1)) {
    const parent = all[(node.parent ?? -1) + 1] ?? root;
    parent.children.push(node);
    if (parent === root) root.total += node.total;
    else parent.own = Math.max(0, parent.own - node.total);
  }
  return all;
}

/** The waiting of a sampled frame is time for which there is no sample, so it counts in no total. */
function withoutPauses(branches: Branch[]): Branch[] {
  const all = branches.map((branch) => ({ ...branch }));
  for (const branch of all.toReversed()) {
    const parent = all[branch.parent ?? -1];
    if (parent) parent.waiting += branch.waiting;
    branch.total -= branch.waiting;
    branch.waiting = 0;
  }
  return all;
}

/** Name, self time, total time and count. A name within itself adds to its total once. */
function statistics(root: Node): Cell[][] {
  const sums = new Map<string, { own: number; total: number; count: number; open: number }>();
  const pending = root.children.map((node) => ({ node, isLeaving: false }));
  for (let next = pending.pop(); next; next = pending.pop()) {
    const { node, isLeaving } = next;
    const sum = sums.get(node.name) ?? { own: 0, total: 0, count: 0, open: 0 };
    sums.set(node.name, sum);
    sum.open += isLeaving ? -1 : 1;
    if (isLeaving) continue;
    sum.own += node.own;
    sum.count += node.count;
    if (sum.open === 1) sum.total += node.total;
    pending.push({ node, isLeaving: true });
    for (const child of node.children) pending.push({ node: child, isLeaving: false });
  }
  return [...sums].map(([name, { own, total, count }]) => [name, own, total, count]);
}

function treeView(context: Context, branches: Branch[], isSampled: boolean): Child[] {
  const [root] = nodes(isSampled ? withoutPauses(branches) : branches);
  if (!root) return [];
  const rows = statistics(root).map((row) => row.slice(0, isSampled ? 3 : 4));
  const running = rows.reduce((sum, row) => sum + Number(row[1]), 0);
  const time = (cell: Cell) => duration(Number(cell));
  const named = (name: string) => [swatch(name), isSampled ? linkToFunction(context, name) : abridged(name)];
  const columns: Column[] = [
    { title: "Name", isNumeric: false, show: (name: Cell) => named(String(name)) },
    {
      title: "Self",
      isNumeric: true,
      show: (cell: Cell) => [time(cell), h("span.part", {}, percent(Number(cell), running))],
    },
    { title: "Total", isNumeric: true, show: time },
    { title: "Count", isNumeric: true, show: (cell: Cell) => count(Number(cell)) },
  ].slice(0, isSampled ? 3 : 4);
  let inOrder = rows;
  const table = localGrid(columns, rows, { column: 1, descending: true }, ROWS_AT_ONCE, (sorted) => {
    inOrder = sorted;
  });
  const save = () =>
    download(csv(["name", "self_ns", "total_ns", "count"].slice(0, columns.length), inOrder), "range.csv");
  const graph = h("div.scroll");
  const widen = (path: Node[]) => fill(graph, flameGraph({ path, format: duration, widen }));
  widen([root]);
  const listing = h("div.listing", {}, table, button("Download CSV", "Save these statistics", save));
  return [
    listing,
    splitter(listing, { edge: "right", key: "range-pane", label: "Width of the table" }),
    graph,
  ];
}

function ends({ start, end }: Interval): string {
  return [start, end].map((time) => instant(time, (end - start) / 1000, end)).join(" to ");
}

export async function frameDetails(context: Context, frame: Bar, lane: number): Promise<Child[]> {
  const body = await context.source.breakdown(frame, [{ first: lane, past: lane + 1 }]).then(
    ({ stacks }) => treeView(context, stacks, true),
    (error) => notice(reason(error)),
  );
  const where = `${ends(frame)} on ${trackName(context.scene.lanes, lane)}`;
  return [
    h(
      "h2",
      {},
      swatch(frame.name),
      h("span.name", {}, linkToFunction(context, frame.name)),
      h("span.faint", {}, `on the stack for ${duration(frame.end - frame.start)}, ${where}`),
    ),
    h("div.halves", {}, body),
  ];
}

export async function areaDetails(context: Context, area: Interval, lanes: LaneRun[]): Promise<Child[]> {
  const { spans, stacks } =
    lanes.length > 0 ? await context.source.breakdown(area, lanes) : { spans: [], stacks: [] };
  const body = h("div.halves");
  const trees = [
    { title: "Spans", branches: spans, isSampled: false },
    { title: "Samples", branches: stacks, isSampled: true },
  ].filter((tree) => tree.branches.length > 0);
  const show = (chosen: number) => {
    const tree = trees[chosen];
    fill(
      body,
      tree
        ? treeView(context, tree.branches, tree.isSampled)
        : notice("Nothing ran on these tracks in this range."),
    );
    choices.forEach((choice, at) => {
      choice.ariaPressed = String(at === chosen);
    });
  };
  const choices = trees.map(({ title }, at) =>
    button(title, `Sum the ${title.toLowerCase()}`, () => show(at)),
  );
  show(0);
  return [
    h(
      "h2",
      {},
      `Range of ${duration(area.end - area.start)}`,
      h("span.faint", {}, ends(area)),
      choices.length > 1 && h("span.choices", {}, choices),
    ),
    body,
  ];
}
