"""`spatialtests import`, on logs that lmms-eval 0.7.3 wrote itself (bench/lmms_eval_logs.py), and on sheets."""

import csv
import random
import shutil
from pathlib import Path

import pytest

from spatialtests.cli import main
from spatialtests.models.replay.harnesses.names import benchmark_in
from spatialtests.models.replay.harnesses.prompts import options_in
from tests.support.embodied import point_bench_row, write_point_bench
from tests.support.harness_data import TABLES, write_table
from tests.support.layouts import read_lines, write_lines
from tests.support.videos import write_video

FIXTURES = Path(__file__).parents[2] / "fixtures"

IDS = {
    "blink_counting": [f"counting val_Counting_{number}" for number in range(1, 7)],
    "blink_relative_depth": [f"relative_depth val_Relative_Depth_{number}" for number in range(1, 6)],
    "cv_bench_2d": ["count 0", "relation 1", "count 2", "relation 3"],
    "erqa": ["action_reasoning ERQA_1", "other ERQA_2"],
    "embspatial": ["left mp3d_0", "close mp3d_1", "left mp3d_2"],
    "viewspatial": [f"camera_perspective_relative_direction {number}" for number in range(7)],
    "realworldqa": [f"test {number}" for number in range(4)],
    "3dsrbench_circular": ["test MUG", "test MUG", "test MUG-flip", "test MUG-flip", "test LAMP", "test LAMP"],
    "mindcube_tiny": [f"among among_group{number}_q1" for number in range(3)],
    "mmsi_bench": [f"object_motion {number}" for number in range(3)],
    "omni_spatial": [f"perspective_taking {number}_0" for number in range(3)],
    "vsibench": [
        *("object_counting 0", "object_abs_distance 1", "object_size_estimation 2"),
        *(f"object_rel_direction {number}" for number in (3, 4, 5)),
    ],
    "refspatial_location": ["location 0", "location 1"],
    "where2place": ["test 0", "test 1"],
    "robo_spatial_configuration": ["configuration 0", "configuration 1"],
    "robo_spatial_context": ["context 0", "context 1"],
    "refcoco_bbox_rec_testA": ["test_a 0/0", "test_a 0/1", "test_a 1/0"],
}
"""The subset and id of each line of a log."""

DEPTH, COUNTING, VIEWS = "blink_relative_depth", "blink_counting", "viewspatial"


def log_of(task):
    return FIXTURES / f"lmms-eval/samples_{task}.jsonl"


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    for table in TABLES.values():
        write_table(folder / table.benchmark / table.file, table.rows)
    write_video(folder / "vsi_bench/scannet/room.mp4", 4)
    return folder


@pytest.fixture
def imported(command, data):
    """Gives the exit code and the output."""
    return lambda *arguments: command("import", *arguments, *(f"--data={one.name}={one}" for one in data.iterdir()))


def written():
    return read_lines(Path("imported.jsonl"))


def edited(task, change):
    return write_lines(Path(log_of(task).name), change(read_lines(log_of(task))))


def sheet(name, rows):
    with Path(name).open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), delimiter="\t")
        writer.writeheader()
        writer.writerows(rows)
    return name


def counting_row(index, options=("2", "0", "1", "3"), answer="B", prediction="B", thing="mug"):
    cells = dict(zip("ABCD", options, strict=True))
    return {
        "index": index,
        "question": f"How many {thing}s are there?",
        **cells,
        "answer": answer,
        "prediction": prediction,
    }


@pytest.mark.parametrize("task", IDS)
def test_each_row_of_a_log_goes_to_the_sample_that_it_was_made_from(imported, task):
    frame = ["--coordinates=unit"] if task == "refspatial_location" else []  # Its invented prompt names none.
    assert imported(log_of(task), *frame)[0] == 0
    found = {
        int(order["source"].rpartition(" ")[2]): f"{line['gate'].partition('/')[2]} {line['id']}"
        for line in written()
        for order in line.get("replies", [line])
    }
    assert [found[number] for number in sorted(found)] == IDS[task]


