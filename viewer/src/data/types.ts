// What the back end says, once decoded. Times are nanoseconds from the start of the run.
// The types that travel as they are, and the constants that both sides must share, are generated from Rust.

import type { FileChart, GpuChart, HeapChart, Traffic } from "./generated/charts";
import type {
  Breakdown,
  CallRows,
  CriticalPath,
  Excerpt,
  Found,
  LineCost,
  Overview,
  Scene,
  Shape,
  TableRows,
  Thread,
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
  waits: Wait[];
  waitCount: number;
  children: { name: string; count: number; total: number; first: number }[];
  moreChildren: boolean;
}

export interface Place extends Interval {
  lane: number;
  row: number;
}

/** A stretch of time on the lanes from `first` up to `past`. */
export interface Area extends Interval {
  first: number;
  past: number;
}

export interface Sorting {
  column: number;
  descending: boolean;
}

export interface TablePage extends TableRows {
  /** How many of the first rows the source has, if not all. */
  held?: number;
}

/** A node of a call tree: the keys that lead to it, and its position among the rows that it came with. */
export interface CallAddress {
  metric: number;
  shape: Shape;
  keys: number[];
  position: number;
}

/** By file. */
export type LineCosts = Record<number, LineCost[]>;

export interface CallSource {
  /** The costliest nodes below one. */
  tree(address: CallAddress): Promise<CallRows>;
  threads(): Promise<Thread[]>;
  /** A node's inclusive value on each of the threads. */
  spread(address: CallAddress): Promise<number[]>;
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
  /** Of many waits, those around the time `near` are listed. */
  item(kind: ItemKind, id: number, near: number): Promise<Item>;
  search(text: string, inAttributes: boolean): Promise<Found>;
  breakdown(area: Area): Promise<Breakdown>;
  table(name: string, sorting: Sorting | undefined, offset: number): Promise<TablePage>;
  csv(name: string): Promise<Blob>;
  calls: CallSource;
}
