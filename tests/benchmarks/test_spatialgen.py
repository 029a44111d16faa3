import csv
import json
import shutil

import pytest

from spatialtests.answers.form import read_reply
from spatialtests.answers.sample import Sample, Score
from spatialtests.benchmarks.definition import Source
from spatialtests.benchmarks.spatialgen import SIZES, SPATIALGEN
from spatialtests.core.errors import DataError, UsageError
from spatialtests.core.records import Reply
from tests.support.engine import accuracy, replay, run
from tests.support.layouts import read_lines, write_lines, write_parquet
from tests.support.spatialgen import EVERY_GATE, lettered, write_spatialgen


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    write_spatialgen(folder := tmp_path_factory.mktemp("spatialgen"), per_task=1)
    return folder


@pytest.fixture
def copy(package, tmp_path):
    return shutil.copytree(package, tmp_path / "Copy")


def loaded(folder):
    samples = (sample for task in SIZES for sample in SPATIALGEN.load(task, Source(folder)).samples)
    return [(one.id, one.questions[0].prompt, one.questions[0].anchors) for one in samples], [
        SPATIALGEN.load(task, Source(folder)).digest for task in SIZES
    ]


def one_sample(folder, task, **fields):
    row = next(row for row in read_lines(folder / "data.jsonl") if row["task"] == task)
    write_lines(folder / "data.jsonl", [row | fields])
    return SPATIALGEN.load(task, Source(folder)).samples[0]


def test_right_answers_in_words_score_one_everywhere(copy):
    results = run(copy, EVERY_GATE, f"replay:{copy / 'words.jsonl'}")
    assert {name: accuracy(result) for name, result in results.items()} == dict.fromkeys(results, pytest.approx(1))
    overall = results["spatialgen/overall"]
    assert list(overall.metrics) == ["accuracy", "perception", "understanding", "reasoning", "interaction"]
    assert overall.partial == "partial: 14 of 470"
    assert overall.failures is None


def test_the_averages_are_the_leaderboards(real_data):
    rows = list(csv.DictReader((real_data / "spatialgen/leaderboard.csv").read_text().splitlines()))
    assert len(rows) == 39
    for row in rows:
        scores = {
            task: [Score(Sample(str(n), (), "", str(n)), (), float(row[task]) / 100) for n in range(size)]
            for task, size in SIZES.items()
        }
        for name, metric in SPATIALGEN.overall.metrics.items():
            value = 100 * sum(term.value * term.weight for term in metric.terms(scores))
            assert value == pytest.approx(float(row[name.replace("accuracy", "overall")]), abs=0.001), row["model"]


def as_older_row(folder, row, number):
    """With its files moved to where the older layout has them."""
    home = f"capability/{row['task']}"
    old = {key: value for key, value in row.items() if key not in ("schema_version", "input", "evaluation", "choices")}
    metadata = {**row.get("metadata", {}), "coordinates": row["evaluation"].get("coordinates")}

    def moved(path, to):
        (folder / home / to).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).rename(folder / home / to)

    names = [f"{index}.png" for index, _ in enumerate(row["input"]["media"])]
    place = "" if row["task"] == "mental_modeling" else "images/"
    for media, name in zip(row["input"]["media"], names, strict=True):
        moved(media["path"], place + name)
    old["image_path"] = f"{('benchmarks_full/', 'subbenchmarks/', '')[number % 3]}{home}/{place}0.png"
    old["options"] = [one["text"] for one in row.get("choices", [])]
    if row["task"] == "mental_modeling":
        metadata["images"] = [f"image/{name}" for name in names]
    if row["task"] == "navigation":
        metadata["file_names"], old["options"] = names, [f"{home}/images/{name}" for name in names[1:]]
    if mask := row["evaluation"].get("mask_path"):
        moved(mask, "masks/0.png")
        old["answer"] = "a region"
        if row["task"] == "grounding":
            metadata["mask"] = f"{home}/mask/0.png"
        else:
            old["target"] = {"mask_path": f"benchmarks/{home}/masks/0.png"}
    as_text = {"metadata_json": json.dumps(metadata)}
    return old | ({"metadata": as_text} if number % 2 else {"metadata": None, **as_text})


def older_rows(folder, rows):
    write_lines(folder / "test.jsonl", [as_older_row(folder, row, number) for number, row in enumerate(rows)])


