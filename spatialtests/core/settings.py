"""The settings of a run or of one gate, after they have been checked."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from random import SystemRandom
from typing import Any

from platformdirs import user_cache_path

from spatialtests.core.options import DEFAULT_FRAMES, DEFAULT_MODEL_TIMEOUT, OPTIONS_BY_KEY

NO_DEPTH, DATASET_DEPTH = "none", "dataset"

IN_THE_GATE = "the gate's own settings"

WARN, BLOCK = "warn", "block"

ON, OFF = "on", "off"

FRESH = "fresh"

TEXT, PICTURE = "text", "picture"

DEFAULT_THINKING_BUDGET = 4096


@dataclass(frozen=True)
class Settings:
    """The options that a thresholds file can set too, with absolute paths."""

    model: str | None = None
    model_arg: Mapping[str, Any] = field(default_factory=dict)
    model_version: str | None = None
    data: Mapping[str, Path] = field(default_factory=dict)
    limit: int | None = None
    max_new_tokens: int | None = None
    frames: int = DEFAULT_FRAMES
    tabletop_seed: int = 0
    tabletop_scenes: int | None = None
    early_stop: bool = False
    gpus_per_worker: int = 1
    answers: Path = field(default_factory=lambda: user_cache_path("spatialtests") / "answers")
    report: Path | None = None
    thinking_budget: int | None = None
    """None leaves it to the model's back end."""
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
    """The text of the judge's prompt file. The text of `prompt_file` is in `prompt`."""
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
        """A copy with these values, whose tables merge key by key. Without an `origin`, they are options."""
        merged: dict[str, Any] = {
            key: {**getattr(self, key), **checked[key]} for key in checked if OPTIONS_BY_KEY[key].takes_pairs
        }
        if checked.get("tabletop_seed") == FRESH:
            merged["tabletop_seed"] = self.fresh_seed
        origins = {key: origin or f"--{OPTIONS_BY_KEY[key].name}" for key in checked}
        return replace(self, **{**checked, **merged}, origins={**self.origins, **origins})
