"""Reads one cell of a team's data. Each function raises ValueError, with the reason, rather than guess."""

import math
import re
from collections.abc import Collection
from string import ascii_uppercase

from spatialtests.answers.measurement.form import Measurement
from spatialtests.answers.measurement.quantities import SYMBOLS, Quantity, unit_named
from spatialtests.benchmarks.loading.tables import decoded
from spatialtests.core.errors import unknown
from spatialtests.core.printable import shortened
from spatialtests.core.spelling import number_in, plain_id, plain_label

Marks = Collection[str]
"""The decimal marks that the file is seen to use."""

UNSET = "unset"

_QUOTED = re.compile(r"""\s*(?:'([^'\\]*)'|"([^"\\]*)"|([0-9.]+))\s*""")

_FEET_AND_INCHES = re.compile(r"[0-9]+ ?(?:ft|feet|foot|') ?[0-9]+ ?(?:in|inch|inches|\")", re.IGNORECASE)

_MAX_NESTING = 4

_MAX_FPS = 1000

_OPTION_LABEL = re.compile(r"(?:(?<=[\s,;|])|^)(?:\(([A-Z])\)|([A-Z])[.):])\s+")


def is_empty(cell: object) -> bool:
    """Whether a cell holds nothing, which pandas writes as NaN."""
    if isinstance(cell, dict):
        return all(value is None for value in cell.values())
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


def items_in(cell: object) -> list[object]:
    """A cell's items: it is a list, text in brackets as Python or a person writes it, or text with | between them."""
    cell = decoded(cell)
    if not isinstance(cell, str):
        return cell if isinstance(cell, list) else [cell]
    text = cell.strip()
    if text[:1] + text[-1:] in ("[]", "()") and not _QUOTED.sub("", text[1:-1]).strip(","):
        return ["".join(groups) for groups in _QUOTED.findall(text[1:-1])]
    if inside := re.fullmatch(r"\[([^\[\]'\"]*)\]", text):
        return [*inside[1].split("|" if "|" in text else ",")]
    return [*text.split("|")]


def number_of(cell: object, marks: Marks, *, whole: bool = False) -> float:
    return number_in(text_in(cell), marks if isinstance(cell, str) else ".", whole=whole)


def fps_in(cell: object, marks: Marks) -> float:
    """A frame rate: a number, or a fraction such as 30000/1001, as FFmpeg prints it."""
    if isinstance(cell, str):
        cell = cell.strip().lower().removesuffix("fps").strip()
    ratio = re.fullmatch(r"([0-9]{1,9})/([1-9][0-9]{0,8})", cell) if isinstance(cell, str) else None
    fps = int(ratio[1]) / int(ratio[2]) if ratio else number_of(cell, marks)
    if not 0 < fps <= _MAX_FPS:
        raise ValueError(f"expected frames per second, above 0 and at most {_MAX_FPS}, and it has {fps:g}")
    return fps


def quantity_in(cell: object, unit: str | None, marks: Marks) -> Quantity:
    """A cell's number with its unit. The cell's own unit wins over `unit`."""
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
    known = unit_named(name)
    if known is None:
        raise ValueError(unknown("unit", shortened(name, 40), SYMBOLS).removesuffix("."))
    quantity = known.times(number)
    if not math.isfinite(quantity.value):
        raise ValueError(f"{parts[0]!r} is too large")
    return quantity


def numbers_in(cell: object, marks: Marks, *, count: int | None = None) -> list[float]:
    """A cell's numbers, however they are nested or set apart. `count` tells a decimal comma from a separator."""
    cell = decoded(cell)
    if not isinstance(cell, str):
        return [number_of(item, marks) for item in _flat(cell, _MAX_NESTING)]
    pairs = [part for part in re.split(r"[()\[\];]", cell) if re.search("[0-9]", part)]
    text = re.sub(r",(?=[\s(\[])|(?<=[)\]]),|[()\[\];|]", " ", cell)
    with_decimals, without = text.split(), text.replace(",", " ").split()
    are_pairs = not count and "(" in cell and all(re.fullmatch(r"[^, ]+,[^, ]+", pair.strip()) for pair in pairs)
    if "." in text or are_pairs or len(with_decimals) == 1 or len(without) == count:
        return [number_in(item, ".") for item in without]
    if with_decimals == without or len(with_decimals) == count:
        return [number_in(item, "," if "," in text else marks) for item in with_decimals]
    if count:
        raise ValueError(f"expected {count} numbers, not {shortened(cell, 60)!r}")
    raise ValueError("its commas may mark decimals or stand between numbers. Write it as [[x, y], [x, y], ...]")


def _flat(cell: object, depth: int) -> list[object]:
    if not (isinstance(cell, list) and depth):
        return [cell]
    return [number for item in cell for number in _flat(item, depth - 1)]


def options_listed_in(text: str) -> tuple[str, ...]:
    """The lettered options in a text, as in "A. the goat, B. the pony". Each ends with its line at the latest."""
    labels: list[re.Match[str]] = []
    for label in _OPTION_LABEL.finditer(text):
        letter = label[1] or label[2]
        if letter == "A" and len(labels) < 2:
            labels = [label]
        elif labels and letter == ascii_uppercase[len(labels) : len(labels) + 1]:
            labels.append(label)
    ends = [*(label.start() for label in labels[1:]), len(text)]
    options = (text[label.end() : end].partition("\n")[0] for label, end in zip(labels, ends, strict=False))
    return tuple(option.strip().rstrip(",;|").strip() for option in options) if len(labels) > 1 else ()
