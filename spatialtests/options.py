"""The settings that the command line and thresholds.toml share. Every pytest run imports this: keep it light."""

from pathlib import Path
from typing import Literal, NamedTuple

DEFAULT_THRESHOLDS = "thresholds.toml"
DEFAULT_REPORT = "spatialtests-report"
MAKE_A_BASELINE = "pytest --model=ACCEPTED_MODEL --snapshot-update"
"""The command that makes a baseline."""
DEFAULT_MODEL_TIMEOUT = 3600
SNAPSHOT_EXTENSION = "answers"
ONE_ONLY = ("model", "thresholds", "baseline")
"""Given twice, a verdict would be taken to cover both. Any other option may override itself, as is usual."""


def nearest_thresholds(start: Path) -> Path | None:
    """In that folder or the nearest above it, within its repository. pytest and every command find the file so."""
    for folder in (start, *start.parents):
        if (folder / DEFAULT_THRESHOLDS).is_file():
            return folder / DEFAULT_THRESHOLDS
        if (folder / ".git").exists():
            break
    return None


class Option(NamedTuple):
    name: str
    """On the command line. In thresholds.toml, it has _ for -."""
    metavar: str
    help: str
    kind: Literal[
        "spec",
        "path",
        "text",
        "count",
        "number",
        "seed",
        "risk",
        "arguments",
        "folders",
        "name",
        "names",
        "template",
        "depth",
        "file",
        "flag",
    ]
    per_gate: bool = False

    @property
    def key(self) -> str:
        return self.name.replace("-", "_")

    @property
    def may_be_a_path(self) -> bool:
        return self.kind in ("spec", "path", "depth", "file")

    @property
    def takes_pairs(self) -> bool:
        return self.kind in ("arguments", "folders")

    @property
    def is_repeatable(self) -> bool:
        """Whether every use of it counts. Otherwise the last one does."""
        return self.takes_pairs or self.kind == "names"


OPTIONS = (
    Option(
        "model", "SPEC", "the model: a folder, a hub id, or BACKEND:NAME as in openai:, python: and diffusers:", "spec"
    ),
    Option("model-arg", "KEY=VALUE", "a setting for the back end or processor; repeatable", "arguments", True),
    Option("model-version", "LABEL", "identity of a model whose weights cannot be hashed", "text"),
    Option("thresholds", "FILE", "the gates to run (default: the nearest thresholds.toml, here or above)", "path"),
    Option("data", "NAME=PATH", "a local copy of a benchmark, in place of the download", "folders", True),
    Option("limit", "N", "ask a seeded sample of N rows per gate", "count", True),
    Option("max-new-tokens", "N", "the cap on each reply (default: the benchmark's)", "count", True),
    Option("thinking-budget", "N", "tokens for reasoning, on top of the cap on each reply", "number", True),
    Option("prompt", "TEMPLATE", "another prompt, built from {prompt}, {question} or {object}", "template", True),
    Option("prompt-file", "FILE", "the same, from a file", "file", True),
    Option("coordinates", "FRAME", "unit, percent, thousand, pixel or resized; -yx swaps the axes", "name", True),
    Option("profile", "FAMILY", "the model family whose frame and prompts to use for pointing", "name", True),
    Option("ask-for", "SHAPE", "point (default) or box, on RefCOCO", "name", True),
    Option("depth", "SOURCE", "none (default), dataset, or a depth model's folder or hub id", "depth", True),
    Option("interface", "KIND", "text or picture: how the model answers (default: by the back end)", "name", True),
    Option("protocols", "DIR", "frozen drawing protocols (default: protocols beside the thresholds)", "path", True),
    Option("judge", "SPEC", "the model that grades free text or reads pictures, given like --model", "spec", True),
    Option("judge-arg", "KEY=VALUE", "a setting for the judge's back end; repeatable", "arguments", True),
    Option("judge-version", "LABEL", "identity of a judge whose weights cannot be hashed", "text", True),
    Option("judge-prompt", "FILE", "another prompt for the judge, with {question}, {truth} and {reply}", "file", True),
    Option("judge-check", "on|off", "off trusts a judge without its self-check (default: on)", "name", True),
    Option("clip-model", "SPEC", "for the clip_ metrics and for matching pictures (default: ViT-B/32)", "spec", True),
    Option("measure", "NAMES", "any of blank, order, mirror, clip and judge, where no threshold asks", "names", True),
    Option("tabletop-seed", "N", "which scenes tabletop generates (default: 0), or fresh for new ones", "seed", True),
    Option("gpus-per-worker", "N", "for a model that needs several GPUs (default: 1)", "count"),
    Option(
        "model-timeout", "SECONDS", "the longest that a model may take to load, or on a batch (default: 3600)", "count"
    ),
    Option("ray", "ADDRESS", "run the model on the Ray cluster at HOST:PORT, or at auto", "text"),
    Option("ray-actors", "N", "how many actors to start there (default: one per GPU)", "count"),
    Option("ray-timeout", "SECONDS", "how long to wait with no actor at all (default: 120)", "count"),
    Option("answers", "DIR", "the reply cache (default: in the user's cache folder)", "path"),
    Option("report", "DIR", "where reports go (default: spatialtests-report beside thresholds.toml)", "path"),
    Option("baseline", "DIR", "the accepted model's snapshots (default: __snapshots__ beside the thresholds)", "path"),
    Option("force-update", "", "with --snapshot-update: store a run that fails its gates", "flag"),
    Option("changed", "SETTINGS", "those that differ from the baseline's on purpose, such as prompt", "names", True),
    Option("inconclusive", "ACTION", "block (default) or warn, where max_drop cannot be decided", "name", True),
    Option("false-alarm-rate", "SHARE", "how often an equally good model may set an alarm off (default: 0.05)", "risk"),
)
