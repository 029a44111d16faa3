import gzip
import json

import pytest

from spatialtests.answers.chance import blind_level, with_chance
from spatialtests.answers.metrics import Metric
from spatialtests.answers.sample import Score
from spatialtests.benchmarks.viewspatial import VIEWSPATIAL
from spatialtests.core.errors import DataError
from tests.support.choice_layouts import cell, contents, samples_of, write_test_split
from tests.support.engine import accuracy, replay
from tests.support.layouts import picture, write_zip

SUBSET = "person_perspective_relative_direction"


def row_on(*paths, **columns):
    return {
        "question_type": "Person perspective - Relative Direction",
        "image_path": [f"ViewSpatial-Bench/{path}" for path in paths],
        "question": "Where is the sink?",
        "answer": "B. back-left",
        "choices": "A. left\nB. back-left\nC. back\nD. front-up",
        **columns,
    }


def write_official(folder, rows):
    for name in {path.removeprefix("ViewSpatial-Bench/") for row in rows for path in row["image_path"]}:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(picture(name))
    (folder / "ViewSpatial-Bench.json").write_text(json.dumps(rows))


FRAMES = [f"scannetv2_val/scene0001_00/original_images/{number}.jpg" for number in (40, 0, 20)]


def test_a_row_is_numbered_in_the_whole_file_and_a_room_is_one_piece_of_evidence(tmp_path):
    other = row_on("val2017/1.jpg", question_type="Camera perspective - Relative Direction")
    write_official(tmp_path, [other, row_on(*FRAMES[:2]), row_on(FRAMES[2]), row_on("val2017/1.jpg")])
    first, second, third = samples_of(VIEWSPATIAL, SUBSET, tmp_path)
    assert first.id == "1"
    assert first.truth == "B"
    assert first.questions[0].prompt == (
        "Where is the sink?A. left\nB. back-left\nC. back\nD. front-up\n"
        "Reply only to the corresponding option.\nAnswer:"
    )
    assert contents(first.questions[0]) == list(map(picture, FRAMES[:2]))
    assert first.cluster == second.cluster != third.cluster
    assert [first.form.read(reply) for reply in ("back-left", "back", "Left.", "D. front-up\n")] == list("BCAD")


def test_photos_may_be_embedded_or_in_archives(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    write_test_split(tmp_path / "embedded", [row_on(FRAMES[0], images=[cell("frame")])])
    write_zip(tmp_path / "zipped/scannetv2_val.zip", {FRAMES[0]: picture("frame")})
    (tmp_path / "zipped/ViewSpatial-Bench.json").write_text(json.dumps([row_on(FRAMES[0])]))
    for layout in ("embedded", "zipped"):
        assert contents(samples_of(VIEWSPATIAL, SUBSET, tmp_path / layout)[0].questions[0]) == [picture("frame")]


def test_a_missing_frame_is_an_error(tmp_path):
    write_official(tmp_path, [row_on(*FRAMES)])
    (tmp_path / FRAMES[1]).unlink()
    with pytest.raises(DataError, match=rf"1 of 3 images .*{FRAMES[1]}"):
        samples_of(VIEWSPATIAL, SUBSET, tmp_path)


@pytest.mark.parametrize(("looks", "verdict"), [(False, "measured"), (True, "pass")])
def test_choosing_by_the_options_words_beats_chance_and_does_not_pass(tmp_path, looks, verdict):
    """Front is right in 24 of the 30 rows that offer it, under each letter alike."""
    rows, replies = [], {}
    for n in range(60):
        options = ["front" if n < 30 else "above", "left", "right", "back"]
        truth = "front" if n < 24 else options[n % 4]
        options = options[n % 3 :] + options[: n % 3]
        lines = [f"{letter}. {option}" for letter, option in zip("ABCD", options, strict=True)]
        rows.append(row_on(f"val2017/{n}.jpg", choices="\n".join(lines), answer=lines[options.index(truth)]))
        replies[f"viewspatial/{SUBSET}", str(n)] = truth if looks else "front" if n < 30 else "above"
    write_official(tmp_path, rows)
    (result,) = replay(tmp_path, f"[viewspatial.{SUBSET}]\naccuracy = 0.45", replies).values()
    assert accuracy(result) > 0.5
    assert result.verdict == verdict


def test_always_a_gives_1459_on_the_real_rows(project, real_data):
    rows = json.loads(gzip.decompress((real_data / "viewspatial/ViewSpatial-Bench.json.gz").read_bytes()))
    write_official(project.path / "data", rows)
    samples = {name: samples_of(VIEWSPATIAL, name, project.path / "data") for name in VIEWSPATIAL.subsets}
    lines = [f"viewspatial/{name},{sample.id},A" for name, part in samples.items() for sample in part]
    (project.path / "replies.csv").write_text("\n".join(["gate,id,reply", *lines]))
    project.thresholds("[viewspatial.overall]\naccuracy = 0.3", few_rows=False)
    assert project.run_here("--model=replay:replies.csv", "--data=viewspatial=data").ret == 1
    assert project.accuracy("viewspatial/overall") == pytest.approx(1459 / 5712)
    assert project.report["gates"]["viewspatial/overall"]["chance"]["accuracy"] == pytest.approx(0.2576, abs=5e-5)
    scores = {name: with_chance([Score(sample, (), 0) for sample in part]) for name, part in samples.items()}
    assert blind_level(Metric(), scores) == pytest.approx(0.55, abs=0.01)
