"""What made a run, beside what made its baseline: the weights, the versions, the settings and the data."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from typing import Any, NamedTuple

from spatialtests.core.printable import listed
from spatialtests.gating.baselines.same_data import BaselineProvenance, Conditions
from spatialtests.reporting.page.gates import Shown
from spatialtests.reporting.report import Report
from spatialtests.running.provenance import Provenance

_OF_THE_DATA = ("data_revision", "data_digest", "limit")

_USED_ON_BOTH = {"reader_version", "scorer_version", "clip_model", "clip_weights"}
"""A baseline's replies are read and scored anew."""

_NOT_IN_A_SNAPSHOT = {"answered_by", "fingerprints"}

_NAMED = 3

_NOT_SET, _NOT_RECORDED = "not set", "not recorded"


class Fact(NamedTuple):
    """One line of a table. `before` is None without a baseline."""

    name: str
    now: str
    before: str | None
    differs: bool


def fact_tables(report: Report) -> list[Shown]:
    """Tables on the model, the settings and the data. Subsets with the same facts share a table."""
    now = {task: asked for result in report.gates.values() for task, asked in result.provenance.items()}
    baselines = (result.baseline for result in report.gates.values() if result.baseline)
    before = {task: asked for baseline in baselines for task, asked in baseline.provenance.items()}
    tables: dict[str, dict[tuple[Fact, ...], list[str]]] = defaultdict(lambda: defaultdict(list))
    for task, asked in now.items():
        tables["Model and versions"][_on_the_model(report, before.get(task))].append(task)
        tables["Prompt and settings"][_on_settings(asked, before.get(task))].append(task)
        tables["Data"][_on_data(asked, before.get(task))].append(task)
    if not now:
        tables["Model and versions"][_on_the_model(report, None)] = []
    tables["This run"][_on_the_run(report)] = []
    return [
        {
            "title": title if len(alike) == 1 else f"{title}: {listed(tasks, _NAMED)}",
            "subsets": tasks,
            "facts": [fact._asdict() for fact in facts],
        }
        for title, alike in tables.items()
        for facts, tasks in alike.items()
    ]


def _on_the_model(report: Report, before: BaselineProvenance | None) -> tuple[Fact, ...]:
    def facts(model: Mapping[str, Any], versions: Mapping[str, str]) -> dict[str, Any]:
        runtime = model.get("runtime") or {}
        libraries = {**versions, **runtime.get("versions", {})}
        return {**model, "runtime": None, "device": runtime.get("device"), "version of": libraries}

    now = facts(report.model, report.versions)
    if before is None:
        return _compared(now, None)
    then = facts(before.model.model_dump(), before.versions)
    unknown = _flat(now).keys() - _flat(then).keys() - {"version", "weights"}
    return _compared(now, then, unrecorded=unknown)


def _on_settings(now: Provenance, before: BaselineProvenance | None) -> tuple[Fact, ...]:
    def facts(asked: Conditions) -> dict[str, Any]:
        settings = asked.model_dump(include=set(Conditions.model_fields) - {*_OF_THE_DATA, "prompt"})
        return {"prompt": asked.prompt or "the benchmark's own", **settings, **now.model_dump(include=_USED_ON_BOTH)}

    own = now.model_dump(include=_NOT_IN_A_SNAPSHOT)
    return _compared(facts(Conditions.of(now)) | own, facts(before) if before else None, unrecorded=own)


def _on_data(now: Provenance, before: BaselineProvenance | None) -> tuple[Fact, ...]:
    then = before.model_dump(include=set(_OF_THE_DATA)) if before else None
    return _compared(now.model_dump(include={"data_origin", *_OF_THE_DATA}), then, unrecorded=["data_origin"])


def _on_the_run(report: Report) -> tuple[Fact, ...]:
    facts = report.model_dump(include={"finished", "thresholds", "tier", "tokens", "judge", "early_stop"})
    return _compared({**facts, "requests": {"asked": report.asked, "reused": report.reused}}, None)


def _compared(
    now: Mapping[str, Any], before: Mapping[str, Any] | None, *, unrecorded: Collection[str] = ()
) -> tuple[Fact, ...]:
    """A line for each fact that either side has. What a snapshot does not record is no difference."""
    new, old = _flat(now), _flat(before or {})
    facts = []
    for name in new | old:
        is_known = before is not None and name not in unrecorded
        then = old.get(name, _NOT_SET) if is_known else None if before is None else _NOT_RECORDED
        facts.append(Fact(name, new.get(name, _NOT_SET), then, is_known and new.get(name) != old.get(name)))
    return tuple(facts)


def _flat(facts: Mapping[str, Any]) -> dict[str, str]:
    return dict(_leaves(facts, ""))


def _leaves(facts: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, str]]:
    """The facts that are set, as text. A nested one has the names of all its levels."""
    for name, value in facts.items():
        if isinstance(value, Mapping):
            yield from _leaves(value, f"{prefix}{name} ")
        elif value is not None and value != []:
            yield f"{prefix}{name}", value if isinstance(value, str) else json.dumps(value, default=str)
