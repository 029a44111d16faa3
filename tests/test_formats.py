"""What a release stored opens in every later one. The folders in formats/ were written once: never edit them."""

import json
import shutil
import socket
from pathlib import Path
from types import SimpleNamespace

import pytest

from spatialtests.core.errors import UsageError
from spatialtests.core.images import LazyImage
from spatialtests.core.run_dir import RunDir
from spatialtests.engine import run_gates
from spatialtests.gating.thresholds import load_thresholds
from spatialtests.reporting.stored import read_run
from spatialtests.running.depth.estimates import Estimates
from spatialtests.running.encoders.embeddings import Embeddings
from spatialtests.running.reply_cache import ReplyCache

FORMATS = Path(__file__).with_name("formats")
RUNS = [
    ("1-text", "thresholds.toml", "report"),
    ("1-own-and-drawn", "thresholds.toml", "report"),
    ("1-own-and-drawn", "drawn.toml", "drawn-report"),
]


def scores(results):
    return {name: {key: at.value for key, at in one.metrics.items()} for name, one in results.items()}


@pytest.mark.parametrize(("sample", "thresholds", "report"), RUNS)
def test_thresholds_snapshots_protocols_and_reports(command, tmp_path, monkeypatch, sample, thresholds, report):
    shutil.copytree(FORMATS / sample, tmp_path, dirs_exist_ok=True)
    monkeypatch.syspath_prepend(FORMATS)
    path = tmp_path / thresholds
    if "max_drop" in path.read_text():
        with pytest.raises(UsageError, match=r"cannot be met on 2 photos.* write max_proven_drop in its place"):
            run_gates(load_thresholds(path))
        path.write_text(path.read_text().replace("max_drop", "max_proven_drop"))
    stored = read_run(tmp_path / report).report.gates
    for options in ({}, {"model": f"replay:{tmp_path / report / 'samples.jsonl'}"}):
        results = run_gates(load_thresholds(path, options))
        assert scores(results) == scores(stored)
        assert not any(one.blocks or one.baseline.unlike or one.baseline.reworded for one in results.values())
    assert command("compare", report, report, f"--thresholds={thresholds}")[0] in (0, 5)


@pytest.mark.parametrize("folder", sorted(FORMATS.glob("*/cache")), ids=lambda folder: folder.parent.name)
def test_every_cached_reply_can_be_read(folder):
    paths = list(folder.glob("replies/*/*.json"))
    replies = [ReplyCache(folder).reply_in(json.loads(path.read_text()), path.stem) for path in paths]
    assert replies
    assert None not in replies


def test_a_servers_cached_replies_still_serve(tmp_path, monkeypatch):
    shutil.copytree(FORMATS / "1-served-and-scenes", tmp_path, dirs_exist_ok=True)
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("the server was asked"))
    (result,) = run_gates(load_thresholds(tmp_path / "thresholds.toml")).values()
    assert result.verdict == "measured"
    assert result.metrics["accuracy"].value == 0.5


def test_a_stored_scene_is_charged_for_the_objects_that_it_left_out(command):
    folder = FORMATS / "1-served-and-scenes"
    code, printed = command("compare", folder / "report", folder / "report", f"--thresholds={folder / 'scenes.toml'}")
    assert code == 1
    assert "pixel_distance 0.250 is above the maximum" in printed


def test_depth_maps_and_embeddings():
    folder, weights = FORMATS / "1-own-and-drawn", SimpleNamespace(digest="weights")
    with RunDir.create() as run_dir:
        checkpoint = SimpleNamespace(saved=weights, in_metres=True)
        estimates = Estimates(checkpoint, device="cpu", cache=folder / "cache", run_dir=run_dir)
        assert estimates.map_of(LazyImage.from_file(folder / "00.jpg")).load().mean() == 2
    assert Embeddings(lambda: weights, cache=folder / "cache").texts(["cube"])[0] == pytest.approx([0.6, 0.8])
