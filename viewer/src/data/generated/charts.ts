// Generated from crates/analysis. To renew it: UPDATE_EXPECT=1 cargo test --workspace --lib typescript

/**
 * `time` is the workers' time in one activity, and `percent` its share of each column.
 */
export type ActivityShares = { activity: string, time: number, percent: Array<number>, };

/**
 * `ranks` are the first and the last. A row without them is a worker of the only rank, on `track`.
 */
export type ActivityRow = { title: string, ranks: [number, number] | null, track: number, shares: Array<ActivityShares>, };

/**
 * `all` is the sum of `rows`. Those of `unusual` are within sums of `rows` too.
 */
export type ActivityChart = { length: number, all: ActivityRow, rows: Array<ActivityRow>, unusual: Array<ActivityRow>, };

/**
 * `from` and `to` are positions in the list of ranks.
 */
export type Flow = { from: number, to: number, count: number, bytes: number, };

/**
 * A cell sums the pairs of a block with `step` ranks along each side, and is known by its first pair. The
 * cells are columns, in which `from` is the difference from the cell before, and `to` that from its own `from`.
 */
export type Traffic = { ranks: Array<number>, step: number, from: Array<number>, to: Array<number>, count: Array<number>, bytes: Array<number>, heaviest: Array<Flow>, pairs: number, withoutSender: number, withoutSize: number, collectiveBytes: number, shareNotKept: number, };

/**
 * One line that allocates, with its nearest callers. The band of all others has no function.
 */
export type HeapBand = { function: string | null, place: string, callers: Array<string>, paths: number, atPeak: number, atEnd: number, allocated: number, levels: Array<number | null>, };

/**
 * Each column shows the moment within it at which the heap was largest. `ranks` has each rank with its peak.
 */
export type HeapChart = { bands: Array<HeapBand>, resident: Array<number | null>, ranks: Array<[number, number]>, peakMetric: string, liveMetric: string, isTrimmed: boolean, };

/**
 * The calls of one sort that one line made on a file. The function is empty where no stack tells it.
 */
export type FileSite = { operation: string, function: string, place: string, calls: number, bytes: number, time: number, };

/**
 * `operations` has the name, the calls, the bytes and the time of each sort of call that was made.
 */
export type FileEntry = { path: string, kind: string, ranks: number, operations: Array<[string, number, number, number]>, sites: Array<FileSite>, moreSites: number, };

/**
 * `read` and `written` are bytes per second in each column, over all ranks.
 */
export type FileChart = { files: Array<FileEntry>, total: number, read: Array<number | null>, written: Array<number | null>, };

/**
 * `busy` is in percent, `memory` in bytes and `power` in watts, in each column. They are empty if not measured.
 */
export type GpuEntry = { rank: number | null, index: number | null, name: string, tracks: Array<number>, busyPercent: number | null, peakMemory: number | null, capacity: number | null, meanPower: number | null, busy: Array<number | null>, memory: Array<number | null>, power: Array<number | null>, };

/**
 * `kernels` has the name, the count and the time of what ran on the GPUs' streams, the longest first.
 */
export type GpuChart = { gpus: Array<GpuEntry>, total: number, kernels: Array<[string, number, number]>, moreKernels: number, };
