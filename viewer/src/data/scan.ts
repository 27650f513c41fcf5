// Searching and summing a range without a server, from the finest tiles that the page holds.

import type { Answers, Leaf } from "./answers";
import {
  type Bar,
  type Branch,
  type Breakdown,
  type Found,
  HITS_PER_PAGE,
  type Hit,
  type Interval,
  ITEM,
  ITEMS_PER_LINE,
  type LaneRun,
  type Scene,
  type WireDetails,
} from "./types";

/** Each bar once, in order of start. A sampled frame is cut at the edges of tiles, and is joined again. */
function wholeBars(leaves: Leaf[]): Bar[] {
  const bars: Bar[] = [];
  const lasts = new Map<number, Bar>();
  for (const bar of leaves.flatMap((leaf) => leaf.tile.bars)) {
    const strip = 3 * bar.row + bar.layer;
    const last = lasts.get(strip);
    if (last?.id === bar.id && bar.start <= last.end) {
      last.end = Math.max(last.end, bar.end);
    } else {
      const copy = { ...bar };
      lasts.set(strip, copy);
      bars.push(copy);
    }
  }
  return bars.sort((a, b) => a.start - b.start || a.row - b.row || a.layer - b.layer);
}

async function spansWithAttribute(answers: Answers, text: string): Promise<Set<number>> {
  const spans = new Set<number>();
  for (let line = 0; answers.has(`span/${line}`); line++) {
    const { items, texts } = await answers.read<WireDetails>(`span/${line}`);
    const matches = texts.map((known) => known.toLowerCase().includes(text));
    items.forEach(({ fields, logged }, at) => {
      if (fields.slice(0, logged).some(([, value]) => matches[value])) spans.add(line * ITEMS_PER_LINE + at);
    });
  }
  return spans;
}

export async function search(
  answers: Answers,
  scene: Scene,
  query: string,
  deep: boolean,
  skipped: number,
): Promise<Found> {
  const text = query.toLowerCase();
  const byAttribute = deep ? await spansWithAttribute(answers, text) : new Set();
  const hits: Hit[] = [];
  for (const [lane, { kind }] of scene.lanes.entries()) {
    for (const bar of wholeBars(await answers.leaves(scene, lane, { start: 0, end: Infinity }))) {
      const matches = bar.name.toLowerCase().includes(text) || (kind === "spans" && byAttribute.has(bar.id));
      if (matches && bar.layer === ITEM) hits.push({ ...bar, lane });
    }
  }
  const inOrder = (a: Hit, b: Hit) => a.start - b.start || a.lane - b.lane || a.row - b.row || a.id - b.id;
  hits.sort((a, b) => b.end - b.start - (a.end - a.start) || inOrder(a, b));
  return { total: hits.length, hits: hits.slice(skipped, skipped + HITS_PER_PAGE) };
}

class Tree {
  readonly branches: Branch[] = [];
  private readonly positions = new Map<string, number>();

  add(bars: Bar[], area: Interval): void {
    const clip = (time: number) => Math.min(area.end, Math.max(area.start, time));
    const branchOf = new Map<number | undefined, number>();
    for (const bar of bars) {
      if (bar.start >= area.end || (bar.end <= area.start && bar.start < area.start)) continue;
      if (bar.layer === ITEM) branchOf.set(bar.id, this.position(branchOf.get(bar.parent) ?? null, bar.name));
      const branch = this.branches[branchOf.get(bar.id) ?? -1];
      if (!branch) continue;
      branch[bar.layer === ITEM ? "total" : "waiting"] += clip(bar.end) - clip(bar.start);
      if (bar.layer === ITEM) branch.count++;
    }
  }

  private position(parent: number | null, name: string): number {
    const key = `${parent} ${name}`;
    const position =
      this.positions.get(key) ?? this.branches.push({ parent, name, count: 0, total: 0, waiting: 0 }) - 1;
    this.positions.set(key, position);
    return position;
  }
}

export async function breakdown(
  answers: Answers,
  scene: Scene,
  area: Interval,
  lanes: LaneRun[],
): Promise<Breakdown> {
  const [spans, stacks] = [new Tree(), new Tree()];
  const positions = lanes.flatMap(({ first, past }) =>
    Array.from({ length: past - first }, (_, at) => first + at),
  );
  for (const lane of positions) {
    if (!scene.lanes[lane]?.executes) continue;
    const leaves = await answers.leaves(scene, lane, area);
    if (leaves.some((leaf) => !leaf.tile.exact)) {
      throw new Error(
        "This file keeps too coarse a timeline here for exact figures. “perfloom view” gives them.",
      );
    }
    (scene.lanes[lane]?.kind === "stacks" ? stacks : spans).add(wholeBars(leaves), area);
  }
  return { spans: spans.branches, stacks: stacks.branches };
}
