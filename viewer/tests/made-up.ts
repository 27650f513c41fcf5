// Inputs that tests write themselves, so that every figure is known.

import { writeFileSync } from "node:fs";

/** Times are microseconds. */
export interface Slice {
  name: string;
  start: number;
  /** Without it, the slice never ends. */
  end?: number;
  process?: number;
  /** It is a frame of sampled stacks, as rocprof-sys writes them. */
  isSampled?: boolean;
}

/** A trace in Chrome's JSON. `others` are events as they stand in the file, and `header` has its other keys. */
export function trace(path: string, slices: Slice[], others: object[] = [], header = {}): string {
  const events = slices.map(({ name, start, end, process = 1, isSampled }) => ({
    name,
    cat: isSampled ? "timer_sampling" : "work",
    pid: process,
    tid: process,
    ts: start,
    ...(end === undefined ? { ph: "B" } : { ph: "X", dur: end - start }),
  }));
  writeFileSync(path, JSON.stringify({ ...header, traceEvents: [...events, ...others] }));
  return path;
}

/** A log in Legion's text form, of one task that waits for the first half of every millisecond but the first. */
export function waitingTask(path: string, waits: number): string {
  const records = [
    "Machine Desc 0 1 node 1 7",
    "Prof Proc Desc 1d00000000000001 2",
    "Prof Task Kind 1 solve 1",
    "Prof Task Variant 1 1 solve",
    "Prof Operation 1 0 2 0",
    `Prof Task Info 1 1 1 1d00000000000001 0 0 0 ${(waits + 1) * 1e6} 0 0 8000000000000001`,
    ...Array.from({ length: waits }, (_, at) => {
      const [start, end] = [(at + 1) * 1e6, (at + 1.5) * 1e6];
      return `Prof Task Wait Info 1 1 1 ${start} ${end} ${end} 8000000000000002`;
    }),
    "Calibration Err 0",
  ];
  writeFileSync(path, records.map((record) => `[0 - 7f00]    0.1 {3}{legion_prof}: ${record}\n`).join(""));
  return path;
}

export function repeated<T>(length: number, make: (at: number) => T): T[] {
  return Array.from({ length }, (_, at) => make(at));
}
