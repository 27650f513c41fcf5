"""threads.py CASE planted|healthy: a Python job with one fault, or its twin without it."""

import multiprocessing
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path


def crunch(seconds: float) -> None:
    until = time.thread_time() + seconds
    while time.thread_time() < until:
        sum(number * number for number in range(2000))


def run_threads(*targets: Callable[[], None]) -> None:
    threads = [threading.Thread(target=target) for target in targets]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


def gil(planted: bool) -> None:
    """The twin's second thread only wakes now and then."""

    def heartbeat() -> None:
        for _ in range(50):
            time.sleep(0.01)

    run_threads(lambda: crunch(0.8), (lambda: crunch(0.8)) if planted else heartbeat)


def imports(planted: bool) -> None:
    Path("big_tables.py").write_text(f"import __main__\n__main__.crunch({0.9 if planted else 0.02})\n")
    sys.path.insert(0, "")
    __import__("big_tables")
    crunch(0.6)


def decode(queue: "multiprocessing.Queue[int]", seconds: float) -> None:
    for batch in range(25):
        crunch(seconds)
        queue.put(batch)


def loader(planted: bool) -> None:
    """The twin's loader is ahead, and waits for room."""
    context = multiprocessing.get_context("fork")
    queue: multiprocessing.Queue[int] = context.Queue(2)
    context.Process(target=decode, args=(queue, 0.05 if planted else 0.005)).start()
    for _ in range(25):
        queue.get()
        crunch(0.015 if planted else 0.04)


def pool(planted: bool) -> None:
    """After a command and a long setup, it collects results. Only the twin's producers fill all cores."""
    subprocess.run(["sleep", "0.01"], stdout=subprocess.PIPE, check=True)
    crunch(0.6)
    context = multiprocessing.get_context("fork")
    queue: multiprocessing.Queue[int] = context.Queue()
    producers = 1 if planted else len(os.sched_getaffinity(0))
    for _ in range(producers):
        context.Process(target=decode, args=(queue, 0.1 if planted else 0.2 / producers)).start()
    for _ in range(25 * producers):
        queue.get()
        crunch((0.02 if planted else 0.002) / producers)


def deadlock(planted: bool) -> None:
    """It never ends. The twin waits for a thread that sleeps."""
    first, second, both_held = threading.Lock(), threading.Lock(), threading.Barrier(2)

    def deposit() -> None:
        with first:
            both_held.wait()
            second.acquire()

    def withdraw() -> None:
        with second:
            both_held.wait()
            print("waiting", flush=True)
            first.acquire()

    def sleep() -> None:
        print("waiting", flush=True)
        time.sleep(600)

    run_threads(*((deposit, withdraw) if planted else (sleep,)))


if __name__ == "__main__":
    globals()[sys.argv[1]](sys.argv[2] == "planted")
