"""A random walk that saves each position in walk.txt. docs/tutorial.md finds its fault.

python3 examples/walk.py            with the fault
python3 examples/walk.py --fixed    without it
"""

import random
import sys
from collections.abc import Iterator

STEPS = 150_000
OUTPUT = "walk.txt"


def walk() -> Iterator[float]:
    generator = random.Random(1)
    position = 0.0
    for _ in range(STEPS):
        position += generator.gauss(0, 1)
        yield position


def save_one_by_one(positions: Iterator[float]) -> None:
    """The fault: the file is opened, written to and closed again for every position."""
    open(OUTPUT, "w").close()
    for position in positions:
        with open(OUTPUT, "a") as file:
            file.write(f"{position:.3f}\n")


def save_together(positions: Iterator[float]) -> None:
    """The fix: the file stays open, so Python collects the lines and writes them in large pieces."""
    with open(OUTPUT, "w") as file:
        for position in positions:
            file.write(f"{position:.3f}\n")


if __name__ == "__main__":
    save = save_together if "--fixed" in sys.argv else save_one_by_one
    save(walk())
    print(f"Saved {STEPS} positions in {OUTPUT}")
