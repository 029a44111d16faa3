import json
import shutil
from functools import partial
from unicodedata import normalize

import pytest

from spatialtests.benchmarks.definition import Source
from spatialtests.benchmarks.point_bench import POINT_BENCH, REPOSITORY, SIZES
from spatialtests.core.errors import DataError
from tests.support.embodied import HIT, MISS, point_bench_row, write_file, write_point_bench, write_point_bench_pictures
from tests.support.engine import accuracy, replay
from tests.support.hub import LATEST, hub_in_this_process
from tests.support.layouts import encoded, mask_of, read_lines

ROWS = [
    point_bench_row("cup", "affordable"),
    point_bench_row("jug", "affordable"),
    point_bench_row("gap", "spatial"),
    point_bench_row("saw", "reasoning"),
    point_bench_row(normalize("NFD", "café"), "steerable"),
    point_bench_row("hens", "counting", count=3),
]


@pytest.fixture(autouse=True)
def _cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))


def key_of(row):
    return f"point_bench/{row['category']}", row["image_filename"]


def only_sample(folder, subset):
    (sample,) = POINT_BENCH.load(subset, Source(folder)).samples
    return sample


def test_overall_is_the_mean_of_the_categories_and_only_a_first_point_counts(tmp_path):
    write_point_bench(tmp_path, ROWS)
    said = (f"[{HIT}, {MISS}]", f"[{MISS}, {HIT}]", HIT, MISS, HIT, f"[{HIT}, {HIT}, {HIT}]")
    (result,) = replay(tmp_path, "[point_bench.overall]", dict(zip(map(key_of, ROWS), said, strict=True))).values()
    assert accuracy(result) == pytest.approx((0.5 + 1 + 0 + 1 + 1) / 5)


@pytest.mark.parametrize(("points", "score"), [([HIT] * 3, 1), ([HIT] * 2, 0), ([HIT] * 4, 0), ([HIT, HIT, MISS], 0)])
def test_counting_needs_the_right_number_of_points_all_inside(tmp_path, points, score):
    write_point_bench(tmp_path, ROWS[-1:])
    sample = only_sample(tmp_path, "counting")
    assert "3" not in sample.questions[0].prompt
    assert sample.form.measure(sample.form.read(f"[{', '.join(points)}]"), sample.truth) == {"accuracy": score}


def test_guessing_at_counting_is_the_best_fixed_point_and_count(tmp_path):
    rows = [point_bench_row(number, "counting", count=count) for number, count in enumerate([2, 2, 2, 1, 3, 4])]
    write_point_bench(tmp_path, rows)
    (result,) = replay(tmp_path, "[point_bench.counting]", dict.fromkeys(map(key_of, rows), HIT)).values()
    assert result.chance["accuracy"] == pytest.approx(0.5)


def test_a_steerable_row_is_told_its_point_in_pixels_under_every_profile(tmp_path):
    write_point_bench(tmp_path, ROWS)
    question = only_sample(tmp_path, "steerable").questions[0]
    told = (
        "\nThe image contains an existing original point at pixel coordinates: [24.7, 80.0].\n"
        "The query refers to this existing point."
    )
    assert told in question.prompt
    assert question.parts["question"].endswith(told)


def test_the_zips_are_the_same_data_however_their_names_are_spelt(tmp_path):
    write_point_bench(tmp_path / "loose", ROWS)
    write_point_bench(tmp_path / "hub" / REPOSITORY / LATEST, ROWS, zipped=True, stored_as=partial(normalize, "NFC"))
    with hub_in_this_process(tmp_path, REPOSITORY):
        downloaded = POINT_BENCH.load("steerable", Source())
    assert downloaded.digest == POINT_BENCH.load("steerable", Source(tmp_path / "loose")).digest


def test_a_mask_of_another_size_is_stretched_and_noted(tmp_path):
    write_point_bench(tmp_path, ROWS[2:3])
    write_file(tmp_path / "masks/gap_mask.png", encoded(mask_of((10, 10, 20, 20), (20, 20))))
    rows = POINT_BENCH.load("spatial", Source(tmp_path)).with_targets_checked()
    (sample,) = rows.samples
    assert sample.form.measure(sample.form.read(HIT), sample.truth) == {"accuracy": 1}
    assert "stretched" in rows.notes[0]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("pixmo_metadata.csv", None, r"has no pixmo_metadata\.csv.* It holds: data\.json"),
        ("pixmo_metadata.csv", "image_filename,points\nother.png,[]\n", "no point for the steerable row 'café.png'"),
        ("pixmo_metadata.csv", "image_filename,points\ncafé.png,[]\n", "column points"),
        ("data.json", json.dumps([point_bench_row("hens", "counting")]), "row 1: it is a counting row, and has no"),
    ],
)
def test_bad_data_is_named(tmp_path, name, content, message):
    write_point_bench(tmp_path, ROWS[4:5])
    (tmp_path / name).unlink()
    if content:
        (tmp_path / name).write_text(content, encoding="utf-8")
    with pytest.raises(DataError, match=message):
        POINT_BENCH.load("steerable", Source(tmp_path))


def test_the_real_rows_average_recorded_verdicts_as_the_leaderboard_does(real_data, tmp_path):
    """No real photo or mask is at hand, so each verdict is acted out on an invented one."""
    for name in ("data.json", "pixmo_metadata.csv"):
        shutil.copy(real_data / "point-bench" / name, tmp_path)
    rows = json.loads((tmp_path / "data.json").read_text())
    write_point_bench_pictures(tmp_path, rows)
    recorded = read_lines(real_data / "point-bench/recorded/molmo2-8b_verdicts.jsonl")
    points = {line["image"]: HIT if line["success"] else MISS for line in recorded}
    replies = {key_of(row): f"[{', '.join([points[row['image_filename']]] * row.get('count', 1))}]" for row in rows}
    (result,) = replay(tmp_path, "[point_bench.overall]", replies).values()
    assert accuracy(result) == pytest.approx(0.75315, abs=5e-6)
    assert result.n == sum(SIZES.values())
