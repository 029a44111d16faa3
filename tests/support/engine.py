"""Runs gates from plain Python, which is quicker than through pytest."""

from spatialtests.benchmarks.registry import all_benchmarks
from spatialtests.engine import run_gates
from spatialtests.gating.thresholds import load_thresholds
from tests.support.layouts import write_lines
from tests.support.thresholds import on_few_rows

WATCHER = "python:tests.support.models:Watcher"


def run(folder, thresholds, model, *, update=False, force=False, **options):
    """The results by gate, with all data and the cache in `folder`."""
    (folder / "thresholds.toml").write_text(on_few_rows(thresholds))
    data = {name: folder for name, benchmark in all_benchmarks().items() if not benchmark.generated}
    options = {"model": str(model), "data": data, "answers": folder / "cache", **options}
    return run_gates(load_thresholds(folder / "thresholds.toml", options), update_baseline=update, force_update=force)


def replay(folder, thresholds, replies, **options):
    """`replies` maps (gate, id) to a text, or to the other keys of its line."""
    lines = [
        {"gate": gate, "id": sample_id, **(reply if isinstance(reply, dict) else {"reply": reply})}
        for (gate, sample_id), reply in replies.items()
    ]
    return run(folder, thresholds, f"replay:{write_lines(folder / 'replies.jsonl', lines)}", **options)


def accuracy(result, metric="accuracy"):
    assert result.error is None, result.error
    return result.metrics[metric].value
