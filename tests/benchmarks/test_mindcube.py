import json

import pytest

from spatialtests.benchmarks.mindcube import MINDCUBE
from spatialtests.core.errors import DataError
from tests.support.choice_layouts import cell, contents, samples_of, write_table
from tests.support.layouts import picture, write_zip

QUESTION = "From image 1, what is left of the shoe? A. TV B. Wooden table C. Light purple sofa"

VIEWS = ["other_all_image/among/shoe_1/front.jpg", "other_all_image/among/shoe_1/back.jpg"]


def row_named(name, images=VIEWS):
    return {"id": name, "question": QUESTION, "images": images, "gt_answer": "C", "input_prompt": "SECRET"}


@pytest.fixture(autouse=True)
def _cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / ".cache"))


def write_official(folder, names):
    tables = {"MindCube_tinybench": names, "MindCube": ["among_full"], "MindCube_train": ["among_train"]}
    files = {f"data/raw/{one}.jsonl": "\n".join(json.dumps(row_named(n)) for n in tables[one]) for one in tables}
    write_zip(folder / "data.zip", files | {f"data/{view}": picture(view) for view in VIEWS})


def test_the_tiny_set_is_read_from_the_archive_and_split_by_id(tmp_path):
    write_official(tmp_path, ["among_g1_q1", "aroundnew_g2", "rotation_among_g3", "translation_g4", "among_g1_q2"])
    loaded = {subset: samples_of(MINDCUBE, subset, tmp_path) for subset in MINDCUBE.subsets}
    assert {subset: [sample.id for sample in samples] for subset, samples in loaded.items()} == {
        "among": ["among_g1_q1", "among_g1_q2"],
        "around": ["aroundnew_g2"],
        "rotation": ["rotation_among_g3"],
    }
    first, second = loaded["among"]
    (question,) = first.questions
    assert question.prompt.startswith("[Task]\nYour task is")
    assert question.prompt.endswith(f"'<answer>A. Above</answer>'.\n\n[Question]\n{QUESTION}")
    assert contents(question) == list(map(picture, VIEWS))
    assert first.cluster == second.cluster
    assert first.form.options == ("TV", "Wooden table", "Light purple sofa")
    assert first.form.read("<answer>C. Light purple sofa</answer>") == first.truth


@pytest.mark.parametrize("splits", [("among",), ("among", "combined")])
def test_a_copy_with_the_images_counts_no_row_twice(tmp_path, splits):
    for config in ("tiny", "full"):
        for split in splits:
            rows = [row_named(f"among_{config}", list(map(cell, VIEWS)))]
            write_table(tmp_path / config / f"{split}-00000-of-00001.parquet", rows)
    (sample,) = samples_of(MINDCUBE, "among", tmp_path)
    assert sample.id == "among_tiny"
    assert contents(sample.questions[0]) == list(map(picture, VIEWS))


def test_an_id_of_no_setting_is_an_error(tmp_path):
    write_official(tmp_path, ["among_g1", "beside_g2"])
    with pytest.raises(DataError, match="row 2, column id: 'beside_g2' holds none of around"):
        samples_of(MINDCUBE, "among", tmp_path)


def test_an_archive_of_another_layout_is_shown(tmp_path):
    write_zip(tmp_path / "data.zip", {"raw/MindCube_train.jsonl": ""})
    with pytest.raises(DataError, match=r"no MindCube_tinybench.*holds: data\.zip, data/raw/MindCube_train\.jsonl"):
        samples_of(MINDCUBE, "among", tmp_path)
