"""A team's own benchmark with as many lefts as rights, and a model that gets a chosen part of it wrong."""

import re

from spatialtests import Reply
from tests.support.layouts import picture

MODEL = "--model=python:tests.support.lab:Model"
SIDES = ("left", "right")


def table(subset="sides", keys=""):
    data = f'file = "{subset}.csv"\nform = "choice"\noptions = ["left", "right"]\nslices = ["site"]'
    return f"[lab.{subset}]\n{data}\n{keys}\n"


def write_rows(folder, subset="sides", *, rows=100, photos=None):
    """The first fifth are from the site `night`. Each row has its own photo, unless there are fewer `photos`."""
    lines = ["id,image,question,answer,site"]
    for number in range(rows):
        photo = f"{subset}-{number % (photos or rows)}.png"
        (folder / photo).write_bytes(picture(photo, (4, 4)))
        site = "night" if number < rows / 5 else "day"
        lines.append(f"{number},{photo},Where is {subset} {number}?,{SIDES[number % 2]},{site}")
    (folder / f"{subset}.csv").write_text("\n".join(lines))


class Model:
    """Right, but for the rows from `first` to before `wrong`. `manner` spoils every reply."""

    def __init__(self, wrong=0, first=0, manner="plain"):
        self._wrong, self._manner = range(first, wrong), manner

    def generate(self, requests):
        return [self._reply(int(re.search(r"(\d+)\?", request.prompt)[1])) for request in requests]

    def _reply(self, number):
        side = SIDES[(number + (number in self._wrong)) % 2]
        return {
            "plain": Reply(side),
            "wordy": Reply(f"It is on the {side}."),
            "mute": Reply(""),
            "refusing": Reply("I cannot help with that.", refused=True),
            "thinking": Reply("<think>Let me see", truncated=True),
            "endless": Reply(f"{side}. And so on, and so on, and", truncated=True),
        }[self._manner]
