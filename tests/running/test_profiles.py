"""Each family's checkpoint is asked and read in its own way, and no frame is taken on trust."""

import json

import pytest

from spatialtests import Reply
from spatialtests.cli import main
from spatialtests.core.errors import UsageError
from tests.support.engine import accuracy, replay, run
from tests.support.layouts import refcoco_row, refspatial_row, write_lines, write_split

# The target lies around x = 0.2 and y = 0.7, and each reasoning names a place that is not on it.
ASIDE = "The mug at (900, 100) is not it."
QWEN = '[{"point_2d": [200, 700], "label": "cup"}]'
QWEN_BOX = '```json\n[{"bbox_2d": [150, 650, 250, 750], "label": "dog"}]\n```'
GLM = f"<think>{ASIDE}</think><answer>It is at <|begin_of_box|>{{}}<|end_of_box|>.</answer>"
GEMMA = f"<|channel>thought\n{ASIDE}<channel|>```json\n{{}}\n```"
REPLIES = {
    ("qwen3_5", "qwen3_5_moe"): (f"{ASIDE}\n</think>\n\n{QWEN}", f"<think>{ASIDE}</think>{QWEN_BOX}"),
    ("glm4v", "glm4v_moe", "glm46v"): (GLM.format("[(200, 700)]"), GLM.format("[[150,650,250,750]]")),
    ("gemma4", "gemma4_unified"): (
        GEMMA.format('[{"point": [700, 200], "label": "cup"}]'),
        GEMMA.format('[{"box_2d": [650, 150, 750, 250], "label": "dog"}]'),
    ),
    ("llava_onevision", "llava_onevision1_5"): ("[(0.2, 0.7)]", "[0.15, 0.65, 0.25, 0.75]"),
    ("molmo2", "molmo3"): ('<points coords="1 1 200 700">cup</points>', "[150, 650, 250, 750]"),
    ("cosmos3_omni", "cosmos3_edge"): (f"<think>\n{ASIDE}\n</think>\n\n<answer>\n{QWEN}\n</answer>", QWEN_BOX),
}
GATES = "[refspatial.location]\n[refcoco.test_a]\niou_50 = 0.5\nsettings = { ask_for = 'box' }"


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("profiles")
    write_split(folder, "location", [refspatial_row(0, box=(30, 65, 50, 75), size=(200, 100))])
    write_split(folder, "testA", [refcoco_row(0, bbox=(30, 65, 20, 10), size=(200, 100))])
    return folder


def checkpoint(folder, architecture):
    """As much of one as is read before it loads."""
    (folder / architecture).mkdir(exist_ok=True)
    (folder / architecture / "config.json").write_text(json.dumps({"model_type": architecture}))
    (folder / architecture / "processor_config.json").write_text("{}")
    return folder / architecture


@pytest.fixture
def says(monkeypatch):
    def install(for_a_point, for_a_box):
        class Model:
            def generate(self, requests):
                return [Reply(for_a_box if "left dog" in request.prompt else for_a_point) for request in requests]

        monkeypatch.setattr("spatialtests.models.checkpoint.backend.Checkpoint.load", lambda self, arguments: Model())

    return install


@pytest.mark.parametrize(("architecture", "replies"), [(name, one) for names, one in REPLIES.items() for name in names])
def test_a_familys_replies_score_in_full_with_nothing_set(data, says, architecture, replies):
    says(*replies)
    results = run(data, GATES, checkpoint(data, architecture))
    assert accuracy(results["refspatial/location"]) == accuracy(results["refcoco/test_a"], "iou_50") == 1


@pytest.mark.parametrize("cut_off", [f"<|channel>thought\n{QWEN}", "<think><|begin_of_box|>[200, 700]<|end_of_box|>"])
def test_a_place_in_reasoning_that_was_cut_off_is_no_answer(data, cut_off):
    replies = {("refspatial/location", "0"): {"reply": cut_off, "truncated": True}}
    (result,) = replay(data, "[refspatial.location]", replies, coordinates="thousand").values()
    assert accuracy(result) == 0


