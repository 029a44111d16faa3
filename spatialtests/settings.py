"""Checks settings, whether they come from the command line, `[settings]` or a gate."""

import json
import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from random import SystemRandom
from typing import Any

from platformdirs import user_cache_path

from spatialtests.benchmarks import all_benchmarks
from spatialtests.errors import UsageError, unknown
from spatialtests.files import read_text
from spatialtests.options import DEFAULT_MODEL_TIMEOUT, OPTIONS, Option
from spatialtests.prompts.profiles import PROFILES
from spatialtests.prompts.templates import check_judge_template, check_template
from spatialtests.reading.frames import FRAMES
from spatialtests.spelling import plain_name
from spatialtests.values import fraction, one_of, path_setting, text_setting, whole_number

NO_DEPTH, DATASET_DEPTH = "none", "dataset"
IN_THE_GATE = "the gate's own settings"
WARN, BLOCK = "warn", "block"
ON, OFF = "on", "off"
FRESH = "fresh"
TEXT, PICTURE = "text", "picture"
_NAMES = {
    "coordinates": tuple(FRAMES),
    "profile": tuple(PROFILES),
    "ask_for": ("point", "box"),
    "inconclusive": (WARN, BLOCK),
    "interface": (TEXT, PICTURE),
    "judge_check": (ON, OFF),
    "changed": (
        *("prompt", "prompt_file", "max_new_tokens", "thinking_budget", "coordinates", "profile", "ask_for", "depth"),
        *("interface", "protocols", "model_arg", "system_prompt", "chat_template_kwargs"),
    ),
    "measure": ("clip", "judge", "blank", "order", "mirror"),
}
_BY_KEY = {option.key: option for option in OPTIONS if option.key not in ("thresholds", "force_update")}


@dataclass(frozen=True)
class Settings:
    """Every option but `--thresholds` and `--force-update`, with absolute paths."""

    model: str | None = None
    model_arg: Mapping[str, Any] = field(default_factory=dict)
    model_version: str | None = None
    data: Mapping[str, Path] = field(default_factory=dict)
    limit: int | None = None
    max_new_tokens: int | None = None
    tabletop_seed: int = 0
    gpus_per_worker: int = 1
    answers: Path = field(default_factory=lambda: user_cache_path("spatialtests") / "answers")
    report: Path | None = None
    thinking_budget: int = 0
    prompt: str | None = None
    coordinates: str | None = None
    profile: str | None = None
    ask_for: str | None = None
    depth: str = NO_DEPTH
    origins: Mapping[str, str] = field(default_factory=dict, compare=False)
    """Where each key was last set."""
    baseline: Path | None = None
    inconclusive: str = field(default=BLOCK, compare=False)
    """Gates that differ only in this, or in `changed`, are asked alike."""
    changed: tuple[str, ...] = field(default=(), compare=False)
    """The settings that differ from the baseline's on purpose."""
    false_alarm_rate: float = 0.05
    judge: str | None = None
    judge_arg: Mapping[str, Any] = field(default_factory=dict)
    judge_version: str | None = None
    judge_check: str = ON
    judge_prompt: str | None = None
    """The file's text. That of `prompt_file` is the `prompt`."""
    clip_model: str = "openai/clip-vit-base-patch32"
    measure: tuple[str, ...] = ()
    interface: str | None = None
    protocols: Path | None = None
    ray: str | None = None
    ray_actors: int | None = None
    ray_timeout: int = 120
    model_timeout: int = DEFAULT_MODEL_TIMEOUT
    fresh_seed: int = field(default_factory=lambda: SystemRandom().randrange(10**14, 10**15), compare=False)
    """What `fresh` stands for in this run."""

    def overridden_by(self, checked: Mapping[str, Any], origin: str | None = None) -> "Settings":
        """Tables merge key by key; other values are replaced. Without an `origin`, they are options."""
        merged: dict[str, Any] = {
            key: {**getattr(self, key), **checked[key]} for key in checked if _BY_KEY[key].takes_pairs
        }
        merged |= {"tabletop_seed": self.fresh_seed} if checked.get("tabletop_seed") == FRESH else {}
        origins = {key: origin or f"--{_BY_KEY[key].name}" for key in checked}
        return replace(self, **{**checked, **merged}, origins={**self.origins, **origins})


