"""script.py MODE: a Python job with one known fault."""

import os
import sys
import time


def crunch(seconds):
    until = time.thread_time() + seconds
    while time.thread_time() < until:
        sum(range(20_000))


def remember(history):
    history.append(bytearray(b"x") * 500_000)


HISTORY = []


def leak():
    for _ in range(300):
        crunch(0.005)
        remember(HISTORY)


def read_all(names):
    for name in names:
        with open(name, "rb") as file:
            file.read()


def small_files():
    os.mkdir("small")
    names = [f"small/{number}.txt" for number in range(200)]
    for name in names:
        with open(name, "w") as file:
            file.write("1.0 2.0\n" * 20)
    until = time.monotonic() + 1.5
    while time.monotonic() < until:
        read_all(names)


{"leak": leak, "small-files": small_files}[sys.argv[1]]()
