// Makes pprof profiles whose every figure is known by arithmetic.

import { writeFileSync } from "node:fs";

/** A frame is a name, or a name with its module, file and line. */
export type Frame = string | { name: string; module?: string; file?: string; start?: number; line?: number };

export interface Sample {
  /** The outermost first. */
  stack: Frame[];
  /** A weight of 1 is 1 ms of CPU time, `CYCLES` cycles and 1 MiB. */
  weight: number;
  rank?: number;
  thread?: number;
}

/** Odd, and above 2²⁴, so that a 32-bit float would change it. */
export const CYCLES = 123_456_789;

function varint(value: number): number[] {
  const bytes = [];
  let rest = value;
  for (; rest >= 128; rest = Math.floor(rest / 128)) bytes.push((rest % 128) + 128);
  return [...bytes, rest];
}

/** Each field has its number, and is an integer or bytes. */
function message(...fields: [number, number | number[]][]): number[] {
  return fields.flatMap(([field, value]) =>
    typeof value === "number"
      ? [...varint(8 * field), ...varint(value)]
      : [...varint(8 * field + 2), ...varint(value.length), ...value],
  );
}

export function pprof(path: string, samples: Sample[]): string {
  const parts: number[][] = [];
  const add = (field: number, ...fields: [number, number | number[]][]) =>
    parts.push(message([field, message(...fields)]));
  /** Gives each key a number from `first` on, and calls `define` for a new one. */
  const numbering = (first: number) => {
    const known = new Map<string, number>();
    return (key: string, define: (id: number) => void) => {
      if (!known.has(key)) define(known.set(key, first + known.size).get(key));
      return known.get(key);
    };
  };
  const [texts, mappings, functions, locations] = [0, 1, 1, 1].map(numbering);
  const text = (value: string) => texts(value, () => parts.push(message([6, [...Buffer.from(value)]])));
  text("");
  for (const [type, unit] of [
    ["cpu", "nanoseconds"],
    ["cycles", "count"],
    ["space", "bytes"],
  ])
    add(1, [1, text(type)], [2, text(unit)]);
  parts.push(message([14, text("cpu")]));
  const location = (frame: Frame) => {
    const {
      name,
      module = "/job/app",
      file = "",
      start = 0,
      line = 0,
    } = typeof frame === "string" ? { name: frame } : frame;
    const mapping = mappings(module, (id) => add(3, [1, id], [5, text(module)], [7, 1]));
    const code = functions(`${name} ${module}`, (id) =>
      add(5, [1, id], [2, text(name)], [4, text(file)], [5, start]),
    );
    return locations(`${code} ${line}`, (id) =>
      add(4, [1, id], [2, mapping], [4, message([1, code], [2, line])]),
    );
  };
  for (const { stack, weight, rank = 0, thread = 0 } of samples) {
    const label = (key: string, value: number) => message([1, text(key)], [2, text(String(value))]);
    const values = [1e6, CYCLES, 2 ** 20].flatMap((unit) => varint(unit * weight));
    add(
      2,
      [1, stack.map(location).reverse().flatMap(varint)],
      [2, values],
      [3, label("rank", rank)],
      [3, label("thread", thread)],
    );
  }
  writeFileSync(path, Buffer.from(parts.flat()));
  return path;
}

export const LONG_NAME = `reduce<${"Matrix<double>, ".repeat(125)}int>`;

const SOURCE = `def kernel(grid):
    halo = copy(grid)
    return stencil(halo)

def unused():
    return "secret"
`;

/**
 * Each of 4 ranks has 2 threads. `kernel` costs 10 ms × (rank + 1) on a thread under `solve`, four fifths of it in line 3,
 * and 5 ms on each rank under `output`. With the other functions, the whole is 1 s.
 */
export function smallJob(directory: string): string {
  writeFileSync(`${directory}/heat.py`, SOURCE);
  const kernel = (line: number) => ({ name: "kernel", file: `${directory}/heat.py`, start: 1, line });
  const samples: Sample[] = [];
  for (const rank of [0, 1, 2, 3]) {
    for (const thread of [0, 1]) {
      samples.push({ stack: ["main", "solve", kernel(2)], weight: 2 * (rank + 1), rank, thread });
      samples.push({ stack: ["main", "solve", kernel(3)], weight: 8 * (rank + 1), rank, thread });
    }
    samples.push({ stack: ["main", "output", kernel(3)], weight: 5, rank });
    samples.push({
      stack: ["main", "solve", { name: "MPI_Wait", module: "/usr/lib/libmpi.so.40" }],
      weight: 40,
      rank,
    });
  }
  samples.push({ stack: ["main", LONG_NAME], weight: 50 });
  samples.push({
    stack: ["main", ...Array.from({ length: 80 }, (_, level) => `level_${level}`)],
    weight: 270,
  });
  for (let at = 0; at < 300; at++) samples.push({ stack: ["main", "setup", `small_${at}`], weight: 1 });
  return pprof(`${directory}/small.pprof`, samples);
}

/** 3,200 functions in two modules, in chains of 64 levels. Each chain also calls its own start again, and a shared leaf. */
export function largeJob(path: string): string {
  const samples: Sample[] = [];
  for (let chain = 0; chain < 50; chain++) {
    const module = (level: number) => (level % 3 === 0 ? "/job/libmesh.so" : "/job/app");
    const frames = Array.from({ length: 64 }, (_, level) => ({
      name: `pass_${chain}_${level}`,
      module: module(level),
    }));
    for (let depth = 2; depth <= 64; depth += 2)
      samples.push({
        stack: ["main", ...frames.slice(0, depth)],
        weight: 1 + ((chain * 31 + depth * 7) % 97),
        rank: depth % 3,
      });
    samples.push({
      stack: ["main", ...frames.slice(0, 9), ...frames.slice(0, 5), "hash"],
      weight: 3 + chain,
    });
  }
  return pprof(path, samples);
}
