"""Checks on a CUDA machine what the tests can only check with stand-ins, and prints a table for the manual.

    make gpu-check [ARGS="--model=PATH"]

It needs no data, and exits 1 if a check fails. With --without-gpu it runs what it can on the CPU, to try the script.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import torch
import transformers

from spatialtests.answers.form import read_reply
from spatialtests.cli.doctor import trial_of
from spatialtests.core.hardware import visible_gpus
from spatialtests.gating.thresholds import load_thresholds
from spatialtests.models.registry import resolve
from spatialtests.models.weights import free_memory

GATES = "[tabletop.size_easy]\n[tabletop.counting_easy]\n"
NOTHING_TO_PASS = 5
"""The exit code of a sound run whose gates have no thresholds."""


class Row(NamedTuple):
    check: str
    passed: bool | None
    """None for a figure that has no bound, or a check that could not run."""
    found: str


class Run(NamedTuple):
    code: int
    replies: list
    devices: list
    """For each process that asked the model, the devices of its weights."""


class Checks:
    def __init__(self, given, scratch):
        self._given, self._scratch = given, scratch
        self._workers = max(len(visible_gpus()), 2)
        self._arguments = {"do_image_splitting": False} if given.without_gpu else {}
        self._thresholds = scratch / "thresholds.toml"
        limit = given.requests * self._workers // 2
        self._thresholds.write_text(f"[settings]\nlimit = {limit}\nmax_new_tokens = 8\n{GATES}")
        self._backend = resolve(given.model, version=None, cache=scratch)
        gates = load_thresholds(self._thresholds).gates
        self._trial = trial_of(list(gates.values()), self._backend, cache=scratch, count=given.requests)

    def workers(self):
        alone, shared = self._pytest("alone", 1), self._pytest("shared", self._workers)
        gpus = {name for names in shared.devices for name in names}
        is_placed = all(len(names) == 1 for names in shared.devices) and "cpu" not in gpus
        is_placed &= len(gpus) == min(len(shared.devices), len(visible_gpus()))
        found = f"{len(shared.devices)} of {self._workers} workers asked the model, on {len(gpus)} devices"
        yield Row("Placement under `-n`", None if self._given.without_gpu else is_placed and bool(gpus), found)
        yield self._same("The same replies from one worker and from several", shared, alone)
        broken = self._pytest("broken", self._workers, breaking=True)
        yield self._same("A worker whose CUDA context breaks is replaced", broken, shared)

    def precision_and_speed(self):
        exact = self._backend.load({**self._arguments, "dtype": "float32"})
        expected = exact.generate_plainly(self._trial.requests, batch_size=1)
        changed = differences(exact.generate(self._trial.requests), expected)
        yield Row(
            "The fast path in float32, against one at a time", not changed, self._of_all(changed, "replies differ")
        )
        del exact
        free_memory()
        model, dtype = self._backend.load(self._arguments), self._backend.settings(self._arguments)["dtype"]
        seconds, replies = {}, {}
        for name, ask in model.inference_paths().items():
            ask(self._trial.requests[:2])
            began = time.perf_counter()
            replies[name], seconds[name] = ask(self._trial.requests), time.perf_counter() - began
        taken = replies[list(replies)[-1]]
        for against, others in (("one at a time", replies["plain"]), ("float32", expected)):
            yield Row(f"Flips in {dtype}, against {against}", None, self._of_all(self._flips(taken, others), "answers"))
        speeds = (f"{name} {own:.1f} s ({seconds['plain'] / own:.1f} times)" for name, own in seconds.items())
        yield Row(f"Speed, {len(taken)} requests on {self._trial.images} images", None, ", ".join(speeds))

    def out_of_memory(self):
        check = "Recovery from out-of-memory"
        if self._given.without_gpu:
            yield Row(check, None, "not run")
            return
        free_memory()
        model = self._backend.load({**self._arguments, "dtype": "float32", "device": "cuda:0"})
        requests = self._trial.requests
        least = max(peak_of(model, [request])[0] for request in requests[:: len(requests) // 8 or 1])
        most, expected = peak_of(model, requests)
        free_memory()
        before = torch.cuda.memory_stats()["num_ooms"]
        allowed = least + (most - least) / 3
        torch.cuda.set_per_process_memory_fraction(allowed / torch.cuda.get_device_properties(0).total_memory)
        try:
            replies = model.generate(requests)
        finally:
            torch.cuda.set_per_process_memory_fraction(1.0)
        times = torch.cuda.memory_stats()["num_ooms"] - before
        changed = differences(replies, expected)
        found = f"with {allowed / 1e9:.1f} of {most / 1e9:.1f} GB it ran out {times} times; "
        yield Row(check, bool(times) and not changed, found + self._of_all(changed, "replies differ"))

    def _pytest(self, name, workers, *, breaking=False):
        folder = self._scratch / name
        folder.mkdir()
        if breaking:
            (folder / "break").touch()
        options = {"model": self._backend.folder.absolute(), "thresholds": self._thresholds}
        options |= {"answers": folder / "cache", "report": folder / "report"}
        command = [sys.executable, "-m", "pytest", "-p", "bench.gpu_probe", "-n", str(workers)]
        command += [f"--{option}={value}" for option, value in options.items()]
        command += [f"--model-arg={key}={json.dumps(value)}" for key, value in self._arguments.items()]
        environment = os.environ | {"GPU_CHECK_FOLDER": str(folder), "PYTHONPATH": str(Path(__file__).parents[1])}
        ended = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
        if ended.returncode != NOTHING_TO_PASS or (folder / "break").exists():
            print(ended.stdout, ended.stderr, file=sys.stderr)
            return Run(ended.returncode, [], [])
        samples = map(json.loads, (folder / "report/samples.jsonl").read_text().splitlines())
        devices = [json.loads(path.read_text()) for path in folder.glob("*.json")]
        return Run(ended.returncode, [sample["reply"] for sample in samples], devices)

    def _same(self, check, run, other):
        if not (run.replies and other.replies):
            return Row(check, False, f"the runs exited {run.code} and {other.code}")
        changed = differences(run.replies, other.replies)
        return Row(check, not changed, f"{changed} of {len(run.replies)} samples differ")

    def _flips(self, replies, others):
        def answers(own):
            return [
                read_reply(reply, asked.form).answer for reply, asked in zip(own, self._trial.questions, strict=True)
            ]

        return differences(answers(replies), answers(others))

    def _of_all(self, count, what):
        return f"{count} of {len(self._trial.requests)} {what}"


def differences(ours, theirs):
    return sum(one != other for one, other in zip(ours, theirs, strict=True))


def peak_of(model, requests):
    free_memory()
    torch.cuda.reset_peak_memory_stats()
    replies = model.generate(requests)
    return torch.cuda.max_memory_reserved(), replies


def rows_of(check):
    try:
        yield from check()
    except Exception as error:
        yield Row(check.__name__.replace("_", " ").capitalize(), False, f"{type(error).__name__}: {error}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolVLM-256M-Instruct", help="it must fit a GPU in float32")
    parser.add_argument("--requests", type=int, default=96)
    parser.add_argument("--without-gpu", action="store_true")
    given = parser.parse_args()
    if given.without_gpu:
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
    elif not torch.cuda.is_available():
        sys.exit("torch finds no CUDA GPU. Run this on a machine that has one.")
    hardware = "no GPU" if given.without_gpu else f"{torch.cuda.device_count()} x {torch.cuda.get_device_name()}"
    print(f"{given.model} on {hardware}, torch {torch.__version__}, transformers {transformers.__version__}\n")
    print("| Check | Result | Found |\n|---|---|---|")
    failed = False
    with tempfile.TemporaryDirectory() as scratch:
        checks = Checks(given, Path(scratch))
        for check in (checks.workers, checks.precision_and_speed, checks.out_of_memory):
            for row in rows_of(check):
                result = {True: "passed", False: "FAILED", None: ""}[row.passed]
                print(f"| {row.check} | {result} | {row.found} |", flush=True)
                failed |= row.passed is False
    sys.exit(failed)


if __name__ == "__main__":
    main()
