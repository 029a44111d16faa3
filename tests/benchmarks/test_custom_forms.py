import json

import numpy as np
import pytest
from PIL import Image

from spatialtests.core.errors import DataError, UsageError
from spatialtests.core.geometry import Box
from tests.support.engine import WATCHER, accuracy, replay, run
from tests.support.judges import LITERAL
from tests.support.layouts import write_lines
from tests.support.own import loaded, write_photos
from tests.support.reports import write_report

PIXELS = 'truth_coordinates = "pixel"\nbox_format = "xywh"'


@pytest.fixture(autouse=True)
def photos(tmp_path):
    write_photos(tmp_path, "a.png", "b.png")


def gate(folder, table, rows, replies, **options):
    write_lines(folder / "rows.jsonl", [{"image": "a.png", "question": "Where is it?", **row} for row in rows])
    thresholds = f'[shop.shelves]\nfile = "rows.jsonl"\n{table}'
    lines = {("shop/shelves", str(number)): reply for number, reply in enumerate(replies)}
    return replay(folder, thresholds, lines, **options)["shop/shelves"]


def one(folder, table, **row):
    line = json.dumps({"image": "a.png", "question": "Which?", **row})
    return loaded(folder, table, line, "rows.jsonl")[0]


@pytest.mark.parametrize(
    ("table", "row", "right", "wrong"),
    [
        ('form = "choice"', {"options": ["cup", "box"], "answer": "box"}, "(B)", "the cup"),
        ('form = "choice"\noptions = ["left", "right"]', {"answer": "A"}, "Left.", "B"),
        ('form = "yes/no"', {"answer": True}, "Yes, it is.", "No."),
        ('form = "count"', {"answer": 3.0}, "Three.", "4"),
        ('form = "measurement"', {"answer": "1.5 m"}, "About 5 feet.", "1.5 cm"),
        ('form = "measurement"\nunit = "cm"\ntolerance = "2 cm"', {"answer": 150}, "152", "1.53 m"),
        (f'form = "point"\n{PIXELS}', {"box": [100, 0, 50, 50]}, "(0.6, 0.2)", "(0.2, 0.6)"),
        (f'form = "point"\n{PIXELS}', {"polygon": [[0, 0], [200, 0], [0, 100]]}, "(0.3, 0.3)", "(0.7, 0.7)"),
        (f'form = "box"\n{PIXELS}', {"box": [100, 0, 100, 50]}, "[0.5, 0, 1, 0.6]", "[0.7, 0.2, 0.8, 0.3]"),
    ],
)
def test_each_form_tells_right_from_wrong_and_from_no_answer(tmp_path, table, row, right, wrong):
    result = gate(tmp_path, f"{table}\naccuracy = 0.6", [row] * 4, [right, right, wrong, "I cannot tell."])
    assert accuracy(result) == 0.5
    assert result.shares["unparsed"].value == 0.25
    assert result.verdict == "fail"
    assert result.n == 4
    assert result.partial is None


def test_a_point_in_a_mask(tmp_path):
    Image.fromarray(np.pad(np.full((50, 100), 255, np.uint8), ((0, 50), (100, 0)))).save(tmp_path / "mask.png")
    result = gate(tmp_path, 'form = "point"', [{"mask": "mask.png"}] * 2, ["(0.75, 0.25)", "(0.25, 0.25)"])
    assert accuracy(result) == 0.5
    assert result.chance["accuracy"] == 0.25


def test_only_the_text_of_a_mixed_benchmark_goes_to_the_judge(tmp_path, heard):
    write_lines(tmp_path / "t.jsonl", [{"image": "a.png", "question": "What?", "answer": one} for one in ("2", "cat")])
    write_lines(tmp_path / "c.jsonl", [{"image": "a.png", "question": "How many?", "answer": 2}])
    text = '[shop.t]\nfile = "t.jsonl"\nform = "text"\n[shop.c]\nfile = "c.jsonl"\nform = "count"\n[shop.overall]'
    results = run(tmp_path, text, WATCHER, judge=LITERAL, judge_check="off", model_arg={"reply": "2"})
    assert [accuracy(results[f"shop/{name}"]) for name in ("t", "c", "overall")] == [0.5, 1, 0.75]
    assert len(heard) == 2
    with pytest.raises(UsageError, match="needs a judge"):
        run(tmp_path, text, WATCHER)


