"""Uses processes that are started in each way, a thread pool and a subprocess, and prints what they gave."""

import multiprocessing
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor


def square(number: int) -> int:
    with open("squares.txt", "a") as file:
        file.write("x")
    return len(bytearray(number * number * 10_000))


def main() -> None:
    for method in ["fork", "spawn", "forkserver"]:
        with multiprocessing.get_context(method).Pool(2) as pool:
            print(method, sum(pool.map(square, range(18))))
    with ThreadPoolExecutor(4) as threads:
        commands = [["echo", str(number)] for number in range(20)]
        print(b"".join(threads.map(subprocess.check_output, commands)).split())
    sys.exit(4)


if __name__ == "__main__":
    main()
