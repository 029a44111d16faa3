import json
import shutil

import pytest

from spatialtests.benchmarks.definition import Source
from spatialtests.benchmarks.pointing import SEVERAL_POINTS
from spatialtests.benchmarks.roboafford import REPOSITORY, ROBOAFFORD, SIZES, category_of
from spatialtests.core.errors import DataError
from tests.support.embodied import HIT, MISS, roboafford_row, write_file, write_roboafford, write_roboafford_copy
from tests.support.engine import accuracy, replay
from tests.support.hub import LATEST, hub_in_this_process
from tests.support.layouts import picture

CATEGORIES = ("object affordance", "object affordance", "object reference", "spatial affordance")

ROWS = [roboafford_row(number, category) for number, category in enumerate(CATEGORIES)]


def key_of(row, mask):
    return f"roboafford/{row['category'].replace(' ', '_')}", mask


def test_overall_is_the_mean_of_the_rows(tmp_path):
    write_roboafford(tmp_path, ROWS)
    said = (f"[{HIT}]", f"[(0.75,0.75), {MISS}]", f"[{MISS}]", f"[{HIT}]")
    replies = {key_of(row, row["mask"][0]): reply for row, reply in zip(ROWS, said, strict=True)}
    (result,) = replay(tmp_path, "[roboafford.overall]", replies).values()
    assert accuracy(result) == pytest.approx(2.5 / 4)
    assert accuracy(result, "object_affordance") == 0.75


@pytest.mark.parametrize(("x", "score"), [(0.497, 0), (0.498, 1), (0.997, 1), (0.998, 0), (1.0, 0)])
def test_a_point_lies_on_its_rounded_pixel(tmp_path, x, score):
    write_roboafford(tmp_path, ROWS[:1])
    (sample,) = ROBOAFFORD.load("object_affordance", Source(tmp_path)).samples
    assert sample.form.measure(sample.form.read(f"[({x}, 0.75)]"), sample.truth) == {"accuracy": score}


@pytest.mark.parametrize("subset", SIZES)
def test_every_layout_is_the_same_data_and_asks_for_fractions(tmp_path, subset):
    in_pixels = [{**row, "question": row["question"].replace("between 0 and 1", "in pixels")} for row in ROWS]
    write_roboafford(tmp_path / "fractions", ROWS)
    write_roboafford(tmp_path / "pixels", in_pixels, "annotations_absxy.json")
    write_roboafford_copy(tmp_path / "copy", ROWS)
    loaded = [ROBOAFFORD.load(subset, Source(tmp_path / name)) for name in ("fractions", "pixels", "copy")]
    assert len({rows.digest for rows in loaded}) == 1
    (prompt,) = {rows.samples[0].questions[0].prompt for rows in loaded}
    assert prompt.endswith(f" {SEVERAL_POINTS}")


def test_a_download_that_lacks_the_masks_names_goes_by_row_numbers(tmp_path):
    write_roboafford_copy(tmp_path / "hub" / REPOSITORY / LATEST, ROWS, named=False)
    with hub_in_this_process(tmp_path, REPOSITORY):
        rows = ROBOAFFORD.load("object_reference", Source())
    assert [sample.id for sample in rows.samples] == ["2"]
    assert rows.revision == LATEST


def test_another_folder_is_refused_with_what_it_holds(tmp_path):
    (tmp_path / "notes.txt").touch()
    with pytest.raises(DataError, match=r"has no annotations_normxy\.json.* It holds: notes\.txt"):
        ROBOAFFORD.load("object_reference", Source(tmp_path))


def test_the_real_rows_get_the_official_scores(real_data, tmp_path):
    shutil.copy(real_data / "roboafford/annotations_normxy.json", tmp_path)
    (tmp_path / "masks").symlink_to(real_data / "roboafford/masks")
    rows = json.loads((tmp_path / "annotations_normxy.json").read_text())
    for name in {row["img"] for row in rows}:
        write_file(tmp_path / "images" / name, picture(name, (64, 48)))
    for reply, official in (("[(0.5, 0.5)]", 0.07101), ("[(0.25, 0.75), (0.5, 0.75), (0.75, 0.75)]", 0.06509)):
        (result,) = replay(tmp_path, "[roboafford.overall]", {key_of(row, row["mask"]): reply for row in rows}).values()
        assert accuracy(result) == pytest.approx(official, abs=5e-6)
        assert not result.partial
    for row in rows:
        assert category_of(row["question"].removesuffix(f" {SEVERAL_POINTS}")) == row["category"].replace(" ", "_")