def named_after_its_folder(folder, rows):
    write_lines(folder / "copy.jsonl", rows)
    write_lines(folder / "another.jsonl", [{"not": "a row"}])


def normalized(folder, rows):
    (folder / "normalized").mkdir()
    write_lines(folder / "normalized/data.jsonl", rows)


def declared_elsewhere(folder, rows):
    (folder / "meta").mkdir()
    write_lines(folder / "meta/rows.jsonl", rows)
    (folder / "meta/benchmark.yaml").write_bytes(b"\xef\xbb\xbfData_File: rows.jsonl\r\nbenchmark_root: ..\r\n")


def absolute_and_windows_paths(folder, rows):
    text = "".join(json.dumps(row) + "\n" for row in rows)
    text = text.replace('"assets/counting', f'"{folder}/assets/counting').replace('"assets/depth', '"Assets\\\\depth')
    (folder / "data.jsonl").write_text(text)


def options_in_the_choices(folder, rows):
    navigation = next(row for row in rows if row["task"] == "navigation")
    navigation["input"]["media"], options = navigation["input"]["media"][:1], navigation["input"]["media"][1:]
    navigation["choices"] = [one | {"media": media} for one, media in zip(navigation["choices"], options, strict=True)]
    write_lines(folder / "data.jsonl", rows)


def parquet(folder, rows):
    columns = ("id", "task", "question", "answer", "input", "choices", "evaluation", "metadata")
    flat = [
        {key: json.dumps(row[key]).strip('"').replace("\\", "") if key in row else None for key in columns}
        for row in rows
    ]
    write_parquet(folder / "data/test-00000-of-00001.parquet", flat)


@pytest.mark.parametrize(
    "write",
    [
        older_rows,
        named_after_its_folder,
        normalized,
        declared_elsewhere,
        absolute_and_windows_paths,
        options_in_the_choices,
        parquet,
    ],
)
def test_every_layout_gives_the_same_samples(package, copy, write):
    rows = read_lines(copy / "data.jsonl")
    for path in (*copy.glob("*.jsonl"), copy / "benchmark.yaml"):
        path.unlink()
    write(copy, rows)
    assert loaded(copy) == loaded(package)


@pytest.mark.parametrize(
    ("task", "fields", "right", "wrong"),
    [
        ("depth", {"answer": "(B)"}, ["B", "(b)", "spot B"], ["A", "A or B"]),
        ("depth", {"answer": "B", "choices": []}, ["B is closer."], ["A"]),
        ("counting", {"answer": "8"}, ["8.0", "Eight chairs."], ["9", "8 or 9"]),
        ("orientation", {"answer": "H. front left"}, ["H", "front_left", "Front-left."], ["left", "front"]),
        ("orientation", {"answer": "left", "question": "Which way?"}, ["G. left", "left"], ["back left"]),
        (
            "perspective",
            {"answer": "B. back", "choices": [], "question": "Where?\nA. left\nB. back"},
            ["B", "back"],
            ["A"],
        ),
        ("relationship", {"answer": "true"}, ["true", "Yes", "It is true."], ["False", "not true", "True or false?"]),
        ("relationship", {"answer": 0}, ["no", "That is not true."], ["true"]),
        ("relationship", {"answer": True, "choices": ["False", "True"]}, ["true", "B", "yes"], ["A", "false"]),
        ("multihop", {"answer": 2}, ["It is a chair, so C"], ["2", "A"]),
        ("multihop", {"answer": 2, "choices": ["1", "2", "3"]}, ["B", "2"], ["C"]),
        ("prediction", {"answer": 1, "choices": [{"label": 1}, {"label": 2}]}, ["1"], ["2"]),
        ("feasibility", {"answer": "A", "choices": [], "question": "Fits? (A) no (B) yes"}, ["No", "false"], ["Yes"]),
        ("relationship", {"answer": 1, "choices": ["true", "false"]}, ["true"], ["false"]),
        ("prediction", {"answer": 2, "choices": ["Hole 1", "Hole 2", "Hole 3"]}, ["B", "Hole 2"], ["C"]),
        ("prediction", {"answer": "Hole 3"}, ["3"], ["4"]),
        ("orientation", {"answer": "left", "question": "Way? A. right B. left Answer with a letter."}, ["B"], ["A"]),
        ("feasibility", {"answer": "yes", "choices": []}, ["Yes"], ["No"]),
    ],
)
def test_spellings_of_an_answer(copy, task, fields, right, wrong):
    sample = one_sample(copy, task, **fields)
    scored = {text: read_reply(Reply(text), sample.questions[0].form).answer == sample.truth for text in right + wrong}
    assert scored == dict.fromkeys(right, True) | dict.fromkeys(wrong, False)


