// Draws the lanes that are on the screen, and nothing of the others.

import type { Area, Interval, Place, Scene, Step } from "../data/types";
import { duration } from "../format";
import { drawArrows, MessagePainter } from "./arrows";
import { BarPainter, type Emphasis } from "./bars";
import type { Canvas } from "./canvas";
import { paintCurves } from "./curves";
import { type Box, type Layout, type Placed, THINNEST_ROW } from "./layout";
import { ticks } from "./ruler";
import type { Piece, TileCache } from "./tile-cache";
import type { Viewport } from "./viewport";

/** A folded rank shows no rows below these bands. */
const FLAT_BANDS = 2;

export interface Selected extends Place {
  id: number;
}

/** The part of the selected span that is a wait, and the row of the call that ended it. */
export interface CallWaiting extends Place {
  cause?: { lane: number; row: number } | undefined;
}

/** What is drawn over the lanes. */
export interface Overlays {
  selected: Selected | undefined;
  waiting: CallWaiting | undefined;
  showsMessages: boolean;
  area: Area | undefined;
  path: Step[];
  step: Step | undefined;
}

/** Clears a canvas and fits it to its element, with a pen that counts in CSS pixels. */
export function sizeCanvas(canvas: HTMLCanvasElement): CanvasRenderingContext2D | null {
  const [width, height] = [canvas.clientWidth, canvas.clientHeight].map((size) =>
    Math.round(size * devicePixelRatio),
  );
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  const pen = canvas.getContext("2d");
  pen?.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  pen?.clearRect(0, 0, canvas.clientWidth, canvas.clientHeight);
  if (pen)
    Object.assign(pen, {
      font: `11px ${getComputedStyle(canvas).fontFamily}`,
      textBaseline: "middle",
      textRendering: "optimizeSpeed",
    });
  return pen;
}

/** The left edge and the width, kept near the canvas. */
function extent(viewport: Viewport, { start, end }: Interval): [number, number] {
  const clamp = (time: number) => Math.max(-10, Math.min(viewport.width + 10, viewport.x(time)));
  return [clamp(start), clamp(end) - clamp(start)];
}

export class Painter {
  private readonly bars = new BarPainter();

  private readonly messages: MessagePainter;

  constructor(
    private readonly scene: Scene,
    private readonly layout: Layout,
    private readonly tiles: TileCache,
  ) {
    this.messages = new MessagePainter(scene.lanes, layout, tiles);
  }

  /**
   * `screen` is the part of the layout that the canvas shows.
   * It returns how many messages it drew, or nothing if there were too many.
   */
  paint(canvas: Canvas, screen: Box, emphasis: Emphasis, overlays: Overlays): number | undefined {
    const { pen, viewport, inks } = canvas;
    const places = this.layout.within(screen);
    pen.fillStyle = inks.grid;
    for (const time of ticks(viewport).times) pen.fillRect(Math.round(viewport.x(time)), 0, 1, screen.height);
    pen.translate(0, -screen.top);
    this.bars.begin(pen.canvas.width, Math.ceil(screen.height / THINNEST_ROW) + 4, emphasis);
    for (const place of places) {
      const isHeading = place.content.kind === "heading";
      pen.fillStyle = isHeading ? inks.shade : inks.grid;
      pen.fillRect(
        0,
        isHeading ? place.top : place.top + place.height - 1,
        viewport.width,
        isHeading ? place.height : 1,
      );
      const { content, source, rows } = place;
      if (content.scale) paintCurves(canvas, place, content, this.tiles.cover(source, 0, viewport));
      else if (rows.fit === "flat") this.addFlatBars(canvas, place);
      else this.addBars(canvas, place, screen);
    }
    this.bars.finish(canvas);
    const arrowCount = overlays.showsMessages ? this.messages.paint(canvas, places, overlays.selected) : 0;
    this.paintPath(canvas, overlays);
    if (overlays.selected) this.outline(canvas, overlays.selected, inks.text);
    if (overlays.waiting) this.paintWaiting(canvas, overlays.waiting);
    if (overlays.area) this.paintArea(canvas, overlays.area, screen);
    return arrowCount;
  }

