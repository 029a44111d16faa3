"""A user's folder, in which the plugin is run as a user runs it."""

import json
import textwrap
from unittest import mock
from xml.etree import ElementTree

from spatialtests.benchmarks.blink import CONFIGS
from tests.support.layouts import blink_row, read_lines, write_blink
from tests.support.thresholds import on_few_rows

SCRIPTED = "--model=python:tests.support.models:Scripted"


class Project:
    def __init__(self, pytester, forks, forks_with_torch):
        self.pytester, self.path = pytester, pytester.path
        self._forks, self._forks_with_torch = forks, forks_with_torch

    def thresholds(self, text, *, few_rows=True):
        text = textwrap.dedent(text)
        (self.path / "thresholds.toml").write_text(on_few_rows(text) if few_rows else text)

    def blink(self, subset, answers):
        """A row for each letter of `answers`, with the ids `subset_0`, `subset_1`, ..."""
        assert subset in CONFIGS
        rows = [blink_row(f"{subset}_{number}", answer=f"({answer})") for number, answer in enumerate(answers)]
        write_blink(self.path / "data", subset, rows)

    def install(self, package, group, entries):
        """All that pip would leave of its entry points."""
        info = self.pytester.mkdir(f"{package}-1.0.dist-info")
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {package}\nVersion: 1.0\n")
        lines = [f"[{group}]", *(f"{name} = {target}" for name, target in entries.items())]
        (info / "entry_points.txt").write_text("\n".join(lines))

    def arguments(self, *arguments, **model_arguments):
        model = [] if any(str(one).startswith("--model=") for one in arguments) else [SCRIPTED]
        pairs = [part for key, value in model_arguments.items() for part in ("--model-arg", f"{key}={value}")]
        data = [
            f"--data={name}=data" for name in ("blink", "sphere", "cv_bench", "refspatial", "robospatial", "refcoco")
        ]
        return [*model, *data, "--answers=cache", "--junitxml=junit.xml", *pairs, *map(str, arguments)]

    def run(self, *arguments, **model_arguments):
        """In a process of its own, which starts with the usual libraries imported: see tests/support/forks.py."""
        with mock.patch.object(self.pytester, "popen", self._forks.popen):
            return self.run_fresh(*arguments, **model_arguments)

    def run_bare(self, *arguments):
        """Like `run`, but with these arguments alone."""
        with mock.patch.object(self.pytester, "popen", self._forks.popen):
            return self.pytester.runpytest_subprocess(*arguments, timeout=900)

    def run_with_torch(self, *arguments, **model_arguments):
        """Like `run`, with torch and transformers imported too."""
        with mock.patch.object(self.pytester, "popen", self._forks_with_torch.popen):
            return self.run_fresh(*arguments, **model_arguments)

    def run_fresh(self, *arguments, **model_arguments):
        """In a new interpreter, which costs seconds. For what a run imports, or for another hash seed."""
        self._forget_calls()
        return self.pytester.runpytest_subprocess(*self.arguments(*arguments, **model_arguments), timeout=900)

    def run_here(self, *arguments, **model_arguments):
        """In this process, which is the quickest. Not for workers, kills, or what a run imports."""
        self._forget_calls()
        return self.pytester.runpytest_inprocess(*self.arguments(*arguments, **model_arguments))

    def _forget_calls(self):
        for log in ("calls.jsonl", "loads.jsonl"):
            (self.path / log).unlink(missing_ok=True)

    @property
    def report(self):
        return json.loads((self.path / "spatialtests-report/report.json").read_text())

    @property
    def verdicts(self):
        return {name: gate["verdict"] for name, gate in self.report["gates"].items()}

    def accuracy(self, gate):
        return self.report["gates"][gate]["metrics"]["accuracy"]["value"]

    @property
    def samples(self):
        return read_lines(self.path / "spatialtests-report/samples.jsonl")

    @property
    def junit(self):
        """Each test case's name with "failure", "error", "skipped" or "passed"."""
        cases = ElementTree.parse(self.path / "junit.xml").iter("testcase")
        kinds = ("error", "failure", "skipped")
        return sorted(
            (case.get("name", ""), next((kind for kind in kinds if case.find(kind) is not None), "passed"))
            for case in cases
        )

    @property
    def calls(self):
        return self._log("calls.jsonl")

    @property
    def loads(self):
        return self._log("loads.jsonl")

    @property
    def prompts(self):
        return [prompt for call in self.calls for prompt in call["prompts"]]

    def _log(self, name):
        return read_lines(self.path / name) if (self.path / name).exists() else []
