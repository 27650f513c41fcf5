// The first curves of the timeline, over the whole run.

import type { Lane } from "../data/types";
import { h } from "../dom";
import * as state from "../state";
import { inks } from "../theme";
import { paintCurves } from "../timeline/curves";
import { sizeCanvas } from "../timeline/paint";
import { TileCache } from "../timeline/tile-cache";
import { Viewport } from "../timeline/viewport";
import type { Context } from "../view";

const CHARTS = 4;

export function charts(context: Context): HTMLElement[] {
  const { scene } = context;
  // A job's CPU and memory say more than the share of its threads that are in spans.
  const ofJob = scene.lanes.findIndex(
    (lane, at) => lane.kind === "curves" && scene.lanes[at - 1]?.rank !== undefined,
  );
  const first = ofJob >= 0 ? ofJob : scene.lanes.findIndex((lane) => lane.scale);
  const isApart = (lane: Lane, position: number) =>
    position > first && (!lane.scale || lane.depth < (scene.lanes[first]?.depth ?? 0));
  const apart = scene.lanes.findIndex(isApart);
  const past = Math.min(first + CHARTS, apart < 0 ? Infinity : apart);
  // Of many ranks, the first one's own curves would pass for those of all.
  const owner = scene.lanes[first - 1];
  return scene.lanes.slice(Math.max(0, first), first < 0 ? 0 : past).map((lane, at) => {
    const position = first + at;
    const canvas = h("canvas");
    const viewport = new Viewport(scene.duration);
    const paint = () => {
      const pen = sizeCanvas(canvas);
      viewport.width = canvas.clientWidth;
      if (!pen || viewport.width === 0) return;
      const box = { top: 0, height: canvas.clientHeight };
      paintCurves(
        { pen, viewport, inks: inks(), bits: scene.bits },
        box,
        lane,
        tiles.cover(position, 0, viewport),
      );
      tiles.fetchWanted();
    };
    const tiles = new TileCache(context, paint);
    new ResizeObserver(paint).observe(canvas);
    const onclick = () => {
      state.checkpoint();
      context.open("timeline");
    };
    return h(
      "section.card.chart",
      { onclick },
      h("h2", {}, lane.name, h("span.faint", {}, [owner?.note, lane.note].filter(Boolean).join(", "))),
      canvas,
    );
  });
}
