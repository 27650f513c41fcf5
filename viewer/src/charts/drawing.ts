// A canvas that is drawn again whenever its size changes, and the axis of time below a chart.

import { type Child, h } from "../dom";
import { instant } from "../format";
import { type Inks, inks } from "../theme";
import { sizeCanvas } from "../timeline/paint";
import { ticks } from "../timeline/ruler";
import { Viewport } from "../timeline/viewport";
import { hideTooltip, showTooltip } from "../widgets/tooltip";

export const AXIS_HEIGHT = 20;

export interface Sheet {
  pen: CanvasRenderingContext2D;
  inks: Inks;
  width: number;
  height: number;
}

/** What is at a point of a drawing. */
export interface Spot {
  hint: (Child | Child[])[];
  click?: (() => void) | undefined;
}

export interface Drawing {
  /** For those who cannot see it. */
  label: string;
  style: string;
  paint(sheet: Sheet): void;
  at(x: number, y: number, width: number): Spot | undefined;
}

export function drawing({ label, style, paint, at }: Drawing): HTMLCanvasElement {
  const spot = (event: MouseEvent) => at(event.offsetX, event.offsetY, canvas.clientWidth);
  const canvas = h("canvas.drawing", {
    role: "img",
    ariaLabel: label,
    style,
    onpointermove(event) {
      const found = spot(event);
      canvas.style.cursor = found?.click ? "pointer" : "";
      if (found) showTooltip(event, ...found.hint);
      else hideTooltip();
    },
    onpointerleave: hideTooltip,
    onclick(event) {
      hideTooltip();
      spot(event)?.click?.();
    },
  });
  new ResizeObserver(() => {
    const [pen, width, height] = [sizeCanvas(canvas), canvas.clientWidth, canvas.clientHeight];
    if (pen && width > 0) paint({ pen, inks: inks(), width, height });
  }).observe(canvas);
  return canvas;
}

/** Along the bottom of the sheet, from `left` to its right edge. */
export function paintTimeAxis({ pen, inks, width, height }: Sheet, left: number, length: number): void {
  const viewport = Object.assign(new Viewport(length), { end: Math.max(length, 1), width: width - left });
  const { step, times } = ticks(viewport);
  pen.textAlign = "left";
  for (const time of times) {
    const [x, text] = [left + Math.round(viewport.x(time)), instant(time, step, length)];
    pen.fillStyle = inks.line;
    pen.fillRect(x, height - AXIS_HEIGHT, 1, 14);
    pen.fillStyle = inks.faint;
    if (x + 4 + pen.measureText(text).width <= width) pen.fillText(text, x + 4, height - 9);
  }
}

/** The time that one of `count` columns covers, in a run of that `length`. */
export function columnTime(column: number, count: number, length: number): [number, number] {
  return [Math.floor((column * length) / count), Math.ceil(((column + 1) * length) / count)];
}

export function timeText([start, end]: [number, number]): string {
  return [start, end].map((time) => instant(time, end - start, end)).join(" to ");
}
