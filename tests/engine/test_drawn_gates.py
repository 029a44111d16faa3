"""Picture models through the engine: painters, failures, the fallback parser and baselines."""

import json
import shutil

import pytest
from PIL import Image, ImageDraw

from spatialtests.answers.drawn import protocol
from spatialtests.core.errors import UsageError
from tests.support.checkpoints import save_tiny_clip, save_tiny_qwen2
from tests.support.engine import WATCHER, accuracy, replay, run
from tests.support.layouts import read_lines, refspatial_row, robospatial_row, write_lines, write_split
from tests.support.scenery import dot, drawn_on
from tests.support.spatialgen import COPIER, EVERY_GATE, PAINTER, READER, Reader, write_spatialgen

DRAWS = {"interface": "picture"}


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    write_spatialgen(folder := tmp_path_factory.mktemp("spatialgen"), per_task=2)
    save_tiny_clip(folder / "clip")
    return folder


@pytest.fixture
def folder(package, tmp_path):
    Reader.requests.clear()
    return shutil.copytree(package, tmp_path / "copy")


def everything(folder, model, /, **arguments):
    aids = {"judge": READER, "clip_model": str(folder / "clip")}
    return run(folder, EVERY_GATE, model, model_arg=arguments, **DRAWS, **aids)


@pytest.mark.parametrize(("wear", "least"), [(False, 0.99), (True, 0.95)])
def test_a_painter_that_draws_the_truth_scores_it(folder, wear, least):
    results = everything(folder, PAINTER, folder=str(folder), wear=wear)
    assert min(map(accuracy, results.values())) >= least
    assert accuracy(results["spatialgen/affordance"], "mask_iou") > 0.9
    assert "no drawing skill" in results["spatialgen/multihop"].provenance["spatialgen/multihop"].notes[0]


@pytest.mark.parametrize("arguments", [{}, {"wear": True, "index": -1}])
def test_a_model_that_returns_its_input_scores_nothing_and_no_judge_is_asked(folder, arguments):
    results = everything(folder, COPIER, **arguments)
    assert set(map(accuracy, results.values())) == {0}
    assert results["spatialgen/overall"].failures == {"generation": 0, "protocol": 28, "parser": 0, "wrong_answer": 0}
    assert not Reader.requests


def test_no_prompt_changes_with_the_truth_and_options_are_not_shown_for_a_state_match(folder, watched):
    everything(folder, WATCHER)
    before = [request.prompt for request in watched]
    assert {len(request.images) for request in watched if "arrow in this image" in request.prompt} == {1}
    others = {"counting": 1, "relationship": False, "prediction": 12, "orientation": "back"}
    rows = read_lines(folder / "data.jsonl")
    for row in rows:
        if row["task"] == "trajectory":
            row["answer"] = [json.loads(row["answer"])[0], [5, 5]]
        elif not isinstance(row["answer"], dict):
            row["answer"] = others.get(row["task"], "A")
    write_lines(folder / "data.jsonl", rows)
    watched.clear()
    everything(folder, WATCHER)
    assert [request.prompt for request in watched] == before


def test_the_fallback_parser_sees_the_picture_and_neither_source_nor_question(folder):
    run(folder, "[spatialgen.size]", f"replay:{folder / 'drawn.jsonl'}", judge=READER, judge_check="off")
    drawn = {Image.open(path).tobytes() for path in (folder / "drawn").glob("size_*")}
    assert {image.tobytes() for request in Reader.requests for image in request.images} == drawn
    (prompt,) = {request.prompt for request in Reader.requests}
    assert "A. left box" in prompt
    assert "taller" not in prompt


def judged(folder, said, task="feasibility"):
    options = {"judge": READER, "judge_arg": {"always": said}, "judge_check": "off"}
    return run(folder, f"[spatialgen.{task}]", f"replay:{folder / 'drawn.jsonl'}", **options)[f"spatialgen/{task}"]


