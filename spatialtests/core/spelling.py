"""Names and numbers as people type them."""

import math
import re
import unicodedata
from collections.abc import Collection, Iterable


def plain_name(name: str) -> str:
    """A name as people type it, in the one spelling that is compared."""
    return "_".join(name.lower().split()).replace("-", "_")


def plain_id(value: object) -> str:
    """An id as text. A spreadsheet turns the id "2" into 2, 2.0 or 2,0."""
    text = str(value).strip()
    whole = re.fullmatch("([0-9]+)[.,]0+", text)
    return whole[1] if whole else text


def plain_number(text: str) -> str:
    """A number with a point for its decimal comma. Any other text stays as it is."""
    return re.sub(r"^(-?[0-9]+),([0-9]+)$", r"\1.\2", plain_id(text))


def plain_label(text: str) -> str:
    """A value in a column, such as a slice's, in the one spelling that is compared."""
    label = plain_number(text)
    if not re.fullmatch(r"-?[0-9.]+", label):
        label = plain_name(unicodedata.normalize("NFKC", text).strip().rstrip("."))
    return "".join(char if char.isprintable() and char not in ",=" else "_" for char in label)


def decimal_marks(texts: Iterable[str]) -> set[str]:
    """The marks that some number among the texts can only have used for its decimals."""
    found = (re.match(r"-?[0-9]*[.,][0-9.,]+", text.strip()) for text in texts)
    readings = (_readings(match[0]) for match in found if match)
    return {mark for by_mark in readings if len(by_mark) == 1 for mark in by_mark}


def number_in(text: str, marks: Collection[str] = (), *, whole: bool = False) -> float:
    """Read a number, given the decimal `marks` of the file's other numbers. Raises ValueError, with the reason."""
    readings = _readings(text)
    if whole and len(readings) > 1:
        readings = {mark: value for mark, value in readings.items() if value.is_integer()}
    values = list(set(readings.values()))
    if len(values) == 1 and math.isfinite(values[0]):
        return values[0]
    if len(readings) < 2:
        raise ValueError(f"{text!r} is not a number")
    if "." in text and "," not in marks and (marks or not whole):
        return readings["."]
    if "," in text and len(marks) == 1:
        return readings[next(iter(marks))]
    low, high = sorted(readings.values())
    raise ValueError(f"{text!r} may be {low:g} or {high:g}. Write it as {low:.4f} or {high:g}")


def _readings(text: str) -> dict[str, float]:
    """The number's value under each decimal mark that it fits."""
    text = re.sub("[\uff0c-\uff19]", lambda wide: unicodedata.normalize("NFKC", wide[0]), text)
    text = text.strip().replace("\N{MINUS SIGN}", "-")
    if re.fullmatch(r"-?[1-9][0-9]{0,2}(?:\s[0-9]{3})+(?:[.,][0-9]+)?", text):
        text = "".join(text.split())
    return {
        mark: float(text.replace(other, "").replace(mark, "."))
        for mark, other in (".,", ",.")
        if re.fullmatch(
            rf"[-+]?(?=[{mark}]?[0-9])(?:[0-9]*|[1-9][0-9]{{0,2}}(?:[{other}][0-9]{{3}})+)(?:[{mark}][0-9]*)?"
            r"(?:[eE][-+]?[0-9]+)?",
            text,
        )
    }
