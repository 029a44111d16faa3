"""Checks settings, whether they come from the command line, `[settings]` or a gate."""

import json
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from spatialtests.answers.places.prompts import POINTING_NAMES
from spatialtests.benchmarks.registry import all_benchmarks
from spatialtests.core.errors import UsageError, unknown
from spatialtests.core.files import read_text
from spatialtests.core.options import MAX_FRAMES, MAX_SCENES, OPTIONS_BY_KEY, CommandLineOption
from spatialtests.core.settings import BLOCK, DATASET_DEPTH, FRESH, NO_DEPTH, OFF, ON, PICTURE, TEXT, WARN, Settings
from spatialtests.core.spelling import plain_name
from spatialtests.core.templates import check_judge_template, check_template
from spatialtests.core.values import fraction, one_of, path_setting, text_setting, typed_value, whole_number
from spatialtests.models.arguments import LOCATIONS
from spatialtests.models.registry import split_spec
from spatialtests.models.saved import folder_or_hub_id
from spatialtests.running.probes import PROBES

_NAMES = {
    **POINTING_NAMES,
    "inconclusive": (WARN, BLOCK),
    "interface": (TEXT, PICTURE),
    "judge_check": (ON, OFF),
    "changed": (
        *("prompt", "prompt_file", "max_new_tokens", "thinking_budget", "coordinates", "profile", "ask_for", "depth"),
        *("frames", "interface", "protocols", "model_arg", "system_prompt", "chat_template_kwargs"),
    ),
    "measure": ("clip", "judge", *PROBES),
}

_MOST = {"frames": (MAX_FRAMES, "frames"), "tabletop_scenes": (MAX_SCENES, "scenes")}


def check_table(
    table: object,
    *,
    place: str,
    base: Path,
    per_gate: bool = False,
    own: Collection[str] = (),
    other_keys: Collection[str] = (),
) -> dict[str, Any]:
    """Check a table of settings from a file in the folder `base`, which declares the benchmarks `own`."""
    if not isinstance(table, dict):
        raise UsageError(f"{place}: expected a table, such as {{ limit = 100 }}.")
    checked: dict[str, Any] = {}
    for name, value in table.items():
        key = plain_name(name).replace("model_args", "model_arg")
        if key not in OPTIONS_BY_KEY:
            raise UsageError(f"{place}: {unknown('setting', name, [*OPTIONS_BY_KEY, *other_keys])}")
        if key in checked:
            raise UsageError(f"{place}: {key} is set twice. Keep one.")
        if per_gate and not OPTIONS_BY_KEY[key].per_gate:
            raise UsageError(f"{place}: {name} holds for the whole run. Move it to [settings].")
        checked[key] = _check(OPTIONS_BY_KEY[key], value, f"{place}, {name}", base, own)
    return _with_one_prompt(checked, place)


def check_options(given: Mapping[str, object], *, own: Collection[str] = ()) -> dict[str, Any]:
    """Check options from the command line or from Python. Paths are relative to the working directory."""
    checked = {}
    for key, typed in given.items():
        if (option := OPTIONS_BY_KEY.get(key)) is None:
            raise UsageError(unknown("option", key, OPTIONS_BY_KEY))
        value = _pairs(option, typed) if option.takes_pairs and isinstance(typed, list) else typed
        checked[key] = _check(option, value, f"--{option.name}", Path.cwd(), own)
    return _with_one_prompt(checked, "the options")


def with_absolute_locations(checked: dict[str, Any], settings: Settings, base: Path) -> dict[str, Any]:
    """A file's settings with the paths of a checkpoint's base and processor taken from the file's folder, `base`.

    `settings` name the model and the judge, since another back end may mean something else by those arguments.
    """
    located = dict(checked)
    for spec, key in ((settings.model, "model_arg"), (settings.judge, "judge_arg")):
        backend = split_spec(spec)[0] if spec else None
        if backend and backend.target_kind == "PATH" and key in checked:
            given = {name: checked[key].get(name) for name in LOCATIONS}
            named = {name: value for name, value in given.items() if isinstance(value, str) and value.strip()}
            located[key] = checked[key] | {name: folder_or_hub_id(value, base) for name, value in named.items()}
    return located


def _with_one_prompt(checked: dict[str, Any], place: str) -> dict[str, Any]:
    if checked.keys() >= {"prompt", "prompt_file"}:
        raise UsageError(f"{place}: both prompt and prompt_file are set. Keep one.")
    return {key.replace("prompt_file", "prompt"): value for key, value in checked.items()}


