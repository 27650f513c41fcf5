// One node's value on each rank or thread.

import type { Cell, Thread } from "../data/types";
import { button, type Child, h } from "../dom";
import { count, percent } from "../format";
import * as state from "../state";
import { localGrid } from "../widgets/grid";
import { hideTooltip, pairs, showTooltip } from "../widgets/tooltip";

/** Up to this many values are rows, each with its name and its figure. More are columns. */
const ROW_LIMIT = 16;

/** With more values, a column stands for several neighbours, and shows their lowest and their highest. */
const COLUMN_LIMIT = 128;

const LABELS_BELOW_COLUMNS = 4;

interface Entry {
  name: string;
  value: number;
}

type Format = (value: number) => string;

function entries(threads: Thread[], values: number[], byRank: boolean, hasRanks: boolean): Entry[] {
  const sums = new Map<number | null, Entry>();
  threads.forEach(({ name, rank }, at) => {
    const key = byRank ? rank : at;
    const ofRank = rank === null ? "no rank" : `rank ${rank}`;
    const title = byRank ? ofRank : hasRanks ? `${ofRank}, ${name}` : name;
    sums.set(key, { name: title, value: (sums.get(key)?.value ?? 0) + (values[at] ?? 0) });
  });
  return [...sums.values()];
}

const higher = (a: Entry, b: Entry) => (b.value > a.value ? b : a);
const lower = (a: Entry, b: Entry) => (b.value < a.value ? b : a);

function scale(highest: number, format: Format): HTMLElement {
  return h(
    "div.scale",
    {},
    ["0", format(highest / 2), format(highest)].map((tick) => h("span", {}, tick)),
  );
}

function rowsPlot(all: Entry[], highest: number, format: Format): HTMLElement {
  const row = ({ name, value }: Entry) => [
    h("span.label-of", { title: name }, name),
    h("div.bar", {
      role: "img",
      ariaLabel: `${name}: ${format(value)}`,
      style: `--size:${percent(value, highest)}`,
    }),
    h("span.numeric", {}, format(value)),
  ];
  return h("div.rows-plot", {}, all.flatMap(row), scale(highest, format));
}

function columnsPlot(all: Entry[], highest: number, format: Format): HTMLElement {
  const step = Math.ceil(all.length / COLUMN_LIMIT);
  const columns = Array.from({ length: Math.ceil(all.length / step) }, (_, at) => {
    const some = all.slice(at * step, (at + 1) * step);
    const [high, low] = [some.reduce(higher), some.reduce(lower)];
    const title = some.length > 1 ? `${some[0]?.name} to ${some.at(-1)?.name}` : high.name;
    const told = ({ name, value }: Entry) => `${format(value)} on ${name}`;
    const figures: [string, string][] =
      some.length > 1
        ? [
            ["Highest", told(high)],
            ["Lowest", told(low)],
          ]
        : [["Total", format(high.value)]];
    return h("div.column", {
      role: "img",
      ariaLabel: `${high.name}: ${format(high.value)}`,
      style: `--size:${percent(high.value, highest)};--least:${percent(low.value, highest)}`,
      onpointermove: (event) => showTooltip(event, h("h3", {}, title), pairs(figures)),
    });
  });
  const labels = Array.from({ length: LABELS_BELOW_COLUMNS }, (_, at) =>
    h("span", {}, all[Math.round((at * (all.length - 1)) / (LABELS_BELOW_COLUMNS - 1))]?.name),
  );
  return h(
    "div.columns-plot",
    {},
    scale(highest, format),
    h("div.column-row", { onpointerleave: hideTooltip }, columns),
    h("div.names", {}, labels),
    step > 1 &&
      h("p.faint", {}, `A column stands for ${step}: dark up to the lowest, pale up to the highest.`),
  );
}

function listOf(all: Entry[], unit: string, format: Format): HTMLElement {
  const columns = [
    {
      title: unit === "rank" ? "Rank" : "Thread",
      isNumeric: false,
      show: (at: Cell) => all[Number(at)]?.name,
    },
    { title: "Total", isNumeric: true, show: (value: Cell) => format(Number(value)) },
  ];
  return localGrid(
    columns,
    all.map(({ value }, at) => [at, value]),
    { column: 1, descending: true },
  );
}

export interface Spread {
  threads: Thread[];
  values: number[];
  /** The node's, which the values add up to unless some of its calls are left out. */
  total: number;
  format: Format;
}

export function spreadPlot({ threads, values, total, format }: Spread, redraw: () => void): Child[] {
  const ranks = new Set(threads.map(({ rank }) => rank)).size;
  const unit = ranks > 1 && state.get("per") !== "thread" ? "rank" : "thread";
  const all = entries(threads, values, unit === "rank", ranks > 1);
  const top = all.reduce(higher, { name: "", value: 0 });
  const sum = all.reduce((sum, { value }) => sum + value, 0);
  // As in the tables, the mean is over those that have a value.
  const taking = all.filter(({ value }) => value !== 0).length;
  const mean = sum / (taking || 1);

  const choice = (text: string, title: string, isOn: boolean, key: string, value: string | undefined) => {
    const choose = () => {
      state.set(key, value);
      redraw();
    };
    return Object.assign(button(text, title, choose), { ariaPressed: String(isOn) });
  };
  const units = ["rank", "thread"].map((it) => choice(`${it}s`, `Sum per ${it}`, it === unit, "per", it));
  const isListed = all.length > ROW_LIMIT && state.get("spread") === "list";
  const lister = choice(
    "list",
    "List the values, the highest first",
    isListed,
    "spread",
    isListed ? undefined : "list",
  );
  const plot = (all.length > ROW_LIMIT ? columnsPlot : rowsPlot)(all, top.value, format);
  plot.style.setProperty("--mean", percent(mean, top.value));
  const share = `On ${count(taking)} of ${count(all.length)} ${unit}${all.length > 1 ? "s" : ""}`;
  const figures = `${share} · mean ${format(mean)} (dashed) · highest ${format(top.value)}${top.name && ` on ${top.name}`}`;
  const isPartial = Math.abs(total - sum) > 1e-6 * Math.abs(total);
  return [
    h(
      "div.spread-figures",
      {},
      h("span.faint", {}, figures),
      ranks > 1 && threads.length > ranks && h("span.choices", {}, units),
      all.length > ROW_LIMIT && lister,
    ),
    isPartial &&
      h(
        "p.rest",
        {},
        `These are ${percent(sum, total)} of its total. The rest is in cheaper calls that are left out.`,
      ),
    isListed ? listOf(all, unit, format) : h("div.scroll", {}, plot),
  ];
}
