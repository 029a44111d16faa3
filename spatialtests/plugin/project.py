"""Where a project's thresholds file and reports are, as far as can be told without loading that file."""

import re
from pathlib import Path

import pytest

from spatialtests.core.options import DEFAULT_REPORT, DEFAULT_THRESHOLDS, nearest_thresholds


def default_thresholds(config: pytest.Config) -> Path:
    """The thresholds file that every command finds, or else the one in pytest's root directory. It need not exist."""
    return nearest_thresholds(config.invocation_params.dir) or config.rootpath / DEFAULT_THRESHOLDS


def default_report(config: pytest.Config) -> Path:
    return default_thresholds(config).with_name(DEFAULT_REPORT)


def text_of(thresholds: Path) -> str:
    """The file's text, or "". The file may be broken, or another tool's, so nothing here raises."""
    if not thresholds.is_file():
        return ""
    from spatialtests.core.errors import UsageError
    from spatialtests.core.files import read_text

    try:
        return read_text(thresholds, UsageError, max_megabytes=1)
    except UsageError:
        return ""


def names_a_model(config: pytest.Config) -> bool:
    """Whether the file sets `model`, even if it is broken. A bare `pytest` must then gate, or be refused."""
    path = default_thresholds(config)
    # A file above the root directory may belong to a larger project, of which this one is a part.
    text = text_of(path) if path.is_relative_to(config.rootpath) else ""
    if "settings" not in text.lower() or not re.search(r"(?i)\bmodel[\"']?\s*=", text):
        return False
    import tomllib

    try:
        tables = {name.lower(): table for name, table in tomllib.loads(text).items()}
    except (ValueError, RecursionError):
        return True
    return isinstance(tables.get("settings"), dict) and "model" in map(str.lower, tables["settings"])


def has_gates(thresholds: Path) -> bool:
    """Whether the file is ours, and not another tool's of the same name."""
    if not (text := text_of(thresholds)):
        return False
    from spatialtests.benchmarks.registry import all_benchmarks

    return any(name in text.lower() for name in all_benchmarks()) or bool(re.search(r"(?i)\bform\s*=", text))