@pytest.mark.parametrize(
    "said",
    [
        "B",
        '{"status": "valid", "prediction": "Z"}',
        '{"status": "valid", "prediction": null}',
        '{"status": "valid", "prediction": "A"} or {"status": "valid", "prediction": "B"}',
    ],
)
def test_a_judge_that_cannot_be_read_is_the_parsers_failure_and_breaks_the_run(folder, said):
    result = judged(folder, said)
    assert result.verdict == "error"
    assert result.failures["parser"] == 2
    assert result.metrics == {}


@pytest.mark.parametrize("side", ["left", "right"])
def test_a_judge_that_sees_a_mark_in_every_picture_does_not_grade(folder, side):
    judge = {"judge": READER, "judge_arg": {"always": json.dumps({"status": "valid", "prediction": side})}}
    result = run(folder, "[spatialgen.size]", f"replay:{folder / 'drawn.jsonl'}", **judge)["spatialgen/size"]
    assert result.verdict == "error"
    assert "in its self-check" in result.error


def test_a_judges_true_is_mapped_through_the_options_and_its_doubt_is_the_drawings_fault(folder):
    yes = sum(row["answer"] == "B" for row in read_lines(folder / "data.jsonl") if row["task"] == "feasibility") / 2
    assert accuracy(judged(folder, '{"status": "valid", "prediction": true}')) == yes
    assert accuracy(judged(folder, '{"Status": "Valid", "prediction": "false"}')) == 1 - yes
    doubted = judged(folder, '{"status": "ambiguous", "prediction": "A"}')
    assert accuracy(doubted) == 0
    assert doubted.failures["protocol"] == 2


def test_each_failure_has_its_cause(tmp_path):
    write_split(tmp_path, "location", [refspatial_row(0) | {"id": number} for number in range(5)])
    source = Image.new("RGB", (200, 100), (244, 219, 223))
    replies = {"0": "I cannot draw.", "1": {"reply": "", "outcome": "refused"}}
    for name, place in (("2", (-50, 0)), ("3", (50, 25)), ("4", (150, 75))):
        drawn_on(source, lambda pen, place=place: dot(pen, *place)).save(tmp_path / f"{name}.png")
        replies[name] = {"reply": {"picture": f"{name}.png"}}
    lines = {("refspatial/location", name): reply for name, reply in replies.items()}
    (result,) = replay(tmp_path, "[refspatial.location]", lines).values()
    assert accuracy(result) == 0.2
    assert result.failures == {"generation": 2, "protocol": 1, "parser": 0, "wrong_answer": 1}
    (tmp_path / "4.png").write_bytes((tmp_path / "4.png").read_bytes()[:100])
    (result,) = replay(tmp_path, "[refspatial.location]", lines).values()
    assert "line 5: cannot decode the image" in result.error


def test_a_parser_that_raises_is_never_scored(folder, monkeypatch):
    monkeypatch.setattr(protocol.VisualProtocol, "run", lambda *_: 1 / 0)
    (result,) = run(folder, "[spatialgen.counting]", f"replay:{folder / 'drawn.jsonl'}").values()
    assert result.verdict == "error"
    assert result.failures["parser"] == 2
    assert "the parser of instance_marks failed: ZeroDivisionError" in result.error


def test_a_tiny_mask_is_precise_and_its_recall_gives_it_away(folder):
    for path in (folder / "drawn").glob("affordance_*"):
        speck, box = Image.new("L", Image.open(path).size), Image.open(path).getbbox()
        dot(ImageDraw.Draw(speck), sum(box[::2]) / 2, sum(box[1::2]) / 2, 5, "white")
        speck.save(path)
    (result,) = run(folder, "[spatialgen.affordance]\nmask_iou = 0.3", f"replay:{folder / 'drawn.jsonl'}").values()
    assert result.verdict == "fail"
    assert accuracy(result) == 1
    assert "the masks cover only 0.9%" in result.warnings[0]


