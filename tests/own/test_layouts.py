"""The layouts that other tools write."""

import base64
import json
import shutil
from datetime import date

import numpy as np
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocotools import mask as masks

from spatialtests.errors import DataError
from spatialtests.files import read_text
from spatialtests.records import Point
from tests.support.engine import accuracy, run
from tests.support.layouts import picture
from tests.support.own import FIXTURES, GUESSER, SEER, loaded, write_photos

INLINE = base64.b64encode(picture("inline")).decode()
CHOICE, COUNT = 'form = "choice"', 'form = "count"'


@pytest.fixture(autouse=True)
def photos(tmp_path):
    write_photos(tmp_path, "a.png", "b.png")


def from_json(folder, table, *rows):
    return loaded(folder, table, "\n".join(map(json.dumps, rows)), "rows.jsonl")


def test_each_example_passes_a_model_that_looks_and_no_other(project):
    shutil.copytree(FIXTURES / "formats", project.path, dirs_exist_ok=True)
    project.thresholds((project.path / "thresholds.toml").read_text().replace("..", str(FIXTURES)), few_rows=False)
    assert project.run_here(f"--model={SEER}").ret == 0
    assert list(project.verdicts.values()) == ["pass"] * 7
    assert project.run_here(f"--model={GUESSER}").ret == 1
    assert set(project.verdicts.values()) == {"fail"}


def test_each_question_of_a_chat_is_a_sample(tmp_path):
    said = ["<image>\nHow many cups?", "There are three cups.", "And plates?", "2"]
    turns = [{"from": ("human", "gpt")[number % 2], "value": text} for number, text in enumerate(said)]
    samples = from_json(tmp_path, COUNT, {"id": "x", "image": "a.png", "conversations": turns})
    assert [(one.id, one.truth) for one in samples] == [("x", 3), ("x/2", 2)]
    assert samples[0].questions[0].prompt == "How many cups? Answer with a number."


def test_messages_with_a_system_turn_and_images_in_a_column(tmp_path):
    said = {"system": "Be brief.", "user": "<image><image>Is it the same cup?", "assistant": "No, it is not."}
    row = {"messages": [{"role": role, "content": text} for role, text in said.items()], "images": ["a.png", "b.png"]}
    (sample,) = from_json(tmp_path, 'form = "yes_no"', row)
    (question,) = sample.questions
    assert question.prompt == "Be brief.\nIs it the same cup? Answer yes or no."
    assert (len(question.images), sample.truth) == (2, "no")


@pytest.mark.parametrize(
    ("turns", "problem"),
    [
        ([{"role": "user", "content": "How many?"}], "line 1: its chat does not end in a reply"),
        ([{"text": "How many?"}], 'each turn needs "from" and "value"'),
        ([{"role": "user", "content": "How many?"}, {"role": "assistant", "content": "2 or 3"}], "is not a number"),
    ],
)
def test_a_chat_without_one_clear_truth_is_refused(tmp_path, turns, problem):
    with pytest.raises(DataError, match=problem):
        from_json(tmp_path, COUNT, {"image": "a.png", "messages": turns})


def test_nested_keys_are_found_alone_or_by_their_path_and_rows_inside_a_wrapper(tmp_path):
    row = {"image": "a.png", "qa": {"question": "How many?", "answer": 2}, "draft": {"answer": 9, "Site": "north"}}
    with pytest.raises(DataError, match="unknown column 'answer'"):
        from_json(tmp_path, COUNT, row)
    table = f'{COUNT}\ncolumns.answer = "qa.answer"\nslices = ["draft.site"]'
    (sample,) = loaded(tmp_path, table, json.dumps({"version": 2, "data": [row]}, indent=1), "rows.json")
    assert (sample.truth, sample.slices) == (2, {"draft.site": "north"})


def test_vlmevalkits_table_with_a_hint_a_shared_image_and_fewer_options(tmp_path):
    lines = ["index question hint A B C answer image", f"5 Which? Look. B A C A {INLINE}", "6 Whose?  x y  B 5"]
    first, second = loaded(tmp_path, CHOICE, "\n".join(lines).replace(" ", "\t"), "rows.tsv")
    assert [(one.id, one.truth) for one in (first, second)] == [("5", "A"), ("6", "B")]
    assert first.questions[0].prompt.startswith("Look.\nWhich?")
    assert second.questions[0].form.options == ("x", "y")
    assert first.cluster == second.cluster


