"""Times the stages of the fast path. On a GPU, a stage's work may be counted with the next one that waits for it."""

import time
from collections import defaultdict
from contextlib import ExitStack, contextmanager
from unittest import mock

from spatialtests.models.checkpoint.fast import path
from spatialtests.models.checkpoint.fast.decoding import Decoder


@contextmanager
def timed_stages():
    seconds = defaultdict(float)

    def timing(owner, name, stage):
        real = getattr(owner, name)

        def timed(*arguments):
            began = time.perf_counter()
            result = real(*arguments)
            seconds[stage(*arguments)] += time.perf_counter() - began
            return result

        return mock.patch.object(owner, name, timed)

    def text_stage(decoder, rows):
        # Only in a reply does each tip see one new token, itself.
        is_reply = rows.sees[:, :, -rows.tokens.shape[1] :].sum(dim=2).max() == 1
        return "replies" if is_reply else "questions"

    with ExitStack() as patches:
        patches.enter_context(timing(path, "encode", lambda *_: "vision"))
        patches.enter_context(timing(Decoder, "_read_stems", lambda *_: "prefixes"))
        patches.enter_context(timing(Decoder, "_logits", text_stage))
        yield seconds
