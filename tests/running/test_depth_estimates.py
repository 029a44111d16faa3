"""Depth models of the real architectures, with tiny random weights."""

import json
import shutil

import numpy as np
import pytest
from scipy.stats import spearmanr

from spatialtests.core.errors import UsageError
from tests.support.checkpoints import save_tiny_depth_anything, save_tiny_depth_pro
from tests.support.engine import WATCHER, run
from tests.support.layouts import blink_row, picture, write_blink

GATE = "[tabletop.location]\nsettings = { limit = 2 }"


@pytest.fixture(scope="module")
def relative(tmp_path_factory):
    return save_tiny_depth_anything(tmp_path_factory.mktemp("relative"))


@pytest.fixture
def estimated(monkeypatch):
    """The size of each photo that a depth model is given."""
    from spatialtests.running.depth.estimator import Estimator

    sizes, estimate = [], Estimator.estimate
    monkeypatch.setattr(Estimator, "estimate", lambda self, photo: sizes.append(photo.size) or estimate(self, photo))
    return sizes


def plain_outputs(folder, photo):
    """The model's raw output, and what its processor makes of that."""
    import torch
    import transformers

    processor = transformers.AutoImageProcessor.from_pretrained(folder)
    with torch.no_grad():
        output = transformers.AutoModelForDepthEstimation.from_pretrained(folder)(
            **processor(photo, return_tensors="pt")
        )
    raw = torch.nn.functional.interpolate(output.predicted_depth[None], photo.size[::-1], mode="bilinear")
    return raw.numpy().ravel(), processor.post_process_depth_estimation(output, [photo.size[::-1]])[0][
        "predicted_depth"
    ].numpy()


def correlation(one, other):
    return spearmanr(np.ravel(one)[::7], np.ravel(other)[::7]).statistic


@pytest.mark.parametrize(
    ("save", "unit", "raw_output_is_inverse"),
    [
        (save_tiny_depth_anything, "relative", True),
        (lambda folder: save_tiny_depth_anything(folder, kind="metric"), "metres", False),
        (save_tiny_depth_pro, "metres", True),
    ],
    ids=["Depth Anything", "Depth Anything, metric", "Depth Pro"],
)
def test_larger_and_brighter_are_farther_whatever_the_model_gives(tmp_path, watched, save, unit, raw_output_is_inverse):
    folder = save(tmp_path / "model")
    (result,) = run(tmp_path, GATE, WATCHER, depth=folder).values()
    assert len(result.provenance[result.name].depth_weights) == 64
    request = watched[1]
    raw, processed = plain_outputs(folder, request.images[0])
    assert request.depth.shape == (384, 512)
    assert request.depth_unit == unit
    assert correlation(request.depth, raw) * (-1 if raw_output_is_inverse else 1) > 0.8
    assert correlation(request.depth, request.images[1].getchannel(0)) > 0.99
    if unit == "metres":
        assert request.depth == pytest.approx(processed, rel=1e-4)


def test_a_map_is_estimated_once_and_again_only_if_damaged_or_of_other_weights(tmp_path, relative, watched, estimated):
    folder = shutil.copytree(relative, tmp_path / "model")
    for _ in range(2):
        run(tmp_path, GATE, WATCHER, depth=folder)
    assert len(estimated) == 2
    assert len(watched) == 4

    entry = next(tmp_path.glob("cache/depth/*/*.npz"))
    whole = entry.read_bytes()
    for damaged in (b"", whole[:900], whole[:900] + bytes(50) + whole[950:]):
        entry.write_bytes(damaged)
        run(tmp_path, GATE, WATCHER, depth=folder)
    assert len(estimated) == 5
    assert all((request.depth == watched[number % 2].depth).all() for number, request in enumerate(watched))

    save_tiny_depth_anything(folder, kind="metric")
    run(tmp_path, GATE, WATCHER, depth=folder)
    assert len(estimated) == 7


def test_each_photo_of_a_question_gets_its_map_and_a_shared_photo_is_estimated_once(
    tmp_path, relative, watched, estimated
):
    wide, tall = picture("wide", (90, 60)), picture("tall", (60, 90))
    write_blink(tmp_path, "jigsaw", [blink_row("1", images=[wide, tall]), blink_row("2", images=[wide])])
    run(tmp_path, "[blink.jigsaw]", WATCHER, depth=relative)
    assert estimated == [(90, 60), (60, 90)]
    assert [image.size for image in watched[0].images] == estimated * 2
    assert [depth.shape[::-1] for depth in watched[0].depths] == estimated
    assert watched[0].prompt.startswith("The last 2 images are depth maps of the first 2")


def test_a_depth_model_that_cannot_be_trusted_or_run_is_never_scored(tmp_path, relative, watched):
    folder = shutil.copytree(relative, tmp_path / "model")
    (folder / "model.safetensors").write_text("cut off")
    assert "the depth model" in run(tmp_path, GATE, WATCHER, depth=folder)["tabletop/location"].error
    (folder / "config.json").write_text(json.dumps({"model_type": "dpt"}))
    with pytest.raises(UsageError, match="not known whether it gives depth or its inverse"):
        run(tmp_path, GATE, WATCHER, depth=folder)
    with pytest.raises(UsageError, match=r"--depth=.*absent is not a folder"):
        run(tmp_path, GATE, WATCHER, depth=tmp_path / "absent")
    assert not watched
