"""`--lf` and `--sw` skip the tests that passed before. Here that holds only for the same model, data and thresholds."""

from collections.abc import Callable, Generator, Mapping
from contextlib import suppress
from dataclasses import fields
from functools import cached_property

import pytest

from spatialtests import __version__
from spatialtests.benchmarks.definition import Rows
from spatialtests.core.hashing import digest_of, digest_of_file, digest_of_items
from spatialtests.core.settings import DATASET_DEPTH, NO_DEPTH, Settings
from spatialtests.gating.baselines.folder import BaselineFolder
from spatialtests.gating.gate import Gate
from spatialtests.models.backend import Backend
from spatialtests.plugin.collection import GateCollection
from spatialtests.plugin.internals import collect_passed_tests_too, undo_deselection
from spatialtests.running.task import Task

_PASSED = "spatialtests/passed"
"""In pytest's cache: the fingerprint under which each test last passed, by its id."""


class Fingerprints:
    """Hashes of all that a verdict rests on. None where that cannot be told, as for a model without a version."""

    def __init__(self, model: Backend, baselines: BaselineFolder) -> None:
        self._model, self._baselines = model, baselines

    def of_model(self, settings: Settings) -> str | None:
        return self._recording or self._model.identity(settings.model_arg)

    def of_gate(self, gate: Gate, rows_of: Callable[[Task], Rows]) -> str | None:
        models = [self.of_model(task.settings) for task in gate.tasks]
        has_helpers = gate.helpers or any(task.settings.depth not in (NO_DEPTH, DATASET_DEPTH) for task in gate.tasks)
        if None in models or has_helpers:
            return None
        snapshots = [digest_of_file(path) for path in map(self._baselines.path, gate.members) if path.is_file()]
        tasks = [
            (_data(rows_of(task)), _settings(task.settings), task.frozen and task.frozen.hash) for task in gate.tasks
        ]
        limits = repr(gate.thresholds), gate.alarm_level, gate.settings.inconclusive
        return digest_of(__version__, models, tasks, limits, snapshots)

    @cached_property
    def _recording(self) -> str | None:
        return digest_of_file(self._model.recording.path) if self._model.recording else None


def remember_passes(config: pytest.Config, fingerprints: Mapping[str, str | None]) -> None:
    """Controller. `fingerprints` has each test that ran, with None if it did not pass."""
    if cache := getattr(config, "cache", None):
        passed = {**cache.get(_PASSED, {}), **fingerprints}
        cache.set(_PASSED, {test_id: fingerprint for test_id, fingerprint in passed.items() if fingerprint})


class Reruns:
    """Brings back the tests that `--sw` or `--lf` deselected without such a pass. It runs wherever tests are collected.

    pytest deselects for `--sw` first, then for -k and -m, and for `--lf` last. A hook stands on each side of both.
    """

    def __init__(
        self, config: pytest.Config, collection: GateCollection, fingerprints: Fingerprints, *, updating: bool
    ) -> None:
        self._config, self._collection, self._fingerprints = config, collection, fingerprints
        # An update that failed stored nothing, so its passes are of no use to the next.
        self._passed: Mapping[str, str] = {} if updating else config.cache.get(_PASSED, {})
        self._before: list[pytest.Item] = []
        collect_passed_tests_too(config)

    @staticmethod
    def are_asked_for(config: pytest.Config) -> bool:
        return any(config.getoption(name, False) for name in ("lf", "stepwise", "stepwise_skip"))

    @pytest.hookimpl(specname="pytest_collection_modifyitems", tryfirst=True)
    def pytest_before_stepwise(self, items: list[pytest.Item]) -> None:
        self._before = list(items)

    @pytest.hookimpl(specname="pytest_collection_modifyitems")
    def pytest_after_stepwise(self, items: list[pytest.Item]) -> None:
        self._bring_back(items)

    @pytest.hookimpl(specname="pytest_collection_modifyitems", trylast=True)
    def pytest_before_last_failed(self, items: list[pytest.Item]) -> None:
        self._before = list(items)

    @pytest.hookimpl(specname="pytest_collection_modifyitems", wrapper=True, tryfirst=True)
    def pytest_after_last_failed(self, items: list[pytest.Item]) -> Generator[None, None, None]:
        yield
        self._bring_back(items)

    def _bring_back(self, items: list[pytest.Item]) -> None:
        kept = set(items)
        if back := [item for item in self._before if item not in kept and not self._has_passed(item.nodeid)]:
            items += back
            undo_deselection(self._config, back)

    def _has_passed(self, test_id: str) -> bool:
        if (then := self._passed.get(test_id)) is None:
            return False
        if (gate := self._collection.by_test_id.get(test_id)) is None:
            return then == self._fingerprints.of_model(self._collection.thresholds.settings)
        with suppress(Exception):  # Whatever is wrong with its data, running the gate reports it.
            return then == self._fingerprints.of_gate(gate, _load)
        return False


def _load(task: Task) -> Rows:
    return task.rows_among(task.benchmark.load(task.subset, task.source))


def _data(rows: Rows) -> str:
    rest = (([one.prompt for one in sample.questions], sample.cluster, dict(sample.slices)) for sample in rows.samples)
    depths = (sample.depth.digest for sample in rows.samples if sample.depth)
    return digest_of(rows.digest, digest_of_items(rest), digest_of_items(depths))


def _settings(settings: Settings) -> str:
    return repr([settings.changed, *(getattr(settings, one.name) for one in fields(settings) if one.compare)])
