"""What a release stored opens in every later one. The folders in formats/ were written once: never edit them."""

import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

from spatialtests.board import Board
from spatialtests.depth.estimates import Estimates
from spatialtests.encoders.embeddings import Embeddings
from spatialtests.engine import run_gates
from spatialtests.gating.thresholds import load_thresholds
from spatialtests.images import LazyImage
from spatialtests.reporting.stored import read_run

FORMATS = Path(__file__).with_name("formats")
RUNS = [
    ("1-text", "thresholds.toml", "report"),
    ("1-own-and-drawn", "thresholds.toml", "report"),
    ("1-own-and-drawn", "drawn.toml", "drawn-report"),
]


def scores(results):
    return {name: (one.verdict, {key: at.value for key, at in one.metrics.items()}) for name, one in results.items()}


@pytest.mark.parametrize(("sample", "thresholds", "report"), RUNS)
def test_thresholds_snapshots_replies_protocols_and_reports(command, tmp_path, monkeypatch, sample, thresholds, report):
    shutil.copytree(FORMATS / sample, tmp_path, dirs_exist_ok=True)
    monkeypatch.syspath_prepend(FORMATS)
    for model in ("Talker", "Painter"):  # So that only the cache can answer.
        monkeypatch.delattr(f"constant.{model}")
    stored = read_run(tmp_path / report).report.gates
    for options in ({}, {"model": f"replay:{tmp_path / report / 'samples.jsonl'}"}):
        results = run_gates(load_thresholds(tmp_path / thresholds, options))
        assert scores(results) == scores(stored)
        assert not any(one.baseline.unlike or one.baseline.reworded for one in results.values())
    assert command("compare", report, report, f"--thresholds={thresholds}")[0] == 0
    assert "damaged" not in command("cache")[1]


def test_depth_maps_and_embeddings():
    folder, weights = FORMATS / "1-own-and-drawn", SimpleNamespace(digest="weights")
    with Board.create() as board:
        checkpoint = SimpleNamespace(saved=weights, in_metres=True)
        estimates = Estimates(checkpoint, device="cpu", cache=folder / "cache", board=board)
        assert estimates.map_of(LazyImage.from_file(folder / "00.jpg")).load().mean() == 2
    assert Embeddings(lambda: weights, cache=folder / "cache").texts(["cube"])[0] == pytest.approx([0.6, 0.8])
