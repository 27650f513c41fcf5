// Values against the time of the whole run: bands that are stacked on each other, and lines above them.

import { h } from "../dom";
import { pairs } from "../widgets/tooltip";
import { AXIS_HEIGHT, columnTime, drawing, paintTimeAxis, type Sheet, timeText } from "./drawing";
import { colorSwatch } from "./page";

const [LEFT, TOP] = [64, 8];

export interface Series {
  name: string;
  color: string;
  /** One for each column. Where nothing was measured, nothing is drawn. */
  values: (number | null)[];
}

export interface TimeChart {
  label: string;
  length: number;
  height: number;
  bands: Series[];
  lines?: Series[];
  format(value: number): string;
  /** The scale's steps are round in a unit that is a power of this: 1024 for bytes. */
  base?: number;
  /** The scale reaches at least this high. */
  least?: number;
  click?(time: [number, number]): void;
}

/** A round step, of which about `count` reach `highest`. */
function roundStep(highest: number, count: number, base: number): number {
  const unit = base ** Math.max(0, Math.floor(Math.log(highest) / Math.log(base)));
  const decade = 10 ** Math.floor(Math.log10(highest / unit / count));
  const factor = [1, 2, 2.5, 5].find((factor) => factor * decade * unit * count >= highest) ?? 10;
  return Math.max(1, factor * decade * unit);
}

export function timeChart(chart: TimeChart): HTMLElement {
  const { length, bands, lines = [], format } = chart;
  const count = Math.max(1, ...[...bands, ...lines].map(({ values }) => values.length));
  const sumAt = (column: number) => bands.reduce((sum, { values }) => sum + (values[column] ?? 0), 0);
  const tops = [...Array.from({ length: count }, (_, at) => sumAt(at)), ...lines.flatMap((it) => it.values)];
  const highest = Math.max(1, chart.least ?? 0, ...tops.map(Number));
  const step = roundStep(highest, chart.height > 150 ? 5 : 2, chart.base ?? 10);

  function paint(sheet: Sheet): void {
    const { pen, inks, width, height } = sheet;
    const x = (column: number) => LEFT + Math.round((column * (width - LEFT)) / count);
    const y = (value: number) => TOP + (1 - value / highest) * (height - AXIS_HEIGHT - TOP);
    pen.textAlign = "right";
    for (let value = 0; value <= highest; value += step) {
      pen.fillStyle = value > 0 ? inks.grid : inks.line;
      pen.fillRect(LEFT, Math.round(y(value)), width, 1);
      pen.fillStyle = inks.faint;
      pen.fillText(format(value).replace(/\.0+ /, " "), LEFT - 6, y(value));
    }
    for (let column = 0; column < count; column++) {
      let below = 0;
      for (const { color, values } of bands) {
        const above = below + (values[column] ?? 0);
        pen.fillStyle = color;
        pen.fillRect(x(column), y(above), x(column + 1) - x(column), y(below) - y(above));
        below = above;
      }
    }
    for (const { color, values } of lines) {
      pen.beginPath();
      values.forEach((value, column) => {
        if (value === null) return;
        if ((values[column - 1] ?? null) === null) pen.moveTo(x(column), y(value));
        for (const edge of [column, column + 1]) pen.lineTo(x(edge), y(value));
      });
      [pen.strokeStyle, pen.lineWidth] = [color, 1.5];
      pen.stroke();
    }
    paintTimeAxis(sheet, LEFT, length);
  }

  function at(x: number, _y: number, width: number) {
    const column = Math.floor(((x - LEFT) / (width - LEFT)) * count);
    if (column < 0 || column >= count) return undefined;
    const time = columnTime(column, count, length);
    const shown = [...lines, ...bands.toReversed()].flatMap(({ name, color, values }) => {
      const value = values[column] ?? null;
      const isTold = value !== null && (value > 0 || bands.length < 2);
      return isTold ? h("p.entry", {}, colorSwatch(color), h("span", {}, name), format(value)) : [];
    });
    const sum = bands.length > 1 && pairs([["In all", format(sumAt(column))]]);
    return { hint: [h("h3", {}, timeText(time)), shown, sum], click: chart.click?.bind(chart, time) };
  }

  return drawing({ label: chart.label, style: `height:${chart.height}px`, paint, at });
}