def _pairs(option: CommandLineOption, typed: list[str]) -> dict[str, Any]:
    pairs = {}
    for pair in typed:
        key, equals, value = pair.partition("=")
        if not equals or not key.strip():
            raise UsageError(f"--{option.name} takes {option.metavar}, and one value has no such form.")
        pairs[key.strip()] = typed_value(value) if option.kind == "arguments" else value
    return pairs


def _check(option: CommandLineOption, value: object, place: str, base: Path, own: Collection[str]) -> Any:
    match option.kind:
        case "seed":
            return FRESH if str(value).strip().lower() == FRESH else whole_number(value, place, least=0)
        case "count" if option.key in _MOST:
            return _at_most(value, place, *_MOST[option.key])
        case "flag":
            return _flag(value, place)
        case "count" | "number":
            return whole_number(value, place, least=int(option.kind == "count"))
        case "risk":
            return _risk(value, place)
        case "text":
            return text_setting(str(value) if type(value) is int else value, place)
        case "path":
            return path_setting(value, place, base)
        case "spec":
            return _spec(text_setting(value, place), place, base)
        case "name":
            return one_of(_NAMES[option.key], text_setting(value, place), place)
        case "names":
            lists = (text_setting(item, place).split(",") for item in (value if isinstance(value, list) else [value]))
            return tuple(sorted({one_of(_NAMES[option.key], name, place) for names in lists for name in names}))
        case "file":
            path = path_setting(value, place, base)
            text = text_setting(read_text(path, UsageError, max_megabytes=1), f"{place}, {path}")
            return (check_judge_template if option.key == "judge_prompt" else check_template)(text, f"{place}, {path}")
        case "template":
            return check_template(text_setting(value, place), place)
        case "depth":
            return _depth(text_setting(value, place), place, base)
    if not isinstance(value, dict):
        raise UsageError(f"{place}: expected a table, {{ {option.metavar.replace('=', ' = ')} }}.")
    if option.kind == "folders":
        return {_data_name(name, place, own): path_setting(path, place, base) for name, path in value.items()}
    try:
        json.dumps(value)
    except TypeError:
        raise UsageError(f"{place}: put dates and times in quotes.") from None
    return value


def _at_most(value: object, place: str, most: int, things: str) -> int:
    count = whole_number(value, place, least=1)
    if count > most:
        raise UsageError(f"{place}: {count} {things} are more than the limit of {most}. Lower it.")
    return count


def _flag(value: object, place: str) -> bool:
    if not isinstance(value, bool):
        raise UsageError(f"{place}: expected true or false, without quotes.")
    return value


def _risk(value: object, place: str) -> float:
    risk = fraction(value, place)
    if not 0 < risk < 0.5:
        raise UsageError(f"{place}: expected a share above 0 and below 0.5, such as 0.05, not {value!r}.")
    return risk


def _spec(spec: str, place: str, base: Path) -> str:
    """The spec with any path in it made absolute."""
    backend, target = split_spec(spec)
    if backend and backend.target_kind == "FILE":
        return f"{backend.name}:{path_setting(target, place, base)}"
    if backend and backend.target_kind == "PATH" and target.strip() and target != spec:
        return f"{backend.name}:{_spec(target.strip(), place, base)}"
    path = path_setting(spec, place, base)
    # `checkpoints/v7` is shaped like a hub id, so it is taken for a path if `checkpoints` exists.
    is_path = path.exists() or spec.startswith((".", "~")) or ("/" in spec and path.parent.exists())
    return str(path) if is_path else spec


def _depth(source: str, place: str, base: Path) -> str:
    if source.lower() in (NO_DEPTH, DATASET_DEPTH):
        return source.lower()
    spec = _spec(source, place, base)
    if "/" not in spec:
        raise UsageError(f"{place}: {unknown('depth', source, [NO_DEPTH, DATASET_DEPTH, 'a folder', 'a hub id'])}")
    return spec


def _data_name(name: str, place: str, own: Collection[str]) -> str:
    known = [*(benchmark.name for benchmark in all_benchmarks().values() if not benchmark.generated), *own]
    if plain_name(name) not in known:
        raise UsageError(f"{place}: {unknown('benchmark with data', name, known)}")
    return plain_name(name)
