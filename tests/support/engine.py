"""Runs gates from plain Python, which is quicker than through pytest."""

from spatialtests.engine import run_gates
from spatialtests.gating.thresholds import load_thresholds
from tests.support.layouts import write_lines


def replay(folder, thresholds, replies, **options):
    """The results of `replies`, a mapping from (gate, id) to text, with all data in `folder`."""
    (folder / "thresholds.toml").write_text(thresholds)
    lines = [{"gate": gate, "id": sample_id, "reply": reply} for (gate, sample_id), reply in replies.items()]
    model = f"replay:{write_lines(folder / 'replies.jsonl', lines)}"
    data = dict.fromkeys(("sphere", "blink", "cv_bench"), folder)
    return run_gates(load_thresholds(folder / "thresholds.toml", {"model": model, "data": data, **options}))
