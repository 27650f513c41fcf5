// The key figures, from the table `summary`.

import type { Cell } from "../data/types";
import { h } from "../dom";
import { bytes, count, duration } from "../format";

const FIGURES: [key: string, title: string, format: (value: number) => string][] = [
  ["duration_ns", "Duration", duration],
  ["ranks", "Ranks", count],
  ["spans", "Spans", count],
  ["marks", "Marks", count],
  ["samples", "Samples", count],
  ["cpu_seconds", "CPU time", (seconds) => duration(seconds * 1e9)],
  ["fill_factor_percent", "Fill factor", (share) => `${share.toFixed(1)}%`],
  ["load_balance", "Load balance", (share) => share.toFixed(2)],
  ["parallel_efficiency", "Parallel efficiency", (share) => share.toFixed(2)],
  ["peak_rss_bytes", "Peak memory", bytes],
  ["read_bytes", "Read", bytes],
  ["write_bytes", "Written", bytes],
  ["leak_bytes_per_event", "Growth per event", bytes],
  ["exit_code", "Exit code", String],
  ["exit_signal", "Killed by signal", String],
];

function figure(title: string, value: string, tone = ""): HTMLElement {
  return h(`div.figure.${tone}`, {}, h("span.faint", {}, title), h("strong", {}, value));
}

/** Figures that are zero are left out. `losses` are the rows of the table `health`. */
export function keyFigures(summary: Cell[][], losses: number): HTMLElement {
  const values = new Map(summary.map(([key, value]) => [key, Number(value)]));
  const tiles = FIGURES.map(([key, title, format]) => {
    const value = values.get(key);
    return value ? figure(title, format(value), key.startsWith("exit") ? "bad" : "") : undefined;
  });
  const health =
    losses > 0
      ? figure("Health", `${count(losses)} ${losses > 1 ? "defects" : "defect"}`, "bad")
      : figure("Health", "Nothing lost", "good");
  return h("div.figures", {}, tiles, health);
}
