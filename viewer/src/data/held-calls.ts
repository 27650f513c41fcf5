// The call paths that a one-file page holds.

import type { Answers } from "./answers";
import type { CallSource, ThreadCosts } from "./types";

/** `bounds` ascend, and are the start and the end of each range of slots in turn. */
function sumWithin({ slots, costs }: ThreadCosts, bounds: number[]): number {
  let [slot, passed, sum] = [0, 0, 0];
  slots.forEach((gap, at) => {
    slot += gap;
    while ((bounds[passed] ?? Infinity) <= slot) passed++;
    if (passed % 2 === 1) sum += costs[at] ?? 0;
  });
  return sum;
}

export function heldCalls(answers: Answers): CallSource {
  let last: { metric: number; threads: Promise<ThreadCosts[]> } | undefined;
  return {
    tree: (metric) => answers.read(`tree/${metric}`),
    hasMore: false,
    threads: () => answers.read("threads"),
    async spread(metric, _, slots) {
      if (last?.metric !== metric) last = { metric, threads: answers.read(`spread/${metric}`) };
      return (await last.threads).map((thread) => sumWithin(thread, slots));
    },
    lines: (metric) => answers.read(`lines/${metric}`),
    excerpts: async (file) => (answers.has(`source/${file}`) ? answers.read(`source/${file}`) : []),
  };
}
