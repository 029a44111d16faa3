"""Writes thresholds into thresholds.toml, and leaves its comments, order and spelling as they are."""

import re
import shutil
import tomllib
from collections.abc import Iterable, Iterator, Mapping, MutableMapping, Sequence
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.items import InlineTable, Table

from spatialtests.core.errors import RunError, UsageError
from spatialtests.core.files import replacing
from spatialtests.core.spelling import plain_name
from spatialtests.gating.gate import CHANGED, CHANGES, DROPS, SAMPLES, Gate, Threshold, slice_name
from spatialtests.gating.thresholds import load_thresholds
from spatialtests.gating.thresholds.bounds import BUDGETS, read_slice
from spatialtests.gating.thresholds.tiers import TABLES_OF_SETTINGS, TIERS, plain_gate_name
from spatialtests.gating.thresholds.toml_text import thresholds_text

Entries = MutableMapping[str, Any]

_BUDGET_KEYS = {figure: key for key, figure in BUDGETS.items()}


class ThresholdsEditor:
    """A thresholds file that is being changed. Nothing is written until `save`."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._document = tomlkit.parse(thresholds_text(path).rstrip("\n") + "\n")
        self._new_tables: dict[str, Entries] = {}
        """The tables to add at the end of the file, by their headings."""
        self._kept_in_tiers: dict[str, set[str]] = {}
        """For each tier whose tables are written anew, the gates whose tables stay."""

    def set_setting(self, key: str, value: str) -> None:
        """Change a setting that the file has."""
        _put(_entry(self._document, "settings"), key, value)

    def change(self, gate: Gate, thresholds: Iterable[Threshold], *, removed: Iterable[Threshold] = ()) -> None:
        for threshold in thresholds:
            for table in self._tables_of(gate, threshold.where):
                _put_threshold(table, threshold)
        for threshold in removed:
            for table in self._tables_of(gate, threshold.where):
                _remove_threshold(table, threshold)

    def set_tier(self, name: str, gates: Iterable[Gate], *, kept: Iterable[Gate]) -> None:
        """Replace a tier's tables of thresholds with those of `gates`, and leave only those of the `kept` ones."""
        self._kept_in_tiers[name] = {plain_gate_name(gate.benchmark.name, gate.label) for gate in kept}
        tiers = _key(self._document, TIERS) or TIERS
        tier = [tiers, _key(self._document[tiers], name) or name]
        for gate in gates:
            self._unfold_tiers(tiers)
            table = self._added(None, [*tier, gate.benchmark.name], gate.label)
            for threshold in gate.thresholds:
                slices = [*tier, gate.benchmark.name, gate.label, "where"]
                _put_threshold(
                    self._added(None, slices, slice_name(threshold.where)) if threshold.where else table, threshold
                )

    def _unfold_tiers(self, key: str) -> None:
        """Give a heading to each tier that is written within braces, since TOML lets nothing be added to those."""
        tiers: Any = self._document[key]
        for name in [name for name, tier in tiers.items() if isinstance(tier, InlineTable)]:
            self._added(None, [key], name).update(tiers.pop(name))
        if isinstance(tiers, InlineTable) and not tiers:
            self._document[key] = tomlkit.table()

    def save(self) -> None:
        """Replace the file, but only with a text that loads."""
        target = self._path.resolve()
        try:
            newline = "\r\n" if b"\r" in target.read_bytes() else "\n"
            with replacing(target) as draft:
                draft.write_text(self._text(), encoding="utf-8", newline=newline)
                shutil.copymode(target, draft)
                load_thresholds(draft)
        except OSError as cause:
            raise RunError(f"cannot write {self._path}: {cause.strerror}. It is as it was.") from cause
        except UsageError as error:
            problem = str(error).replace(str(draft), str(self._path))
            raise UsageError(f"the new thresholds would not load, so nothing was changed: {problem}") from None

    def _text(self) -> str:
        added = (f"\n[{heading}]\n{tomlkit.dumps(table)}" for heading, table in self._new_tables.items())
        kept = "".join(self._sections_kept())
        return (kept.rstrip("\n") + "\n" if self._kept_in_tiers else kept) + "".join(added)

    def _sections_kept(self) -> Iterator[str]:
        """The file's text, from heading to heading. Of a tier's table that is written anew, only comments stay."""
        for section in re.split(r"(?m)^(?=[ \t]*\[)", self._document.as_string()):
            if not self._is_written_anew(_heading_of(section)):
                yield section
            elif comments := re.search(r"(?ms)^#.*", section):
                yield re.sub(r"(?m)^[^#\n].*\n", "", comments[0])

    def _is_written_anew(self, heading: Sequence[str]) -> bool:
        match list(map(plain_name, heading)):
            case [first, tier, group, *_] if first == TIERS and tier in self._kept_in_tiers and len(heading) > 3:
                return (
                    group not in TABLES_OF_SETTINGS and plain_gate_name(*heading[2:4]) not in self._kept_in_tiers[tier]
                )
        return False

    def _tables_of(self, gate: Gate, where: Mapping[str, str]) -> list[Entries]:
        """The tables of a gate or slice, which may stand twice in different spellings. A missing one is added."""
        groups = {name: group for name, group in self._document.items() if plain_name(name) == gate.benchmark.name}
        labels = ((name, label) for name, group in groups.items() for label in group)
        name, label = next((pair for pair in labels if _plain_label(pair[1]) == _plain_label(gate.label)), (None, None))
        if name is None or label is None:
            name = next(iter(groups), gate.benchmark.name)
            return [self._added(groups.get(name), [name], gate.label)]
        table = groups[name][label]
        if not where:
            return [table]
        slices = _entry(table, "where") or {}
        if written := [slices[key] for key in slices if read_slice(key, "", gate.definition) == where]:
            return written
        if isinstance(table, InlineTable) and not slices:
            table["where"] = tomlkit.inline_table()
        return [self._added(_entry(table, "where"), [name, label, _key(table, "where") or "where"], slice_name(where))]

    def _added(self, parent: Any, path: list[str], name: str) -> Entries:
        if isinstance(parent, InlineTable):  # TOML lets no later heading add to it.
            parent[name] = tomlkit.inline_table()
            added: Entries = parent[name]
            return added
        heading = ".".join(tomlkit.key(part).as_string() for part in (*path, name))
        return self._new_tables.setdefault(heading, tomlkit.document())