def test_robospatial_and_tabletop_ship_with_protocols(tmp_path):
    write_split(tmp_path, "compatibility", [robospatial_row(0, "compatibility")])
    gates = "[robospatial.compatibility]\n[tabletop.overall]\n[tabletop.placement]"
    results = run(tmp_path, gates, COPIER, limit=1, **DRAWS).values()
    assert [(accuracy(result), result.failures["protocol"]) for result in results] == [(0, 1), (0, 12), (0, 1)]


@pytest.mark.parametrize(
    ("gate", "model", "options", "message"),
    [
        ("sphere.size_only", COPIER, DRAWS, "build-protocol sphere"),
        ("tabletop.reconstruction", COPIER, DRAWS, "has it as unsupported"),
        ("spatialgen.size", COPIER, DRAWS, "needs a judge to read the pictures of size"),
        ("spatialgen.counting", COPIER, DRAWS | {"prompt": "{prompt} Please."}, "its prompt is frozen"),
        ("spatialgen.counting", COPIER, DRAWS | {"protocols": "absent"}, "is not a folder"),
        ("spatialgen.counting", "openai:x", DRAWS | {"model_arg": {"base_url": "http://127.0.0.1:1"}}, "text alone"),
    ],
)
def test_what_cannot_be_drawn_is_refused_before_any_model_loads(tmp_path, gate, model, options, message):
    with pytest.raises(UsageError, match=message):
        run(tmp_path, f"[{gate}]", model, **options)


def test_a_judge_without_eyes_is_refused(folder):
    with pytest.raises(UsageError, match="takes no images"):
        run(folder, "[spatialgen.size]", COPIER, judge=str(save_tiny_qwen2(folder / "judge")), **DRAWS)


def test_a_picture_for_a_question_in_words_and_depth_without_places_are_errors(folder):
    assert "--interface=picture" in run(folder, "[spatialgen.counting]", COPIER)["spatialgen/counting"].error
    write_lines(folder / "data.jsonl", [row | {"evaluation": {}} for row in read_lines(folder / "data.jsonl")])
    assert "evaluation.coordinates" in run(folder, "[spatialgen.depth]", COPIER, **DRAWS)["spatialgen/depth"].error


GATES = "[defaults]\nmax_changed = 0\n[spatialgen.counting]\n[spatialgen.size]\n[spatialgen.affordance]"


def test_a_baseline_keeps_its_pictures_and_is_read_in_its_own_interface(folder):
    drawn, words = (f"replay:{folder / name}.jsonl" for name in ("drawn", "words"))
    run(folder, GATES, COPIER, update=True, force=True, judge=READER, **DRAWS)
    run(folder, GATES, drawn, update=True, force=True, judge=READER)
    pictures = list((folder / "__snapshots__/spatialgen").glob("*.pictures/*"))
    assert len(pictures) == 6
    assert {result.verdict for result in run(folder, GATES, drawn, judge=READER).values()} == {"pass"}

    shutil.rmtree(folder / "drawn")
    counting, size, _ = run(folder, GATES, words, changed="interface").values()
    assert counting.verdict == "pass"
    assert size.verdict == "pass"
    assert size.baseline.metrics["accuracy"].value == 1
    assert "interface was picture, and is text" in size.baseline.unlike
    copied = run(folder, GATES, COPIER, judge=READER, **DRAWS)["spatialgen/counting"]
    assert copied.verdict == "fail"
    assert len(copied.baseline.broke) == 2

    for path in pictures:
        Image.new("RGB", (9, 9)).save(path)
    assert "is missing or damaged" in run(folder, GATES, words, changed="interface")["spatialgen/size"].error


def test_an_average_over_words_and_pictures_says_so(tmp_path):
    for subset in ("location", "placement"):
        write_split(tmp_path, subset, [refspatial_row(0)])
    Image.new("RGB", (200, 100)).save(tmp_path / "black.png")
    replies = {
        ("refspatial/location", 0): "(0.7, 0.7)",
        ("refspatial/placement", 0): {"reply": {"picture": "black.png"}},
    }
    (result,) = replay(tmp_path, "[refspatial.overall]", replies).values()
    assert accuracy(result) == 0.5
    assert "mixes subsets" in result.warnings[0]
