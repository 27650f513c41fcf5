// What the back end says, once decoded. Times are nanoseconds from the start of the run.
// The types that travel as they are, and the constants that both sides must share, are generated from Rust.

import type { FileChart, GpuChart, HeapChart, Traffic } from "./generated/charts";
import type {
  Breakdown,
  CriticalPath,
  Excerpt,
  Found,
  LineCost,
  Overview,
  Scene,
  TableRows,
  Thread,
  WireTree,
} from "./generated/serve";

export * from "./generated/analysis";
export * from "./generated/charts";
export * from "./generated/serve";

export interface Interval {
  start: number;
  end: number;
}

/** The tile at `index` among those whose buckets are `2 ** shift` nanoseconds long. */
export interface TileKey {
  lane: number;
  band: number;
  shift: number;
  index: number;
}

export interface Bar extends Interval {
  row: number;
  layer: number;
  /** Of the longest, if it stands for several. */
  id: number;
  name: string;
  count: number;
  /** The share of its length that its items cover. */
  busy: number;
  /** In an exact tile. */
  parent: number | undefined;
  /** Its end is only that of its process or of the input. */
  unfinished: boolean;
}

/** A message that a span of a tile sent or received. */
export interface Message {
  id: number;
  sent: number;
  received: number;
  isSent: boolean;
  row: number;
  otherTrack: number;
  otherRow: number;
}

export interface Point {
  time: number;
  value: number;
}

export interface Tile {
  /** It leaves nothing out, so no finer tile is needed. */
  exact: boolean;
  /** By row, then layer, then time. */
  bars: Bar[];
  curves: Point[][];
  messages: Message[];
  /** It has too many messages to list them. */
  isCrowded: boolean;
}

export interface Field {
  key: string;
  text: string;
  /** Plain, slow, very slow or doubtful. */
  tone: number;
  link: number | undefined;
}

export interface Wait extends Interval {
  ready: number;
  fields: Field[];
}

/** The first part of an MPI call, in which its partner had not yet come. */
export interface CallWait {
  time: number;
  kind: string;
  /** The partner's call. */
  late: { span: number; name: string; rank: number | null; lane: number | null; row: number } | null;
  causeRank: number | null;
  causeFunction: string;
}

export interface CallMessage {
  isSent: boolean;
  /** The call and the rank at the other end. */
  span: number | null;
  rank: number | null;
  size: number | null;
  tag: number | null;
}

export interface Call {
  function: string;
  place: string;
  wait: CallWait | null;
  messages: CallMessage[];
}

export type ItemKind = "span" | "mark";

export interface Item extends Interval {
  title: string;
  name: string;
  category: string;
  lane: number | null;
  row: number;
  own: number;
  fields: Field[];
  /** How many of the first fields are as logged. */
  logged: number;
  /** The first page of them. */
  waits: Wait[];
  /** When each later page begins. */
  waitPages: number[];
  waitCount: number;
  children: { name: string; count: number; total: number; first: number }[];
  unfinished: boolean;
  call: Call | undefined;
}

export interface Place extends Interval {
  lane: number;
  row: number;
}

/** The lanes from `first` up to `past`. */
export interface LaneRun {
  first: number;
  past: number;
}

export interface Area extends Interval, LaneRun {}

export interface Sorting {
  column: number;
  descending: boolean;
}

/** Which rows of a table are listed, and in what order. An empty text or metric lets every row pass. */
export interface Listing {
  sorting?: Sorting | undefined;
  text?: string;
  metric?: string;
}

export interface TablePage extends TableRows {
  /** How many of the table's first rows the source has, if not all. */
  held?: number;
}

/** By file. */
export type LineCosts = Record<number, LineCost[]>;

export interface CallSource {
  /** Unless `whole` is set, a server gives only the costliest calls of a very large tree. */
  tree(metric: number, whole: boolean): Promise<WireTree>;
  /** Whether `whole` can give more. */
  hasMore: boolean;
  threads(): Promise<Thread[]>;
  /** The cost on each thread in some ranges of that tree's slots, which are given by their starts and ends in turn. */
  spread(metric: number, whole: boolean, slots: number[]): Promise<number[]>;
  lines(metric: number): Promise<LineCosts>;
  /** The functions that have cost. There are none if the text is not at hand. */
  excerpts(file: number): Promise<Excerpt[]>;
}

export interface Charts {
  communication: Traffic;
  memory: HeapChart;
  files: FileChart;
  gpus: GpuChart;
}

/** One rank's heap, or a square of the matrix. */
export type ChartPart = { rank: number } | { from: number; to: number; side: number };

/** Our server, or the data inside the page. */
export interface Source {
  scene(): Promise<Scene>;
  overview(): Promise<Overview>;
  /** There is none if a one-file page leaves that part out. */
  chart<N extends keyof Charts>(name: N, part?: ChartPart): Promise<Charts[N] | undefined>;
  criticalPath(): Promise<CriticalPath>;
  /** It may give a coarser tile that covers the one asked for. */
  tiles(keys: TileKey[]): Promise<Tile[]>;
  item(kind: ItemKind, id: number): Promise<Item>;
  /** A later page of the waits of the span that begins at `start`. */
  waits(span: number, page: number, start: number): Promise<Wait[]>;
  /** A page of the hits, after the `skipped` longest. */
  search(text: string, inAttributes: boolean, skipped: number): Promise<Found>;
  breakdown(range: Interval, lanes: LaneRun[]): Promise<Breakdown>;
  table(name: string, listing?: Listing, offset?: number): Promise<TablePage>;
  /** The number of rows by name. A long table may be absent. */
  tableSizes(): Promise<Record<string, number>>;
  csv(name: string, listing: Listing): Promise<Blob>;
  calls: CallSource;
}
