"""Keeps small objects on one line and makes short-lived ones on the next. Prints the bytes that it keeps."""

import sys

KEPT: list[bytes] = [b""] * 200_000


def remember(number: int) -> None:
    KEPT[number] = bytes(200)
    bytes(300).upper()


for number in range(len(KEPT)):
    remember(number)
print(sum(map(sys.getsizeof, KEPT)))
