"""The settings that the command line and thresholds.toml share. Every pytest run imports this: keep it light."""

from pathlib import Path
from typing import Literal, NamedTuple

DEFAULT_THRESHOLDS = "thresholds.toml"

DEFAULT_REPORT = "spatialtests-report"

MAKE_A_BASELINE = "pytest --model=ACCEPTED_MODEL --snapshot-update"
"""The command that makes a baseline."""

EXTEND_THE_BASELINE = "pytest --model=ACCEPTED_MODEL --extend-baseline"

DEFAULT_MODEL_TIMEOUT = 3600

DEFAULT_FRAMES, MAX_FRAMES = 32, 768

MAX_SCENES = 20_000

SNAPSHOT_EXTENSION = "answers"

ONE_ONLY = ("model", "thresholds", "tier", "baseline")
"""Options that may not be repeated, since a verdict would be taken to cover both values. Others override themselves."""


def nearest_thresholds(start: Path) -> Path | None:
    """The thresholds file in `start` or the nearest folder above it, within its repository."""
    for folder in (start, *start.parents):
        if (folder / DEFAULT_THRESHOLDS).is_file():
            return folder / DEFAULT_THRESHOLDS
        if (folder / ".git").exists():
            break
    return None


class CommandLineOption(NamedTuple):
    """One option: how it is written, its help, and the kind of value that it takes."""

    name: str
    """Its name on the command line. In thresholds.toml, it has _ for -."""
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
    CommandLineOption(
        "model", "SPEC", "the model: a folder, a hub id, or BACKEND:NAME as in vllm:, openai: and python:", "spec"
    ),
    CommandLineOption(
        "model-arg", "KEY=VALUE", "a setting for the back end or processor; repeatable", "arguments", True
    ),
    CommandLineOption("model-version", "LABEL", "identity of a model whose weights cannot be hashed", "text"),
    CommandLineOption(
        "thresholds", "FILE", "the gates to run (default: the nearest thresholds.toml, here or above)", "path"
    ),
    CommandLineOption("tier", "NAME", "use the gates, settings and thresholds of the file's [tiers.NAME]", "text"),
    CommandLineOption("data", "NAME=PATH", "a local copy of a benchmark, in place of the download", "folders", True),
    CommandLineOption("limit", "N", "ask a seeded sample of N rows per gate", "count", True),
    CommandLineOption("max-new-tokens", "N", "the cap on each reply (default: the benchmark's)", "count", True),
    CommandLineOption(
        "thinking-budget", "N", "tokens for reasoning, on top of the cap (default: by the checkpoint)", "number", True
    ),
    CommandLineOption("frames", "N", "how many frames to take from each video (default: 32)", "count", True),
    CommandLineOption(
        "prompt", "TEMPLATE", "another prompt, built from {prompt}, {question} or {object}", "template", True
    ),
    CommandLineOption("prompt-file", "FILE", "the same, from a file", "file", True),
    CommandLineOption(
        "coordinates", "FRAME", "unit, percent, thousand, pixel or resized; -yx swaps the axes", "name", True
    ),
    CommandLineOption(
        "profile", "FAMILY", "the model family whose frame and prompts to use for pointing", "name", True
    ),
    CommandLineOption("ask-for", "SHAPE", "point (default) or box, on RefCOCO", "name", True),
    CommandLineOption("depth", "SOURCE", "none (default), dataset, or a depth model's folder or hub id", "depth", True),
    CommandLineOption(
        "interface", "KIND", "text or picture: how the model answers (default: by the back end)", "name", True
    ),
    CommandLineOption(
        "protocols", "DIR", "frozen drawing protocols (default: protocols beside the thresholds)", "path", True
    ),
    CommandLineOption(
        "judge", "SPEC", "the model that grades free text or reads pictures, given like --model", "spec", True
    ),
    CommandLineOption("judge-arg", "KEY=VALUE", "a setting for the judge's back end; repeatable", "arguments", True),
    CommandLineOption("judge-version", "LABEL", "identity of a judge whose weights cannot be hashed", "text", True),
    CommandLineOption(
        "judge-prompt", "FILE", "another prompt for the judge, with {question}, {truth} and {reply}", "file", True
    ),
    CommandLineOption("judge-check", "on|off", "off trusts a judge without its self-check (default: on)", "name", True),
    CommandLineOption(
        "clip-model", "SPEC", "for the clip_ metrics and for matching pictures (default: ViT-B/32)", "spec", True
    ),
    CommandLineOption(
        "measure", "NAMES", "any of blank, order, mirror, clip and judge, where no threshold asks", "names", True
    ),
    CommandLineOption(
        "tabletop-seed", "N", "which scenes tabletop generates (default: 0), or fresh for new ones", "seed", True
    ),
    CommandLineOption("tabletop-scenes", "N", "how many scenes each tabletop subset has (default: 96)", "count", True),
    CommandLineOption("early-stop", "", "stop asking once the verdict is settled", "flag"),
    CommandLineOption("gpus-per-worker", "N", "for a model that needs several GPUs (default: 1)", "count"),
    CommandLineOption(
        "model-timeout", "SECONDS", "the longest that a model may take to load, or on a batch (default: 3600)", "count"
    ),
    CommandLineOption("ray", "ADDRESS", "run the model on the Ray cluster at HOST:PORT, or at auto", "text"),
    CommandLineOption("ray-actors", "N", "how many actors to start there (default: one per GPU)", "count"),
    CommandLineOption("ray-timeout", "SECONDS", "how long to wait with no actor at all (default: 120)", "count"),
    CommandLineOption("answers", "DIR", "the reply cache (default: in the user's cache folder)", "path"),
    CommandLineOption(
        "report", "DIR", "where reports go (default: spatialtests-report beside thresholds.toml)", "path"
    ),
    CommandLineOption(
        "baseline", "DIR", "the accepted model's snapshots (default: __snapshots__ beside the thresholds)", "path"
    ),
    CommandLineOption("force-update", "", "with --snapshot-update: store a run that fails its gates", "flag"),
    CommandLineOption("extend-baseline", "", "ask the baseline's model only the rows that it lacks", "flag"),
    CommandLineOption(
        "changed", "SETTINGS", "those that differ from the baseline's on purpose, such as prompt", "names", True
    ),
    CommandLineOption(
        "inconclusive", "ACTION", "block (default) or warn, where max_drop cannot be decided", "name", True
    ),
    CommandLineOption(
        "false-alarm-rate", "SHARE", "how often an equally good model may set an alarm off (default: 0.05)", "risk"
    ),
)

_NO_SETTINGS = ("thresholds", "tier", "force_update", "extend_baseline")

OPTIONS_BY_KEY = {option.key: option for option in OPTIONS if option.key not in _NO_SETTINGS}
"""The options that are settings too."""
