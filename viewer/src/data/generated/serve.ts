// Generated from crates/serve. To renew it: UPDATE_EXPECT=1 cargo test --workspace --lib typescript

import type { Cell, Section } from "./analysis";
import type { ActivityChart } from "./charts";

export const BUCKETS = 256;
export const ITEM = 0;
export const WAITING = 1;
export const READY = 2;
export const ROWS_PER_PAGE = 200;
export const HITS_PER_PAGE = 500;
export const WAITS_PER_PAGE = 100;
export const ITEMS_PER_LINE = 512;

/**
 * Every id shifts when a recording is read again, and this is what stays the same of a track. Its spans and
 * marks keep their order, so they are known by their distance from its first one.
 */
export type Anchor = { identity: string, firstSpan: number, firstMark: number, };

export type Branch = { parent: number | null, name: string, count: number, total: number, waiting: number, };

export type Breakdown = { spans: Array<Branch>, stacks: Array<Branch>, };

export type CallPlace = { metric: string,
/**
 * Of the flame graph.
 */
keys: Array<number>, function: string, };

export type ChartName = "communication" | "memory" | "files" | "gpus";

export type CriticalPath = { total: number, steps: Array<Step>, };

/**
 * Lines that follow each other in a source file.
 */
export type Excerpt = { firstLine: number, lines: Array<string>, };

export type Finding = { rule: string, severity: string, headline: string, message: string, advice: string, span: number | null, time: [number, number] | null, call: CallPlace | null, ranks: Array<number>, tracks: Array<number>, };

export type Found = { total: number,
/**
 * One page of them. The longest comes first.
 */
hits: Array<Hit>, };

/**
 * The order of the fields puts the longest first.
 */
export type Hit = { start: number, lane: number, row: number, id: number, end: number, name: string, };

/**
 * How a curve gets from one point to the next.
 */
export type Joining = "line" | "step" | "hold";

/**
 * Lanes are listed in preorder.
 */
export type Lane = { name: string, depth: number, kind: LaneKind, note?: string, collapsed?: boolean,
/**
 * Its bars are code that ran, and so count in the statistics of a range.
 */
executes?: boolean,
/**
 * The number of that rank.
 */
rank?: number,
/**
 * The track whose lanes it heads.
 */
track?: number,
/**
 * While it is folded, it shows in one row the lane that lies this many positions further on.
 */
lead?: number,
/**
 * It stays in sight while its rank is folded.
 */
pinned?: boolean, rows: number, scale?: Scale, };

export type LaneKind = "heading" | "spans" | "marks" | "stacks" | "curves" | "usage";

export type LineCost = { line: number, total: number, own: number, };

/**
 * `reading` counts the times that the recording was read again. `anchors` are by track.
 */
export type Live = { reading: number, isRunning: boolean, anchors: Array<Anchor>, };

export type Mention = {
/**
 * As it is written, which may be only the start of the name.
 */
text: string, name: string, };

export type Metric = { id: number, name: string, description: string, kind: string, unit: string, };

/**
 * `reading` is the newest, and `wait` the seconds until there may be another. `problem` says why the last try failed.
 */
export type News = { reading: number, wait: number, problem: string | null, };

export type Overview = {
/**
 * The first section is the headline.
 */
verdict: Array<Section>, findings: Array<Finding>, notes: Array<string>, doubts: Array<string>, canBeJudged: boolean, activities: ActivityChart | null,
/**
 * The functions that its texts name.
 */
functions: Array<Mention>, };

export type Polyline = {
/**
 * Differences from the point before.
 */
time: Array<number>, value: Array<number>, };

export type Scale = { unit: string, min: number, max: number,
/**
 * The top of a band from zero, such as the cores that were available.
 */
band: number | null, curves: Array<[string, Joining]>, };

/**
 * What the page needs before it can draw anything.
 */
export type Scene = { formats: Array<string>, duration: number, rootShift: number, rowsPerBand: number, lanes: Array<Lane>, hasWaits: boolean, hasMessages: boolean, hasCriticalPath: boolean, metrics: Array<Metric>, tables: Array<TableEntry>, charts: Array<ChartName>,
/**
 * What this page lacks of the profile, a sentence each.
 */
omissions: Array<string>, title: string,
/**
 * Of the timeline, in pixels. Without it, it fills the window.
 */
height: number | null,
/**
 * Data rates are shown in bits.
 */
bits: boolean,
/**
 * Spans up to this long start out hidden.
 */
hideUpTo: number | null,
/**
 * The server sets it for a recording that it follows.
 */
live: Live | null, };

export type Step = { start: number, end: number, state: string, meaning: string, span: number | null, name: string, lane: number | null, row: number, };

export type TableEntry = { name: string, about: string,
/**
 * It has too many rows to be shown here.
 */
withheld: boolean, };

