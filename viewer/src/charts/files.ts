// Reading and writing over time, the files that took the most time, and the lines that used one of them.

import { activityColor } from "../activities";
import type { FileChart, FileEntry } from "../data/types";
import { type Child, h } from "../dom";
import { bytes, count, duration } from "../format";
import * as state from "../state";
import { inks, isDark } from "../theme";
import type { Context } from "../view";
import { functionLink } from "../widgets/function-link";
import { showTime } from "./links";
import { CardsView, card, colorSwatch, link, plainTable, tableLink } from "./page";
import { timeChart } from "./time-chart";

function colors(): Record<string, string> {
  const { accent, second, critical } = inks();
  const [open, metadata] = ["io", "sleep"].map((name) => activityColor(name, isDark()));
  return { read: accent, write: second, sync: critical, open: open ?? "", metadata: metadata ?? "" };
}

function legend(entries: [name: string, color: string][]): HTMLElement {
  return h(
    "div.key",
    {},
    entries.map(([name, color]) => h("span", {}, colorSwatch(color), name)),
  );
}

function timeOf({ operations }: FileEntry): number {
  return operations.reduce((sum, [, , , time]) => sum + time, 0);
}

export class FilesView extends CardsView {
  constructor(context: Context) {
    super(context, "files-y");
  }

  protected async load(): Promise<Child[]> {
    const chart = await this.context.source.chart("files");
    if (!chart) return [];
    const chosen = chart.files.find(({ path }) => path === state.get("path")) ?? chart.files[0];
    return [this.rates(chart), chosen && this.sites(chosen), this.files(chart, chosen)];
  }

  private rates({ read, written }: FileChart): Child {
    const { accent, second } = inks();
    const lines = [
      { name: "read", color: accent, values: read },
      { name: "written", color: second, values: written },
    ];
    const chart = timeChart({
      label: "Reading and writing over time",
      length: this.context.scene.duration,
      height: 160,
      bands: [],
      lines,
      format: (value) => `${bytes(value)}/s`,
      base: 1024,
      click: (time) => showTime(this.context, time),
    });
    const key = legend(lines.map(({ name, color }) => [name, color]));
    const isMeasured = [...read, ...written].some((value) => value !== null);
    return isMeasured && card("Reading and writing", "by all ranks, with pipes and sockets", key, chart);
  }

  private sites({ path, sites, moreSites }: FileEntry): HTMLElement {
    const rows = sites.map((site) => [
      site.operation,
      site.function ? functionLink(this.context, site.function) : h("span.faint", {}, "not sampled"),
      site.place,
      count(site.calls),
      site.bytes > 0 ? bytes(site.bytes) : "",
      site.bytes > 0 && site.calls > 0 ? bytes(site.bytes / site.calls) : "",
      duration(site.time),
    ]);
    return card(
      "Lines that use",
      path,
      plainTable(["call", "function", "at", "calls#", "bytes#", "per call#", "time#"], rows),
      moreSites > 0 && h("p", {}, `and ${count(moreSites)} more in `, tableLink(this.context, "file-calls")),
    );
  }

  private files({ files, total }: FileChart, chosen: FileEntry | undefined): HTMLElement {
    const [palette, longest] = [colors(), Math.max(1, ...files.map(timeOf))];
    const row = (file: FileEntry) => {
      const of = (name: string) => file.operations.find(([known]) => known === name) ?? [name, 0, 0, 0];
      const moved = (name: string) => (of(name)[1] > 0 ? [count(of(name)[1]), bytes(of(name)[2])] : ["", ""]);
      const parts = file.operations.map(([name, calls, , time]) =>
        h("i", {
          title: `${name}: ${duration(time)} in ${count(calls)} calls`,
          style: `width:${(100 * time) / longest}%;background:${palette[name]}`,
        }),
      );
      const choose = link(file.path, () => this.go({ path: file.path, "files-y": undefined }));
      choose.ariaCurrent = file === chosen ? "true" : null;
      const kind = file.kind !== "file" && h("span.faint", {}, file.kind);
      const amounts = [count(file.ranks), count(of("open")[1]), ...moved("read"), ...moved("write")];
      return [[choose, kind], ...amounts, duration(timeOf(file)), h("span.parts", {}, parts)];
    };
    return card(
      "Files",
      "summed over the ranks, the slowest first",
      legend(Object.entries(palette)),
      plainTable(
        ["path", "ranks#", "opens#", "reads#", "read#", "writes#", "written#", "time#", "#"],
        files.map(row),
      ),
      total > files.length &&
        h("p", {}, `and ${count(total - files.length)} more in `, tableLink(this.context, "files")),
    );
  }
}
