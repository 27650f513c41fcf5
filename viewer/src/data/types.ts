// What the back end says, once decoded. Times are nanoseconds from the start of the run.

export interface Interval {
  start: number;
  end: number;
}

export interface Scale {
  unit: string;
  min: number;
  max: number;
  /** The top of a band from zero, such as the cores that were available. */
  band: number | null;
  curves: [name: string, joining: "line" | "step" | "hold"][];
}

export interface Lane {
  name: string;
  depth: number;
  kind: "heading" | "spans" | "marks" | "stacks" | "curves" | "usage";
  rows: number;
  note?: string;
  collapsed?: true;
  executes?: true;
  isRank?: true;
  scale?: Scale;
}

export interface Metric {
  id: number;
  name: string;
  description: string;
  secondsPerUnit: number | null;
}

export interface Scene {
  title: string;
  height: number | null;
  bits: boolean;
  hideUpTo: number | null;
  formats: string[];
  duration: number;
  rootShift: number;
  rowsPerBand: number;
  /** In preorder. */
  lanes: Lane[];
  hasWaits: boolean;
  hasCriticalPath: boolean;
  metrics: Metric[];
  tables: { name: string; about: string; withheld: boolean }[];
  omissions: string[];
}

export const BUCKETS = 256;

/** The tile at `index` among those whose buckets are `2 ** shift` nanoseconds long. */
export interface TileKey {
  lane: number;
  band: number;
  shift: number;
  index: number;
}

export const ITEM = 0;
export const WAITING = 1;
export const READY = 2;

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

export interface Hit extends Place {
  id: number;
  name: string;
}

export interface Found {
  total: number;
  /** The longest, in order of time. */
  hits: Hit[];
}

/** A stretch of time on the lanes from `first` up to `past`. */
export interface Area extends Interval {
  first: number;
  past: number;
}

export interface Branch {
  parent: number | null;
  name: string;
  count: number;
  total: number;
  waiting: number;
}

export interface Breakdown {
  spans: Branch[];
  stacks: Branch[];
}

export interface Step extends Interval {
  state: string;
  meaning: string;
  span: number | null;
  name: string;
  lane: number | null;
  row: number;
}

export interface CriticalPath {
  total: number;
  steps: Step[];
}

export interface Finding {
  rule: string;
  severity: "high" | "medium" | "low";
  headline: string;
  message: string;
  advice: string;
  span: number | null;
  time: [start: number, end: number] | null;
  /** The keys lead through the flame graph. */
  call: { metric: string; keys: number[] } | null;
}

export type Block =
  | { kind: "line"; text: string }
  | { kind: "table"; columns: { title: string; isNumeric: boolean }[]; rows: string[][] }
  | { kind: "figures"; figures: { title: string; text: string }[] }
  | { kind: "rest"; count: number; table: string };

export interface Section {
  heading: string;
  isAlarming: boolean;
  blocks: Block[];
}

export interface Overview {
  /** The first section is the headline. */
  verdict: Section[];
  findings: Finding[];
  notes: string[];
}

export type Cell = string | number | null;

export interface Sorting {
  column: number;
  descending: boolean;
}

export interface TablePage {
  columns: string[];
  total: number;
  /** How many of the first rows the source has, if not all. */
  held?: number;
  rows: Cell[][];
}

export const ROWS_PER_PAGE = 200;

export type Shape = "flame" | "top-down" | "bottom-up" | "flat";

export interface SourcePlace {
  file: number;
  path: string;
  line: number;
}

export interface CallRow {
  /** The position of a row before it. */
  parent: number | null;
  /** It tells the row from its siblings, under every metric. */
  key: number;
  name: string;
  kind: string;
  module: string;
  total: number;
  own: number;
  place?: SourcePlace;
  /** The line that calls it, or with which it calls. */
  site?: SourcePlace;
  hot?: true;
  /** It has children that are not among the rows. */
  more?: true;
}

export interface CallRows {
  total: number;
  rows: CallRow[];
}

/** A node of a call tree: the keys that lead to it, and its position among the rows that it came with. */
export interface CallAddress {
  metric: number;
  shape: Shape;
  keys: number[];
  position: number;
}

export type Thread = [name: string, rank: number | null];

/** By file. */
export type LineCosts = Record<number, [line: number, total: number, own: number][]>;

export interface CallSource {
  /** The costliest nodes below one. */
  tree(address: CallAddress): Promise<CallRows>;
  threads(): Promise<Thread[]>;
  /** A node's inclusive value on each of the threads. */
  spread(address: CallAddress): Promise<number[]>;
  lines(metric: number): Promise<LineCosts>;
  /** `null` if it is not at hand. */
  text(file: number): Promise<string | null>;
}

/** Our server, or the data inside the page. */
export interface Source {
  scene(): Promise<Scene>;
  overview(): Promise<Overview>;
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
