"""Times the stages of the fast path. On a GPU, a stage's work may be counted with the next one that waits for it."""

import time
from collections import defaultdict
from contextlib import ExitStack, contextmanager
from unittest import mock

from spatialtests.models.checkpoint.fast import path
from spatialtests.models.checkpoint.fast.decoding import Decoder

STAGES = {
    "vision": (path, "encode"),
    "prefixes": (Decoder, "_read_stems"),
    "questions": (Decoder, "_read_questions"),
    "replies": (Decoder, "_read_on"),
}


@contextmanager
def timed_stages():
    seconds = defaultdict(float)

    def timing(stage, real):
        def timed(*arguments):
            began = time.perf_counter()
            result = real(*arguments)
            seconds[stage] += time.perf_counter() - began
            return result

        return timed

    with ExitStack() as patches:
        for stage, (owner, name) in STAGES.items():
            patches.enter_context(mock.patch.object(owner, name, timing(stage, getattr(owner, name))))
        yield seconds