def test_relative_error_counts_no_answer_as_the_worst(tmp_path):
    table = 'form = "measurement"\nrelative_error = { max = 0.3 }'
    result = gate(tmp_path, table, [{"answer": "2 m"}] * 4, ["2 m", "250 cm", "9 km", "2"])
    assert accuracy(result, "relative_error") == (0 + 0.25 + 1 + 1) / 4
    assert result.verdict == "fail"


def test_slices_come_from_the_data_and_a_misspelt_one_costs_no_inference(tmp_path, watched):
    rows = [{"answer": 1, "Site": site} for site in ("North Hall", "north hall ", "South", None)]
    table = 'form = "count"\nslices = ["site"]\n[shop.shelves.where."site=North Hall"]\naccuracy = 1'
    result = gate(tmp_path, table, rows, "1123")
    assert {name: one.n for name, one in result.slices.items()} == {
        "site=north_hall": 2,
        "site=south": 1,
        "site=unset": 1,
    }
    assert result.checks[-1].passed
    misspelt = (tmp_path / "thresholds.toml").read_text().partition("[defaults]")[0].replace("North Hall", "Nort Hall")
    assert "Did you mean 'north_hall'?" in run(tmp_path, misspelt, WATCHER)["shop/shelves"].error
    assert not watched


@pytest.mark.parametrize(
    ("form", "rows", "replies"),
    [
        ('form = "measurement"', [{"answer": "1 m"}, {"answer": "9 m"}], ["1 m", "9 m"]),
        (
            f'form = "point"\n{PIXELS}',
            [{"box": [0, 0, 99, 99]}, {"box": [101, 0, 99, 99]}],
            ["(0.2, 0.5)", "(0.8, 0.5)"],
        ),
    ],
)
def test_scrambled_labels_of_any_form_are_refused(tmp_path, form, rows, replies):
    assert gate(tmp_path, form, rows * 20, replies * 20, update=True).snapshot
    scrambled, constant = rows[::-1] * 10 + rows * 10, replies[:1] * 40
    assert "look scrambled" in gate(tmp_path, f"{form}\nmax_drop = 0.4", scrambled, constant).error


def test_a_baseline_shows_what_broke_and_is_scored_by_a_changed_label(tmp_path):
    table, rows = 'form = "measurement"\nidentical = true', [{"answer": "1 m"}, {"answer": "2 m"}]
    assert gate(tmp_path, table, rows, ["1 m", "2 m"], update=True).snapshot
    assert gate(tmp_path, table, rows, ["100 cm", "2 m"]).verdict == "pass"
    assert gate(tmp_path, table, rows, ["1 m", "3 m"]).baseline.broke == ["1"]
    compared = gate(tmp_path, table, [rows[0], {"answer": "3 m"}], ["1 m", "3 m"]).baseline
    assert (list(compared.relabelled), compared.fixed, compared.broke) == (["1"], ["1"], [])


def test_the_model_gets_the_images_in_order_and_a_variant_shares_the_data(tmp_path, watched):
    Image.fromarray(np.full((100, 200), 1000, np.uint16)).save(tmp_path / "depth.png")
    (tmp_path / "rows.csv").write_text("l,r,d,ask,n\nb.png,a.png,depth.png,How many?,2")
    text = """
        [shop.shelves]
        file = "rows.csv"
        form = "count"
        columns = { image = ["l", "r"], question = "ask", answer = "n", depth = "d" }
        [shop."shelves@rgbd"]
        settings = { depth = "dataset" }
    """
    assert len(run(tmp_path, text, WATCHER)) == 2
    plain, deep = sorted(watched, key=lambda request: len(request.images))
    assert [image.getpixel((0, 0))[0] for image in plain.images] == [9, 0]
    assert plain.prompt == "How many? Answer with a number."
    assert deep.depth.max() == 1000


