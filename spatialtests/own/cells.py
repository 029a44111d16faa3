"""Reads one cell of a team's data. Each function raises ValueError, with the reason, rather than guess."""

import json
import math
import re
from collections.abc import Collection
from contextlib import suppress

from spatialtests.errors import unknown
from spatialtests.printable import shortened
from spatialtests.reading import Measurement
from spatialtests.reading.units import SYMBOLS, unit_named
from spatialtests.records import Quantity
from spatialtests.spelling import number_in, plain_id, plain_label

Marks = Collection[str]
"""The decimal marks that the file is seen to use."""
UNSET = "unset"
_QUOTED = re.compile(r"""\s*(?:'([^'\\]*)'|"([^"\\]*)"|([0-9.]+))\s*""")
_FEET_AND_INCHES = re.compile(r"[0-9]+ ?(?:ft|feet|foot|') ?[0-9]+ ?(?:in|inch|inches|\")", re.IGNORECASE)
_MAX_NESTING = 4


def is_empty(cell: object) -> bool:
    """pandas writes NaN for a cell that has nothing."""
    if isinstance(cell, dict):
        return all(one is None for one in cell.values())
    if isinstance(cell, str):
        return not cell.strip()
    return cell is None or cell == [] or (isinstance(cell, float) and math.isnan(cell))


def text_in(cell: object) -> str:
    if isinstance(cell, bool):
        return "yes" if cell else "no"
    if not isinstance(cell, str | int | float):
        raise ValueError(f"expected text, not {shortened(repr(cell), 60)}")
    text = plain_id(cell) if isinstance(cell, float) else str(cell).strip()
    return text.encode(errors="replace").decode()  # JSON can hold half of a surrogate pair.


def label_in(cell: object) -> str:
    return UNSET if is_empty(cell) else plain_label(text_in(cell) if isinstance(cell, list | dict) else str(cell))


def unpacked(cell: object) -> object:
    """A spreadsheet's cell holds a list or a table as JSON."""
    if isinstance(cell, str) and cell.lstrip().startswith(("[", "{")):
        with suppress(ValueError, RecursionError):
            return json.loads(cell)
    return cell


def items_in(cell: object) -> list[object]:
    """A list, one in brackets as Python or a person writes it, or items with | between them."""
    if not isinstance(cell := unpacked(cell), str):
        return cell if isinstance(cell, list) else [cell]
    if (text := cell.strip())[:1] + text[-1:] in ("[]", "()") and not _QUOTED.sub("", text[1:-1]).strip(","):
        return ["".join(groups) for groups in _QUOTED.findall(text[1:-1])]
    if inside := re.fullmatch(r"\[([^\[\]'\"]*)\]", text):
        return [*inside[1].split("|" if "|" in text else ",")]
    return [*text.split("|")]


def number_of(cell: object, marks: Marks, *, whole: bool = False) -> float:
    return number_in(text_in(cell), marks if isinstance(cell, str) else ".", whole=whole)


def quantity_in(cell: object, unit: str | None, marks: Marks) -> Quantity:
    """The cell's own unit wins over `unit`."""
    if isinstance(cell, str) and _FEET_AND_INCHES.fullmatch(cell.strip()):
        length = Measurement("m").read(cell)
        if isinstance(length, Quantity):
            return length
    parts = re.fullmatch(r"([^A-Za-z°]*(?:[eE][-+]?[0-9]+)?)(.*)", text_in(cell), re.DOTALL)
    assert parts
    if not re.search("[0-9]", parts[1]):
        raise ValueError(f"{shortened(parts[0], 60)!r} does not begin with a number")
    number, name = number_of(parts[1] if isinstance(cell, str) else cell, marks), parts[2].strip() or unit
    if name is None:
        raise ValueError(f'{parts[0]!r} has no unit. Write it as "1.5 m", or set unit in the table')
    if (known := unit_named(name)) is None:
        raise ValueError(unknown("unit", shortened(name, 40), SYMBOLS).removesuffix("."))
    if not math.isfinite((quantity := known.times(number)).value):
        raise ValueError(f"{parts[0]!r} is too large")
    return quantity


def numbers_in(cell: object, marks: Marks, *, count: int | None = None) -> list[float]:
    """In order, however they are nested or set apart. `count` tells a decimal comma from one between numbers."""
    if not isinstance(cell := unpacked(cell), str):
        return [number_of(one, marks) for one in _flat(cell, _MAX_NESTING)]
    pairs = [part for part in re.split(r"[()\[\];]", cell) if re.search("[0-9]", part)]
    text = re.sub(r",(?=[\s(\[])|(?<=[)\]]),|[()\[\];|]", " ", cell)
    with_decimals, without = text.split(), text.replace(",", " ").split()
    are_pairs = not count and "(" in cell and all(re.fullmatch(r"[^, ]+,[^, ]+", pair.strip()) for pair in pairs)
    if "." in text or are_pairs or len(with_decimals) == 1 or len(without) == count:
        return [number_in(one, ".") for one in without]
    if with_decimals == without or len(with_decimals) == count:
        return [number_in(one, "," if "," in text else marks) for one in with_decimals]
    if count:
        raise ValueError(f"expected {count} numbers, not {shortened(cell, 60)!r}")
    raise ValueError("its commas may mark decimals or stand between numbers. Write it as [[x, y], [x, y], ...]")


def _flat(cell: object, depth: int) -> list[object]:
    if not (isinstance(cell, list) and depth):
        return [cell]
    return [number for one in cell for number in _flat(one, depth - 1)]
