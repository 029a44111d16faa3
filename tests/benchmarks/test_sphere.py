import json
import re
import shutil

import numpy as np
import pytest

from spatialtests.benchmarks.definition import Source
from spatialtests.benchmarks.sphere import SPHERE, SUBSETS
from spatialtests.core.errors import DataError
from tests.support.engine import WATCHER, replay, run
from tests.support.layouts import sphere_row, with_photos, write_parquet, write_sphere, write_sphere_photos
from tests.support.releases import TABLE, answers

EVERY_GATE = "".join(f"[sphere.{name}]\n" for name in SPHERE.gates)


def load(folder):
    return SPHERE.load("size_only", Source(folder)).samples


def test_prompts_rotate_the_options(tmp_path):
    rows = [
        sphere_row(1, options=("not sure", "the picture", "the TV "), answer="the TV "),
        sphere_row("2.b", options=None, answer="3", viewpoint=" Ego"),
    ]
    write_sphere(tmp_path, "size_only", rows)
    choice, count = load(tmp_path)
    assert [question.prompt for question in choice.questions + count.questions] == [
        "Where is thing 1? Not sure or the picture or the tv? Answer the question directly.",
        "Where is thing 1? The picture or the tv or not sure? Answer the question directly.",
        "Where is thing 1? The tv or not sure or the picture? Answer the question directly.",
        "Where is thing 2.b? Give the answer in number format. Answer the question directly.",
    ]
    assert choice.truth == "the TV"
    assert count.truth == 3
    assert count.id == "2.b"
    assert count.slices == {"viewpoint": "ego"}


def test_the_authors_layout_reads_like_the_hubs(tmp_path):
    rows = [sphere_row(1), sphere_row(2, options=None, answer="0")]
    write_sphere(tmp_path / "hub", "size_only", rows)
    annotations = tmp_path / "repository/eval_datasets/coco_test2017_annotations"
    (annotations / "single_skill").mkdir(parents=True)
    written = json.dumps(rows, indent=1).replace("null", "NaN").replace("\n", "\r\n")
    (annotations / "single_skill/size_only.json").write_text(written, encoding="utf-8-sig")
    with pytest.raises(DataError, match=r"2 of 2 images are not under .*: \d{12}\.jpg"):
        load(annotations)

    write_sphere_photos(annotations.parent / "coco_test2017", rows)
    digests = {SPHERE.load("size_only", Source(tmp_path / one)).digest for one in ("hub", "repository", annotations)}
    assert len(digests) == 1


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (sphere_row(2, answer="above"), "row 2: the answer 'above' is not one of"),
        (sphere_row(2, options=None, answer="many"), "row 2: the answer 'many' is not a count"),
        (sphere_row(2, viewpoint="bird"), "row 2, column metadata.viewpoint"),
        (sphere_row(1), "2 rows with the id '1'"),
    ],
)
def test_a_bad_row_is_an_error_and_never_dropped(tmp_path, row, message):
    write_sphere(tmp_path, "size_only", [sphere_row(1), row])
    with pytest.raises(DataError, match=message):
        load(tmp_path)


def test_the_hierarchy_is_made_of_means_of_tasks(tmp_path):
    wrong = {"position_only", "counting_only-paired-position_and_counting", "object_occlusion_w_intermediate"}
    replies = {}
    for size, subset in enumerate(SUBSETS, start=1):
        ids = [f"{number}{stage}" for number in range(size) for stage in ("", ".1")]
        write_sphere(tmp_path, subset, [sphere_row(one) for one in ids])
        for one in ids:
            missed = subset in wrong or (subset.startswith("object") and "." in one)
            replies[f"sphere/{subset}", one] = "right" if missed else "left"
    results = replay(tmp_path, "[sphere.overall]\n[sphere.object_occlusion]", replies)

    scores = {name: metric.value for name, metric in results["sphere/overall"].metrics.items()}
    assert (scores["counting"], scores["single_skill"], scores["reasoning"]) == pytest.approx((0.5, 2.5 / 4, 1))
    assert scores["accuracy"] == pytest.approx(7.5 / 9)
    assert scores["leaderboard_average"] == pytest.approx((7.5 + 2.5 / 4 + 2) / 12)
    assert len(results["sphere/overall"].provenance) == 10
    stages = results["sphere/object_occlusion"].slices
    assert [stages[f"question={one}"].metrics["accuracy"].value for one in ("final", "intermediate")] == [1, 0]


@pytest.mark.parametrize("spelt", [float, lambda text: str(float(text)), lambda text: float(np.float32(text))])
def test_ids_and_counts_that_were_stored_as_floats(tmp_path, spelt):
    rows = [sphere_row(one, options=None, answer="2", photo=139) for one in ("1", "1.1")]
    for row in rows:
        row |= {key: spelt(row[key]) for key in ("question_id", "answer")}
        row["metadata"]["source_img_id"] = spelt("139")
    write_sphere(tmp_path, "object_occlusion", rows)
    samples = SPHERE.load("object_occlusion", Source(tmp_path)).samples
    assert [(one.id, one.slices["question"]) for one in samples] == [("1", "final"), ("1.1", "intermediate")]
    assert {(one.truth, one.cluster) for one in samples} == {(2, "000000000139.jpg")}


def test_a_baseline_that_has_such_ids_still_serves(releases):
    releases.accept(answers())
    releases.snapshot.write_text(re.sub(r'"id": "(\d+)"', r'"id": "\1.0"', releases.snapshot.read_text()))
    assert releases.evaluate(answers(), TABLE + "identical = true").verdict == "pass"


def test_check_data_fails_where_a_run_does_on_a_part_of_the_average(tmp_path, command, watched):
    for subset in SUBSETS:
        write_sphere(tmp_path, subset, [sphere_row("1.1")])
    problem = run(tmp_path, "[sphere.overall]", WATCHER)["sphere/overall"].error
    code, printed = command("check-data", "sphere/overall", f"--data=sphere={tmp_path}")
    assert code == 3
    assert watched == []
    assert problem in " ".join(printed.split())


@pytest.fixture(params=["authors", "hub"])
def real_rows(request, real_data, tmp_path):
    subsets = {}
    for path in (real_data / "sphere").glob("*/*.json"):
        rows = subsets[path.stem] = json.loads(path.read_text())
        if request.param == "hub":
            write_parquet(tmp_path / path.parent.name / f"{path.stem}.parquet", with_photos(rows))
        else:
            shutil.copyfile(path, tmp_path / path.name)
            write_sphere_photos(tmp_path / "photos", rows)
    return subsets


def wrong_answer(row):
    return next(one for one in row["option"] or ["17"] if one != row["answer"])


@pytest.mark.parametrize(
    ("answer", "score"),
    [(lambda row: row["answer"], 1), (lambda row: f"The answer is {row['answer']}.", 1), (wrong_answer, 0)],
)
def test_true_answers_score_1_and_wrong_ones_0_on_every_real_row(tmp_path, real_rows, answer, score):
    replies = {(f"sphere/{name}", row["question_id"]): answer(row) for name, rows in real_rows.items() for row in rows}
    results = replay(tmp_path, EVERY_GATE, replies)
    assert len(replies) == 2684
    assert {name: result.metrics["accuracy"].value for name, result in results.items()} == dict.fromkeys(results, score)
    assert all(result.shares["unparsed"].value == 0 for result in results.values())
    assert [result.n for result in results.values()] == [subset.size for subset in SPHERE.gates.values()]
    assert results["sphere/position_only"].slices["viewpoint=ego"].n == 172
    assert results["sphere/object_manipulation"].slices["question=final"].n == 199