def test_imported_replies_score_as_in_lmms_eval_and_are_a_baseline_of_another_prompt(project, data, capsys):
    shutil.copytree(data / "blink", project.path / "data")
    assert main(["import", str(log_of(COUNTING)), str(log_of(DEPTH)), "--data=blink=data"]) == 0
    assert "needs --changed=prompt" in capsys.readouterr().out
    project.thresholds("[blink.counting]\nmax_proven_drop = 0\n[blink.relative_depth]")
    project.run_here("--model=replay:imported.jsonl", "--snapshot-update")
    theirs = [row["blink_acc"] for task in (COUNTING, DEPTH) for row in read_lines(log_of(task))]
    assert {line["id"]: line["score"] for line in project.samples} == {row["id"]: row["is_correct"] for row in theirs}
    assert project.samples[0]["prompt"].startswith("Note: You only need to respond with")

    refused = project.run_here()
    assert refused.ret == 3
    refused.stdout.fnmatch_lines(["*the prompt is another on every sample*--changed=prompt*"])
    project.run_here("--changed=prompt")
    assert project.report["gates"]["blink/counting"]["baseline"]["n"] == 6


def test_a_baseline_that_was_asked_in_our_words_needs_no_declaring(project, data):
    folder = f"--data=mmsi={data / 'mmsi'}"
    assert main(["import", str(log_of("mmsi_bench")), folder]) == 0
    project.thresholds("[mmsi.object_motion]\nmax_proven_drop = 0")
    project.run_here("--model=replay:imported.jsonl", "--snapshot-update", folder)
    project.run_here(folder)
    assert project.report["gates"]["mmsi/object_motion"]["baseline"]["unlike"] == []


def test_a_reply_keeps_the_reasoning_that_lmms_eval_filtered_out(imported):
    imported(log_of(COUNTING))
    assert written()[4]["reply"] == "<think>Not A, I think.</think>B"


def test_a_request_that_failed_is_no_wrong_answer(imported):
    _, output = imported(log_of("erqa"))
    assert [line["reply"] is None for line in written()] == [False, True]
    assert "WARNING: a request failed, or its reply was lost, for erqa/other ERQA_2" in output


@pytest.mark.parametrize(
    ("task", "frame", "wanted"),
    [
        ("where2place", "unit", "point"),
        ("robo_spatial_context", "thousand", "point"),
        ("refcoco_bbox_rec_testA", "unit", "box"),
    ],
)
def test_places_are_read_in_the_frame_that_the_prompt_asked_for(imported, task, frame, wanted):
    imported(log_of(task))
    assert {(line["coordinates"], line["ask_for"]) for line in written()} == {(frame, wanted)}


def test_a_frame_that_the_prompt_does_not_name_must_be_given(imported):
    prompt = "Locate cup {} in this image and output the point coordinates in JSON format."
    path = edited("refspatial_location", lambda rows: [row | {"input": prompt.format(row["doc_id"])} for row in rows])
    code, output = imported(path)
    assert code == 4
    assert "Pass --coordinates=FRAME" in output
    assert imported(path, "--coordinates=thousand")[0] == 0
    assert written()[0]["coordinates"] == "thousand"


def test_point_bench_is_matched_by_its_words_since_its_logged_ids_are_not_ours(command):
    rows = [point_bench_row(name, "spatial", user_input=f"Point to the {name}") for name in ("cup", "cup lid")]
    write_point_bench(Path("data"), rows)
    suffix = "Your answer should be formatted as tuples. The coordinates should be integers between 0 and 999."
    log = [
        {"doc_id": number, "target": "", "filtered_resps": name, "input": f"Point to the {name} {suffix}"}
        | {"pointbench_acc": {"id": number}}
        for number, name in enumerate(("cup lid", "cup"))
    ]
    assert command("import", write_lines(Path("samples_pointbench.jsonl"), log), "--data=point_bench=data")[0] == 0
    assert {line["id"]: line["reply"] for line in written()} == {"cup.png": "cup", "cup lid.png": "cup lid"}


