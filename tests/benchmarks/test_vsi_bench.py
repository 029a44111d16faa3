from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest
from PIL import Image

from spatialtests.answers.chance import blind_level, with_chance
from spatialtests.answers.sample import score_sample
from spatialtests.benchmarks import vsi_bench
from spatialtests.benchmarks.definition import Source
from spatialtests.benchmarks.vsi_bench import REPOSITORY, SIZES, VSI_BENCH, VSI_BENCH_DEBIASED
from spatialtests.core.clips import LazyClip
from spatialtests.core.errors import DataError
from spatialtests.core.images import LazyImage
from spatialtests.core.records import Reply
from spatialtests.core.video_files import VideoFile
from spatialtests.gating.figures import figures_of
from tests.support.embodied import vsi_row, write_vsi, write_vsi_videos
from tests.support.engine import WATCHER, accuracy, replay, run
from tests.support.hub import LATEST, hub_in_this_process
from tests.support.layouts import read_lines, write_lines, write_parquet
from tests.support.videos import number_of

SIDES, THINGS = ("left", "right"), ("cup", "lamp", "door", "bed")

ROWS = [
    vsi_row(0, "object_counting", "5"),
    vsi_row(1, "object_counting", "2", pruned=True, scene="scene7_00", dataset="scannet"),
    vsi_row(3, "object_abs_distance", "2.5"),
    vsi_row(4, "object_size_estimation", "100", scene="0042", dataset="scannetpp"),
    vsi_row(5, "room_size_estimation", "20.0"),
    vsi_row(6, "object_rel_distance", "C", options=THINGS),
    vsi_row(7, "object_rel_direction_easy", "A", options=SIDES),
    vsi_row(8, "object_rel_direction_easy", "B", options=SIDES, pruned=True),
    vsi_row(9, "object_rel_direction_medium", "B", options=(*SIDES, "back")),
    vsi_row(10, "object_rel_direction_hard", "A", options=("front-left", "back-left", "front-right", "back-right")),
    vsi_row(11, "route_planning", "B", options=("Turn Back", "Turn Left", "Turn Right")),
    vsi_row(12, "obj_appearance_order", "A", options=("cup, bed", "bed, cup")),
]


@pytest.fixture(autouse=True)
def _cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))


def subset_of(row):
    return next(name for name in SIZES if row["question_type"].startswith(name))


def replies_to(rows, reply):
    return {
        (f"{name}/{subset_of(row)}", str(row["id"])): reply(row)
        for name in ("vsi_bench", "vsi_bench_debiased")
        for row in rows
    }


def test_the_headline_is_the_mean_of_eight_of_which_one_is_the_mean_of_three(tmp_path):
    write_vsi(tmp_path, ROWS)
    said = {0: "four", 1: "2", 3: "220 cm", 4: "105", 5: "11 square meters", 6: "door", 7: "A", 8: "A", 9: "(B)"}
    gates = "[vsi_bench.overall]\n[vsi_bench.object_rel_direction]\n[vsi_bench_debiased.overall]"
    results = replay(tmp_path, gates, replies_to(ROWS, lambda row: said.get(row["id"], "I cannot tell.")))
    others = 0.8 + 1 + 0.1 + 1 + 0 + 0
    assert accuracy(results["vsi_bench/overall"]) == pytest.approx(((0.6 + 1) / 2 + (0.5 + 1 + 0) / 3 + others) / 8)
    assert accuracy(results["vsi_bench_debiased/overall"]) == pytest.approx((0.6 + (1 + 1 + 0) / 3 + others) / 8)
    direction = results["vsi_bench/object_rel_direction"]
    assert accuracy(direction) == pytest.approx(0.5)
    assert direction.slices["difficulty=medium"].metrics["accuracy"].value == 1


def test_the_video_comes_first_and_then_the_official_words(tmp_path, watched):
    write_vsi(tmp_path, [ROWS[3], ROWS[10]])
    run(tmp_path, "[vsi_bench.object_size_estimation]\n[vsi_bench.route_planning]", WATCHER)
    number, choice = sorted(watched, key=lambda request: len(request.prompt))
    assert number.prompt == (
        "These are frames of a video.\nWhat of thing 4?\nPlease answer the question using a single word or phrase."
    )
    assert choice.prompt == (
        "These are frames of a video.\nWhat of thing 11?\nOptions:\nA. Turn Back\nB. Turn Left\nC. Turn Right\n"
        "Answer with the option's letter from the given choices directly."
    )
    # The two sources each have a scene 0042.
    assert list(map(number_of, choice.parts[0].frames)) == list(range(32))
    assert list(map(number_of, number.parts[0].frames)) == list(range(1, 33))