@pytest.mark.parametrize(
    ("table", "row", "truth"),
    [
        ("", {"options": "cup|box|can", "answer": " BOX."}, "B"),
        ("", {"options": "['cup', \"it's\"]", "answer": "(b)"}, "B"),
        ("", {"options": ["A. cup", "B. box"], "answer": "B. box"}, "B"),
        ("", {"options": [4, 2, 3], "answer": 2.0}, "B"),
        ("", {"options": {"B": "cup", "A": "box"}, "answer": "cup"}, "B"),
        ("", {"options": "B) cup|A) box", "answer": "cup"}, "B"),
        ("", {"options": "[cup, box]", "answer": "box"}, "B"),
        ("", {"options": "1.5|2.5", "answer": "2,5"}, "B"),
        ('answer_is = "index_from_0"', {"options": [4, 2, 3], "answer": 2}, "C"),
        ('answer_is = "letter"', {"options": ["B", "A"], "answer": "A"}, "A"),
        ('columns = { options = ["x", "y", "z"] }', {"x": "cup", "y": "box", "z": "", "answer": "box"}, "B"),
    ],
)
def test_ways_to_write_a_choice(tmp_path, table, row, truth):
    assert one(tmp_path, f'form = "choice"\n{table}', **row).truth == truth


def test_options_that_the_question_lists_are_not_listed_twice(tmp_path):
    sample = one(tmp_path, 'form = "choice"', question="Which?\nA. cup\nB. box", options="cup|box", answer="A")
    assert sample.questions[0].prompt.count("cup") == 1


@pytest.mark.parametrize(
    ("frame", "layout", "box"),
    [
        ("pixel", "xyxy", [50, 50, 100, 75]),
        ("pixel", "xywh", "50,50,50,25"),
        ("unit", "cxcywh", "0,375; 0,625; 0,25; 0,25"),
        ("thousand-yx", "xyxy", "(500, 250), (750, 500)"),
        ("percent", "xywh", "25 50 25 25"),
    ],
)
def test_ways_to_write_a_box(tmp_path, frame, layout, box):
    sample = one(tmp_path, f'form = "box"\ntruth_coordinates = "{frame}"\nbox_format = "{layout}"', box=box)
    assert sample.truth.region.bounds == Box(0.25, 0.5, 0.5, 0.75)


