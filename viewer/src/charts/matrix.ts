// The picture of what each rank sent to each other one. Senders are rows, and receivers are columns.

import type { Flow, Traffic } from "../data/types";
import { h } from "../dom";
import { bytes, count } from "../format";
import { isDark } from "../theme";
import { pairs } from "../widgets/tooltip";
import { drawing, type Sheet } from "./drawing";

/** More cells along a side would be too small to see or to point at. */
const MOST_CELLS = 128;

const [LEFT, TOP] = [58, 38];

/** Values that differ by more than this factor get a logarithmic scale. */
const LINEAR_RANGE = 50;

export type Measure = "bytes" | "count";

/** By positions in the list of ranks. */
export interface Square {
  from: number;
  to: number;
  side: number;
}

/** The cells within a square. Each is a block with `step` ranks along a side, which is a power of two. */
export class Matrix {
  readonly step: number;
  readonly ranks: number[];
  readonly cells = new Map<string, Flow>();

  constructor(
    traffic: Traffic,
    readonly square: Square,
  ) {
    this.ranks = traffic.ranks;
    this.step = Math.max(traffic.step, 2 ** Math.ceil(Math.log2(square.side / MOST_CELLS)));
    let sender = 0;
    traffic.from.forEach((difference, at) => {
      sender += difference;
      const [from, to] = [this.blockOf(sender), this.blockOf(sender + (traffic.to[at] ?? 0))];
      const isWithin = (position: number, first: number) =>
        position >= first && position < first + square.side;
      if (!isWithin(from, square.from) || !isWithin(to, square.to)) return;
      const cell = this.cell(from, to);
      cell.count += traffic.count[at] ?? 0;
      cell.bytes += traffic.bytes[at] ?? 0;
      this.cells.set(`${from} ${to}`, cell);
    });
  }

  private blockOf(position: number): number {
    return position - (position % this.step);
  }

  cell(from: number, to: number): Flow {
    return this.cells.get(`${from} ${to}`) ?? { from, to, count: 0, bytes: 0 };
  }

  /** The ranks of the block that starts at `position`. */
  name(position: number, length = this.step): string {
    const [first, last] = [
      this.ranks[position],
      this.ranks[Math.min(position + length, this.ranks.length) - 1],
    ];
    return first === last ? `rank ${first}` : `ranks ${first}–${last}`;
  }
}

/** From the palest colour of the scale at 0 to the strongest at 1. */
function shade(share: number): string {
  const lightness = isDark() ? 0.42 + 0.46 * share : 0.88 - 0.48 * share;
  return `oklch(${lightness} ${0.07 + 0.09 * share} ${isDark() ? 270 - 170 * share : 200 + 75 * share})`;
}

export function matrixPicture(matrix: Matrix, measure: Measure, click: (cell: Flow) => void): HTMLElement {
  const { square, step, ranks } = matrix;
  const format = measure === "bytes" ? bytes : count;
  const [least, most] = [...matrix.cells.values()].reduce<[number, number]>(
    ([least, most], cell) => [Math.min(least, cell[measure] || least), Math.max(most, cell[measure])],
    [Infinity, 0],
  );
  const isLogarithmic = most > LINEAR_RANGE * least;
  const shareOf = (value: number) =>
    isLogarithmic ? Math.log(Math.max(value, least) / least) / Math.log(most / least) : value / (most || 1);
  const along = Math.ceil(square.side / step);
  const edge = (index: number, width: number) => Math.round((index * (width - LEFT - 1)) / along);

  function paintAxes({ pen, inks, width }: Sheet): void {
    const size = (width - LEFT) / along;
    pen.fillStyle = inks.faint;
    pen.textAlign = "center";
    pen.fillText("to rank", (width + LEFT) / 2, 8);
    pen.save();
    pen.rotate(-Math.PI / 2);
    pen.fillText("from rank", -TOP - (width - LEFT) / 2, 7);
    pen.restore();
    const every = 2 ** Math.max(0, Math.ceil(Math.log2((8 * String(ranks.at(-1)).length + 12) / size)));
    for (let index = 0; index < along; index += every) {
      const [from = "", to = ""] = [square.from, square.to].map((first) => ranks[first + index * step]);
      const middle = edge(index, width) + size / 2;
      pen.textAlign = "center";
      pen.fillText(String(to), LEFT + middle, TOP - 10);
      pen.textAlign = "right";
      pen.fillText(String(from), LEFT - 6, TOP + middle);
    }
  }

  function paint(sheet: Sheet): void {
    const { pen, inks, width } = sheet;
    const size = (width - LEFT) / along;
    paintAxes(sheet);
    pen.strokeStyle = inks.line;
    pen.strokeRect(LEFT - 0.5, TOP - 0.5, edge(along, width) + 1, edge(along, width) + 1);
    pen.textAlign = "center";
    for (const cell of matrix.cells.values()) {
      const [row, column] = [(cell.from - square.from) / step, (cell.to - square.to) / step];
      const [x, y, gap] = [edge(column, width), edge(row, width), size >= 12 ? 1 : 0];
      const share = shareOf(cell[measure]);
      pen.fillStyle = shade(share);
      pen.fillRect(LEFT + x, TOP + y, edge(column + 1, width) - x - gap, edge(row + 1, width) - y - gap);
      pen.fillStyle = share > 0.5 ? inks.surface : inks.text;
      if (size >= 56) pen.fillText(format(cell[measure]), LEFT + x + size / 2, TOP + y + size / 2);
    }
  }

  function at(x: number, y: number, width: number) {
    const index = (offset: number) => Math.floor((offset * along) / (width - LEFT - 1));
    const [row, column] = [index(y - TOP), index(x - LEFT)];
    const cell = matrix.cell(square.from + row * step, square.to + column * step);
    if (Math.min(row, column) < 0 || Math.max(row, column) >= along) return undefined;
    if (Math.max(cell.from, cell.to) >= ranks.length) return undefined;
    const sizes = cell.bytes > 0;
    const fields = pairs([
      sizes && ["Bytes", bytes(cell.bytes)],
      ["Messages", count(cell.count)],
      sizes && ["Mean size", bytes(cell.bytes / cell.count)],
    ]);
    const title = h("h3", {}, `From ${matrix.name(cell.from)} to ${matrix.name(cell.to)}`);
    return { hint: [title, fields], click: () => click(cell) };
  }

  const side = Math.min(600, Math.max(260, 110 * along));
  const canvas = drawing({
    label: "What each rank sent to each other",
    style: `max-width:${side + LEFT}px;aspect-ratio:${side + LEFT}/${side + TOP + 8}`,
    paint,
    at,
  });
  const ramp = h("i.ramp", {
    style: `background:linear-gradient(to right,${[0, 0.25, 0.5, 0.75, 1].map(shade)})`,
  });
  const words = [step > 1 && `a cell sums ${step} × ${step} ranks`, isLogarithmic && "logarithmic"];
  const key = [
    format(isLogarithmic ? least : 0),
    ramp,
    format(most),
    h("span.faint", {}, words.filter(Boolean).join(", ")),
  ];
  return h("div.matrix", {}, canvas, h("div.key", {}, key));
}
