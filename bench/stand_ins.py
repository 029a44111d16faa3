"""Models that cost nothing but the time that they are told to."""

import time
from pathlib import Path


class Sleeper:
    """With a `delay`, it notes when each call began and ended in calls.txt."""

    def __init__(self, delay=0):
        self._delay = delay

    def generate(self, requests):
        if self._delay:
            began = time.time()
            time.sleep(self._delay * len(requests))
            with Path("calls.txt").open("a") as log:
                log.write(f"{began} {time.time()}\n")
        return ["(A)"] * len(requests)


class Sharer(Sleeper):
    """Gets its images as a checkpoint on the fast path does: a whole unit's, and no copies."""

    shares_images = True
