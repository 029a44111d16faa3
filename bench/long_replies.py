"""Times a token of a long reply on the fast path and under `generate`.

    python -m bench.long_replies

No token ends a reply, so each runs to the cap. The time of a reply of one token is taken off.
"""

import argparse
import tempfile
import time
from pathlib import Path
from statistics import median

import numpy as np
from PIL import Image

from spatialtests import Request
from spatialtests.models.registry import resolve

SHAPES = {"1 request": (1, 1), "4 photos, 1 question each": (4, 1), "2 photos, 4 questions each": (2, 4)}
QUESTIONS = ["Describe the picture.", "Tell a story about it.", "List its colours.", "What could it be used for?"]


def without_end_tokens(backend, **arguments):
    model = backend.load({"do_image_splitting": False, "batch_size": 8, **arguments})
    model._end_tokens.clear()
    model._model.generation_config.eos_token_id = None
    return model


def photo(seed):
    return Image.fromarray(np.random.default_rng(seed).integers(0, 256, (6, 8, 3), dtype=np.uint8)).resize((640, 480))


def per_step(model, photos, questions, tokens):
    """The milliseconds in which each request gets one more token, and the replies."""
    seconds = []
    for cap in (1, tokens):
        requests = [Request(prompt, [photo(seed)], cap) for seed in range(photos) for prompt in QUESTIONS[:questions]]
        began = time.perf_counter()
        replies = model.generate(requests)
        seconds.append(time.perf_counter() - began)
    assert {reply.receipt.completion_tokens for reply in replies} == {tokens}
    return 1000 * (seconds[1] - seconds[0]) / (tokens - 1), replies


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolVLM-256M-Instruct")
    parser.add_argument("--tokens", type=int, default=512)
    parser.add_argument("--rounds", type=int, default=1, help="of both sides in turn, for medians")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as cache:
        backend = resolve(given.model, version=None, cache=Path(cache))
    models = [without_end_tokens(backend, fast_path=fast) for fast in (True, False)]
    for model in models:
        per_step(model, 1, 1, 2)
    for name, shape in SHAPES.items():
        rounds = [[per_step(model, *shape, given.tokens) for model in models] for _ in range(given.rounds)]
        ours, theirs = (median(time for time, _ in side) for side in zip(*rounds, strict=True))
        equal = [one == other for one, other in zip(*(replies for _, replies in rounds[0]), strict=True)]
        times = f"{ours:.1f} ms a step, and generate {theirs:.1f} ms: {ours / theirs:.2f} times"
        print(f"{name}: {times}. {sum(equal)} of {len(equal)} replies equal", flush=True)


if __name__ == "__main__":
    main()
