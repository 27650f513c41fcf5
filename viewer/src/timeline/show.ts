// How other views lead to a place on the timeline.

import * as state from "../state";
import type { Context } from "../view";

/** All that the address holds of the user's place on the timeline. Sizes and switches are not part of it. */
const PLACE_KEYS = [
  ...["ranks", "tracks", "time", "y", "fold", "tall", "step"],
  ...["span", "mark", "frame", "range", "wait", "seek"],
  ...["find", "deep", "hit", "skip", "list"],
];

/** A range is shown with this share of its length on either side. */
const MARGIN = 0.08;

export interface TimelinePlace {
  ranks?: number[] | undefined;
  /** By their ids in the profile. If any has a lane, `ranks` does not count. */
  tracks?: number[] | undefined;
  time?: [number, number] | null | undefined;
  span?: number | null | undefined;
  /** Of a span or a function. All bars of other names fade. */
  name?: string | undefined;
}

/** Shows just that place, whatever the timeline showed before. Back returns to the view of now. */
export function showOnTimeline(context: Context, { ranks, tracks, time, span, name }: TimelinePlace): void {
  state.checkpoint();
  for (const key of PLACE_KEYS) state.set(key, undefined);
  state.set("ranks", ranks);
  state.set("tracks", tracks);
  state.set("find", name);
  const [start, end] = (time ?? [0, 0]).map(Math.round) as [number, number];
  if (start < end) {
    const margin = Math.round(MARGIN * (end - start));
    state.set("time", [start - margin, end + margin]);
  }
  if (span !== undefined && span !== null) {
    state.set("span", span);
    state.set("seek", 1);
  } else if (start < end) {
    state.set("range", [start, end, 0, context.scene.lanes.length]);
  }
  context.open("timeline");
}