@pytest.mark.parametrize("cell", [INLINE, f"data:image/png;base64,{INLINE}", INLINE.rstrip("="), f"['{INLINE}']"])
def test_an_image_inside_its_cell(tmp_path, cell):
    (sample,) = loaded(tmp_path, COUNT, f'image,question,answer\n"{cell}",How many?,2')
    assert sample.questions[0].images[0].decode().size == (24, 16)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("A. the goat, B. the pony, C. the hen", ("the goat", "the pony", "the hen")),
        ("(A) the goat (B) the pony", ("the goat", "the pony")),
        ("A: the goat\nB: the pony", ("the goat", "the pony")),
        (["the goat", "the pony", "the hen", "the hen"], ("the goat", "the pony", "the hen", "the hen")),
    ],
)
def test_options_as_data_sets_write_them(tmp_path, options, expected):
    (sample,) = from_json(tmp_path, CHOICE, {"image": "a.png", "question": "Which?", "choices": options, "answer": "B"})
    assert (sample.questions[0].form.options, sample.truth) == (expected, "B")


def test_a_truth_that_stands_twice_is_refused(tmp_path):
    with pytest.raises(DataError, match="its right option stands twice"):
        from_json(tmp_path, CHOICE, {"image": "a.png", "question": "Which?", "options": "hen|hen|cow", "answer": "A"})


def coco(*annotations, size=(200, 100)):
    images = [{"id": 1, "file_name": "a.png", "width": size[0], "height": size[1]}]
    categories = [{"id": 1, "name": "cup"}, {"id": 2, "name": "plate"}]
    filled = [{"image_id": 1, "category_id": 1, "bbox": [0, 0, 20, 20], **one} for one in annotations]
    return json.dumps({"images": images, "categories": categories, "annotations": filled})


def run_lengths():
    pixels = np.zeros((100, 200), np.uint8, order="F")
    pixels[60:90, 150:190] = 1
    return {"size": [100, 200], "counts": masks.encode(pixels)["counts"].decode()}


@pytest.mark.parametrize(
    "segmentation",
    [
        [[150, 60, 170, 60, 170, 90, 150, 90], [170, 60, 190, 60, 190, 90, 170, 90]],
        run_lengths(),
        {"size": [100, 200], "counts": [15060, *[30, 70] * 39, 30, 1010]},
    ],
    ids=["outlines", "compressed", "plain"],
)
def test_a_point_may_hit_any_object_of_a_coco_category(tmp_path, segmentation):
    (sample,) = loaded(tmp_path, 'form = "point"', coco({"segmentation": segmentation}, {}), "coco.json")
    assert (sample.id, sample.questions[0].parts["object"]) == ("1/cup", "the cup")
    assert [sample.truth.score([Point(*at)]) for at in ((0.9, 0.8), (0.05, 0.1), (0.5, 0.5))] == [1, 1, 0]
    assert sample.truth.region.area == pytest.approx((40 * 30 + 20 * 20) / 20_000)
    (row,) = from_json(tmp_path, 'form = "point"', {"image": "a.png", "object": "cup", "segmentation": segmentation})
    assert row.truth.region.area == pytest.approx(40 * 30 / 20_000)


def test_coco_counts_and_boxes(tmp_path):
    content = coco({}, {}, {"category_id": 2, "bbox": [100, 50, 50, 25]})
    assert [one.truth for one in loaded(tmp_path, COUNT, content, "coco.json")] == [2, 1]
    (plate,) = loaded(tmp_path, 'form = "box"', content, "coco.json")
    assert plate.truth.region.bounds == (0.5, 0.5, 0.75, 0.75)


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        (coco({}, size=(100, 200)), "annotated at 100 x 200"),
        (coco({"category_id": 7}), "annotations.0 names an image or a category that the file lacks"),
        (coco({"segmentation": {"size": [100, 200], "counts": [5, 10**9]}}), "nor run lengths that fill it"),
        (coco({"segmentation": run_lengths() | {"counts": "zzzz"}}), "nor run lengths that fill it"),
        (coco({"segmentation": [[0, 0, 1e12, 0, 5, 5]]}), "neither outlines"),
        (coco({"segmentation": {"size": [100, 200], "counts": [0, 20_000]}}), "covers the whole image"),
    ],
    ids=range(6),
)
def test_coco_that_does_not_fit_its_images_is_refused(tmp_path, content, problem):
    with pytest.raises(DataError, match=problem) as error:
        loaded(tmp_path, 'form = "point"', content, "coco.json")
    assert "coco.json" in str(error.value)


