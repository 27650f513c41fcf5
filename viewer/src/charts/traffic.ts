// Who sent how much to whom: the matrix, which can be entered down to single ranks, and the heaviest pairs.

import type { Flow, Traffic } from "../data/types";
import { button, type Child, h } from "../dom";
import { bytes, count, percent } from "../format";
import * as state from "../state";
import { showOnTimeline } from "../timeline/show";
import type { Context } from "../view";
import { Matrix, type Measure, matrixPicture, type Square } from "./matrix";
import { CardsView, card, link, plainTable, tableLink } from "./page";

/** A click on a block leads to a square with so many blocks along a side. */
const BLOCKS_ENTERED = 8;

/** No square is made smaller than this, so that a pair is seen among its neighbours. */
const LEAST_SIDE = 32;

function sum(values: number[]): number {
  return values.reduce((sum, value) => sum + value, 0);
}

/** What the matrix does not hold. */
function remarks({
  withoutSender,
  withoutSize,
  collectiveBytes,
  shareNotKept,
  bytes: sizes,
}: Traffic): Child[] {
  const notKept = `In ${percent(shareNotKept, 1)} of the run MPI calls were only counted. The matrix has the messages of the rest.`;
  return [
    shareNotKept > 0 && notKept,
    collectiveBytes > 0 &&
      `Collective operations have no pairs. The ranks put ${bytes(collectiveBytes)} into them.`,
    withoutSender > 0 && `${count(withoutSender)} messages of unknown senders are left out.`,
    withoutSize > 0 && sum(sizes) > 0 && `${count(withoutSize)} messages have no known size.`,
  ].map((text) => text && h("p.faint", {}, text));
}

export class TrafficView extends CardsView {
  constructor(context: Context) {
    super(context, "communication-y");
  }

  protected async load(): Promise<Child[]> {
    const { source } = this.context;
    const whole = await source.chart("communication");
    if (!whole) return [];
    const [from = 0, to = 0, side = 0] = state.numbers("square");
    const isPart = side >= 1 && side < whole.ranks.length;
    const square = isPart ? { from, to, side } : { from: 0, to: 0, side: whole.ranks.length };
    const finer = isPart && whole.step > 1 ? await source.chart("communication", square) : undefined;
    const matrix = new Matrix(finer ?? whole, square);
    const isCoarse = isPart && whole.step > 1 && !finer;
    const hasSizes = sum(whole.bytes) > 0;
    const measure: Measure = hasSizes && state.get("measure") !== "count" ? "bytes" : "count";

    const choice = (title: string, wanted: Measure) =>
      Object.assign(
        button(title, `Colour by ${title.toLowerCase()}`, () => this.go({ measure: wanted })),
        { ariaPressed: String(measure === wanted) },
      );
    const hint =
      matrix.step > 1
        ? "Click a cell to see its ranks apart."
        : "Click a cell to see its two ranks on the timeline.";
    const controls = h(
      "div.controls",
      {},
      hasSizes && h("span.choices", {}, choice("Bytes", "bytes"), choice("Messages", "count")),
      isPart && link("Show all ranks", () => this.go({ square: undefined })),
      h("span.faint", {}, isCoarse ? "This file has no finer cells. “perfloom view” has them." : hint),
    );
    const picture = matrixPicture(matrix, measure, (cell) =>
      matrix.step > 1 ? this.enter(matrix, cell) : this.showPair(matrix.ranks, cell),
    );
    const about = isPart && `from ${matrix.name(from, side)} to ${matrix.name(to, side)}`;
    return [
      h(
        "div.beside",
        {},
        card(`${measure === "bytes" ? "Bytes" : "Messages"} between ranks`, about, controls, picture),
        this.heaviest(whole),
      ),
    ];
  }

  private showPair(ranks: number[], { from, to }: Flow): void {
    showOnTimeline(this.context, { ranks: [...new Set([from, to])].flatMap((at) => ranks[at] ?? []) });
  }

  private enter({ step, ranks, square }: Matrix, cell: Flow): void {
    const side = Math.min(square.side, Math.max(LEAST_SIDE, BLOCKS_ENTERED * step));
    const first = (position: number) => {
      const last = Math.ceil((ranks.length - side) / step) * step;
      return Math.max(0, Math.min(last, position - Math.floor(side / 2 / step) * step));
    };
    const entered: Square = { from: first(cell.from), to: first(cell.to), side };
    this.go({ square: [entered.from, entered.to, entered.side] });
  }

  private heaviest(traffic: Traffic): HTMLElement {
    const { ranks, heaviest, pairs } = traffic;
    const total = sum(traffic.bytes);
    const rows = heaviest.map((flow) => [
      link(`${ranks[flow.from]} → ${ranks[flow.to]}`, () => this.showPair(ranks, flow)),
      count(flow.count),
      ...(total > 0 ? [bytes(flow.bytes), percent(flow.bytes, total)] : []),
    ]);
    const amount = `${total > 0 ? `${bytes(total)} in ` : ""}${count(sum(traffic.count))} messages`;
    return card(
      "Heaviest pairs",
      `of ${count(pairs)}, with ${amount}`,
      plainTable(["ranks", "messages#", ...(total > 0 ? ["bytes#", "share#"] : [])], rows),
      pairs > heaviest.length &&
        h("p", {}, `and ${count(pairs - heaviest.length)} more in `, tableLink(this.context, "messages")),
      remarks(traffic),
    );
  }
}