def test_an_unknown_family_needs_its_frame_only_for_a_selected_pointing_gate(project, says):
    says("[(0.2, 0.7)]", "")
    project.thresholds("[settings]\nlimit = 2\n[tabletop.location]\n[tabletop.size_easy]")
    model = f"--model={checkpoint(project.path, 'idefics3')}"
    refused = project.run_here(model)
    assert refused.ret == 4
    refused.stderr.fnmatch_lines(["*tabletop/location asks for places*idefics3*--profile=generic*--coordinates=*"])
    for fix in (["--profile=generic"], ["--coordinates=unit"], ["-k", "size_easy"]):
        assert project.run_here(model, *fix).ret == 5


def test_a_pool_of_such_gates_needs_it_too(data):
    with pytest.raises(UsageError, match="--profile=generic"):
        run(data, "[refspatial.location]\n[suite.pooled]\naccuracy = 0.5", checkpoint(data, "llava"))


@pytest.fixture
def mixed_frames(project):
    """Writes replies that all mean their targets: the first few in fractions, and the others in thousandths."""

    def write(name, in_fractions):
        boxes = [(20 + 10 * number, 65, 30 + 10 * number, 75) for number in range(15)]
        write_split(project.path / "data", "location", [refspatial_row(n, box=box) for n, box in enumerate(boxes)])
        places = [((left + 5) / 200, 0.7) for left, *_ in boxes]
        texts = [f"({x}, {y})" if n < in_fractions else f"({x * 1000}, {y * 1000})" for n, (x, y) in enumerate(places)]
        lines = [{"gate": "refspatial/location", "id": str(n), "reply": text} for n, text in enumerate(texts)]
        return f"--model=replay:{write_lines(project.path / name, lines)}"

    return write


@pytest.mark.parametrize("pooled", ["", "[refspatial.pooled]\n"])
def test_a_floor_that_is_met_in_a_wrong_frame_blocks(project, mixed_frames, pooled):
    project.thresholds(f"[refspatial.location]\n{pooled}accuracy = 0.2")
    result = project.run_here(mixed_frames("model.jsonl", 4))
    assert result.ret == 1
    result.stdout.fnmatch_lines(["*accuracy meets its threshold, but its replies seem to be in another*", "WRONG FR*"])
    assert main(["compare", "spatialtests-report", "spatialtests-report"]) == 1
    assert project.run_here(mixed_frames("model.jsonl", 4), "--coordinates=thousand").ret == 0


def test_a_run_in_a_wrong_frame_is_measured_but_not_stored_as_the_baseline(project, mixed_frames):
    project.thresholds("[refspatial.location]")
    model = mixed_frames("model.jsonl", 0)
    assert project.run_here(model).ret == 5
    assert project.run_here(model, "--snapshot-update").ret == 1
    assert not list(project.path.glob("__snapshots__/*/*"))
    assert project.run_here(model, "--snapshot-update", "--coordinates=thousand").ret == 0


@pytest.mark.parametrize(("gained", "verdict"), [(4, "pass"), (5, "fail")])
def test_a_hint_blocks_only_once_luck_is_ruled_out(tmp_path, gained, verdict):
    # The first reply has x first, so the other frame loses it, and must win one more to make up for that.
    boxes = [(10 + 8 * number, 80, 16 + 8 * number, 90) for number in range(gained + 2)]
    write_split(tmp_path, "location", [refspatial_row(number, box=box) for number, box in enumerate(boxes)])
    places = [((left + 3) / 200, 0.85)[:: -1 if number else 1] for number, (left, *_) in enumerate(boxes)]
    replies = {("refspatial/location", str(number)): str(place) for number, place in enumerate(places)}
    (result,) = replay(tmp_path, "[refspatial.location]\naccuracy = 0.1", replies).values()
    assert result.frame_hints[0].better_frame == "unit-yx"
    assert result.verdict == verdict
