"""Checks one value that a user wrote. Each error names its `place`."""

import json
import math
import os
import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

from spatialtests.core.errors import UsageError, unknown
from spatialtests.core.printable import shortened
from spatialtests.core.spelling import plain_name

_NUMBER = re.compile(r"\s*([0-9]*[.,]?[0-9]+)\s*(%?)\s*")

_BACKSLASHED = str.maketrans({"\\": "/", "\t": "/t", "\n": "/n", "\r": "/r", "\b": "/b", "\f": "/f"})
"""TOML reads the Windows path "data\\test" as holding a tab."""


def typed_value(text: str) -> Any:
    """Read numbers, true, false, null, lists and objects as JSON does. Anything else stays a string."""
    try:
        value = json.loads(text.lower() if text.lower() in ("true", "false") else text)
    except (ValueError, RecursionError):
        return text
    return text if isinstance(value, float) and not math.isfinite(value) else value


def entries(table: object, place: str) -> dict[str, Any]:
    """A table by the plain spelling of its keys."""
    if not isinstance(table, dict):
        raise UsageError(f"{place}: expected a table, not {table!r}. A gate is [benchmark.subset].")
    plain: dict[str, Any] = {}
    for name, value in table.items():
        if plain_name(name) in plain:
            raise UsageError(f"{place}: {name} stands twice, in different spellings. Keep one.")
        plain[plain_name(name)] = value
    return plain


def one_of(names: Collection[str], value: object, place: str) -> str:
    typed = text_setting(value, place)
    by_letters = {re.sub("[^a-z0-9]", "", name): name for name in names}
    name = by_letters.get(re.sub("[^a-z0-9]", "", typed.lower()))
    if name is None:
        raise UsageError(f"{place}: {unknown('value', typed, names)}")
    return name


def whole_number(value: object, place: str, *, least: int) -> int:
    digits = str(value).strip().removesuffix(".0")
    if not (digits.isdecimal() and len(digits) < 19 and int(digits) >= least):
        raise UsageError(f"{place}: expected a whole number of at least {least}, not {value!r}.")
    return int(digits)


def fraction(value: object, place: str) -> float:
    if isinstance(value, str) and (typed := _NUMBER.fullmatch(value)):
        value = float(typed[1].replace(",", ".") + ("e-2" if typed[2] else ""))
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise UsageError(f'{place}: expected a fraction such as 0.55 or "55%", not {value!r}.')
    if not 0 <= value <= 1:
        fix = f' Write {value / 100:g} or "{value:g}%".' if 1 < value <= 100 else ""
        raise UsageError(f"{place}: scores are fractions from 0 to 1, and {value} is not.{fix}")
    return float(value)


def text_setting(value: object, place: str) -> str:
    value = str(value) if isinstance(value, Path) else value
    if not isinstance(value, str) or not value.strip() or "\0" in value:
        raise UsageError(f"{place}: expected some text, not {value!r}.")
    return value.strip()


def path_setting(value: object, place: str, base: Path) -> Path:
    path = base / user_path(text_setting(value, place).translate(_BACKSLASHED))
    try:
        path.exists()
    except OSError as cause:
        raise UsageError(f"{place}: cannot use the path {shortened(str(path))}: {cause.strerror}.") from None
    return path


def user_path(text: str) -> Path:
    # Path.expanduser() raises on a home folder that does not exist.
    return Path(os.path.expanduser(text))  # noqa: PTH111
