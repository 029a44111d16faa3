"""The models that a command's arguments name. A Trainer's output folder stands for its checkpoints."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from spatialtests.core.errors import UsageError

_CHECKPOINT = re.compile(r"checkpoint-([0-9]+)")


def models_named(names: Sequence[str]) -> list[str]:
    """The specs in the order given, with each output folder's checkpoints in its place, by their steps."""
    specs = [spec for name in _in_step_order(names) for spec in _checkpoints_in(name) or [name]]
    if twice := [spec for spec, count in Counter(specs).items() if count > 1]:
        raise UsageError(f"{twice[0]} is named twice. Name each model once.")
    return specs


def step_of(spec: str) -> int | None:
    """The training step in a checkpoint's name."""
    match = _CHECKPOINT.fullmatch(Path(spec).name)
    return int(match[1]) if match else None


def _in_step_order(names: Sequence[str]) -> Sequence[str]:
    """A shell expands `run/checkpoint-*` in the order of the alphabet, with 1000 before 200. Other orders stay."""
    folders = [Path(name).name for name in names]
    is_one_run = len({Path(name).parent for name in names}) == 1 and None not in map(step_of, names)
    return sorted(names, key=lambda name: step_of(name) or 0) if is_one_run and folders == sorted(folders) else names


def _checkpoints_in(name: str) -> list[str]:
    prefix, colon, target = name.partition(":")
    prefix, target = (prefix + colon, target) if colon and not Path(name).exists() else ("", name)
    folders = Path(target).expanduser().glob("checkpoint-*")
    found = [str(folder) for folder in folders if folder.is_dir() and step_of(folder.name) is not None]
    return [prefix + folder for folder in _in_step_order(sorted(found))]
