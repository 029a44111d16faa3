"""Checks the keys that describe a team's own data."""

import difflib
import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from spatialtests.answers.measurement.quantities import SYMBOLS, Quantity, unit_named
from spatialtests.benchmarks.custom.cells import fps_in, quantity_in
from spatialtests.benchmarks.custom.declaration import CHOICES, DataDeclaration
from spatialtests.benchmarks.custom.forms import FORMS
from spatialtests.core.errors import UsageError, unknown
from spatialtests.core.sheets import WORKBOOKS
from spatialtests.core.spelling import plain_name
from spatialtests.core.values import entries, fraction, one_of, path_setting, text_setting

_OF_THE_SOURCE = ("file", "sheet", "encoding", "hub", "config", "split", "revision")

_OF_EVERY_FORM = (*_OF_THE_SOURCE, "form", "columns", "images", "videos", "fps", "slices", "only")

KEYS = (*_OF_EVERY_FORM, *dict.fromkeys(key for form in FORMS.values() for key in form.keys))

_ROLES_OF_EVERY_FORM = ("image", "video", "fps", "question", "id", "cluster", "depth")

_SPREAD_ROLES = ("image", "video", "options", "box")
"""The roles that may have several columns."""


def names_data(table: object) -> bool:
    return isinstance(table, dict) and any(plain_name(key) in ("file", "hub", "form") for key in table)


def read_declaration(table: Mapping[str, Any], place: str, base: Path) -> DataDeclaration:
    """Check those of a table's entries that are among `KEYS`."""
    given = {key: value for key, value in table.items() if key in KEYS}
    if not given.keys() & {"file", "hub"}:
        near = [key for key in table if difflib.get_close_matches(key, ["file", "hub"])]
        hint = f" Is {near[0]} misspelt?" if near else " A variant has its subset's form."
        raise UsageError(f"{place}: it has a form, and no file or hub.{hint}")
    if "form" not in given:
        raise UsageError(f"{place}: say what its answers are. Set form to one of: {', '.join(FORMS)}.")
    form = one_of(FORMS, given["form"], f"{place}, form")
    keys, roles = FORMS[form].keys, FORMS[form].roles
    if strays := [key for key in given if key not in (*_OF_EVERY_FORM, *keys)]:
        raise UsageError(f"{place}: the form {form} takes no {strays[0]}. Leave it out.")
    for key, needs_no_file in (("config", True), ("split", True), ("revision", False)):
        if key in given and ("hub" not in given or (needs_no_file and "file" in given)):
            raise UsageError(f"{place}: {key} is for a hub data set, and has no meaning for a file. Leave it out.")

    if "sheet" in given and not str(given.get("file")).lower().endswith(WORKBOOKS):
        raise UsageError(f"{place}: sheet is for a workbook. Leave it out.")
    if "encoding" in given and str(given.get("file", ".parquet")).lower().endswith((*WORKBOOKS, ".parquet")):
        raise UsageError(f"{place}: encoding is for a file of text, such as CSV. Leave it out.")

    known_roles = (*_ROLES_OF_EVERY_FORM, *roles)
    declared = DataDeclaration(
        base=base, **{key: _checked(key, value, f"{place}, {key}", known_roles) for key, value in given.items()}
    )
    bare = given.get("tolerance")
    if declared.unit and isinstance(bare, int | float) and bare:
        raise UsageError(f'{place}, tolerance: write "{bare:g} {declared.unit}" for a distance, or a share as "10%".')
    if declared.options and "options" in declared.columns:
        raise UsageError(f"{place}: options stands both in columns and beside it. Keep one.")
    # COCO's annotations say how their boxes are written. Whether a .json file holds those shows only as it is read.
    may_be_coco = declared.file and declared.file.suffix.lower() == ".json" and not declared.columns.keys() & {"box"}
    for role in ("box",) if form == "box" and not may_be_coco else declared.columns:
        if problem := declared.lacks_for(role):
            raise UsageError(f"{place}: {problem}.")
    return declared


def _checked(key: str, value: object, place: str, roles: Collection[str]) -> Any:
    match key:
        case "form":
            return one_of(FORMS, value, place)
        case "file" | "images" | "videos":
            return path_setting(value, place, Path())
        case "fps":
            return _fps(value, place)
        case "columns":
            return {role: _columns(role, names, place, roles) for role, names in entries(value, place).items()}
        case "slices":
            return tuple(dict.fromkeys(map(plain_name, _texts(value, place) if value != [] else ())))
        case "only":
            return {column: _texts(wanted, f"{place}, {column}") for column, wanted in entries(value, place).items()}
        case "options":
            return _texts(value, place)
        case "encoding":
            return _encoding(text_setting(value, place), place)
        case "tolerance":
            return _tolerance(value, place)
        case "unit" if unit_named(text_setting(value, place)) is None:
            raise UsageError(f"{place}: {unknown('unit', str(value), SYMBOLS)}")
        case "hub" if not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", text_setting(value, place)):
            raise UsageError(f'{place}: expected a data set on the hub, as "OWNER/NAME". For a path, use file.')
    return one_of(CHOICES[key], value, place) if key in CHOICES else text_setting(value, place)


def _columns(role: str, names: object, place: str, roles: Collection[str]) -> tuple[str, ...]:
    if role not in roles:
        raise UsageError(f'{place}: {unknown("role", role, roles)} Write each as role = "your column".')
    columns = tuple(map(plain_name, _texts(names, f"{place}, {role}")))
    if len(columns) > 1 and role not in _SPREAD_ROLES:
        raise UsageError(f"{place}, {role}: name one column. Only {', '.join(_SPREAD_ROLES)} may have several.")
    return columns


def _texts(value: object, place: str) -> tuple[str, ...]:
    items = value if isinstance(value, list) and value else [value]
    return tuple(text_setting(str(item) if isinstance(item, int | float) else item, place) for item in items)


def _encoding(name: str, place: str) -> str:
    try:
        "a".encode(name)
    except (LookupError, ValueError):
        raise UsageError(f'{place}: unknown encoding {name!r}. Give one such as "cp1252" or "gbk".') from None
    return name


def _fps(value: object, place: str) -> float:
    try:
        return fps_in(value, ".")
    except ValueError as error:
        raise UsageError(f"{place}: {error}.") from None


def _tolerance(value: object, place: str) -> float | Quantity:
    if not (isinstance(value, str) and re.search("[A-Za-z°]", value)):
        with suppress(UsageError):
            share = fraction(value, place)
            if share < 1:
                return share
        raise UsageError(f'{place}: expected a share below 100% such as "10%", or a distance such as "5 cm".')
    try:
        distance = quantity_in(value, None, ())
    except ValueError as error:
        raise UsageError(f'{place}: {error}. Give a share such as "10%", or a distance such as "5 cm".') from None
    if distance.value < 0:
        raise UsageError(f"{place}: no answer is nearer than 0. Leave the minus out.")
    return distance
