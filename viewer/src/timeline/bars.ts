// Bars are set pixel by pixel into one line per row, which is then stretched to the row's height.
// That costs the same for a thousand bars as for one, unlike a rectangle each.

import { pixelColor } from "../color";
import { type Bar, ITEM, type Lane, WAITING } from "../data/types";
import type { Canvas } from "./canvas";
import { caption } from "./captions";
import type { Box } from "./layout";
import type { Piece } from "./tile-cache";

/** How much of its colour a span keeps. */
export const OPACITY = { waiting: 0.2, ready: 0.55, unmatched: 0.16 };

const NARROWEST_LABEL = 22;

/** An unfinished span breaks up into stripes over its last pixels. */
const FRAYED_END = 42;
const STRIPE = 6;

export interface Emphasis {
  dark: boolean;
  /** In lower case. Bars whose names lack it are faded. */
  query: string;
  /** Spans up to this long are not drawn. */
  hideUpTo: number | undefined;
}

export function isHidden(bar: Bar, lane: Lane, hideUpTo: number | undefined): boolean {
  return hideUpTo !== undefined && lane.kind === "spans" && bar.end - bar.start <= hideUpTo;
}

interface Label {
  bar: Bar;
  left: number;
  right: number;
}

interface Row extends Box {
  labels: Label[];
  /** Where many rows share the line: the bar that is in front at each pixel. */
  fronts?: (Bar | undefined)[];
}

export class BarPainter {
  private readonly strip = document.createElement("canvas");
  private image = new ImageData(1, 1);
  private pixels = new Uint32Array();
  private rows: Row[] = [];
  private fronts: (Bar | undefined)[] = [];
  private colors = new Map<string, number>();
  private emphasis: Emphasis = { dark: false, query: "", hideUpTo: undefined };

  /** `mostRows` bounds the rows that `add` will be given. */
  begin(width: number, mostRows: number, emphasis: Emphasis): void {
    if (this.image.width !== width || this.image.height !== mostRows) {
      [this.strip.width, this.strip.height] = [width, mostRows];
      this.image = new ImageData(width, mostRows);
      this.pixels = new Uint32Array(this.image.data.buffer);
      this.fronts = Array.from({ length: width });
    }
    if (emphasis.dark !== this.emphasis.dark || emphasis.query !== this.emphasis.query) this.colors.clear();
    this.pixels.fill(0, 0, this.rows.length * width);
    [this.rows, this.emphasis] = [[], emphasis];
  }

  /** With its alpha. */
  private color(name: string): number {
    let color = this.colors.get(name);
    if (color === undefined) {
      const opacity = name.toLowerCase().includes(this.emphasis.query) ? 1 : OPACITY.unmatched;
      color = pixelColor(name, this.emphasis.dark) | (Math.round(255 * opacity) << 24);
      this.colors.set(name, color);
    }
    return color;
  }

  /** `boxes` are where the rows from `firstRow` on go. */
  add(canvas: Canvas, lane: Lane, pieces: Piece[], firstRow: number, boxes: Box[]): void {
    const firstLine = this.rows.length;
    for (const box of boxes) this.rows.push({ ...box, labels: [] });
    this.draw(canvas, lane, pieces, (row) => (row < firstRow ? Infinity : firstLine + row - firstRow));
  }

  /** All rows go into one box, each in front of those above it. */
  addFlat(canvas: Canvas, lane: Lane, pieces: Piece[], box: Box): void {
    const fronts = this.fronts.fill(undefined);
    const row: Row = { ...box, labels: [], fronts };
    const line = this.rows.push(row) - 1;
    this.draw(canvas, lane, pieces, () => line);
    const ratio = this.image.width / canvas.viewport.width;
    for (let left = 0, right = 1; right <= fronts.length; right++) {
      const bar = fronts[left];
      if (right < fronts.length && (fronts[right] === bar || fronts[right]?.id === bar?.id)) continue;
      if (bar?.count === 1 && right - left >= NARROWEST_LABEL)
        row.labels.push({ bar, left: left / ratio, right: right / ratio });
      left = right;
    }
  }

