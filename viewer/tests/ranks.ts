// Makes traces of MPI jobs whose every figure is known by arithmetic.

import { writeFileSync } from "node:fs";

export const STEP_US = 10_000;

/**
 * In each of `steps`, a rank computes for 30% of the step, or `slow` for 90%, and is then in a barrier. Each rank sends
 * the next a message in every step, and rank 0 sends one more to the last rank in the first.
 */
export function ring(path: string, ranks: number, slow: number, steps = 4): string {
  const events: object[] = [];
  for (let rank = 0; rank < ranks; rank++) {
    const place = { pid: rank + 1, tid: rank + 1 };
    events.push({ ...place, ph: "M", name: "process_name", args: { name: `rank ${rank}` } });
    for (let step = 0; step < steps; step++) {
      const [start, work] = [step * STEP_US, (rank === slow ? 0.9 : 0.3) * STEP_US];
      events.push({ ...place, ph: "X", name: "solve", ts: start, dur: work });
      events.push({ ...place, ph: "X", name: "MPI_Barrier", ts: start + work, dur: STEP_US - work });
      const send = (to: number, id: number) => {
        const flow = { name: "message", cat: "mpi", id };
        events.push({ ...flow, ...place, ph: "s", ts: start + 10 });
        events.push({ ...flow, pid: to + 1, tid: to + 1, ph: "f", bp: "e", ts: start + STEP_US - 10 });
      };
      send((rank + 1) % ranks, rank * steps + step + 1);
      if (rank === 0 && step === 0) send(ranks - 1, ranks * steps + 1);
    }
  }
  writeFileSync(path, JSON.stringify(events));
  return path;
}
