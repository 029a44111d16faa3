"""A team's own yes-or-no rows, and models that get a chosen share of them right."""

import json
import random
from pathlib import Path

from PIL import Image

from spatialtests import Reply

GRADED = "python:tests.support.graded:Graded"


def write_rows(folder, name, count):
    """Each has a photo of its own. Returns the table that declares them."""
    (folder / name).mkdir()
    for number in range(count):
        Image.new("RGB", (2, 2), (number % 256, number // 256, ord(name[0]))).save(folder / name / f"{number}.png")
    rows = (
        {"id": number, "image": f"{name}/{number}.png", "question": f"Is {name} {number} odd?", "answer": truth(number)}
        for number in range(count)
    )
    (folder / f"{name}.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return f'[lab.{name}]\nfile = "{name}.jsonl"\nform = "yes_no"\n'


def truth(number):
    return "yes" if number % 2 else "no"


class Graded:
    """A better model is right wherever a worse one is. It logs its loads and calls as `Scripted` does."""

    skill = 0.7

    def __init__(self, skill=None, mute=0, always=None, fail_on="\0"):
        self.skill, self.mute, self.always, self.fail_on = skill or self.skill, mute, always, fail_on
        self._log("loads.jsonl", {"model": type(self).__name__})

    def generate(self, requests):
        self._log("calls.jsonl", {"prompts": [request.prompt for request in requests]})
        if any(self.fail_on in request.prompt for request in requests):
            raise RuntimeError("the weights are not finite")
        return [self._reply(request.prompt) for request in requests]

    def _reply(self, prompt):
        luck = random.Random(prompt)
        is_wrong, is_mute = luck.random() >= self.skill, luck.random() < self.mute
        return Reply(self.always or truth(int(prompt.split()[2]) + is_wrong), truncated=is_mute)

    def _log(self, name, entry):
        with Path(name).open("a") as log:
            log.write(f"{json.dumps(entry)}\n")


Poor, Fair, Good, Twin = (
    type(name, (Graded,), {"skill": skill})
    for name, skill in {"Poor": 0.4, "Fair": 0.6, "Good": 0.9, "Twin": 0.895}.items()
)


class Broken(Graded):
    def generate(self, requests):
        raise RuntimeError("the weights are not finite")