  /** The pieces that a place with all its rows on one line is drawn from, the upper rows first. */
  flatPieces({ source, content }: Placed, viewport: Viewport): Piece[] {
    const length = Math.min(FLAT_BANDS, Math.ceil(content.rows / this.scene.rowsPerBand));
    return Array.from({ length }, (_, band) => this.tiles.cover(source, band, viewport)).flat();
  }

  private addFlatBars(canvas: Canvas, place: Placed): void {
    const box = place.rows.box(place.top, 0);
    this.bars.addFlat(canvas, place.content, this.flatPieces(place, canvas.viewport), box);
  }

  private paintWaiting(canvas: Canvas, waiting: CallWaiting): void {
    const { pen, inks } = canvas;
    this.outline(canvas, waiting, inks.second);
    if (!waiting.cause) return;
    const time = waiting.end;
    pen.fillStyle = inks.second;
    drawArrows(canvas, this.layout, [{ from: { ...waiting.cause, time }, to: { ...waiting, time } }]);
  }

  private addBars(canvas: Canvas, { lane, position, top, rows }: Placed, screen: Box): void {
    const { rowsPerBand } = this.scene;
    const rowAt = (y: number) => Math.max(0, Math.min(lane.rows, rows.at(y - top)));
    const past = Math.ceil(rowAt(screen.top + screen.height));
    for (let first = Math.floor(rowAt(screen.top)); first < past; ) {
      const band = Math.floor(first / rowsPerBand);
      const length = Math.min(past, (band + 1) * rowsPerBand) - first;
      const boxes = Array.from({ length }, (_, at) => rows.box(top, first + at));
      this.bars.add(canvas, lane, this.tiles.cover(position, band, canvas.viewport), first, boxes);
      first += length;
    }
  }

  private outline({ pen, viewport }: Canvas, place: Place, color: string): void {
    const box = this.layout.rowBox(place.lane, place.row);
    if (!box) return;
    const [left, width] = extent(viewport, place);
    [pen.strokeStyle, pen.lineWidth] = [color, 2];
    pen.strokeRect(left - 1, box.top - 1, width + 2, box.height + 1);
  }

  /** A thick line under each step, and a thin one from each to the next. */
  private paintPath(canvas: Canvas, { path, step }: Overlays): void {
    const { pen, viewport, inks } = canvas;
    const [steps, hops] = [new Path2D(), new Path2D()];
    let lastY: number | undefined;
    let hopCount = 0;
    for (const next of path) {
      const box = next.lane === null ? undefined : this.layout.rowBox(next.lane, next.row);
      if (!box) continue;
      const y = box.top + box.height - 2;
      if (next.end >= viewport.start && next.start <= viewport.end) {
        const [left, width] = extent(viewport, next);
        steps.rect(left, y - 1.5, Math.max(width, 1), 3);
        hops.moveTo(left, lastY ?? y);
        hops.lineTo(left, y);
        hopCount++;
      }
      lastY = y;
    }
    [pen.fillStyle, pen.strokeStyle, pen.lineWidth] = [inks.critical, inks.critical, 1];
    // Many hops would hide the lanes behind them.
    pen.globalAlpha = Math.max(0.04, Math.min(0.6, 60 / hopCount));
    pen.stroke(hops);
    pen.globalAlpha = 1;
    pen.fill(steps);
    if (step && step.lane !== null) this.outline(canvas, { ...step, lane: step.lane }, inks.critical);
  }

  private paintArea({ pen, viewport, inks }: Canvas, area: Area, screen: Box): void {
    const box = this.layout.lanesBox(area.first, area.past);
    if (!box) return;
    const [left, width] = extent(viewport, area);
    const top = Math.max(box.top, screen.top - 2);
    const height = Math.min(box.top + box.height, screen.top + screen.height + 2) - top;
    if (height <= 0) return;
    [pen.fillStyle, pen.strokeStyle, pen.lineWidth, pen.globalAlpha] = [inks.accent, inks.accent, 1, 0.14];
    pen.fillRect(left, top, width, height);
    pen.globalAlpha = 1;
    pen.strokeRect(left, top + 0.5, width, height - 1);
    const text = duration(area.end - area.start);
    const room = pen.measureText(text).width + 10;
    pen.fillRect(left + (width - room) / 2, top, room, 18);
    pen.fillStyle = inks.surface;
    pen.fillText(text, left + (width - room) / 2 + 5, top + 10);
  }
}
