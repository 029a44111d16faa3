"""The text of thresholds.toml, with the slips mended that can mean only one thing."""

import re
import tomllib
from pathlib import Path
from typing import Any

from spatialtests.core.errors import UsageError
from spatialtests.core.files import read_text

_TOKEN = re.compile(
    r"""(?P<kept>\#.*|\"\"\"[\s\S]*?\"\"\"|\'\'\'[\s\S]*?\'\'\'|'[^'\n]*')"""
    r"""|(?P<text>"(?:[^"\\\n]|\\.)*+"|"[^"\n]*\\"(?=[ \t]*(?:[,}\#]|$)))"""
    r"|(?<==)(?P<space>[ \t]*+)(?P<value>(?:[0-9]*+[.,])?[0-9]++[ \t]*+%?|(?i:true|false))(?=[ \t]*+(?:[,}\#]|$))"
    r'|".*',  # A quote that is never closed.
    re.MULTILINE,
)

_ESCAPES = re.compile(r'(?:[^\\]|\\[btnfr"\\]|\\u[0-9A-Fa-f]{4}|\\U000[0-9A-Fa-f]{5})*+')

_TITLE = re.compile(r"(?:(?:\w[^\n=:#_\[\]]*+|[ \t]*+(?:\#.*+)?)\n)*+(?=[ \t]*\[)")

_LONG_KEY = re.compile(r"^[ \t\[]*+(?:[\w\"' -]*+\.){64}", re.MULTILINE)
"""A key with so many dots that tomllib would take quadratic time on it."""


def thresholds_text(path: Path) -> str:
    """The file's text, mended. Valid TOML changes only in its no-break spaces, and line numbers never change."""
    if not path.exists():
        raise UsageError(f"{path} does not exist. Run `spatialtests init` to write one, or pass --thresholds=FILE.")
    text = read_text(path, UsageError, max_megabytes=1).replace("\N{NO-BREAK SPACE}", " ")  # As pasted.
    if key := _LONG_KEY.search(text):
        raise UsageError(f"{path}, line {text.count(chr(10), 0, key.end()) + 1}: it has too many dots for a key.")
    try:
        tomllib.loads(text)
    except (ValueError, RecursionError):
        return _TOKEN.sub(_mended, _without_title(text))
    return text


def parse_thresholds(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(thresholds_text(path))
    except (ValueError, RecursionError) as cause:
        raise UsageError(
            f"{path} is not valid TOML: {cause}. Write numbers as 0.55, and put straight quotes around text "
            'and around names that hold @ or =, as in [sphere."size_only@short"].'
        ) from None


def _without_title(text: str) -> str:
    """The text with its title made a comment. What may be a gate without brackets, or lack only an =, is no title."""
    title = _TITLE.match(text)
    if not title or re.search(r"(?m)^\w[^\n]*?\w\.\w", title[0]):
        return text
    return re.sub(r"(?m)^(?=\w)", "# ", title[0]) + text[title.end() :]


def _mended(token: re.Match[str]) -> str:
    if text := token["text"]:
        is_a_windows_path = not _ESCAPES.fullmatch(text[1:-1]) and "{" not in text  # A prompt has fields.
        return re.sub(r"\\+", r"\\\\", text) if is_a_windows_path else text
    if (value := token["value"]) is None:
        return token[0]
    bare = value.rstrip()
    if bare.endswith("%"):
        mended = f'"{bare}"'
    elif re.fullmatch("[1-9][0-9]{0,2},[0-9]{3}", bare):  # A thousand, or one?
        mended = bare
    else:
        mended = re.sub(r"^\.", "0.", bare.lower().replace(",", "."))
    return token["space"] + mended + value[len(bare) :]
