"""A scripted model for `--model=python:tests.support.models:Scripted`."""

import json
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import ClassVar

from spatialtests import Reply


class Scripted:
    """Logs each call to calls.jsonl. A prompt that holds the text of an `*_on` argument sets that off."""

    def __init__(self, reply="A", delay=0.0, **script):
        self._reply, self._delay, self._script = reply, delay, script
        self._log("loads.jsonl", {"script": script})
        if "die_on_load" in script:
            os.kill(os.getpid(), signal.SIGKILL)
        if "fail_to_load" in script or ("fail_to_reload" in script and Path("died-0").exists()):
            raise OSError(f"no weights, given {script}")

    def generate(self, requests):
        prompts = [request.prompt for request in requests]
        images = [[image.getpixel((0, 0)) for image in request.images] for request in requests]
        self._log("calls.jsonl", {"prompts": prompts, "images": images, "cap": requests[0].max_new_tokens})
        self._meet_other_workers()
        time.sleep(self._delay * len(requests))

        def sets_off(event):
            return event in self._script and any(self._script[event] in prompt for prompt in prompts)

        if sets_off("raise_on") and not Path("mended").exists():
            raise RuntimeError("the server is down")
        if sets_off("die_on") or (sets_off("die_once_on") and self._first_time()):
            os.kill(os.getpid(), signal.SIGKILL)
        if "fail_to_reload" in self._script:  # Or the survivor might finish before a replacement has tried.
            wait_for(lambda: Path("loads.jsonl").read_text().count("\n") > self._script["meet"])
        if sets_off("wait_on"):
            Path("waiting").touch()
            wait_for(Path("go on").exists)
        if sets_off("hang_on") and not Path("mended").exists():
            self._hang()
        if sets_off("freeze_once_on") and self._first_time():
            os.kill(os.getpid(), signal.SIGSTOP)
        if sets_off("drop_on"):
            return []
        return [self._answer(prompt) for prompt in prompts]

    def _answer(self, prompt):
        if self._script.get("truncate_on", "\0") in prompt:
            return Reply("<think>Let me see", truncated=True)
        if self._script.get("refuse_on", "\0") in prompt:
            return Reply("", refused=True)
        if "padding" in self._script:
            return "well, " * self._script["padding"] + self._reply
        if self._reply == "first option":
            return prompt.split("? ")[1].split(" or ")[0]
        return self._reply

    def _hang(self):
        """A `deaf` one is like native code, which no signal interrupts."""
        Path("hanging").touch()
        if "deaf" in self._script:
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGVTALRM])
        if "pooled" in self._script:  # It also swallows the interrupt, and goes on to reply.
            with suppress(BaseException):
                ThreadPoolExecutor().submit(time.sleep, 600).result()
            return
        while True:
            with suppress(Exception):
                time.sleep(600)

    def _meet_other_workers(self):
        """Wait until `meet` processes are inside generate() at once, which needs no timing to prove."""
        if "meet" in self._script:
            Path(f"met-{os.getpid()}").touch()
            wait_for(lambda: len(list(Path().glob("met-*"))) >= self._script["meet"])

    def _first_time(self):
        """True once per process, for the first `deaths` processes that ask."""
        for number in range(self._script.get("deaths", 1)):
            try:
                Path(f"died-{number}").touch(exist_ok=False)
            except FileExistsError:
                continue
            return True
        return False

    @staticmethod
    def _log(name, record):
        gpus, threads = os.environ.get("CUDA_VISIBLE_DEVICES"), os.environ.get("OMP_NUM_THREADS")
        with Path(name).open("ab", buffering=0) as file:
            file.write(json.dumps({**record, "pid": os.getpid(), "gpus": gpus, "threads": threads}).encode() + b"\n")


def wait_for(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError("waited in vain")
        time.sleep(0.02)


class Watcher:
    """Keeps its requests, for tests that run it in their own process."""

    requests: ClassVar[list] = []

    def __init__(self, reply="(0.75, 0.75)", with_depth=None, input_size=None):
        self._reply, self._with_depth, self._input_size = reply, with_depth or reply, input_size

    def generate(self, requests):
        self.requests.extend(requests)
        texts = [self._reply if request.depth is None else self._with_depth for request in requests]
        return [Reply(text, input_size=self._input_size) for text in texts]