def test_one_run_of_the_full_set_serves_the_debiased_set_with_the_same_data_option(project):
    write_vsi(project.path / "data", ROWS, zipped=True)
    project.thresholds("[vsi_bench.overall]\n[vsi_bench_debiased.overall]")
    project.run_here("--data=vsi_bench=data", "--model-version=1", "-m", "vsi_bench")
    assert len(project.prompts) == len(ROWS)
    project.run_here("--data=vsi_bench=data", "--model-version=1", "-m", "vsi_bench_debiased")
    assert project.accuracy("vsi_bench_debiased/overall") == pytest.approx((2 / 3 + 1) / 8)
    assert not project.loads


def test_a_video_is_read_once_to_be_known_and_once_to_be_decoded(tmp_path, monkeypatch):
    write_vsi(tmp_path, ROWS)
    reads, read_bytes = Counter(), Path.read_bytes
    monkeypatch.setattr(Path, "read_bytes", lambda path: reads.update([path]) or read_bytes(path))
    run(tmp_path, "[vsi_bench.overall]\n[vsi_bench_debiased.overall]", WATCHER)
    assert [times for path, times in reads.items() if path.suffix == ".mp4"] == [2, 2, 2]


def test_check_data_decodes_a_video_once_for_all_subsets(tmp_path, command, monkeypatch):
    write_vsi(tmp_path, ROWS)
    decoded, decode = [], VideoFile._decode
    monkeypatch.setattr(VideoFile, "_decode", lambda video, count: decoded.append(video.name) or decode(video, count))
    code, printed = command("check-data", "vsi_bench", "--data=vsi_bench=.")
    assert code == 0, printed
    assert len(decoded) == 3
    assert "scannet/scene7_00.mp4 (32 frames of 20 x 16)" in printed


def test_every_video_that_cannot_be_opened_is_named(tmp_path):
    write_vsi(tmp_path, ROWS)
    for path in tmp_path.rglob("*.mp4"):
        path.write_text("No video.")
    with pytest.raises(DataError, match="scene7_00") as caught:
        VSI_BENCH.load("object_counting", Source(tmp_path))
    assert str(caught.value).count("cannot decode the video") == 2


def test_the_questions_on_a_video_are_one_piece_of_evidence(tmp_path):
    write_vsi(tmp_path, ROWS)
    samples = [sample for subset in SIZES for sample in VSI_BENCH.load(subset, Source(tmp_path)).samples]
    assert sorted(Counter(sample.cluster for sample in samples).values()) == [1, 1, 10]


def test_a_floor_that_always_saying_left_meets_cannot_pass(tmp_path):
    """The best letter is right in 7 of 12, and "left" in 9."""
    orders = [SIDES, SIDES[::-1]] * 6
    rows = [
        vsi_row(number + 100 * step, f"object_rel_direction_{level}", "AB"[(number % 2) ^ (number > 8)], options=order)
        for step, level in enumerate(("easy", "medium", "hard"))
        for number, order in enumerate(orders)
    ]
    write_vsi(tmp_path, [row | {"scene_name": str(row["id"] % 4)} for row in rows])
    gate = "[vsi_bench.object_rel_direction]\naccuracy = 0.7"
    (result,) = replay(tmp_path, gate, replies_to(rows, lambda row: "AB"[row["id"] % 2])).values()
    assert accuracy(result) == pytest.approx(0.75)
    assert result.chance["accuracy"] == pytest.approx(7 / 12)
    assert result.verdict == "measured"


def only_lines(folder):
    for path in folder.glob("*.parquet"):
        path.unlink()


def lines_with_the_column(folder):
    only_lines(folder)
    (folder / "pruned_ids.txt").unlink()
    write_lines(folder / "test.jsonl", ROWS)


def before_the_configs(folder):
    only_lines(folder)
    write_parquet(folder / "data/test-00000-of-00001.parquet", read_lines(folder / "test.jsonl")[::-1])
    (folder / "test.jsonl").unlink()


