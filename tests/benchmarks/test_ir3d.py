import json
import shutil
import zipfile

import numpy as np
import pytest
import shapely

from spatialtests.answers.scene.silhouettes import visible_parts
from spatialtests.benchmarks.definition import Source
from spatialtests.benchmarks.ir3d import IR3D, layouts
from spatialtests.benchmarks.tabletop import TABLETOP, rebuilding
from spatialtests.benchmarks.tabletop.render import render
from spatialtests.cli import main
from spatialtests.core.errors import DataError, UsageError
from spatialtests.gating.thresholds import load_thresholds
from spatialtests.reporting.failures import failure_text
from tests.support.engine import WATCHER, accuracy, replay, run
from tests.support.reports import write_report
from tests.support.scenes import PIXELS, THINGS, answer_to, as_reply, clevr_scene, truth_of, write_ir3d

SCENES = [clevr_scene([(name, x + number / 50, y) for name, x, y in THINGS], number) for number in range(20)]
IDS = [f"CLEVR_val_{number:06}" for number in range(20)]
TRUTHS = list(map(truth_of, SCENES))


@pytest.fixture
def scored(tmp_path):
    write_ir3d(tmp_path, SCENES)

    def scored(thresholds, answer, **options):
        answers = (one if isinstance(one, str) else as_reply(one) for one in map(answer, TRUTHS))
        replies = {("ir3d/test", stem): text for stem, text in zip(IDS, answers, strict=True)}
        return replay(tmp_path, f"[ir3d.test]\n{thresholds}", replies, **options)["ir3d/test"]

    return scored


def at_the_origin(truth):
    return answer_to(truth, "origin")


def test_every_layout_gives_the_same_rows(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(layouts, "SCENES", 15)
    write_ir3d(pairs := tmp_path / "pairs/nested", SCENES)
    shutil.copytree(pairs / "image", tmp_path / "stock/images/val")
    (tmp_path / "stock/scenes").mkdir()
    (tmp_path / "stock/scenes/CLEVR_val_scenes.json").write_text(json.dumps({"scenes": SCENES}))
    shutil.make_archive(tmp_path / "zipped/data", "zip", pairs)
    shutil.make_archive(tmp_path / "tarred/data", "gztar", tmp_path / "stock")
    found = [IR3D.load("test", Source(tmp_path / name)) for name in ("pairs", "stock", "zipped", "tarred", "zipped")]
    assert [sample.id for sample in found[0].samples] == IDS[:15]
    assert len({rows.digest for rows in found}) == 1


def test_an_archive_cannot_write_outside_its_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    with zipfile.ZipFile(tmp_path / "data.zip", "w") as archive:
        archive.writestr("../../CLEVR_val_000000.json", "{}")
    with pytest.raises(DataError, match="leads out of its folder"):
        IR3D.load("test", Source(tmp_path))
    (tmp_path / "data.zip").write_bytes(b"half of one")
    with pytest.raises(DataError, match=r"cannot unpack .*data\.zip"):
        IR3D.load("test", Source(tmp_path))
    assert not list(tmp_path.rglob("*.json"))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("image/CLEVR_val_000001.png", None, "lacks 1 of its files: image/CLEVR_val_000001.png"),
        ("json/CLEVR_val_000001.json", None, "lacks 1 of its files: json/CLEVR_val_000001.json"),
        ("json/CLEVR_val_000001.json", "{", "CLEVR_val_000001.json is not JSON"),
        ("json/CLEVR_val_000001.json", json.dumps(SCENES[1] | {"relationships": {}}), "a list of 'left'"),
    ],
)
def test_no_scene_is_dropped(tmp_path, name, content, message):
    write_ir3d(tmp_path, SCENES[:2])
    (tmp_path / name).write_text(content) if content else (tmp_path / name).unlink()
    with pytest.raises(DataError, match=message):
        IR3D.load("test", Source(tmp_path))


def test_the_real_files(real_data):
    val, train = (IR3D.load("test", Source(real_data / name)) for name in ("clevr", "clevr/train"))
    assert len(val.samples) == 16
    assert val.notes == ()
    assert len(train.samples) == 44
    assert train.notes == ("44 of 44 scenes are not from CLEVR's val split.",)


def test_an_invalid_scene_gets_each_worst_value_and_stays_in_the_mean(scored):
    result = scored("", lambda truth: "No JSON." if truth in TRUTHS[:5] else answer_to(truth))
    wanted = {"pixel_distance": 0.25, "pixel_distance_px": PIXELS / 4, "pixel_distance_paper": PIXELS / 4 / 153.6}
    wanted |= dict.fromkeys(("accuracy", "recall", "precision", "valid_rate", "relation_accuracy"), 0.75)
    assert {name: accuracy(result, name) for name in wanted} == pytest.approx(wanted)
    assert result.n == 20
    assert result.shares["unparsed"].value == 0.25
    assert set(result.chance) == {"accuracy", "pixel_distance"}
    assert not any(name.startswith(("clip", "judge")) for name in result.metrics)