@pytest.mark.parametrize(
    ("table", "row", "message"),
    [
        ('form = "choice"', {"options": "cup|box", "answer": "can"}, "column answer: 'can' is none of the options"),
        ('form = "choice"', {"options": "cup|box", "answer": 1}, 'set answer_is = "index_from_0"'),
        ('form = "choice"', {"options": "B|A", "answer": "A"}, "one option's text and another's letter"),
        ('form = "choice"', {"options": "cup||box", "answer": "C"}, "an option is empty"),
        ('form = "choice"', {"options": "cup|Cup", "answer": "A"}, "its right option stands twice"),
        ('form = "yes_no"', {"answer": "maybe"}, "neither yes nor no"),
        ('form = "count"', {"answer": "1.000"}, "may be 1 or 1000"),
        (f'form = "point"\n{PIXELS}', {"polygon": "[[0,0,9,0,9,9],[9,50,0,50,0,40]]"}, "several outlines"),
        ('form = "count"', {"answer": 2.5}, "not a count"),
        ('form = "count"', {"answer": None}, "column answer: it is empty"),
        ('form = "count"', {"answr": 1}, "unknown column 'answer'. Did you mean 'answr'?"),
        ('form = "measurement"', {"answer": 2}, "has no unit"),
        ('form = "measurement"\nunit = "m"', {"answer": "2 kg"}, "cannot be given in m"),
        ('form = "point"', {"box": [0, 0, 9, 9]}, "Set truth_coordinates to one of"),
        (f'form = "box"\n{PIXELS}', {"box": [100, 0, 200, 50]}, "it leaves the image"),
        (f'form = "box"\n{PIXELS}', {"box": [0.1, 0.1, 0.3, 0.3]}, "smaller than a pixel"),
        (f'form = "point"\n{PIXELS}', {"polygon": [0, 0, 9, 9, 9, 0, 0, 9]}, "crosses itself"),
        (f'form = "point"\n{PIXELS}', {"polygon": "1,1 50,5 9,70"}, "commas may mark decimals"),
        (f'form = "point"\n{PIXELS}', {"mask": "b.png", "box": [0, 0, 9, 9]}, "has mask and box"),
        ('form = "count"\nonly = { kind = "shelf" }', {"answer": 1, "kind": "shelves"}, "Did you mean 'shelves'?"),
    ],
)
def test_a_row_that_does_not_fit_is_an_error(tmp_path, table, row, message):
    with pytest.raises(DataError, match=r"rows\.jsonl") as error:
        one(tmp_path, table, **row)
    assert message in str(error.value)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("", "Set form to one of"),
        ('form = "coutn"', "Did you mean 'count'?"),
        ('form = "count"\ncolums = {}', "Did you mean 'columns'?"),
        ('form = "count"\ncolumns = { photo = "image" }', "unknown role 'photo'"),
        ('form = "count"\ntolerance = 0.1', "takes no tolerance"),
        ('form = "measurement"\ntolerance = 10', 'or a distance such as "5 cm"'),
        ('form = "measurement"\nunit = "m"\ntolerance = 0.05', 'write "0.05 m" for a distance'),
        ('form = "count"\n[shop.b]\nfiel = "b.csv"\nform = "count"', "Is fiel misspelt?"),
        ('form = "measurement"\nunit = "meeter"', "unknown unit"),
        ('form = "count"\nsplit = "val"', "split is for a hub data set"),
        ('form = "box"\ntruth_coordinates = "unit"', "Set box_format"),
        ('form = "count"\norder_agreement = 0.5', "unknown key 'order_agreement'"),
        ('form = "count"\n[shop.shelfs]', "Did you mean 'shelves'?"),
        ('form = "count"\n[shop."shelves@b"]\nfile = "b.csv"\nform = "count"', "Variants share it"),
        ('form = "count"\n[skip.all]\nfile = "b.csv"\nform = "count"', "'skip' has another meaning"),
        ('form = "count"\n[shop."../up"]\nfile = "b.csv"\nform = "count"', "cannot name a subset"),
        ('form = "count"\n[blink.counting]\nfile = "b.csv"', "pass --data=NAME=PATH"),
        ('form = "count"\n[depot]\nfile = "b.csv"', r"as in [depot.test]"),
    ],
)
def test_a_table_that_does_not_fit_is_a_usage_error(tmp_path, table, message):
    with pytest.raises(UsageError, match=r"thresholds\.toml") as error:
        loaded(tmp_path, table)
    assert message in str(error.value)


def test_a_runs_own_lines_do_not_answer_other_questions(tmp_path):
    (tmp_path / "rows.csv").write_text("image,question,answer\na.png,How many cups?,2")
    text = '[shop.shelves]\nfile = "rows.csv"\nform = "count"'
    (tmp_path / "thresholds.toml").write_text(text)
    recording = f"replay:{write_report(tmp_path, 'old', WATCHER) / 'samples.jsonl'}"
    for row, problem in (("a.png,How many cats?", "another question"), ("b.png,How many cups?", "other images")):
        (tmp_path / "rows.csv").write_text(f"image,question,answer\n{row},2")
        assert problem in run(tmp_path, text, recording)["shop/shelves"].error
    (tmp_path / "rows.csv").write_text("image,question,answer\na.png,How many cups?,3")
    assert run(tmp_path, text, recording)["shop/shelves"].verdict == "measured"