def check_table(
    table: object, *, place: str, base: Path, per_gate: bool = False, own: Collection[str] = ()
) -> dict[str, Any]:
    """A table of settings from a file in the folder `base`, which declares the benchmarks `own`."""
    if not isinstance(table, dict):
        raise UsageError(f"{place}: expected a table, such as {{ limit = 100 }}.")
    checked: dict[str, Any] = {}
    for name, value in table.items():
        key = plain_name(name).replace("model_args", "model_arg")
        if key not in _BY_KEY:
            raise UsageError(f"{place}: {unknown('setting', name, _BY_KEY)}")
        if key in checked:
            raise UsageError(f"{place}: {key} is set twice. Keep one.")
        if per_gate and not _BY_KEY[key].per_gate:
            raise UsageError(f"{place}: {name} holds for the whole run. Move it to [settings].")
        checked[key] = _check(_BY_KEY[key], value, f"{place}, {name}", base, own)
    return _with_one_prompt(checked, place)


def check_options(given: Mapping[str, object], *, own: Collection[str] = ()) -> dict[str, Any]:
    """Options by their key, from the command line or from Python. Paths are relative to the working directory."""
    checked = {}
    for key, typed in given.items():
        if (option := _BY_KEY.get(key)) is None:
            raise UsageError(unknown("option", key, _BY_KEY))
        value = _pairs(option, typed) if option.takes_pairs and isinstance(typed, list) else typed
        checked[key] = _check(option, value, f"--{option.name}", Path.cwd(), own)
    return _with_one_prompt(checked, "the options")


def _with_one_prompt(checked: dict[str, Any], place: str) -> dict[str, Any]:
    if checked.keys() >= {"prompt", "prompt_file"}:
        raise UsageError(f"{place}: both prompt and prompt_file are set. Keep one.")
    return {key.replace("prompt_file", "prompt"): value for key, value in checked.items()}


def _pairs(option: Option, typed: list[str]) -> dict[str, Any]:
    pairs = {}
    for pair in typed:
        key, equals, value = pair.partition("=")
        if not equals or not key.strip():
            raise UsageError(f"--{option.name} takes {option.metavar}, and one value has no such form.")
        pairs[key.strip()] = typed_value(value) if option.kind == "arguments" else value
    return pairs


def typed_value(text: str) -> Any:
    """Numbers, true, false, null, lists and objects as in JSON; anything else is a string."""
    try:
        value = json.loads(text.lower() if text.lower() in ("true", "false") else text)
    except (ValueError, RecursionError):
        return text
    return text if isinstance(value, float) and not math.isfinite(value) else value


def _check(option: Option, value: object, place: str, base: Path, own: Collection[str]) -> Any:
    match option.kind:
        case "seed":
            return FRESH if str(value).strip().lower() == FRESH else whole_number(value, place, least=0)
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
            return known_name(option.key, text_setting(value, place), place)
        case "names":
            lists = (text_setting(one, place).split(",") for one in (value if isinstance(value, list) else [value]))
            return tuple(sorted({known_name(option.key, name, place) for names in lists for name in names}))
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


def known_name(key: str, typed: str, place: str) -> str:
    """One of the values that the setting `key` can take, however it is spelt."""
    return one_of(_NAMES[key], typed, place)


def _risk(value: object, place: str) -> float:
    if not 0 < (risk := fraction(value, place)) < 0.5:
        raise UsageError(f"{place}: expected a share above 0 and below 0.5, such as 0.05, not {value!r}.")
    return risk


def _spec(spec: str, place: str, base: Path) -> str:
    """The spec with any path in it made absolute."""
    if spec.startswith("replay:"):
        return f"replay:{path_setting(spec.removeprefix('replay:'), place, base)}"
    if spec.startswith("diffusers:") and (pipeline := spec.removeprefix("diffusers:").strip()):
        return f"diffusers:{_spec(pipeline, place, base)}"
    path = path_setting(spec, place, base)
    # `checkpoints/v7` is shaped like a hub id, so it is taken for a path if `checkpoints` exists.
    is_path = path.exists() or spec.startswith((".", "~")) or ("/" in spec and path.parent.exists())
    return str(path) if is_path else spec


def _depth(source: str, place: str, base: Path) -> str:
    if source.lower() in (NO_DEPTH, DATASET_DEPTH):
        return source.lower()
    if "/" not in (spec := _spec(source, place, base)):
        raise UsageError(f"{place}: {unknown('depth', source, [NO_DEPTH, DATASET_DEPTH, 'a folder', 'a hub id'])}")
    return spec


def _data_name(name: str, place: str, own: Collection[str]) -> str:
    known = [*(benchmark.name for benchmark in all_benchmarks().values() if not benchmark.generated), *own]
    if plain_name(name) not in known:
        raise UsageError(f"{place}: {unknown('benchmark with data', name, known)}")
    return plain_name(name)
