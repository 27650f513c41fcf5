"""pipeline.py CASE DIRECTORY: traces a case as PyTorch would, and prints its cost as faults.c does.

The host, its GPU and two ranks are simulated, so the trace is the same on every machine.
"""

import itertools
import json
import sys
from pathlib import Path

HOST, DEVICE = {"pid": 4100, "tid": 4100}, {"pid": 0, "tid": 7}
# The milliseconds between one thing and the next that depends on it.
GAP = 0.01
STEPS = 30
numbers = itertools.count(1)
events = {0: [], 1: []}


def span(name, start, length, category="cpu_op", place=HOST, rank=0, **args):
    """Times are milliseconds. Returns when the next thing can start."""
    event = {"ph": "X", "cat": category, "name": name, "ts": 1000 * start, "dur": 1000 * length, "args": args}
    events[rank].append(event | place)
    return start + length + GAP


def gpu(steps=STEPS, prepare=GAP, copy=0, launch=GAP, kernel=10, waits=False):
    work = [("cudaLaunchKernel", "gemm", kernel, "kernel", {})]
    if copy:
        work.insert(0, ("cudaMemcpyAsync", "Memcpy HtoD", copy, "gpu_memcpy", {"bytes": 1 << 20}))
    host = device = 0
    for _ in range(steps):
        host = span("prepare", host, prepare)
        for call, name, length, category, args in work:
            number = next(numbers)
            host = span(call, host, launch, "cuda_runtime", correlation=number)
            device = span(name, max(host, device), length, category, DEVICE, correlation=number, **args)
        if waits:
            host = device


def ranks(latency=0, alone=0):
    def flow(rank, phase, number, time):
        event = {"cat": "message", "name": "halo", "ph": phase, "bp": "e", "id": number, "ts": 1000 * time}
        events[rank].append(event | HOST)

    free, sent = [0, 0], None
    for step in range(STEPS):
        ends, sending = [], [next(numbers), next(numbers)]
        for rank in (0, 1):
            if sent:
                flow(rank, "f", sent[1 - rank], free[rank] + GAP)
            end = span("solve", free[rank], 10, rank=rank)
            if alone and step % 2 == rank:
                end = span("coarse", end, alone, rank=rank)
            flow(rank, "s", sending[rank], end - 2 * GAP)
            ends.append(end)
        free, sent = [max(ends[rank], ends[1 - rank] + latency) for rank in (0, 1)], sending


# Each with the milliseconds that its fault costs.
CASES = {
    "fed": (lambda: gpu(prepare=2), 0),
    "starved": (lambda: gpu(prepare=15, waits=True), STEPS * 15),
    "copying": (lambda: gpu(copy=15), STEPS * 15),
    "launching": (lambda: gpu(steps=100, launch=3, kernel=0.1), 100 * 3),
    "in-step": (ranks, 0),
    "distant": (lambda: ranks(latency=15), (STEPS - 1) * 15),
    "taking-turns": (lambda: ranks(alone=25), STEPS * 25),
}

run, cost = CASES[sys.argv[1]]
run()
print(cost / 1000, 0)
Path(sys.argv[2]).mkdir()
for own, trace in events.items():
    if trace:
        text = json.dumps({"distributedInfo": {"rank": own}, "traceEvents": trace})
        Path(sys.argv[2], f"rank{own}.json").write_text(text)
