// Each GPU over time, and what ran on the GPUs for longest.

import type { GpuChart, GpuEntry } from "../data/types";
import { type Child, h } from "../dom";
import { bytes, count, duration, number, percent } from "../format";
import { inks } from "../theme";
import { showOnTimeline } from "../timeline/show";
import type { Context } from "../view";
import { around } from "./links";
import { CardsView, card, link, plainTable, tableLink } from "./page";
import { type TimeChart, timeChart } from "./time-chart";

export class GpusView extends CardsView {
  constructor(context: Context) {
    super(context, "gpus-y");
  }

  protected async load(): Promise<Child[]> {
    const chart = await this.context.source.chart("gpus");
    if (!chart) return [];
    const { gpus, total } = chart;
    const cut = `These are the busiest and the least busy ${gpus.length} of ${count(total)} GPUs. All are in `;
    return [
      total > gpus.length && h("p", {}, cut, tableLink(this.context, "gpus"), "."),
      ...gpus.map((gpu) => this.gpu(gpu)),
      chart.kernels.length > 0 && this.kernels(chart),
    ];
  }

  private gpu(gpu: GpuEntry): HTMLElement {
    const { context } = this;
    const { accent, second, faint } = inks();
    const length = context.scene.duration;
    const curve = (
      name: string,
      figure: string,
      band: { color: string; values: (number | null)[] },
      scale: Pick<TimeChart, "format" | "base" | "least">,
    ) => {
      const click = (time: [number, number]) =>
        showOnTimeline(context, { tracks: gpu.tracks, time: around(time, length) });
      const chart = timeChart({
        label: name,
        length,
        height: 104,
        bands: [{ name, ...band }],
        click,
        ...scale,
      });
      return band.values.length > 0 && h("div", {}, h("h3", {}, name, h("span.faint", {}, figure)), chart);
    };
    const room = gpu.capacity === null ? "" : ` of ${bytes(gpu.capacity)}`;
    const watts = (value: number) => `${number(value)} W`;
    const title = gpu.index === null ? "GPU" : `GPU ${gpu.index}`;
    const about = [gpu.name !== title && gpu.name, gpu.rank !== null && `rank ${gpu.rank}`]
      .filter(Boolean)
      .join(", ");
    return card(
      title,
      about,
      h(
        "div.curves",
        {},
        curve(
          "Busy",
          percent(gpu.busyPercent ?? 0, 100),
          { color: accent, values: gpu.busy },
          { format: (value) => `${value}%`, least: 100 },
        ),
        curve(
          "Memory",
          `peak ${bytes(gpu.peakMemory ?? 0)}${room}`,
          { color: second, values: gpu.memory },
          { format: bytes, base: 1024, least: gpu.capacity ?? 0 },
        ),
        curve(
          "Power",
          `mean ${watts(gpu.meanPower ?? 0)}`,
          { color: faint, values: gpu.power },
          { format: watts },
        ),
      ),
    );
  }

  private kernels({ kernels, moreKernels }: GpuChart): HTMLElement {
    const rows = kernels.map(([name, calls, time]) => [
      h(
        "div.one-line",
        { title: name },
        link(name, () => showOnTimeline(this.context, { name })),
      ),
      count(calls),
      duration(time / calls),
      duration(time),
    ]);
    return card(
      "Kernels and copies",
      "summed over the GPUs",
      plainTable(["name", "count#", "mean#", "time#"], rows),
      moreKernels > 0 && h("p", {}, `and ${count(moreKernels)} more in `, tableLink(this.context, "names")),
    );
  }
}
