"""Times the same requests through spatialtests, a plain `generate` loop and lmms-eval, and the limit to all three.

    python -m bench.inference [--lmms-eval=ENVIRONMENT/bin/python]

Each side is loaded and warmed up before its clock starts, and is timed from the JPEG files to the replies' text.
"""

import argparse
import json
import shutil
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path
from statistics import median

import torch
import transformers
from PIL import Image

from bench.stages import timed_stages
from bench.workloads import asks_by_photo, workload, write_sphere
from spatialtests.answers.count import Count
from spatialtests.answers.sample import Question
from spatialtests.benchmarks.sphere import SPHERE
from spatialtests.core.images import LazyImage
from spatialtests.core.run_dir import RunDir
from spatialtests.models.registry import resolve
from spatialtests.running.dispatcher import Dispatcher
from spatialtests.running.lazy_model import LazyModel
from spatialtests.running.reply_cache import ReplyCache

WORKLOADS = {"sphere": None, "three": 3, "one": 1}
PROCESSOR = {"do_image_splitting": False}


class Sides:
    def __init__(self, given, scratch):
        self._given, self._scratch = given, scratch
        self._ours = LazyModel(resolve(given.model, version=None, cache=scratch))
        self._folder = self._ours.backend.folder
        self._processor = transformers.AutoProcessor.from_pretrained(self._folder, padding_side="left", **PROCESSOR)
        self._model = transformers.AutoModelForImageTextToText.from_pretrained(
            self._folder, dtype=given.dtype, device_map=given.device
        )

    def ours(self, asks):
        """As a run does it, from an empty cache."""
        run_dir, arguments = RunDir.create(), {"dtype": self._given.dtype, "device": self._given.device, **PROCESSOR}
        self._ours.with_arguments(arguments)
        began, cache = time.perf_counter(), ReplyCache(run_dir.folder)
        dispatcher = Dispatcher(self._ours, arguments, cache=cache, run_dir=run_dir, should_stop=lambda: False)
        images = {ask.photo: LazyImage.from_file(Path(ask.photo)) for ask in asks}
        questions = (Question(ask.prompt, (images[ask.photo],), Count("")) for ask in asks)
        keys = [
            dispatcher.enter(ask.task, one, SPHERE.max_new_tokens) for ask, one in zip(asks, questions, strict=True)
        ]
        for task in sorted({ask.task for ask in asks}):
            dispatcher.complete({task})
        seconds = time.perf_counter() - began
        shutil.rmtree(run_dir.folder)
        return seconds, [dispatcher.reply(key).text for key in keys]

    def loop(self, asks, batch_size):
        began, replies = time.perf_counter(), []
        for start in range(0, len(asks), batch_size):
            inputs = self._inputs(asks[start : start + batch_size])
            output = self._model.generate(**inputs, do_sample=False, max_new_tokens=SPHERE.max_new_tokens)
            replies += self._processor.batch_decode(output[:, inputs["input_ids"].shape[1] :], skip_special_tokens=True)
        return time.perf_counter() - began, [reply.strip() for reply in replies]

    def lmms_eval(self, asks, batch_size):
        job = {"folder": str(self._folder), "dtype": self._given.dtype, "device": self._given.device, "asks": asks}
        job |= {"batch_size": batch_size, "processor": PROCESSOR, "max_new_tokens": SPHERE.max_new_tokens}
        (path := self._scratch / "job.json").write_text(json.dumps(job))
        command = [self._given.lmms_eval, "-P", Path(__file__).with_name("lmms_side.py"), path]
        if (ended := subprocess.run(command, capture_output=True, text=True)).returncode:
            raise SystemExit(ended.stderr)
        return json.loads(path.read_text())

    @torch.inference_mode()
    def limit(self, asks):
        """A vision pass and a prefill per photo, with no question. Decoding and preprocessing are free."""
        seconds = 0
        for ask in {ask.photo: ask._replace(prompt="") for ask in asks}.values():
            inputs, began = self._inputs([ask]), time.perf_counter()
            self._model(**inputs, logits_to_keep=1).logits.cpu()
            seconds += time.perf_counter() - began
        return seconds, None

    def _inputs(self, asks):
        contents = ([{"type": "image"}, {"type": "text", "text": ask.prompt}] for ask in asks)
        turns = [[{"role": "user", "content": content}] for content in contents]
        texts = self._processor.apply_chat_template(turns, add_generation_prompt=True)
        images = [[Image.open(ask.photo).convert("RGB")] for ask in asks]
        inputs = self._processor(text=texts, images=images, padding=True, return_tensors="pt")
        return inputs.to(self._model.device, dtype=self._model.dtype)


def compare(sides, asks, given):
    others = {"the limit": sides.limit}
    for size in given.batch_sizes:
        others[f"loop, batches of {size}"] = partial(sides.loop, batch_size=size)
        if given.lmms_eval:
            others[f"lmms-eval, batches of {size}"] = partial(sides.lmms_eval, batch_size=size)
    # Ours is timed before and after each round of the others, which shows how steady the machine was.
    runs = {"spatialtests": [sides.ours(asks)], **{name: [] for name in others}}
    for _ in range(given.rounds):
        for name, side in others.items():
            runs[name].append(side(asks))
        with timed_stages() as stages:
            runs["spatialtests"].append(sides.ours(asks))
    times = {name: [seconds for seconds, _ in own] for name, own in runs.items()}
    (last, replies), ours = runs["spatialtests"][-1], median(times["spatialtests"])
    for name, seconds in times.items():
        theirs = runs[name][0][1]
        equal = f", {sum(map(str.__eq__, replies, theirs))} of {len(asks)} replies equal" if theirs else ""
        each = ", ".join(f"{one:.1f}" for one in seconds)
        print(f"  {name:26}{median(seconds):7.1f} s ({each}), {median(seconds) / ours:.2f} times ours{equal}")
    print(f"  distinct replies: {len(set(replies))}")
    shares = {**stages, "all else": last - sum(stages.values())}
    print("  our time:", ", ".join(f"{name} {seconds / last:.1%}" for name, seconds in shares.items()), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolVLM-256M-Instruct")
    parser.add_argument("--dtype", default="float32")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--photos", type=int, default=24)
    parser.add_argument("--rounds", type=int, default=1, help="of all sides in turn, for medians")
    parser.add_argument("--batch-sizes", type=int, nargs="*", default=[8], help="of the loop and of lmms-eval")
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--lmms-eval", metavar="PYTHON", help="of an environment that has it")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        by_photo, sides = asks_by_photo(write_sphere(Path(name, "sphere"))), Sides(given, Path(name))
        print(f"all of SPHERE: {sum(map(len, by_photo))} distinct requests on {len(by_photo)} photos")
        sides.ours(by_photo[0])
        sides.loop(by_photo[0][:1], 1)
        for kind in given.workloads:
            asks = workload(by_photo, photos=given.photos, per_photo=WORKLOADS[kind])
            print(f"{kind}: {len(asks)} requests on {given.photos} photos")
            compare(sides, asks, given)


if __name__ == "__main__":
    main()
