"""python_job.py STEP...: Python code whose stacks, and whose split of time, are known.

A comment such as `# at: name` marks a line that a test looks for.
"""

from __future__ import annotations

import asyncio
import ctypes
import faulthandler
import gc
import multiprocessing
import os
import random
import signal
import sys
import threading
import time
import zlib
from collections.abc import Iterator

LIBC = ctypes.CDLL(None)


def spin(seconds: float = 0.1) -> None:
    until = time.thread_time() + seconds
    while time.thread_time() < until:
        sum(range(300))


def heavy(rounds: int) -> None:
    for number in range(rounds):
        number *= number


def light(rounds: int) -> None:
    for number in range(rounds):
        number *= number


def split(call_seconds: float, seconds: float) -> None:
    """Gives `heavy` three parts of the time and `light` one, in turn. Prints the first one's percentage."""
    started = time.thread_time()
    light(200_000)
    rounds = 200_000 * call_seconds / (time.thread_time() - started)
    times = [time.thread_time() - started, 0.0]
    while sum(times) < seconds:
        # Calls of uneven length keep in step with no timer.
        length = int(rounds * random.uniform(0.4, 0.6))
        before = time.thread_time()
        light(length)
        between = time.thread_time()
        heavy(3 * length)
        times[0] += between - before
        times[1] += time.thread_time() - between
    print(100 * times[1] / sum(times))


def alternate(seconds: float) -> None:
    """Calls of about 100 microseconds, of which only those from one line reach zlib."""
    data = random.randbytes(4000)
    until = time.thread_time() + seconds
    while time.thread_time() < until:
        zlib.compress(data)  # at: compress
        light(3000)


class Solver:
    def __init__(self, seconds: float) -> None:
        spin(seconds)

    def step(self) -> None:
        def größe() -> None:
            spin()

        größe()  # at: step


def construct() -> None:
    """The call is made often enough for the interpreter to specialise it."""
    for seconds in [0.0] * 100 + [0.1]:
        Solver(seconds)


def produce() -> Iterator[int]:
    for number in range(4):
        spin(0.025)
        yield number


async def inner() -> None:
    await asyncio.sleep(0)
    spin()


async def outer() -> None:
    await inner()


def sort_natively() -> None:
    def compare(one: int, other: int) -> int:
        spin()
        return 0

    callback = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)(compare)
    LIBC.qsort(ctypes.create_string_buffer(2), ctypes.c_size_t(2), ctypes.c_size_t(1), callback)


def recurse(depth: int) -> None:
    if depth:
        recurse(depth - 1)
    else:
        spin(0.2)


def await_gil(pipe: int) -> None:
    os.read(pipe, 1)


def nap() -> None:
    """Wakes another thread, and keeps the GIL from it while it sleeps."""
    keeping_gil, interval = ctypes.PyDLL(None), sys.getswitchinterval()
    sys.setswitchinterval(10)
    reading, writing = os.pipe()
    waiter = threading.Thread(target=await_gil, args=[reading])
    waiter.start()
    keeping_gil.write(writing, b"x", ctypes.c_size_t(1))
    keeping_gil.sleep(1)  # at: nap
    waiter.join()
    sys.setswitchinterval(interval)


def in_thread(seconds: float = 0.15) -> None:
    spin(seconds)


def in_fork() -> None:
    spin(0.2)


def in_spawned() -> None:
    spin(0.2)


def tour() -> None:
    Solver(0).step()
    construct()
    sum(produce())
    asyncio.run(outer())
    sort_natively()
    recurse(300)
    nap()
    workers = [
        [threading.Thread(target=in_thread, name=f"a rather long name, № {number}") for number in (1, 2)],
        [multiprocessing.get_context("fork").Process(target=in_fork)],
        [multiprocessing.get_context("spawn").Process(target=in_spawned)],
    ]
    for together in workers:
        for worker in together:
            worker.start()
        for worker in together:
            worker.join()


def visit() -> None:
    """Few places, each for long enough that a recorder which has just attached gets to see it."""
    nap()
    worker = threading.Thread(target=in_thread, args=[1], name="visitor")
    worker.start()
    worker.join()


def damaged(caller: int | None) -> None:
    """Runs with `caller`, or else itself, as its frame's caller, which before 3.11 is the fourth word."""
    gc.disable()
    frame = id(sys._getframe())
    link = ctypes.c_uint64.from_address(frame + 24)
    before, link.value = link.value, frame if caller is None else caller
    spin()
    link.value = before


def damage() -> None:
    for caller in [None, 8, 2**64 - 8, id(LIBC)]:
        damaged(caller)
    spin()


def habits() -> None:
    """Uses signals and forks, and then crashes."""
    faulthandler.enable()
    alarms = []
    signal.signal(signal.SIGALRM, lambda *_: alarms.append(1))
    for count in range(1, 21):
        signal.setitimer(signal.ITIMER_REAL, 0.005)
        while len(alarms) < count:
            spin(0.001)
        if os.fork() == 0:
            spin(0.005)
            os._exit(7)
        assert os.WEXITSTATUS(os.wait()[1]) == 7
    print(len(alarms), flush=True)
    ctypes.string_at(8, 1)  # at: crash


def ready() -> None:
    print(os.getpid(), flush=True)
    sys.stdin.readline()


def frame_rows(count: float) -> None:
    import numpy
    import pandas

    frame = pandas.DataFrame(numpy.ones((int(count), 2)), columns=["x", "y"])
    frame.apply(lambda row: row["x"] * 2 + row["y"] ** 2, axis=1)  # at: apply


if __name__ == "__main__":
    for step in sys.argv[1:]:
        name, *numbers = step.split(":")
        globals()[name](*map(float, numbers))
