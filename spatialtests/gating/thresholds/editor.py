"""Writes thresholds into thresholds.toml, and leaves its comments, order and spelling as they are."""

import shutil
from collections.abc import Iterable, Mapping, MutableMapping
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.items import InlineTable, Table

from spatialtests.core.errors import RunError, UsageError
from spatialtests.core.files import replacing
from spatialtests.core.spelling import plain_name
from spatialtests.gating.gate import DROPS, SAMPLES, Gate, Threshold, slice_name
from spatialtests.gating.thresholds import load_thresholds
from spatialtests.gating.thresholds.bounds import BUDGETS, read_slice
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
        return self._document.as_string() + "".join(added)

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


def _put_threshold(table: Entries, threshold: Threshold) -> None:
    figure, bound, present = threshold.figure, threshold.bound, _entry(table, threshold.figure)
    if figure in _BUDGET_KEYS:
        _put(table, _BUDGET_KEYS[figure], int(bound) if figure == SAMPLES else bound)
    elif figure == "accuracy" and threshold.kind in DROPS and not _has_side(present, threshold.kind):
        _put(table, threshold.kind, bound)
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
