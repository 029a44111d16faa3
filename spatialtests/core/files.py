"""Reading text files as people save them, and writing files so that a kill leaves no half."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from spatialtests.core.errors import SpatialTestsError

MEGABYTE = 2**20

MAX_DATA_MEGABYTES = 1024

_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "mac-roman"),
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257"),
    *("cp874", "cp932", "gb18030", "cp949", "big5hkscs"),
)

_PLAIN_ASCII = re.compile(rb"[ -~\t\r\n]*")

_CLEAR_LEAD = 1.6
"""How many times likelier than cp1252 another code page must be. By less, chardet takes Italian for Cyrillic."""


def read_text(
    path: Path, error: type[SpatialTestsError], *, max_megabytes: int = MAX_DATA_MEGABYTES, encoding: str | None = None
) -> str:
    """Read Unicode or a code page that Excel saves, with any BOM and any line ending, or raise `error`."""
    check_size(path, error, max_megabytes)
    try:
        raw = path.read_bytes()
        text = raw.decode(encoding or _encoding_of(raw, path, error))
    except OSError as cause:
        raise error(f"cannot read {path}: {cause.strerror}. Check the path.") from cause
    except UnicodeDecodeError as cause:
        line = raw.count(b"\n", 0, cause.start) + 1
        problem = f" in {encoding}. Correct encoding, or save" if encoding else ". Save"
        raise error(f"{path}, line {line}: this is not text{problem} the file as UTF-8.") from cause
    return text.replace("\r\n", "\n").replace("\r", "\n").lstrip("\ufeff")


def _encoding_of(raw: bytes, path: Path, error: type[SpatialTestsError]) -> str:
    """The encoding that chardet detects. Raises where cp1252 fits nearly as well, and gives other letters."""
    if _PLAIN_ASCII.fullmatch(raw):  # As most thresholds files are, and chardet is slow to load.
        return "utf-8"
    import chardet

    best, *others = chardet.detect_all(
        re.sub(rb"\r(?!\n)", b"\n", raw),  # It would take lone carriage returns for a sign of the Mac's code page.
        ignore_threshold=True,
        max_bytes=len(raw) + 1,
        compat_names=False,
        include_encodings=_ENCODINGS,
        no_match_encoding="utf-8",
    )
    chosen = best["encoding"] or "utf-8"
    if any(
        other["encoding"] == "cp1252" and other["confidence"] * _CLEAR_LEAD > best["confidence"] for other in others
    ):
        for number, line in enumerate(raw.splitlines(), start=1):
            if line.decode("cp1252", "replace") != line.decode(chosen, "replace"):
                raise error(
                    f"{path}, line {number}: its letters may be in the code page cp1252 (Western) or {chosen}. "
                    'Save the file as UTF-8, or in the table of your own data say which, as in encoding = "cp1252".'
                )
    return chosen


def check_size(path: Path, error: type[SpatialTestsError], max_megabytes: int) -> None:
    try:
        if path.stat().st_size > max_megabytes * MEGABYTE:
            raise error(f"{path} is larger than the limit of {max_megabytes} MB. Is it the right file?")
    except OSError as cause:
        raise error(f"cannot read {path}: {cause.strerror}. Check the path.") from cause


def read_json(path: Path, error: type[SpatialTestsError], *, fix: str) -> Any:
    return parse_json(read_text(path, error), path, error, fix=fix)


def parse_json(text: str, path: Path, error: type[SpatialTestsError], *, fix: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as cause:
        raise error(f"{path} is not JSON: {cause}. {fix}") from None


def read_json_lines(path: Path, error: type[SpatialTestsError]) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each object of a JSON Lines file with its line number. Blank lines are passed over."""
    return parse_json_lines(read_text(path, error), path, error)


def parse_json_lines(text: str, path: Path, error: type[SpatialTestsError]) -> Iterator[tuple[int, dict[str, Any]]]:
    # Not splitlines(), which also splits at separators that JSON allows inside a string.
    for number, line in enumerate(text.split("\n"), start=1):
        line = line.strip().lstrip("\ufeff")
        if not line:
            continue
        try:
            record = json.loads(line)
        except (ValueError, RecursionError) as cause:
            reason = getattr(cause, "msg", cause)
            raise error(f"{path}, line {number}: not JSON ({reason}). Put one object on each line.") from None
        if not isinstance(record, dict):
            raise error(f"{path}, line {number}: expected a JSON object, {{...}}. Put one on each line.")
        yield number, record


@contextmanager
def replacing(path: Path, *, durable: bool = True) -> Iterator[Path]:
    """A draft that becomes `path` once it is written: readers see the old file or the new one, never a mix.

    A `durable` one also outlasts a power cut, which is too slow for files that can be made again.
    """
    if not path.parent.is_dir():  # Quicker than a mkdir that fails.
        path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}.tmp")
    try:
        yield draft
        if durable:
            with draft.open("rb") as written:
                os.fsync(written.fileno())
        draft.replace(path)
    except BaseException:
        with suppress(OSError):
            draft.unlink()
        raise


def write_atomically(path: Path, parts: Iterable[str], *, durable: bool = True) -> None:
    with replacing(path, durable=durable) as draft, draft.open("w", encoding="utf-8") as file:
        file.writelines(parts)
