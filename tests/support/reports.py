"""Writes a run's reports from plain Python, which is quicker than through pytest, and reads the page's data."""

import gzip
import json
import re
from base64 import b64decode

from spatialtests.engine.model_under_test import ModelUnderTest
from spatialtests.engine.setup import set_up
from spatialtests.gating.thresholds import load_thresholds
from spatialtests.reporting.publishing import publish
from spatialtests.reporting.report import Report, exit_code_for
from spatialtests.reporting.result_store import ResultStore


def write_report(folder, name, model, *, command=None, **options):
    """On the thresholds.toml in `folder`, with its data in `folder/data`."""
    data = dict.fromkeys(
        ("sphere", "blink", "refcoco", "refspatial", "ir3d", "ssrbench", "spatialgen"), folder / "data"
    )
    options = {"model": model, "data": data, "answers": folder / "cache", **options}
    thresholds = load_thresholds(folder / "thresholds.toml", options)
    with set_up(thresholds) as setup:
        under_test = ModelUnderTest(setup, list(thresholds.gates.values()), with_gallery=True)
        results = {name: under_test.result_of(gate) for name, gate in thresholds.gates.items()}
        run = {"model": setup.model.facts, "thresholds": str(thresholds.path), "asked": 0, "reused": 0, "not_run": []}
        report = Report(exit_code=exit_code_for(results.values()), gates=results, command=command, **run)
        publish(report, folder / name, ResultStore(setup.run_dir))
    return folder / name


def packed_in(folder, name):
    """The `report`, `samples` or `pictures` that the folder's report.html holds."""
    text = re.search(f'id="{name}">(.*?)</script>', (folder / "report.html").read_text())[1]
    return json.loads(gzip.decompress(b64decode(text)) if name == "samples" else text)
