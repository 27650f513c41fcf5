// The heap over time, stacked by the call paths that held it.

import { showInCalls } from "../calls/show";
import type { HeapBand, HeapChart } from "../data/types";
import { type Child, h } from "../dom";
import { bytes, count, percent } from "../format";
import * as state from "../state";
import { inks, isDark } from "../theme";
import type { Context } from "../view";
import { functionLink } from "../widgets/function-link";
import { showTime } from "./links";
import { CardsView, card, colorSwatch, link, plainTable, tableLink } from "./page";
import { timeChart } from "./time-chart";

/** Hues for bands that lie on each other, each far from its neighbours'. */
const HUES = [255, 60, 165, 350, 100, 300, 205, 25, 135];

function colorOf(band: HeapBand, position: number): string {
  const [lightness, chroma] = [isDark() ? 0.6 : 0.74, band.function === null ? 0.01 : 0.125];
  return `oklch(${lightness} ${chroma} ${HUES[position] ?? 255})`;
}

function titleOf({ function: name, place, paths }: HeapBand): string {
  if (name === null) return `${count(paths)} other call ${paths > 1 ? "paths" : "path"}`;
  return place ? `${name} at ${place}` : name;
}

export class MemoryView extends CardsView {
  constructor(context: Context) {
    super(context, "memory-y");
  }

  protected async load(): Promise<Child[]> {
    const { context } = this;
    const [rank] = state.numbers("heap");
    const whole = await context.source.chart("memory");
    const heap = rank === undefined ? whole : await context.source.chart("memory", { rank });
    const shown = heap ?? whole;
    if (!whole || !shown) return [];
    const bands = shown.bands.map((band, at) => ({
      name: titleOf(band),
      color: colorOf(band, at),
      values: band.levels,
    }));
    const resident = { name: "Resident memory", color: inks().text, values: shown.resident };
    const hasResident = shown.resident.some((value) => value !== null);
    const chart = timeChart({
      label: "The heap over time",
      length: context.scene.duration,
      height: 300,
      bands,
      lines: hasResident ? [resident] : [],
      format: bytes,
      base: 1024,
      click: (time) => showTime(context, time, heap && rank !== undefined ? [rank] : undefined),
    });
    const remarks = [
      hasResident &&
        "The line is the resident memory, which has code and stacks too, and only pages that were used.",
      shown.isTrimmed && "The bands start from nothing where the trim does.",
      !heap &&
        `This file leaves out the heap of rank ${rank}, so this is that of all. “perfloom view” has it.`,
    ];
    const flame = (title: string, metric: string) =>
      context.scene.metrics.some(({ name }) => name === metric) &&
      link(title, () => showInCalls(context, { metric }));
    return [
      card(
        "Heap over time",
        "by the call path that allocated it",
        h(
          "div.controls",
          {},
          this.rankChoice(whole, rank),
          flame("Flame graph at the peak", whole.peakMetric),
          flame("Flame graph of what is held at the end", whole.liveMetric),
        ),
        chart,
        h("p.faint", {}, remarks.filter(Boolean).join(" ")),
      ),
      this.paths(shown),
    ];
  }

  private rankChoice({ ranks }: HeapChart, chosen: number | undefined): Child {
    const options = ranks.map(([rank, peak]) =>
      h("option", { value: String(rank), selected: rank === chosen }, `Rank ${rank}, peak ${bytes(peak)}`),
    );
    const all = h("option", { value: "" }, `All ${count(ranks.length)} ranks together`);
    const choice = h(
      "select",
      { ariaLabel: "Rank", onchange: () => this.go({ heap: choice.value }) },
      all,
      options,
    );
    return ranks.length > 1 && choice;
  }

  private paths({ bands, peakMetric }: HeapChart): HTMLElement {
    const peak = bands.reduce((sum, band) => sum + band.atPeak, 0);
    const named = (name: string) => functionLink(this.context, name, { metric: peakMetric });
    const row = (band: HeapBand, at: number) => [
      [
        h(
          "div.one-line",
          { title: titleOf(band) },
          colorSwatch(colorOf(band, at)),
          band.function === null ? titleOf(band) : named(band.function),
          band.place && h("span.faint", {}, band.place),
        ),
        h(
          "div.one-line.callers",
          { title: band.callers.join(" < ") },
          band.callers.flatMap((caller, at) => [at > 0 ? " < " : "called from ", named(caller)]),
        ),
      ],
      bytes(band.atPeak),
      percent(band.atPeak, peak),
      bytes(band.atEnd),
      bytes(band.allocated),
    ];
    return card(
      "Call paths",
      `${bytes(peak)} at the peak`,
      plainTable(["call path", "at the peak#", "share#", "at the end#", "allocated#"], bands.map(row)),
      h(
        "p.faint",
        {},
        "Small blocks are sampled, so these are estimates. Every line is in ",
        tableLink(this.context, "allocations"),
        ".",
      ),
    );
  }
}
