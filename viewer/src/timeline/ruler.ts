import { instant } from "../format";
import type { Canvas } from "./canvas";
import type { Viewport } from "./viewport";

/** Round times, at least about a hundred pixels apart. */
export function ticks(viewport: Viewport): { step: number; times: number[] } {
  const least = Math.max(1, viewport.perPixel * 100);
  const decade = 10 ** Math.floor(Math.log10(least));
  const step = decade * ([1, 2, 5].find((factor) => decade * factor >= least) ?? 10);
  const first = Math.ceil(viewport.start / step);
  const length = Math.floor(viewport.end / step) - first + 1;
  return { step, times: Array.from({ length }, (_, at) => (first + at) * step) };
}

export function paintRuler({ pen, viewport, inks }: Canvas, height: number): void {
  const { step, times } = ticks(viewport);
  for (const time of times) {
    const x = Math.round(viewport.x(time));
    pen.fillStyle = inks.line;
    pen.fillRect(x, 10, 1, height);
    pen.fillStyle = inks.faint;
    pen.fillText(instant(time, step, viewport.end), x + 5, height / 2 + 3);
  }
  if (viewport.isWhole) return;
  // Where the view lies in the whole run.
  const scale = viewport.width / viewport.whole.end;
  pen.fillStyle = inks.shade;
  pen.fillRect(0, 0, viewport.width, 4);
  pen.fillStyle = inks.accent;
  pen.fillRect(
    Math.min(viewport.start * scale, viewport.width - 4),
    0,
    Math.max(4, viewport.length * scale),
    4,
  );
}