@pytest.mark.parametrize(
    ("options", "change"),
    [
        ({"zipped": True}, str),
        ({"twice": True}, only_lines),
        ({"zipped": True, "twice": True}, lines_with_the_column),
        ({}, before_the_configs),
        ({}, lambda folder: (folder / "test_pruned.parquet").unlink()),
    ],
)
def test_every_layout_is_the_same_data(tmp_path, options, change):
    write_vsi(tmp_path / "plain", ROWS)
    write_vsi(tmp_path / "other", ROWS, **options)
    change(tmp_path / "other")
    for benchmark, ids in ((VSI_BENCH, {"0", "1"}), (VSI_BENCH_DEBIASED, {"0"})):
        plain, other = (benchmark.load("object_counting", Source(tmp_path / name)) for name in ("plain", "other"))
        assert {sample.id for sample in other.samples} == ids
        assert other.digest == plain.digest


def test_fetch_downloads_the_videos_and_each_row_once(tmp_path, command):
    write_vsi(tmp_path / "hub" / REPOSITORY / LATEST, ROWS, zipped=True)
    with hub_in_this_process(tmp_path, REPOSITORY) as downloaded:
        code, printed = command("fetch", "vsi_bench/object_counting")
    assert code == 0, printed
    assert "2 samples" in printed
    assert LATEST in printed
    assert downloaded() == [
        *("arkitscenes.zip", "scannet.zip", "scannetpp.zip"),
        *("test_debiased.parquet", "test_pruned.parquet"),
    ]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"question_type": "object_appearance_order"}, "row 1, column question_type.* is not one of"),
        ({"ground_truth": "0"}, "'0' is no count or measurement above 0"),
        ({"ground_truth": "2.5"}, "'2.5' is no count"),
        ({"question_type": "route_planning", "options": ["left", "right"]}, "must begin with 'A. '"),
        ({"question_type": "route_planning", "options": ["A. left", "B. right"]}, "'5' is not one of A, B"),
        ({"scene_name": "42"}, r"1 of 1 videos are not under .*: arkitscenes/42.mp4. Fetch arkitscenes.zip"),
        ({"pruned": None}, "has no pruned_ids.txt.* It holds: test.jsonl"),
    ],
)
def test_bad_data_is_named(tmp_path, change, message):
    write_vsi_videos(tmp_path, ROWS[:1])
    write_lines(tmp_path / "test.jsonl", [ROWS[0] | change])
    with pytest.raises(DataError, match=message):
        VSI_BENCH_DEBIASED.load("object_counting", Source(tmp_path))


CONSTANTS = dict(zip(SIZES, ["2", "1.5", "100", "20", *"AAAA"], strict=True))


@pytest.mark.parametrize(("benchmark", "official"), [(VSI_BENCH, 0.33570), (VSI_BENCH_DEBIASED, 0.27844)])
def test_constants_get_the_official_score_on_the_real_rows_and_do_not_beat_guessing(
    real_data, monkeypatch, benchmark, official
):
    clip = LazyClip.from_frames([LazyImage.from_image(Image.new("RGB", (2, 2)))])
    monkeypatch.setattr(
        vsi_bench, "videos_of", lambda rows, _: {row.video: replace(clip, digest=row.video) for row in rows}
    )
    scores = {}
    for subset, reply in CONSTANTS.items():
        samples = benchmark.load(subset, Source(real_data / "vsi-bench")).samples
        assert len(samples) == benchmark.subsets[subset].size
        reading = samples[0].form.read_reply(Reply(reply))
        scores[subset] = with_chance([score_sample(sample, [reading]) for sample in samples])
    figures = figures_of(benchmark.overall.metrics, scores)
    assert figures.metrics["accuracy"].value == pytest.approx(official, abs=5e-6)
    assert figures.chance["accuracy"] >= official
    assert blind_level(benchmark.overall.metrics["accuracy"], scores) > figures.chance["accuracy"]


def test_recorded_replies_get_the_official_score(real_data, tmp_path):
    recorded = read_lines(real_data / "vsi-bench/recorded/gemini-3-flash_scene0593_00.jsonl")
    said = {line["id"]: line["reply"] for line in recorded}
    rows = [row for row in read_lines(real_data / "vsi-bench/test.jsonl") if row["id"] in said]
    write_vsi(tmp_path, rows)
    (result,) = replay(tmp_path, "[vsi_bench.overall]", replies_to(rows, lambda row: said[row["id"]])).values()
    assert accuracy(result) == pytest.approx(0.32007, abs=5e-6)
