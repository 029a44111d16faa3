"""Checks the raw command line of a run that may be meant to gate, before pytest has parsed it."""

import os
import re
from collections.abc import Collection, Sequence
from pathlib import Path

import pytest

from spatialtests.core.options import ONE_ONLY, OPTIONS
from spatialtests.core.spelling import plain_name
from spatialtests.plugin import project
from spatialtests.plugin.command_line import OWN_OPTIONS, only_lists
from spatialtests.plugin.internals import early_options
from spatialtests.reporting.stale import set_aside_earlier_report

_NAMES = {f"--{prefix}{option.name}": option.name for option in OPTIONS for prefix in ("", "spatial-")}

_REPORT_SETTING = re.compile(r"""(?im)^[^#\n]*?\breport\s*=\s*["']([^"'\n]+)""")

_TIER_HEADING = re.compile(r"""(?i)\s*\[\s*tiers\s*\.\s*["']?([\w-]+)""")


def set_aside_report(config: pytest.Config, args: Sequence[str], ours: Collection[str]) -> None:
    """Rename the last run's report, so that no earlier verdict stands if this run is refused."""
    given = {_NAMES[name]: value for name, value in _options_in(args) if name in ours}
    is_bare = not early_options(config).file_or_dir and project.names_a_model(config)
    if only_lists(early_options(config)) or "PYTEST_XDIST_WORKER" in os.environ:
        return
    if not (given or is_bare or _taken_by_the_project(config, args, ours)):
        return
    thresholds = _path(given["thresholds"]) if "thresholds" in given else project.default_thresholds(config)
    if "report" in given:
        set_aside_earlier_report(_path(given["report"]))
    elif setting := _REPORT_SETTING.search(_as_in_the_tier(project.text_of(thresholds), given.get("tier"))):
        set_aside_earlier_report(thresholds.parent / _path(setting[1]))
    else:
        set_aside_earlier_report(project.default_report(config))


def _as_in_the_tier(text: str, tier: str | None) -> str:
    """A file's text with that tier's table first, and without the other tiers'. It may be too broken to load."""
    sections = re.split(r"(?m)^(?=[ \t]*\[)", text)
    headings = [_TIER_HEADING.match(section) for section in sections]
    pairs = list(zip(sections, (heading and plain_name(heading[1]) for heading in headings), strict=True))
    return "".join(section for wanted in (plain_name(tier or ""), None) for section, name in pairs if name == wanted)


def refuse_options_of_the_project(config: pytest.Config, args: Sequence[str], ours: Collection[str]) -> None:
    """Refuse an option that the project's conftest owns: no gate would run, or another file's gates would."""
    if taken := _taken_by_the_project(config, args, ours):
        raise pytest.UsageError(
            f"--{taken[0]} is this project's own option, so the gates would not get it. To gate, write "
            f"--spatial-{taken[0]}{'' if taken[0] == 'model' else ', as --spatial-model stands for --model'}. If it is "
            f"meant for your own tests, set {OWN_OPTIONS} = true in pytest's configuration."
        )


def refuse_repeats(config: pytest.Config, ours: Collection[str]) -> None:
    """Refuse an option that was typed twice. One that was typed may still override `addopts`."""
    typed = [(_NAMES[name], value) for name, value in _options_in(config.invocation_params.args) if name in ours]
    for option in ONE_ONLY:
        if len(values := list(dict.fromkeys(value for name, value in typed if name == option))) > 1:
            raise pytest.UsageError(
                f"--{option} is given twice, as {values[0]} and {values[1]}, and only the last would count. "
                "Run pytest once for each."
            )


def _taken_by_the_project(config: pytest.Config, args: Sequence[str], ours: Collection[str]) -> list[str]:
    """The options that were given under a name that the project has, and not under our prefixed name too."""
    options = _options_in(args)
    reach_us = {_NAMES[name] for name, _ in options if name in ours}
    taken = [_NAMES[name] for name, _ in options if _NAMES[name] not in reach_us]
    is_gating = reach_us or (not early_options(config).file_or_dir and project.names_a_model(config))
    if not taken or config.getini(OWN_OPTIONS) or only_lists(early_options(config)):
        return []
    if not (is_gating or {"model", "thresholds"} & set(taken)):
        return []
    named = (_path(value) for name, value in options if _NAMES[name] == "thresholds")
    return taken if any(map(project.has_gates, (project.default_thresholds(config), *named))) else []


def _options_in(args: Sequence[object]) -> list[tuple[str, str]]:
    """Each option that has one of our names, with its value, whether that follows an equals sign or a space."""
    words = list(map(str, args))
    split = ((*word.partition("="), following) for word, following in zip(words, [*words[1:], ""], strict=False))
    return [(name, value if equals else following) for name, equals, value, following in split if name in _NAMES]


def _path(typed: str) -> Path:
    return Path(os.path.expanduser(typed.strip().replace("\\", "/")))  # noqa: PTH111