def _heading_of(section: str) -> list[str]:
    """The names in a section's first line. None are found in a line that only looks like a heading."""
    try:
        table = tomllib.loads(section.partition("\n")[0])
    except ValueError:
        return []
    names = []
    while isinstance(table, dict) and table:
        name, table = table.popitem()
        names.append(name)
    return names


def _put_threshold(table: Entries, threshold: Threshold) -> None:
    figure, bound, present = threshold.figure, threshold.bound, _entry(table, threshold.figure)
    if figure in _BUDGET_KEYS:
        _put(table, _BUDGET_KEYS[figure], int(bound) if figure == SAMPLES else bound)
    elif figure in CHANGES:
        _put(table, "max_changed", int(bound) if figure == CHANGED else f"{100 * bound:g}%")
    elif figure == "accuracy" and threshold.kind in DROPS and not _has_side(present, threshold.kind):
        _put(table, threshold.kind, bound or 0)
    elif isinstance(present, MutableMapping) and not isinstance(present, InlineTable):
        _put(present, threshold.kind, bound)
    else:
        _put(table, figure, _with_side(present, threshold))


def _remove_threshold(table: Entries, threshold: Threshold) -> None:
    name, present = _key(table, threshold.figure), _entry(table, threshold.figure)
    if name is None or (threshold.kind in DROPS and not _has_side(present, threshold.kind)):
        del table[_key(table, threshold.kind) or threshold.kind]
        return
    gone = [key for key in present if plain_name(key) == threshold.kind] if isinstance(present, Mapping) else []
    left = {plain_name(key) for key in present if key not in gone} if gone else set()
    if gone and not left & {"min", "max"}:
        gone += [key for key in present if plain_name(key) == "confident"]
    if not left - {"confident"}:
        del table[name]
    elif isinstance(present, InlineTable):
        table[name] = _inline({key: value for key, value in present.unwrap().items() if key not in gone})
    else:
        for key in gone:
            del present[key]


def _has_side(present: Any, kind: str) -> bool:
    return isinstance(present, MutableMapping) and _key(present, kind) is not None


def _plain_label(label: str) -> list[str]:
    return [plain_name(part) for part in label.split("@")]


def _key(table: Entries, name: str) -> str | None:
    """The key `name` as the file spells it."""
    return next((key for key in table if plain_name(key) == name), None)


def _entry(table: Entries, name: str) -> Any:
    return table.get(_key(table, name) or name)


def _with_side(present: Any, threshold: Threshold) -> Any:
    """A metric's entry with one bound set. A bare number stays bare while it can."""
    bare = {} if present is None else {"min": present}
    sides = dict(present.unwrap()) if isinstance(present, InlineTable) else bare
    sides[_key(sides, threshold.kind) or threshold.kind] = threshold.bound
    if list(sides) == ["min"] and not isinstance(present, InlineTable):
        return sides["min"]
    return _inline(sides)


def _inline(sides: Mapping[str, Any]) -> Any:
    pairs = (f"{tomlkit.key(name).as_string()} = {tomlkit.item(value).as_string()}" for name, value in sides.items())
    return tomlkit.value(f"{{ {', '.join(pairs)} }}")


def _put(table: Entries, name: str, value: Any) -> None:
    body = table.value.body if isinstance(table, Table) else []
    values = (number for number, (key, item) in enumerate(body, start=1) if key and not isinstance(item, Table))
    key, place = _key(table, name), max(values, default=0)
    if key or place == len(body):
        table[key or name] = value
    else:
        # Comments after a table's last value are about what follows, and tomlkit would put a new key below them.
        assert isinstance(table, Table)
        table.value._insert_at(place, name, value)
