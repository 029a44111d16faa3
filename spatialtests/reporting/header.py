"""The lines that begin a run: what is under test, and how it is asked."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from spatialtests.core.printable import listed, printable, shortened
from spatialtests.gating.thresholds import ThresholdsFile
from spatialtests.models.backend import Backend
from spatialtests.models.python.sources import MOST_FILES
from spatialtests.running.convention import convention_for
from spatialtests.running.task import Task

_GATES_NAMED = 3

_NO_VERSION = "pass --model-version=LABEL to cache them and to resume"

_UNHASHED = f"a --model-arg names a file that cannot be read, or a folder of more than {MOST_FILES:,} files"


def header(model: Backend, thresholds: ThresholdsFile) -> list[str]:
    lines = [_model_line(model, thresholds), f"thresholds: {thresholds.path}"]
    if thresholds.tier:
        lines.append(f"tier: {thresholds.tier}")
    if not model.is_recorded:
        unkept = f"kept for this run only; {_UNHASHED if model.version else _NO_VERSION}"
        kept = model.identity(thresholds.settings.model_arg)
        lines.append(f"replies: {thresholds.settings.answers if kept else unkept}")
    if address := thresholds.settings.ray:
        lines.append(f"ray: {address} (its actors run checkpoints and python: models, and -n has no effect)")
    baseline = thresholds.settings.baseline
    if baseline and (baseline.is_dir() or "baseline" in thresholds.settings.origins):
        lines.append(f"baseline: {baseline}{'' if baseline.is_dir() else ' (no such folder yet)'}")
    tasks = {task.name: task for gate in thresholds.gates.values() for task in gate.tasks}
    frames = {}
    for name, task in tasks.items():
        if found := convention_for(task, model):
            prompts = "your own" if task.settings.prompt else found.profile
            frames[name] = f"{found.frame}, from {found.reason} (prompts: {prompts})"
    lines += _by_value("coordinates", frames)
    if any(task.default_thinking_budget(model) for task in tasks.values()):
        lines += _by_value("thinking budget", {name: _budget(task, model) for name, task in tasks.items()})
    if any(task.has_depth for task in tasks.values()):
        lines += _by_value("depth", {name: task.settings.depth for name, task in tasks.items()})
    fresh = {task.settings.tabletop_seed for task in tasks.values() if task.is_fresh}
    lines += (f"fresh seed: {seed}. To ask the same questions again, set tabletop_seed to it." for seed in fresh)
    frozen = {task.frozen.path: task.frozen for task in tasks.values() if task.frozen}
    lines += (f"interface: picture, by {file.path} (frozen as {file.hash[:12]})" for file in frozen.values())
    judged = (task for gate in thresholds.gates.values() for task in gate.tasks_needing("judge"))
    lines += _by_value("judge", {task.name: task.settings.judge for task in judged if task.settings.judge})
    return list(map(printable, lines))


def _model_line(model: Backend, thresholds: ThresholdsFile) -> str:
    settings = model.settings(thresholds.settings.model_arg)
    facts = [f"version {model.version}"] if model.version else []
    facts += [*model.summary, *(f"{key}={shortened(str(value))}" for key, value in settings.items())]
    return f"model: {model.spec}" + (f" ({', '.join(facts)})" if facts else "")


def _budget(task: Task, model: Backend) -> str:
    reason = ", since the model reasons before it answers" if task.default_thinking_budget(model) else ""
    return f"{task.caps(model).thinking_budget} tokens{reason}"


def _by_value(setting: str, by_gate: Mapping[str, str]) -> Iterator[str]:
    """A line per value. Gates are named only where they differ."""
    gates = defaultdict(list)
    for name, value in by_gate.items():
        gates[value].append(name)
    for value, names in gates.items():
        yield f"{setting}: {value}" + (f" for {listed(names, _GATES_NAMED)}" if len(gates) > 1 else "")
