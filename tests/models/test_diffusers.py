import json
import shutil
import sys

import pytest
from PIL import Image

from spatialtests import Request
from spatialtests.core.errors import ModelError, NotFiniteError, UsageError
from spatialtests.models.model import ask
from spatialtests.models.registry import resolve
from tests.support.checkpoints import save_tiny_pipeline
from tests.support.engine import run
from tests.support.scenery import scenery

QUICK = {"num_inference_steps": 2, "max_pixels": 64 * 48}


@pytest.fixture(scope="module")
def pipeline(tmp_path_factory):
    return save_tiny_pipeline(tmp_path_factory.mktemp("pipeline"))


def found(folder, tmp_path):
    return resolve(f"diffusers:{folder}", version=None, cache=tmp_path / "cache")


def test_a_pipeline_is_gated_end_to_end_and_its_pictures_are_paid_for_once(project, pipeline):
    project.thresholds("[tabletop.location]\naccuracy = 0.5\n[tabletop.counting_easy]\naccuracy = 0.5")
    model = f"--model=diffusers:{pipeline}"
    assert project.run_with_torch(model, "--limit=2", **QUICK).ret == 1
    first = project.samples
    assert project.report["asked"] == 4
    assert project.report["model"]["backend"] == "diffusers"
    assert {Image.open(project.path / "spatialtests-report" / one["reply"]["picture"]).size for one in first} == {
        (64, 48)
    }
    assert {one["failure"] for one in first} <= {"protocol", "wrong_answer"}
    (project.path / "conftest.py").write_text("import sys\nsys.modules['torch'] = None\n")
    assert project.run(model, "--limit=2", **QUICK).ret == 1
    assert project.report["asked"] == 0
    assert project.report["reused"] == 4
    assert project.samples == first


def test_a_picture_follows_from_its_request_and_the_seed_alone(pipeline, tmp_path):
    source, requests = found(pipeline, tmp_path), [Request("Mark it.", [scenery(seed, (96, 96))], 1) for seed in "ab"]
    model = source.load(QUICK)
    both = ask(model, requests)
    assert both[1] == ask(model, requests[1:])[0] != both[0]
    assert ask(source.load(QUICK | {"seed": 1}), requests[1:])[0] != both[1]
    assert source.identity(QUICK) == source.identity(QUICK | {"device": "cpu"}) != source.identity(QUICK | {"seed": 1})


def test_several_images_for_a_pipeline_that_takes_one(pipeline, tmp_path):
    source, request = found(pipeline, tmp_path), Request("Mark it.", [scenery(seed, (64, 48)) for seed in "abc"], 1)
    with pytest.raises(ModelError, match="several_images=sheet"):
        ask(source.load(QUICK), [request])
    (reply,) = ask(source.load(QUICK | {"several_images": "sheet"}), [request])
    assert reply.picture.image.size == (64, 48)


def test_another_scheduler_is_another_model_and_a_parts_own_code_is_not_run(pipeline, tmp_path):
    copy = shutil.copytree(pipeline, tmp_path / "copy")
    config = copy / "scheduler/scheduler_config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"beta_end": 0.5}))
    assert found(copy, tmp_path).identity({}) != found(pipeline, tmp_path).identity({})
    (copy / "unet/own.py").write_text("raise SystemExit")
    with pytest.raises(UsageError, match="trust_remote_code=true"):
        found(copy, tmp_path).settings({})


def test_mistakes_name_their_fix(pipeline, tmp_path, monkeypatch):
    with pytest.raises(ModelError, match="Did you mean 'num_inference_steps'"):
        found(pipeline, tmp_path).load({"num_inference_step": 2})
    with pytest.raises(UsageError, match="Put diffusers: before its name"):
        run(tmp_path, "[tabletop.location]", pipeline)
    with pytest.raises(UsageError, match="answers in pictures alone"):
        run(tmp_path, "[tabletop.location]", f"diffusers:{pipeline}", interface="text")
    monkeypatch.setitem(sys.modules, "diffusers", None)
    with pytest.raises(UsageError, match=r"pip install 'spatialtests\[diffusers\]'"):
        found(pipeline, tmp_path)


def test_a_pipeline_that_computes_nan_draws_no_black_picture(pipeline, tmp_path):
    model = found(pipeline, tmp_path).load(QUICK)
    model._pipeline.unet.conv_out.bias.data.fill_(float("nan"))
    with pytest.raises(NotFiniteError):
        model.generate([Request("Mark it.", [Image.new("RGB", (64, 48))], 1)])
