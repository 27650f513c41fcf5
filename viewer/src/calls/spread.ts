// One node's value on each thread or rank.

import type { Thread } from "../data/types";
import { button, type Child, h } from "../dom";
import { count } from "../format";
import * as state from "../state";
import { hideTooltip, pairs, showTooltip } from "../widgets/tooltip";
import type { CallNode, CallTree } from "./tree";

/** With more values, a column shows the highest of its neighbours. */
const COLUMN_LIMIT = 256;

type Entry = [name: string, value: number];

function entries(threads: Thread[], values: number[], byRank: boolean, hasRanks: boolean): Entry[] {
  const sums = new Map<number | null, Entry>();
  threads.forEach(({ name, rank }, at) => {
    const key = byRank ? rank : at;
    const title = byRank ? `rank ${rank}` : hasRanks ? `rank ${rank}, ${name}` : name;
    sums.set(key, [title, (sums.get(key)?.[1] ?? 0) + (values[at] ?? 0)]);
  });
  return [...sums.values()];
}

export async function spreadPlot(tree: CallTree, node: CallNode, redraw: () => void): Promise<Child[]> {
  const [threads, values] = await Promise.all([
    tree.source.threads(),
    tree.source.spread(tree.address(node)),
  ]);
  const hasRanks = new Set(threads.map(({ rank }) => rank)).size > 1;
  const byRank = hasRanks && state.get("per") === "rank";
  const all = entries(threads, values, byRank, hasRanks);
  const higher = (a: Entry, b: Entry) => (b[1] > a[1] ? b : a);
  const [, highest] = all.reduce(higher, ["", 0]);
  // As in the tables, the mean is over those that have a value.
  const taking = all.filter(([, value]) => value !== 0).length;
  const mean = all.reduce((sum, [, value]) => sum + value, 0) / (taking || 1);
  const height = (value: number) => `${highest > 0 ? (100 * value) / highest : 0}%`;

  const step = Math.ceil(all.length / COLUMN_LIMIT);
  const columns = Array.from({ length: Math.ceil(all.length / step) }, (_, at) => {
    const [name, value] = all.slice(at * step, (at + 1) * step).reduce(higher);
    const onpointermove = (event: PointerEvent) =>
      showTooltip(event, h("h3", {}, name), pairs([["Total", tree.format(value)]]));
    return h("div.column", {
      role: "img",
      ariaLabel: `${name}: ${tree.format(value)}`,
      style: `--height:${height(value)}`,
      onpointermove,
    });
  });
  const choice = (unit: string) => {
    const choose = () => {
      state.set("per", unit);
      redraw();
    };
    return Object.assign(button(`${unit}s`, `Sum per ${unit}`, choose), {
      ariaPressed: String(byRank === (unit === "rank")),
    });
  };
  const unit = `${byRank ? "rank" : "thread"}${all.length > 1 ? "s" : ""}`;
  const figures = `on ${count(taking)} of ${count(all.length)} ${unit} · mean ${tree.format(mean)} · highest ${tree.format(highest)}`;
  return [
    h(
      "h2",
      {},
      h("span.name", {}, node.name),
      h("span.faint", {}, figures),
      hasRanks && h("span.choices", {}, choice("thread"), choice("rank")),
    ),
    h("div.columns-plot", { onpointerleave: hideTooltip, style: `--mean:${height(mean)}` }, columns),
  ];
}
