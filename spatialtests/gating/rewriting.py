"""Writes thresholds into thresholds.toml, and leaves its comments, order and spelling as they are."""

import shutil
from collections.abc import MutableMapping
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.items import InlineTable, Table

from spatialtests.errors import RunError, UsageError
from spatialtests.files import replacing
from spatialtests.gate import SAMPLES, Gate, Threshold
from spatialtests.gating.bounds import BUDGETS, read_slice
from spatialtests.gating.thresholds import load_thresholds
from spatialtests.gating.toml_text import thresholds_text
from spatialtests.spelling import plain_name

Entries = MutableMapping[str, Any]
_BUDGET_KEYS = {figure: key for key, figure in BUDGETS.items()}


class ThresholdsEditor:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._document = tomlkit.parse(thresholds_text(path).rstrip("\n") + "\n")

    def set_setting(self, key: str, value: str) -> None:
        if _key(self._document, "settings") is None:
            self._document = tomlkit.parse(f"{self._document.as_string()}\n[settings]\n")
        _put(_entry(self._document, "settings"), key, value)

    def set_threshold(self, gate: Gate, threshold: Threshold) -> None:
        for table in self._tables_of(gate, threshold):
            _put_threshold(table, threshold)

    def save(self) -> None:
        """Only a text that loads takes the file's place."""
        target = self._path.resolve()
        try:
            newline = "\r\n" if b"\r" in target.read_bytes() else "\n"
            with replacing(target) as draft:
                draft.write_text(self._document.as_string(), encoding="utf-8", newline=newline)
                shutil.copymode(target, draft)
                load_thresholds(draft)
        except OSError as cause:
            raise RunError(f"cannot write {self._path}: {cause.strerror}. It is as it was.") from cause
        except UsageError as error:
            problem = str(error).replace(str(draft), str(self._path))
            raise UsageError(f"the new thresholds would not load, so nothing was changed: {problem}") from None

    def _tables_of(self, gate: Gate, threshold: Threshold) -> list[Entries]:
        """A slice may stand twice, in different spellings."""
        groups: list[Any] = [one for name, one in self._document.items() if plain_name(name) == gate.benchmark.name]
        table = next(one[label] for one in groups for label in one if _plain_label(label) == _plain_label(gate.label))
        if not threshold.where:
            return [table]
        slices = _entry(table, "where")
        return [slices[name] for name in slices if read_slice(name, "", gate.definition) == threshold.where]


def _put_threshold(table: Entries, threshold: Threshold) -> None:
    figure, bound, present = threshold.figure, threshold.bound, _entry(table, threshold.figure)
    if figure in _BUDGET_KEYS:
        _put(table, _BUDGET_KEYS[figure], int(bound) if figure == SAMPLES else bound)
    elif (figure, threshold.kind) == ("accuracy", "max_drop") and _key(table, "max_drop"):
        _put(table, "max_drop", bound)
    elif isinstance(present, MutableMapping) and not isinstance(present, InlineTable):
        _put(present, threshold.kind, bound)
    else:
        _put(table, figure, _with_side(present, threshold))


def _plain_label(label: str) -> list[str]:
    return [plain_name(part) for part in label.split("@")]


def _key(table: Entries, name: str) -> str | None:
    """As it is spelt in the file."""
    return next((key for key in table if plain_name(key) == name), None)


def _entry(table: Entries, name: str) -> Any:
    return table.get(_key(table, name) or name)


def _with_side(present: Any, threshold: Threshold) -> Any:
    """A metric's entry with one bound set. A bare number stays bare while it can."""
    sides = dict(present.unwrap()) if isinstance(present, InlineTable) else {} if present is None else {"min": present}
    sides[_key(sides, threshold.kind) or threshold.kind] = threshold.bound
    if list(sides) == ["min"] and not isinstance(present, InlineTable):
        return sides["min"]
    pairs = (f"{tomlkit.key(name).as_string()} = {tomlkit.item(value).as_string()}" for name, value in sides.items())
    return tomlkit.value(f"{{ {', '.join(pairs)} }}")


def _put(table: Entries, name: str, value: Any) -> None:
    body = table.value.body if isinstance(table, Table) else []
    values = (number for number, (key, item) in enumerate(body, start=1) if key and not isinstance(item, Table))
    if (key := _key(table, name)) or (place := max(values, default=0)) == len(body):
        table[key or name] = value
    else:
        # Comments after a table's last value are about what follows, and tomlkit would put a new key below them.
        assert isinstance(table, Table)
        table.value._insert_at(place, name, value)