def test_the_category_tells_apart_rows_that_two_subsets_word_alike(command):
    kinds = ("spatial", "affordable")
    write_point_bench(Path("data"), [point_bench_row(kind, kind, user_input="Point to it.") for kind in kinds])
    rows = [{"question": "Point to it.", "category": kind, "prediction": kind} for kind in kinds]
    assert command("import", sheet("Old_PointBench.tsv", rows), "--data=point_bench=data", "--coordinates=unit")[0] == 0
    assert all(line["id"] == f"{line['reply']}.png" for line in written())


@pytest.mark.parametrize("options", ["A: red box B: blue box", "(A) red box (B) blue box", "in red, or in blue"])
def test_a_question_that_runs_into_its_options_or_its_instruction(command, options):
    question = f"Name the larger one {options} Please answer directly with only the letter."
    write_table(Path("data/test.parquet"), [TABLES["erqa"].rows[0] | {"question": question}])
    log = write_lines(Path("samples_erqa.jsonl"), [read_lines(log_of("erqa"))[0] | {"input": question}])
    assert command("import", log, "--data=erqa=data")[0] == 0


def with_first(**changes):
    return lambda rows: [rows[0] | changes, *rows[1:]]


def reworded(old, new):
    return lambda rows: [rows[0] | {"input": rows[0]["input"].replace(old, new)}, *rows[1:]]


def swapped_and_renumbered(rows):
    return [row | {"doc_id": number} for number, row in enumerate([rows[0], rows[2], rows[1], *rows[3:]])]


@pytest.mark.parametrize(
    ("task", "change", "message"),
    [
        (
            DEPTH,
            with_first(target="(B)"),
            "line 1: blink/relative_depth val_Relative_Depth_1 has its question",
        ),
        (DEPTH, with_first(blink_acc={"id": "test_7"}), "no sample has the id test_7"),
        (COUNTING, reworded("mugs", "jugs"), "val_Counting_1 has another question"),
        (COUNTING, reworded("(D) 3", "(D) 4"), "has its question, but other options"),
        ("realworldqa", reworded("lane", "road"), "no sample has the question in"),
        ("vsibench", with_first(target="3"), "the truth '2', and the row has '3'"),
        ("refcoco_bbox_rec_testA", with_first(target="[0.5, 0.5, 0.9, 0.8]"), "has its question, but the truth"),
        (VIEWS, swapped_and_renumbered, "2 of 7 rows fit several samples"),
        (VIEWS, lambda rows: rows[:1], "1 of 1 rows fit several samples"),
        (COUNTING, lambda rows: [*rows, rows[0]], "1 rows repeat another"),
        (COUNTING, with_first(filtered_resps=["A", "B"]), "has several replies"),
        (COUNTING, lambda rows: [{"results": {}}], "is of neither harness"),
        (COUNTING, lambda rows: [], "has no rows"),
        ("3dsrbench_circular", lambda rows: rows[1:], "threedsr/test MUG has replies to 1 of its 2 orders"),
        ("sat", list, "2 samples are scored on every rotation"),
    ],
)
def test_a_row_that_cannot_be_verified_is_an_error(imported, task, change, message):
    code, output = imported(edited(task, change))
    assert code == 4
    assert message in output
    assert not Path("imported.jsonl").exists()


@pytest.mark.parametrize("task", [DEPTH, VIEWS])
def test_the_order_of_the_lines_changes_no_match(imported, task):
    imported(log_of(task))
    before = [(line["id"], line["reply"]) for line in written()]
    imported(edited(task, lambda rows: random.Random(0).sample(rows, len(rows))))
    assert [(line["id"], line["reply"]) for line in written()] == before


def test_a_sheet_that_counts_from_one_is_matched_by_its_verified_order(imported):
    rows = [
        {"index": number, "question": row["question"], "options": row["choices"].split("\n"), "answer": "B"}
        | {"prediction": f"reply {number - 1}"}
        for number, row in enumerate(TABLES[VIEWS].rows, start=1)
    ]
    assert imported(sheet("Old-7B_ViewSpatialBench.tsv", rows))[0] == 0
    assert all(line["reply"] == f"reply {line['id']}" for line in written())


