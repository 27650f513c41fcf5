// Where a click in a chart leads.

import { showOnTimeline } from "../timeline/show";
import type { Context } from "../view";

/** The share of the run that is shown around a time that was clicked. */
const SHOWN_SHARE = 0.04;

/** A column is too short to tell what happened, so its neighbours are shown with it. */
export function around([start, end]: [number, number], length: number): [number, number] {
  const margin = Math.max(0, (SHOWN_SHARE * length - (end - start)) / 2);
  return [Math.max(0, Math.floor(start - margin)), Math.min(length, Math.ceil(end + margin))];
}

export function showTime(context: Context, time: [number, number], ranks?: number[]): void {
  showOnTimeline(context, { ranks, time: around(time, context.scene.duration) });
}