def test_the_shipped_gate_stops_a_model_that_leaves_out_or_scatters_objects(scored, request):
    shipped = (request.config.rootpath / "thresholds.toml").read_text().partition("[ir3d.test]")[2]
    cheats = (lambda truth: answer_to(truth)[:3], lambda truth: answer_to(truth) + at_the_origin(truth), at_the_origin)
    assert [scored(shipped, answer).verdict for answer in (answer_to, *cheats)] == ["pass", "fail", "fail", "fail"]
    vague = scored(
        shipped, lambda truth: [one | {"name": " ".join(one["name"].split()[1:3])} for one in answer_to(truth)]
    )
    assert vague.verdict == "fail"
    assert accuracy(vague) == pytest.approx(0.5)
    assert accuracy(vague, "recall") == 1
    alone = scored("pixel_distance = { max = 0.1 }", cheats[0])
    assert alone.verdict == "fail"
    assert accuracy(alone, "pixel_distance") == pytest.approx(0.25, abs=1e-3)


def test_calibrated_thresholds_stop_a_pile_at_the_origin(scored, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scored("pixel_distance_px = { max = 500 }", lambda truth: answer_to(truth, "turned"), update=True)
    accepted = write_report(tmp_path, "accepted", "replay:replies.jsonl", data={"ir3d": tmp_path})
    assert main(["calibrate", str(accepted)]) == 0
    calibrated = (tmp_path / "thresholds.toml").read_text().partition("[ir3d.test]")[2].partition("[defaults]")[0]
    assert scored(calibrated, lambda truth: answer_to(truth, "turned")).verdict == "pass"
    pile = scored(calibrated, at_the_origin)
    assert pile.verdict == "fail"
    assert accuracy(pile) == pytest.approx(pile.chance["accuracy"])
    assert "sample CLEVR_val_0000" in failure_text(pile)
    assert 100 < next(check.bound for check in pile.checks if check.figure == "pixel_distance_px") <= 500


def test_distances_in_pixels_are_gated_in_pixels(scored, tmp_path):
    pixels = accuracy(scored("", at_the_origin), "pixel_distance_px")
    bounds = (f"pixel_distance_px = {{ max = {pixels + change} }}" for change in (1, -1))
    assert [scored(bound, at_the_origin).verdict for bound in bounds] == ["measured", "fail"]
    scored("", answer_to, update=True)
    worse = scored("pixel_distance_px = { max_proven_drop = 20 }", at_the_origin)
    assert worse.verdict == "fail"
    assert worse.checks[0].value == pytest.approx(pixels)
    assert f"got worse by {pixels:.3f}" in failure_text(worse)
    assert scored("pixel_distance_px = { max_drop = 120 }", answer_to).checks[0].passed
    for line, message in (("pixel_distance_px = { max = 600 }", "0 to 576.9"), ("pixel_distance = 0.1", "lower is")):
        with pytest.raises(UsageError, match=message):
            scored(line, answer_to)


def test_a_scene_in_another_order_is_only_reworded(scored):
    scored("", at_the_origin, update=True)
    result = scored("identical = true", lambda truth: at_the_origin(truth)[::-1])
    assert result.verdict == "pass"
    assert result.baseline.reworded == IDS


def test_the_prompt_gives_the_camera_and_can_come_from_a_file(tmp_path, watched):
    write_ir3d(tmp_path, SCENES[:1])
    (tmp_path / "own.txt").write_bytes('\ufeffWrite {"objects": []}.\r\n'.encode())
    run(tmp_path, '[ir3d.test]\n[ir3d."test@own"]\nsettings = { prompt_file = "own.txt" }', WATCHER)
    ours, own = (request.prompt for request in watched)
    assert "[0, -10, 5], with an XYZ Euler rotation of [65, 0, 0] degrees, a 50 mm lens" in ours
    assert own == 'Write {"objects": []}.'
    assert watched[0].max_new_tokens == 4096
    assert watched[0].images[0].mode == "RGB"


def test_tabletops_silhouettes_are_the_pixels_that_its_renderer_draws():
    for scene, _ in zip(rebuilding.scenes_to_rebuild(0), range(4), strict=False):
        truth, picture = rebuilding.truth_of(scene), render(scene)
        rows, columns = np.indices(picture.owner.shape) + 0.5
        for index, part in enumerate(visible_parts(truth.objects, truth.camera)):
            inside, drawn = shapely.contains_xy(part, columns, rows), picture.mask(index)
            assert (inside & drawn).sum() / (inside | drawn).sum() > 0.99


def test_tabletops_reconstruction_is_solved_by_the_truth_and_not_by_a_pile(tmp_path, request):
    rows, name = TABLETOP.load("reconstruction", Source()), "tabletop/reconstruction"
    floor = load_thresholds(request.config.rootpath / "thresholds.toml").gates[name].thresholds[0].bound

    def result(how):
        replies = {(name, one.id): as_reply(answer_to(one.truth, how)) for one in rows.samples}
        return replay(tmp_path, "[tabletop.reconstruction]", replies)[name]

    true = result("copied")
    assert [accuracy(true, one) for one in ("accuracy", "mask_iou", "relation_accuracy")] == pytest.approx([1] * 3)
    assert accuracy(result("origin")) < floor
    assert rows.digest[:12] == "c36070065952"