export type TableRows = { columns: Array<string>,
/**
 * How many rows pass the filters.
 */
total: number,
/**
 * How many rows the table has.
 */
all: number, rows: Array<Array<Cell>>, };

export type Thread = { name: string, rank: number | null, };

/**
 * The slots in which one thread has a cost.
 */
export type ThreadCosts = {
/**
 * Differences from the slot before.
 */
slots: Array<number>, costs: Array<number>, };

/**
 * Its message and the time of sending, both as differences from the arrow before; how long it was under way; 1 if
 * the tile's track sent it and else 0; the row on that track; and the other track, with the row there.
 */
export type WireArrow = [number, number, number, number, number, number, number];

/**
 * Columns, to keep it short. `start` and `id` are differences from the bar before.
 */
export type WireBars = { exact: boolean, names: Array<string>, row: Array<number>, layer: Array<number>, start: Array<number>, length: Array<number>, id: Array<number>, name: Array<number>, count: Array<number>,
/**
 * The covered share of its length, in percent.
 */
busy: Array<number>,
/**
 * In an exact tile: its id less that of its parent, or 0.
 */
parent: Array<number>,
/**
 * Times count in this many nanoseconds for merged bars, whose ends need no more digits.
 */
grain: number,
/**
 * The positions of the bars whose end is only that of the input.
 */
unfinished?: Array<number>,
/**
 * The first band has the messages of all.
 */
messages?: WireMessages, };

/**
 * A text is given by its position in the answer's `texts`, and is empty if it is not known.
 */
export type WireCall = { function: number,
/**
 * The file and the line of the call.
 */
place: number, wait: WireCallWait | null, messages: Array<WireMessage>, };

export type WireCallWait = { time: number, kind: number, late: WireLateCall | null, causeRank: number | null, causeFunction: number, };

/**
 * The children that have one name: that name, their count and total time, and the first of them.
 */
export type WireChildren = [number, number, number, number];

/**
 * In preorder.
 */
export type WireContexts = {
/**
 * How many positions earlier its parent is, or 0 for an entry.
 */
up: Array<number>, scope: Array<number>, relation: Array<number>, activity: Array<number>,
/**
 * By slot: first the cost that arose in a context, then that of the calls below it that are left out.
 */
costs: Array<number>, };

export type WireCurves = { exact: boolean, curves: Array<Polyline>, };

/**
 * What a tree that lacks some calls cannot tell by itself.
 */
export type WireCut = { calls: number, keptCalls: number,
/**
 * Those of the calls that are kept, and at most as many others, with the highest totals.
 */
functions: Array<WireSum>, modules: Array<WireSum>, };

/**
 * `items` are those from id `first` on.
 */
export type WireDetails = { first: number, items: Array<WireItem>, texts: Array<string>, };

/**
 * Key, text and tone, and the span that it links to.
 */
export type WireField = [number, number, number, number | null];

export type WireItem = { title: number, name: number, category: number, lane: number | null, row: number, start: number, length: number, own: number, fields: Array<WireField>,
/**
 * How many of the first fields are as logged, and not worked out.
 */
logged: number, waits?: Array<WireWait>, waitCount: number,
/**
 * For each later page of waits, when its first begins, from the span's start.
 */
waitPages?: Array<number>, children?: Array<WireChildren>,
/**
 * Its end is only that of its process or of the input.
 */
unfinished?: boolean, call?: WireCall, };

/**
 * The call whose start ended a wait. Its row is its depth, as on every thread.
 */
export type WireLateCall = { span: number, name: number, rank: number | null, lane: number | null, row: number, };

/**
 * 1 if the call sent it and else 0, the call and the rank at its other end, its bytes, and its tag.
 */
export type WireMessage = [number, number | null, number | null, number | null, number | null];

export type WireMessages = { arrows: Array<WireArrow>,
/**
 * There are too many to list. Finer tiles have them.
 */
crowded: boolean, };

/**
 * Texts are positions in the tree's list of them.
 */
export type WireScopes = { name: Array<number>, kind: Array<number>,
/**
 * The whole path, which tells apart two modules of one name.
 */
module: Array<number>,
/**
 * An empty text for the user's own code.
 */
library: Array<number>, path: Array<number>,
/**
 * The number by which the file's source is asked for.
 */
file: Array<number>, line: Array<number>, key: Array<number>, };

/**
 * The figures of a function or a module over all its call paths.
 */
export type WireSum = { scope: number, total: number, own: number, };

export type WireTree = { texts: Array<string>, scopes: WireScopes, contexts: WireContexts, cut: WireCut | null, };

/**
 * Its start, when it was ready, and its end, all from the span's start; and its fields.
 */
export type WireWait = [number, number, number, Array<WireField>];

/**
 * One page of a span's waits.
 */
export type WireWaits = { waits: Array<WireWait>, texts: Array<string>, };