def write_workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)


def test_a_workbook_as_data_and_as_a_recording(tmp_path):
    rows = [["Shelves"], [], [None, "ID", "Image", "Question", "Answer", "Day"]]
    rows.append([None, 7, "a.png", "How many?", 2, date(2026, 1, 2)])
    write_workbook(tmp_path / "rows.xlsx", Notes=[["Nothing here"]], North=rows)
    (sample,) = loaded(tmp_path, f'{COUNT}\nslices = ["day"]', name="rows.xlsx")
    assert (sample.id, sample.truth, sample.slices) == ("7", 2, {"day": "2026_01_02"})
    write_workbook(replies := tmp_path / "replies.xlsx", Replies=[["gate", "id", "reply"], ["shop/shelves", 7, 2]])
    assert accuracy(run(tmp_path, (tmp_path / "thresholds.toml").read_text(), f"replay:{replies}")["shop/shelves"]) == 1

    write_workbook(tmp_path / "rows.xlsx", North=rows, South=[*rows, [None, 8, "b.png", "How many?", "some"]])
    with pytest.raises(DataError, match="has rows on the sheets North, South"):
        loaded(tmp_path, COUNT, name="rows.xlsx")
    with pytest.raises(DataError, match="line 5, column answer"):
        loaded(tmp_path, f'{COUNT}\nsheet = "south"', name="rows.xlsx")
    with pytest.raises(DataError, match="as a workbook"):
        loaded(tmp_path, COUNT, "image,question,answer", "rows.xlsx")


@pytest.mark.parametrize(
    ("encoding", "question"),
    [
        ("cp1252", "Wie viele Tassen zählst du, bei 45°?"),
        ("mac-roman", "Wie viele Tassen zählst du? Größere auch."),
        ("cp1250", "Kolik hrnků je blíže ke kameře?"),
        ("cp1251", "Сколько чашек на столе?"),
        ("gbk", "桌子上有几个杯子"),
        ("cp932", "机の上にカップはいくつありますか"),
    ],
)
def test_csv_in_the_code_page_that_excel_saves(tmp_path, encoding, question):
    (sample,) = loaded(tmp_path, COUNT, f"image;question;answer\r\na.png;{question};2\r\n".encode(encoding))
    assert sample.questions[0].form.question == question


@given(st.text(st.characters(codec="utf-8", exclude_characters="\r\0\ufeff")), st.sampled_from(["utf-8", "utf-16"]))
def test_unicode_is_never_taken_for_a_code_page(tmp_path_factory, text, encoding):
    (path := tmp_path_factory.getbasetemp() / "any.csv").write_bytes(f"gate,id,reply\n{text}".encode(encoding))
    assert read_text(path, DataError) == f"gate,id,reply\n{text}"


@pytest.mark.parametrize(
    "rows",
    [
        'a.png,"How many?,2\nb.png,How many are over 12",3',
        'a.png,"How many?,2\nb.png,How many?,1\nb.png,How many?,3"',
    ],
)
def test_two_stray_quotes_do_not_swallow_rows(tmp_path, rows):
    with pytest.raises(DataError, match="line 2: a quote opens a cell that holds the rows up to line"):
        loaded(tmp_path, COUNT, f"image,question,answer\n{rows}")


def test_a_cell_may_have_several_lines(tmp_path):
    question = "Look at the cups, plates, and forks.\nOf those, red, or blue, how many?"
    (sample,) = loaded(tmp_path, COUNT, f'image,question,answer\na.png,"{question}",2')
    assert sample.questions[0].form.question == question
