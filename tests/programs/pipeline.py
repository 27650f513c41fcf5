"""pipeline.py CASE DIRECTORY: runs a case, traces it as PyTorch does, and prints what its fault cost.

A thread stands in for a GPU, or for each of two ranks. Their work is sleep, and all times are measured.
"""

import itertools
import json
import sys
import threading
import time
from pathlib import Path
from queue import Queue

HOST, DEVICE = {"pid": 4100, "tid": 4100}, {"pid": 0, "tid": 7}
numbers = itertools.count(1)
events = {0: [], 1: []}


def now():
    return time.monotonic_ns() / 1000


def span(name, milliseconds, category="cpu_op", place=HOST, rank=0, **args):
    start = now()
    time.sleep(milliseconds / 1000)
    event = {"ph": "X", "cat": category, "name": name, "ts": start, "dur": now() - start, "args": args}
    events[rank].append(event | place)
    return event


def seconds_in(name):
    return sum(event["dur"] for event in itertools.chain(*events.values()) if event["name"] == name) / 1e6


def gpu(steps=30, prepare=0, copy=0, launch=0, kernel=10, waits=False):
    stream = Queue()

    def device():
        while True:
            name, milliseconds, category, args = stream.get()
            span(name, milliseconds, category, DEVICE, **args)
            stream.task_done()

    def submit(call, *work, **args):
        args["correlation"] = next(numbers)
        span(call, launch, "cuda_runtime", correlation=args["correlation"])
        stream.put((*work, args))

    threading.Thread(target=device, daemon=True).start()
    for _ in range(steps):
        span("prepare", prepare)
        if copy:
            submit("cudaMemcpyAsync", "Memcpy HtoD", copy, "gpu_memcpy", bytes=1 << 20)
        submit("cudaLaunchKernel", "gemm", kernel, "kernel")
        if waits:
            stream.join()
    stream.join()


def ranks(latency=0, alone=0):
    inboxes = [Queue(), Queue()]

    def rank(own):
        arrived = None
        for step in range(30):
            last = first = span("solve", 10, rank=own)
            if alone and step % 2 == own:
                last = span("coarse", alone, rank=own)
            flow = {"cat": "message", "name": "halo", **HOST}
            if arrived:
                events[own].append(flow | {"ph": "f", "bp": "e", "id": arrived, "ts": first["ts"] + 1})
            number = next(numbers)
            events[own].append(flow | {"ph": "s", "id": number, "ts": last["ts"] + last["dur"] - 1})
            inboxes[1 - own].put(number)
            arrived = inboxes[own].get()
            time.sleep(latency / 1000)

    other = threading.Thread(target=rank, args=[1])
    other.start()
    rank(0)
    other.join()


def run(case):
    if case == "fed":
        gpu(prepare=2)
    elif case == "starved":
        gpu(prepare=15, waits=True)
        return seconds_in("prepare")
    elif case == "copying":
        gpu(copy=15)
        return seconds_in("Memcpy HtoD")
    elif case == "launching":
        gpu(steps=100, launch=3, kernel=0.1)
        return seconds_in("cudaLaunchKernel")
    elif case == "in-step":
        ranks()
    elif case == "distant":
        ranks(latency=15)
        return 29 * 0.015
    elif case == "taking-turns":
        ranks(alone=25)
        return seconds_in("coarse")
    return 0


print(run(sys.argv[1]))
Path(sys.argv[2]).mkdir()
for own, trace in events.items():
    if trace:
        text = json.dumps({"distributedInfo": {"rank": own}, "traceEvents": trace})
        Path(sys.argv[2], f"rank{own}.json").write_text(text)
