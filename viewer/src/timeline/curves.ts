import type { Lane, Point, Scale } from "../data/types";
import { number, quantity } from "../format";
import type { Inks } from "../theme";
import type { Canvas } from "./canvas";
import type { Box } from "./layout";
import type { Piece } from "./tile-cache";

type Joining = Scale["curves"][number][1];

export function curveColor(inks: Inks, position: number): string {
  return position === 0 ? inks.accent : inks.second;
}

export function valueAt(points: Point[], joining: Joining, time: number): number | undefined {
  const past = points.findIndex((point) => point.time > time);
  const [before, after] = [past < 0 ? points.at(-1) : points[past - 1], points[past]];
  if (!before || !after) return joining === "hold" ? before?.value : undefined;
  const progress = joining === "line" ? (time - before.time) / (after.time - before.time) : 0;
  return before.value + (after.value - before.value) * progress;
}

/** The corners of a curve from `start` to `end`. It never strays far off a canvas, which would draw nothing. */
function corners(points: Point[], joining: Joining, start: number, end: number): Point[] {
  const edge = (time: number) =>
    [valueAt(points, joining, time)].flatMap((value) => (value === undefined ? [] : { time, value }));
  const inside = [...edge(start), ...points.filter(({ time }) => start < time && time <= end), ...edge(end)];
  if (joining === "line") return inside;
  return inside.flatMap((point, at) => [{ time: point.time, value: (inside[at - 1] ?? point).value }, point]);
}

/** Steps that are closer than this many pixels would be drawn as a solid block. */
const MEAN_WIDTH = 2;

/** The mean of the stepped `line` per column, where it has more than one step in it. */
function evened(line: Point[], width: number): Point[] {
  const even: Point[] = [];
  let [area, column, steps] = [0, 0, 0];
  line.forEach((point, at) => {
    const before = line[at - 1] ?? point;
    const end = (column + 1) * width;
    if (point.time >= end || at === 0) {
      if (steps > 2) {
        const value = (area + before.value * (end - before.time)) / width;
        even.splice(
          -steps,
          steps,
          { time: end - width, value: even.at(-steps)?.value ?? value },
          { time: end - width, value },
          { time: end, value },
          { time: end, value: before.value },
        );
      }
      [column, steps] = [Math.floor(point.time / width), 0];
      area = before.value * (point.time - column * width);
    } else {
      area += before.value * (point.time - before.time);
    }
    even.push(point);
    steps++;
  });
  return even;
}

export function paintCurves(
  { pen, viewport, inks, bits }: Canvas,
  box: Box,
  { scale, kind }: Lane,
  pieces: Piece[],
): void {
  if (!scale) return;
  const [bottom, room] = [box.top + box.height - 1.5, box.height - 6];
  const y = (value: number) => bottom - ((value - scale.min) / (scale.max - scale.min || 1)) * room;
  if (scale.band) {
    pen.fillStyle = inks.shade;
    pen.fillRect(0, y(scale.band), viewport.width, y(0) - y(scale.band));
  }
  scale.curves.forEach(([, joining], position) => {
    const exact = pieces.flatMap(({ tile, start, end }) =>
      corners(
        tile.curves[position] ?? [],
        joining,
        Math.max(start, viewport.start),
        Math.min(end, viewport.end),
      ),
    );
    // Only a share of busy time is evened out: a counter keeps its spikes.
    const line =
      kind === "usage" && scale.unit === "percent" ? evened(exact, MEAN_WIDTH * viewport.perPixel) : exact;
    const [first, last] = [line[0], line.at(-1)];
    if (!first || !last) return;
    pen.beginPath();
    for (const { time, value } of line) pen.lineTo(viewport.x(time), y(value));
    pen.fillStyle = pen.strokeStyle = curveColor(inks, position);
    pen.lineWidth = 1;
    pen.stroke();
    pen.lineTo(viewport.x(last.time), y(0));
    pen.lineTo(viewport.x(first.time), y(0));
    pen.globalAlpha = 0.22;
    pen.fill();
    pen.globalAlpha = 1;
  });

  if (box.height < 40) return;
  const cores = scale.band
    ? `, band: ${number(scale.band / 100)} ${scale.band === 100 ? "core" : "cores"}`
    : "";
  const captions = [{ text: quantity(scale.max, scale.unit, bits) + cores, color: inks.faint }];
  if (scale.curves.length > 1)
    captions.push(...scale.curves.map(([text], at) => ({ text, color: curveColor(inks, at) })));
  let x = 5;
  for (const { text, color } of captions) {
    const { width } = pen.measureText(text);
    pen.fillStyle = inks.surface;
    pen.globalAlpha = 0.75;
    pen.fillRect(x - 3, box.top + 5, width + 6, 14);
    [pen.fillStyle, pen.globalAlpha] = [color, 1];
    pen.fillText(text, x, box.top + 12.5);
    x += width + 10;
  }
}
