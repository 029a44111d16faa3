"""The real download code, against a hub on loopback."""

import pytest

from spatialtests.benchmarks import blink, cv_bench, ir3d, refcoco, refspatial, robospatial, sphere
from tests.support.engine import WATCHER
from tests.support.hub import serve_hub, write_card
from tests.support.layouts import (
    blink_row,
    cv_bench_row,
    picture,
    refcoco_row,
    refspatial_row,
    robospatial_row,
    sphere_row,
    write_blink,
    write_lines,
    write_parquet,
    write_sphere,
    write_split,
)
from tests.support.project import SCRIPTED
from tests.support.scenes import clevr_scene, write_ir3d

LATEST = "a" * 40
OWN = ("team/table", "team/loose")
ONLY_LOOPBACK = """
import sys
import datasets.config
datasets.config.USE_PARQUET_EXPORT = datasets.config.HF_UPDATE_DOWNLOAD_COUNTS = False

def pytest_unconfigure():
    open("torch imported" if "torch" in sys.modules else "no torch", "w")
"""


@pytest.fixture
def hub(project, monkeypatch):
    root = project.path / "hub"
    folder = root / blink.REPOSITORY / LATEST
    write_blink(folder, "counting", [blink_row("1"), blink_row("2", answer="(B)")])
    write_card(folder, {"Counting": {"val": "Counting/val-*"}})
    folder = root / sphere.REPOSITORY / sphere.REVISION
    write_sphere(folder, "size_only", [sphere_row(1), sphere_row(2, options=None, answer="2")])
    write_card(folder, {"size_only": {"train": "single_skill/size_only.parquet"}})
    folder = root / cv_bench.REPOSITORY / cv_bench.REVISION
    write_parquet(
        folder / "test_3d.parquet", [cv_bench_row(0, "Distance", "Omni3D"), cv_bench_row(1, "Depth", "Omni3D")]
    )
    write_card(folder, {"3D": {"test": "test_3d.parquet"}})

    project.pytester.makeconftest(ONLY_LOOPBACK)
    project.thresholds("[blink.counting]\naccuracy = 0.5\n[sphere.size_only]\n[cv_bench.depth]")
    monkeypatch.delenv("HF_HUB_CACHE")
    monkeypatch.setenv("HF_HOME", str(project.path / "home"))
    repositories = [blink.REPOSITORY, sphere.REPOSITORY, cv_bench.REPOSITORY, robospatial.REPOSITORY, ir3d.REPOSITORY]
    repositories += [*refspatial.REPOSITORIES.values(), *refcoco.REPOSITORIES.values(), *OWN]
    with serve_hub(root, dict.fromkeys(repositories, LATEST)) as url:
        monkeypatch.setenv("HF_ENDPOINT", url)
        yield root


def run(project):
    return project.run_bare(SCRIPTED, "--model-version=1", "--answers=cache")


def revisions(project):
    return [gate["provenance"][name]["data_revision"] for name, gate in project.report["gates"].items()]


def test_what_was_fetched_serves_an_offline_run_and_its_revision_is_recorded(project, hub, monkeypatch):
    fetch = "import conftest, sys, spatialtests.cli; sys.exit(spatialtests.cli.main(['fetch']))"
    result = project.pytester.runpython_c(fetch)
    assert result.ret == 0
    result.stdout.fnmatch_lines([f"blink/counting: 2 samples from {blink.REPOSITORY} * at {LATEST}", "All is here*"])

    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    assert run(project).ret == 5
    assert revisions(project) == [LATEST, sphere.REVISION, cv_bench.REVISION]
    assert project.report["asked"] == 6
    assert (project.path / "no torch").exists()
    assert not (project.path / "torch imported").exists()

    (cached,) = (project.path / "home/datasets").glob(f"*/size_only/*/{sphere.REVISION}")
    cached.rename(cached.with_name("b" * 40))
    result = run(project)
    assert result.ret == 3
    result.stdout.fnmatch_lines([f"*is pinned to {sphere.REVISION}, but only bbbb*"])


def test_the_pointing_benchmarks_from_the_hub_with_masks_and_depth(project, hub):
    splits = {
        refspatial.REPOSITORIES["refspatial"]: {"location": refspatial_row(4), "unseen": refspatial_row(5)},
        robospatial.REPOSITORY: {"context": robospatial_row(0), "configuration": robospatial_row(0, "configuration")},
        refcoco.REPOSITORIES["refcoco"]: {"testA": refcoco_row(0, ["a", "b"]), "test": refcoco_row(1)},
    }
    for repository, rows in splits.items():
        for split, row in rows.items():
            write_split(hub / repository / LATEST, split, [row])
        write_card(hub / repository / LATEST, {"default": {split: f"data/{split}-*" for split in rows}})
    project.thresholds(
        "[refspatial.location]\naccuracy = 1\n[refcoco.test_a]\naccuracy = 1\n[robospatial.configuration]\n"
        "[robospatial.context]\naccuracy = 1\nsettings = { depth = 'dataset' }"
    )
    assert project.run_bare(f"--model={WATCHER}", "--answers=cache").ret == 0
    assert revisions(project) == [LATEST] * 4
    assert project.report["asked"] == 5


def test_ir3d_from_the_hub(project, hub):
    write_ir3d(hub / ir3d.REPOSITORY / LATEST / "IR3D-bench", [clevr_scene()])
    project.thresholds("[ir3d.test]\npixel_distance = { max = 0.15 }")
    result = run(project)
    assert result.ret == 1
    assert revisions(project) == [LATEST]
    result.stdout.fnmatch_lines(["ir3d/test (pixel_distance) * fail * 1.000 * <= 0.15 * partial: 1 of 1500"])


def test_a_hub_without_the_data_is_an_error_that_names_the_way_round(project, hub):
    project.thresholds("[blink.jigsaw]\naccuracy = 0.5")
    result = run(project)
    assert result.ret == 3
    result.stdout.fnmatch_lines(["*cannot load BLINK-Benchmark/BLINK (Jigsaw, val)*--data=blink=PATH*"])


def test_a_model_that_the_hub_lacks_is_a_usage_error(project, hub):
    result = project.run("--model=nobody/nothing")
    assert result.ret == 4
    result.stderr.fnmatch_lines(["*neither a folder nor a hub model*"])


def test_a_teams_own_data_sets_from_the_hub(project, hub):
    rows = [{"question": "Is it?", "answer": "yes"}, {"question": "Is it not?", "answer": "no"}]
    table, loose = (hub / name / LATEST for name in OWN)
    write_parquet(table / "val.parquet", [row | {"image": picture("a")} for row in rows])
    write_card(table, {"shelves": {"val": "val.parquet"}})
    (loose / "test").mkdir(parents=True)
    (loose / "test/a.png").write_bytes(picture("a"))
    write_lines(loose / "test/metadata.jsonl", [row | {"file_name": "a.png"} for row in rows])
    project.thresholds(f"""
        [shop]
        table = {{ hub = "{OWN[0]}", config = "shelves", split = "val", revision = "main", form = "yes_no" }}
        folder = {{ hub = "{OWN[1]}", form = "yes_no" }}
        file = {{ hub = "{OWN[1]}", file = "test/metadata.jsonl", form = "yes_no", columns.image = "file_name" }}
        overall.accuracy = 0.5
    """)
    result = project.run_bare(SCRIPTED, "--model-arg", "reply=yes", "--answers=cache")
    assert result.ret == 5
    provenance = project.report["gates"]["shop/overall"]["provenance"]
    assert [one["data_revision"] for one in provenance.values()] == [LATEST] * 3
