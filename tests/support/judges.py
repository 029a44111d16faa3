"""SSRBench-shaped data, and scripted judges for `--judge=python:tests.support.judges:NAME`."""

import json
import os
import re
from pathlib import Path
from typing import ClassVar

from spatialtests import Reply
from spatialtests.benchmarks.ssrbench import TASKS
from tests.support.layouts import encoded, picture, ramp

LITERAL = "python:tests.support.judges:Literal"
YES, NO = "{'pred': 'yes', 'score': 5}", "{'pred': 'no', 'score': 1}"


def ssr_row(number, subset="existence", **columns):
    return {
        "question": f"What is in picture {number}?",
        "answer": "cat",
        "task": TASKS[subset][0],
        "image_path": f"VoCoT/images/coco/{number}.png",
        "depth_path": f"VoCoT/images/coco_d/{number}.png",
        **columns,
    }


def write_ssrbench(folder, rows, *, depth=False):
    for row in rows:
        made = {row["image_path"]: picture(row["image_path"])} | (
            {row["depth_path"]: encoded(ramp((24, 16)))} if depth else {}
        )
        for name, image in made.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(image)
    (folder / "ssrbench.json").write_text(json.dumps(rows))


class Literal:
    """Says yes to a reply that holds the reference. With `says`, it says the next of those at each attempt."""

    requests: ClassVar[list] = []

    def __init__(self, says=None):
        self._says = says

    def generate(self, requests):
        self.requests.extend(requests)
        return [self._grade(request.prompt) for request in requests]

    def _grade(self, prompt):
        if self._says:
            said = self._says[min(prompt.count("Write only one"), len(self._says) - 1)]
            return Reply(said, truncated=said.endswith("..."))
        truth, reply = re.search(r"(?s)Reference answer: (.*?)\n.*<reply>(.*)</reply>", prompt).groups()
        return YES if truth.lower() in reply.lower() else NO


class InMemory(Literal):
    """Notes in memory.log when it comes and goes. It serves as the model, too."""

    def __init__(self, role):
        super().__init__()
        self._role, self._itself = role, self  # Real models hold cycles as well.
        self._note("+")

    def __del__(self):
        self._note("-")

    def generate(self, requests):
        return super().generate(requests) if self._role == "judge" else ["a cat"] * len(requests)

    def _note(self, sign):
        with Path("memory.log").open("ab", buffering=0) as file:
            file.write(f"{sign}{self._role} {os.getpid()}\n".encode())
