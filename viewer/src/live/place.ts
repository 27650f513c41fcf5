// Every id shifts when a growing recording is read again. This carries those in the address over to the new reading.

import type { Anchor, Scene } from "../data/types";
import * as state from "../state";

/** The keys of the address that hold ids, by what they are ids of. A range and a frame mix lanes with other numbers. */
const KEYS = { lanes: ["fold", "tall"], tracks: ["tracks"], spans: ["span"], marks: ["mark"] };

/** Numbers the texts that repeat, so that each is found once. */
function distinct(texts: string[]): string[] {
  const seen = new Map<string, number>();
  return texts.map((text) => {
    seen.set(text, (seen.get(text) ?? 0) + 1);
    return `${text}\n${seen.get(text)}`;
  });
}

function trackIdentities(scene: Scene): string[] {
  return distinct(scene.live?.anchors.map(({ identity }) => identity) ?? []);
}

/** A track's first lane is known by the track, and any other lane by its name and the lane above it. */
function laneIdentities(scene: Scene): string[] {
  const tracks: (string | undefined)[] = trackIdentities(scene);
  const above: string[] = [];
  const identities = scene.lanes.map(({ name, depth, track = -1 }) => {
    const identity = tracks[track] ?? `${above[depth - 1] ?? ""}\n${name}`;
    [tracks[track], above[depth]] = [undefined, identity];
    return identity;
  });
  return distinct(identities);
}

type Move = (id: number) => number | undefined;

function moveBetween(before: string[], after: string[]): Move {
  const positions = new Map(after.map((identity, position) => [identity, position]));
  return (id) => positions.get(before[id] ?? "");
}

function moveItems(before: Scene, after: Scene, moveTrack: Move, first: (anchor: Anchor) => number): Move {
  const [old = [], now = []] = [before, after].map((scene) => scene.live?.anchors.map(first));
  return (id) => {
    const track = old.findLastIndex((first) => first <= id);
    const [from, to] = [old[track], now[moveTrack(track) ?? -1]];
    return from === undefined || to === undefined ? undefined : to + id - from;
  };
}

/** `before` is the scene that the address is of. If that is not known, the ids are dropped, as they would mislead. */
export function carryPlace(before: Scene | undefined, after: Scene): void {
  const old = before ?? { ...after, lanes: [], live: null };
  const tracks = moveBetween(trackIdentities(old), trackIdentities(after));
  const moves: Record<keyof typeof KEYS, Move> = {
    tracks,
    lanes: moveBetween(laneIdentities(old), laneIdentities(after)),
    spans: moveItems(old, after, tracks, (anchor) => anchor.firstSpan),
    marks: moveItems(old, after, tracks, (anchor) => anchor.firstMark),
  };
  for (const [kind, move] of Object.entries(moves)) {
    for (const key of KEYS[kind as keyof typeof KEYS]) {
      state.set(
        key,
        state.numbers(key).flatMap((id) => move(id) ?? []),
      );
    }
  }
  const [start, end, first = 0, past = 0] = state.numbers("range");
  if (start !== undefined && end !== undefined) {
    const isAll = first === 0 && past >= old.lanes.length;
    const [top, bottom] = isAll ? [0, after.lanes.length - 1] : [moves.lanes(first), moves.lanes(past - 1)];
    const isKept = top !== undefined && bottom !== undefined && top <= bottom;
    state.set("range", isKept ? [start, end, top, bottom + 1] : undefined);
  }
  const [lane, ...within] = state.numbers("frame");
  const moved = moves.lanes(lane ?? -1);
  state.set("frame", moved === undefined ? undefined : [moved, ...within]);
  state.set("reading", after.live?.reading);
}
