"""Scripted models for the protocol builder."""

import json
from typing import ClassVar

from spatialtests.core.records import NoReply
from tests.support.scenery import dot, drawn_on

PLANNER, DOTTER = "python:tests.support.planners:Planner", "python:tests.support.planners:Dotter"


class Planner:
    """Gives its `plan`, and its `revision` once it is told of a rejection."""

    requests: ClassVar[list] = []

    def __init__(self, plan, revision=None):
        self._replies = [one if isinstance(one, str) else json.dumps(one) for one in (plan, revision or plan)]

    def generate(self, requests):
        self.requests.extend(requests)
        return [self._replies["It was rejected" in request.prompt] for request in requests]


class Dotter:
    """Puts a dot in one colour on the same place, whatever it is asked."""

    requests: ClassVar[list] = []

    def __init__(self, colour="cyan", radius=9, down=False):
        self._colour, self._radius, self._down = colour, radius, down

    def generate(self, requests):
        self.requests.extend(requests)
        if self._down:
            return [NoReply("the server is down") for _ in requests]
        return [drawn_on(one.images[0], lambda pen: dot(pen, 60, 50, self._radius, self._colour)) for one in requests]