@pytest.mark.parametrize(("prediction", "kept"), [("A", "B"), ("The answer is (D).", "A"), ("3", "D"), ("Hm.", "")])
def test_a_reply_to_shuffled_options_is_kept_as_the_answer_that_it_stands_for(imported, prediction, kept):
    _, output = imported(sheet("Old_BLINK.tsv", [counting_row(0, ("0", "1", "3", "2"), "A", prediction)]))
    (line,) = written()
    assert (line["id"], line["reply"], line["saved_reply"]) == ("val_Counting_1", kept, prediction)
    assert "1 replies were to options in another order" in output


def test_shuffled_options_under_the_old_letter_are_another_truth(imported):
    code, output = imported(sheet("Old_BLINK.tsv", [counting_row(0, ("0", "1", "3", "2"), "B")]))
    assert code == 4
    assert "the truth '0', and the row has '1'" in output


def test_of_a_circular_sheet_the_benchmarks_own_order_is_kept(imported):
    rows = [counting_row(1_000_000, ("0", "1", "3", "2"), "A", "rotated"), counting_row(0, prediction="plain")]
    _, output = imported(sheet("Old_BLINK_circular.tsv", rows))
    assert [line["reply"] for line in written()] == ["plain"]
    assert "1 rows repeat a sample" in output
    assert "WARNING: the files lack samples of blink/counting" in output


def test_a_workbook_as_pandas_writes_it(imported):
    """Its cells are numbers where they look like one, and its last two rows are failures."""
    assert imported(FIXTURES / "vlmevalkit/Old-7B_BLINK.xlsx")[0] == 0
    assert [line["reply"] for line in written()] == ["B", "1", "<b>C</b> & more", "A", None, None]


def test_your_own_data_by_the_gates_name(command):
    row, *_ = csv.DictReader((FIXTURES / "formats/vlmevalkit.tsv").open(), delimiter="\t")
    shutil.copy(FIXTURES / "formats/vlmevalkit.tsv", "rows.tsv")
    Path("thresholds.toml").write_text('[lab.colours]\nfile = "rows.tsv"\nform = "choice"\n')
    path = sheet("answers.tsv", [row | {"image": "", "prediction": "A"}])
    assert "does not tell its benchmark" in command("import", path)[1]
    assert command("import", path, "--gate=lab")[0] == 0
    assert [(line["gate"], line["id"]) for line in written()] == [("lab/colours", "0")]


def test_only_an_earlier_import_is_written_over(imported):
    Path("paid.jsonl").write_text("replies")
    assert imported(log_of(DEPTH), "--output=paid.jsonl")[0] == 4
    assert Path("paid.jsonl").read_text() == "replies"


def test_a_pickle_is_not_opened(imported):
    assert "is a pickle" in imported("Old_BLINK.pkl")[1]


@pytest.mark.parametrize(
    ("name", "benchmark"),
    [
        ("20260101_120000_samples_refcoco+_bbox_rec_testA.jsonl", "refcoco_plus"),
        ("20260101_120000_samples_refcocog_bbox_rec_test.jsonl", "refcocog"),
        ("20260101_120000_samples_vsibench_debiased.jsonl", "vsi_bench_debiased"),
        ("blink-tuned-7B_CV-Bench-3D.xlsx", "cv_bench"),
        ("Versatile-7B_MMMU.xlsx", None),
    ],
)
def test_the_benchmark_in_a_files_name(name, benchmark):
    assert benchmark_in(Path(name)) == benchmark


@pytest.mark.parametrize(
    "prompt",
    [
        "As in 'A. Up B. Down C. Near'.\nWhich? A. Left B. Right",
        "Which?\nOptions: A: left, B: right\nAnswer with A, B or C.",
        "Question: Which?\nChoices: A. left\nB. right\nAnswer:",
        "Which of A. and B. is it?\n(A) left.\n(B) right.",
    ],
)
def test_the_options_of_a_prompt(prompt):
    assert options_in(prompt) == ("left", "right")
