"""Prints lines, with any control character in a reply or a user's text spelled out."""

from spatialtests.core.printable import printable


def say(*lines: str) -> None:
    for line in lines:
        print(printable(line))