  private draw({ viewport }: Canvas, lane: Lane, pieces: Piece[], lineOf: (row: number) => number): void {
    const [{ width }, { pixels, rows }] = [this.image, this];
    const [perTime, ratio] = [width / viewport.length, width / viewport.width];
    const thinnest = Math.round(ratio * (lane.kind === "marks" ? 3 : 1));
    for (const piece of pieces) {
      const [from, to] = [Math.max(piece.start, viewport.start), Math.min(piece.end, viewport.end)];
      for (const bar of piece.tile.bars) {
        if (bar.end < from || bar.start >= to) continue;
        const line = lineOf(bar.row);
        if (line >= rows.length) continue;
        if (bar.layer === ITEM && isHidden(bar, lane, this.emphasis.hideUpTo)) continue;
        const exactLeft = (Math.max(bar.start, from) - viewport.start) * perTime;
        const exactRight = (Math.min(bar.end, to) - viewport.start) * perTime;
        const left = Math.floor(exactLeft);
        const isWide = bar.count === 1 && (bar.end - bar.start) * perTime >= 5 * ratio;
        let right = Math.min(width, Math.max(Math.floor(exactRight), isWide ? left : left + thinnest));
        const offset = line * width;
        if (bar.layer !== ITEM) {
          const covered = Math.min(1, (bar.busy * (exactRight - exactLeft) + 0.01) / (right - left));
          const opacity = bar.layer === WAITING ? OPACITY.waiting : OPACITY.ready;
          fade(pixels, offset + left, offset + right, 1 - (isWide ? 1 : covered) * (1 - opacity));
          continue;
        }
        // A hairline sets it apart from the next.
        if (isWide && bar.end < to) right--;
        const color = this.color(bar.name);
        for (let at = offset + left; at < offset + right; at++) pixels[at] = color;
        if (bar.unfinished && isWide && bar.end < to)
          fray(
            pixels,
            offset + Math.max(left, right - Math.round(FRAYED_END * ratio)),
            offset + right,
            ratio,
          );
        const fronts = rows[line]?.fronts;
        if (fronts) for (let at = left; at < right; at++) fronts[at] = bar;
        if (bar.count > 1 && lane.kind !== "marks")
          fade(pixels, offset + left, offset + right, 0.5 + bar.busy / 2);
        else if (lane.kind === "marks") this.labelMark(rows[line], bar, left / ratio, viewport.width);
        else if (!fronts && (isWide || bar.end >= to))
          this.label(rows[line], bar, left / ratio, right / ratio);
      }
    }
  }

  /** A bar that comes with several tiles gets one label. */
  private label(row: Row | undefined, bar: Bar, left: number, right: number): void {
    const last = row?.labels.at(-1);
    if (last?.bar.id === bar.id && last.bar.end >= bar.start) Object.assign(last, { bar, right });
    else row?.labels.push({ bar, left, right });
  }

  /** A mark's name takes the room up to the next mark. */
  private labelMark(row: Row | undefined, bar: Bar, left: number, right: number): void {
    const last = row?.labels.at(-1);
    if (last) last.right = left;
    row?.labels.push({ bar, left: left + 2, right });
  }

  finish({ pen, viewport, inks }: Canvas): void {
    const { width } = this.image;
    this.strip.getContext("2d")?.putImageData(this.image, 0, 0, 0, 0, width, this.rows.length);
    pen.imageSmoothingEnabled = false;
    this.rows.forEach(({ top, height }, line) => {
      pen.drawImage(this.strip, 0, line, width, 1, 0, top, viewport.width, height > 3 ? height - 1 : height);
    });
    pen.fillStyle = inks.text;
    for (const { top, height, labels } of this.rows.filter((row) => row.height > 12)) {
      for (const { bar, left, right } of labels) {
        if (right - left < NARROWEST_LABEL) continue;
        pen.globalAlpha = this.color(bar.name) >>> 24 === 255 ? 1 : 0.4;
        const text = bar.unfinished ? `${bar.name} – unfinished` : bar.name;
        const fitted = caption(pen, text, right - left - 7);
        if (fitted) pen.fillText(fitted, left + 4, top + height / 2);
      }
    }
    pen.globalAlpha = 1;
  }
}

function fade(pixels: Uint32Array, from: number, to: number, factor: number): void {
  for (let at = from; at < to; at++) {
    const pixel = pixels[at] ?? 0;
    pixels[at] = (pixel & 0xffffff) | (((pixel >>> 24) * factor) << 24);
  }
}

/** Cuts gaps into a bar, and fades it towards its end. */
function fray(pixels: Uint32Array, from: number, to: number, ratio: number): void {
  for (let at = from; at < to; at++) {
    const isGap = ((to - at) / ratio) % STRIPE >= STRIPE / 2;
    fade(pixels, at, at + 1, isGap ? 0 : 0.45 + (0.55 * (to - at)) / (to - from));
  }
}
