"""Reads `exclude` and `waive`, the two ways to exempt something from a gate. Each needs a reason."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, date, datetime

from spatialtests.core.errors import UsageError, unknown
from spatialtests.core.printable import shortened
from spatialtests.core.spelling import plain_name
from spatialtests.core.values import entries
from spatialtests.gating.gate import Gate, Waiver
from spatialtests.running.task import Exclusion, Task

EXEMPTIONS = ("exclude", "waive")

_WAIVER_KEYS = ("until", "reason")


def read_exclusions(written: object, place: str, gate: Gate) -> Iterator[Exclusion]:
    """The samples that a gate's table leaves out. In `overall`, an id may have its subset and a / before it."""
    place = f"{place}, exclude"
    if not isinstance(written, dict):
        raise UsageError(f'{place}: give each id its reason, as in {{ "305" = "the label is wrong" }}.')
    subsets = gate.benchmark.subsets_behind(gate.subset)
    tasks = {plain_name(subset): Task(gate.benchmark, subset, gate.variant).name for subset in subsets}
    for key, reason in written.items():
        if isinstance(reason, dict):
            raise UsageError(f"{place}: the id that begins with {shortened(key)} has a dot, so put it in quotes.")
        subset, _, rest = key.partition("/")
        named = tasks.get(plain_name(subset)) if gate.is_overall and rest else None
        sample, among = (rest, (named,)) if named else (key, tuple(tasks.values()))
        yield Exclusion(sample.strip(), _reason(reason, f"{place}, {shortened(key)}"), among, place)


def read_waiver(written: object, place: str, gate: str) -> Waiver:
    """Days are those of UTC, so that all machines agree on when it ends."""
    place, example = f"{place}, waive", '{ until = 2027-03-01, reason = "ROB-123" }'
    table = entries(written, place) if isinstance(written, dict) else {}
    if strays := [key for key in table if key not in _WAIVER_KEYS]:
        raise UsageError(f"{place}: {unknown('key', strays[0], _WAIVER_KEYS)}")
    if len(table) < len(_WAIVER_KEYS):
        raise UsageError(f"{place}: a waiver needs its last day and a reason, as in {example}.")
    until = _day(table["until"], f"{place}, until")
    return Waiver(gate, until.isoformat(), _reason(table["reason"], f"{place}, reason"), until < _today())


def _today() -> date:
    return datetime.now(UTC).date()


def _day(value: object, place: str) -> date:
    if type(value) is date:
        return value
    for form in ("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d"):
        with suppress(ValueError):
            return datetime.strptime(str(value).strip(), form).replace(tzinfo=UTC).date()
    raise UsageError(f"{place}: expected a day with its year first and no time, as 2027-03-01, not {value!s:.60}.")


def _reason(value: object, place: str) -> str:
    reason = " ".join(str(value).split()) if type(value) in (str, int) else ""
    if not reason:
        raise UsageError(f"{place}: write the reason in quotes. Every report shows it.")
    return reason
