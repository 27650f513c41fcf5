// Narrows the timeline to the ranks or the tracks that the address names.

import type { Lane } from "../data/types";
import { count } from "../format";
import * as state from "../state";

export interface Filter {
  /** By lane, whether it is shown: it was chosen, or lies above or below one that was. */
  kept: Uint8Array;
  /** These lanes start unfolded, so that the chosen ones can be seen. */
  unfolded: Set<number>;
  /** What was chosen, in words. */
  title: string;
}

const MOST_NAMED = 4;

function positionsOf(lanes: Lane[], key: "rank" | "track", numbers: number[]): number[] {
  const wanted = new Set<number | undefined>(numbers);
  return wanted.size === 0
    ? []
    : lanes.flatMap((lane, position) => (wanted.has(lane[key]) ? [position] : []));
}

function listed(noun: string, names: string[]): string {
  const rest = names.length > MOST_NAMED ? ` and ${count(names.length - MOST_NAMED)} more` : "";
  return `${noun}${names.length > 1 ? "s" : ""} ${names.slice(0, MOST_NAMED).join(", ")}${rest}`;
}

/** There is none if the address names no lane. Tracks count before ranks. */
export function filterOfState(lanes: Lane[]): Filter | undefined {
  const ofTracks = positionsOf(lanes, "track", state.numbers("tracks"));
  const chosen = ofTracks.length > 0 ? ofTracks : positionsOf(lanes, "rank", state.numbers("ranks"));
  if (chosen.length === 0) return undefined;

  const isChosen = new Set(chosen);
  const kept = new Uint8Array(lanes.length);
  // Several ranks stay folded, so that they can be seen together.
  const unfolded = new Set(chosen.length === 1 ? chosen : []);
  const path: number[] = [];
  let chosenDepth = Infinity;
  lanes.forEach(({ depth }, position) => {
    path.length = depth;
    if (depth <= chosenDepth) chosenDepth = Infinity;
    if (isChosen.has(position)) {
      chosenDepth = Math.min(chosenDepth, depth);
      path.forEach((above) => {
        kept[above] = 1;
        unfolded.add(above);
      });
    }
    if (depth >= chosenDepth) kept[position] = 1;
    path.push(position);
  });
  const title =
    ofTracks.length > 0
      ? listed(
          "track",
          chosen.map((position) => trackName(lanes, position)),
        )
      : listed("rank", [...new Set(chosen.map((position) => String(lanes[position]?.rank)))]);
  return { kept, unfolded, title };
}

/** The name of the track that a lane belongs to, with its rank if the run has several. */
export function trackName(lanes: Lane[], position: number): string {
  let name: string | undefined;
  let depth = Infinity;
  for (let above = position; above >= 0 && depth > 0; above--) {
    const lane = lanes[above];
    if (!lane || lane.depth >= depth) continue;
    depth = lane.depth;
    if (lane.track !== undefined) name ??= lane.name;
    if (lane.rank === undefined) continue;
    const hasOthers = lanes.some((other) => other.rank !== undefined && other.rank !== lane.rank);
    return hasOthers ? `${name}, rank ${lane.rank}` : (name ?? "");
  }
  return name ?? lanes[position]?.name ?? "";
}