@pytest.mark.parametrize(
    ("task", "fields", "message"),
    [
        ("multihop", {"answer": "E"}, "row 1 .id multihop_0.: the answer 'E' is not one of A"),
        ("multihop", {"choices": lettered("x") * 2}, "different labels"),
        ("multihop", {"answer": "B. a cube"}, "the letter of one option and the text of another"),
        ("multihop", {"task": "multihopp"}, "Did you mean 'multihop'"),
        ("multihop", {"evaluation": {"metric": "unverified"}}, "its metric is 'unverified'"),
        ("multihop", {"input": {"type": "video"}}, "column input.type"),
        ("multihop", {"input": {"media": [{"path": "absent.png"}]}}, "there is no image absent.png"),
        ("multihop", {"input": {"media": [{"path": "../other.png"}]}}, "lies outside"),
        ("grounding", {"input": {"media": [{"path": "assets/grounding_0_mask.png"}]}}, "among the images"),
        ("trajectory", {"answer": "[[10, 10], [900, 9000]]"}, "must lie on the image"),
        ("counting", {"answer": "many"}, "not a count"),
    ],
)
def test_a_bad_row_is_an_error_that_names_it(copy, task, fields, message):
    row = next(row for row in read_lines(copy / "data.jsonl") if row["task"] == task)
    write_lines(copy / "data.jsonl", [row | fields])
    with pytest.raises(DataError, match=message):
        SPATIALGEN.load(task, Source(copy))


def test_a_text_model_gets_the_option_images_in_order_and_is_told_which_is_which(package):
    question = SPATIALGEN.load("navigation", Source(package)).samples[0].questions[0]
    assert [image.name[-5:] for image in question.images] == [f"{number}.png" for number in range(5)]
    assert "A. image 2\nB. image 3\nC. image 4\nD. image 5" in question.prompt


def test_a_near_hole_gets_our_partial_credit_and_no_accuracy(copy):
    one_sample(copy, "prediction", answer=5)
    gates = {f"spatialgen/prediction@{name}": reply for name, reply in (("a", "5"), ("b", "6"), ("c", "7"), ("d", "?"))}
    thresholds = "".join(f'[spatialgen."{name.partition("/")[2]}"]\n' for name in gates)
    results = replay(copy, thresholds, {(name, "prediction_0"): reply for name, reply in gates.items()}).values()
    assert [(accuracy(one), accuracy(one, "our_partial_credit")) for one in results] == [
        (1, 1),
        (0, 0.5),
        (0, 0),
        (0, 0),
    ]


def test_scattered_points_gain_nothing_and_points_off_the_image_miss(copy):
    grid = json.dumps([[x / 10, y / 10] for x in range(11) for y in range(11)])
    replies = {(f"spatialgen/{task}", f"{task}_0"): grid for task in ("grounding", "affordance")}
    replies["spatialgen/trajectory", "trajectory_0"] = "[[200, 200], [300, 250]]"
    results = replay(copy, "".join(f"[{gate.replace('/', '.')}]\n" for gate, _ in replies), replies)
    assert [accuracy(result) for result in results.values()] == [0, pytest.approx(0.05, abs=0.04), 0]


def test_standing_still_is_shown_warned_of_and_cannot_be_gated(copy):
    one_sample(copy, "trajectory", answer=[[0.5, 0.5], [0.6, 0.5]])
    replies = {("spatialgen/trajectory", "trajectory_0"): "[[500, 500], [500, 500]]"}
    (result,) = replay(copy, "[spatialgen.trajectory]", replies, coordinates="thousand").values()
    measured = {name: estimate.value for name, estimate in result.metrics.items()}
    assert measured == pytest.approx(
        {"accuracy": 1, "frechet_distance": 0.1, "stand_still": 1, "stand_still_distance": 0.1}
    )
    assert "never leaving the start scores 1.000" in result.warnings[0]
    with pytest.raises(UsageError, match="the same for every model"):
        replay(copy, "[spatialgen.trajectory]\nstand_still = 0.5", replies)
