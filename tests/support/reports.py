"""Writes a run's reports from plain Python, which is quicker than through pytest."""

from spatialtests.baselines.folder import BaselineFolder
from spatialtests.board import Board
from spatialtests.engine import ModelUnderTest, resolve_model
from spatialtests.gating.thresholds import load_thresholds
from spatialtests.models import facts_of
from spatialtests.reporting.ledger import Ledger
from spatialtests.reporting.publishing import publish
from spatialtests.reporting.report import Report, exit_code_for


def write_report(folder, name, model, **options):
    """On the thresholds.toml in `folder`, with its data in `folder/data`."""
    data = dict.fromkeys(
        ("sphere", "blink", "refcoco", "refspatial", "ir3d", "ssrbench", "spatialgen"), folder / "data"
    )
    options = {"model": model, "data": data, "answers": folder / "cache", **options}
    thresholds, board = load_thresholds(folder / "thresholds.toml", options), Board.create()
    gates, resolved = thresholds.gates, resolve_model(thresholds)
    under_test = ModelUnderTest(
        resolved,
        gates.values(),
        settings=thresholds.settings,
        board=board,
        baselines=BaselineFolder(thresholds.settings.baseline),
        with_gallery=True,
    )
    results = {gate.name: under_test.judge(gate) for gate in gates.values()}
    run = {"model": facts_of(resolved), "thresholds": str(thresholds.path), "asked": 0, "reused": 0, "not_run": []}
    publish(Report(exit_code=exit_code_for(results.values()), gates=results, **run), folder / name, Ledger(board))
    board.remove()
    return folder / name
