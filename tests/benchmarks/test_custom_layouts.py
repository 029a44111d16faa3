"""The layouts that other tools write."""

import base64
import json
import shutil
from datetime import date
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocotools import mask as masks

from spatialtests.core.errors import DataError, UsageError
from spatialtests.core.files import read_text
from spatialtests.core.geometry import Point
from tests.support.engine import accuracy, run
from tests.support.layouts import picture
from tests.support.own import FIXTURES, GUESSER, SEER, loaded, write_photos

INLINE = base64.b64encode(picture("inline")).decode()
CHOICE, COUNT = 'form = "choice"', 'form = "count"'
BOX = 'form = "box"\ntruth_coordinates = "unit"\nbox_format = "xyxy"'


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
    assert len(question.images) == 2
    assert sample.truth == "no"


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
    assert from_json(tmp_path, COUNT, row)[0].truth == 2
    table = f'{COUNT}\ncolumns.answer = "qa.answer"\nslices = ["draft.site"]'
    (sample,) = loaded(tmp_path, table, json.dumps({"version": 2, "data": [row]}, indent=1), "rows.json")
    assert sample.truth == 2
    assert sample.slices == {"draft.site": "north"}


def test_a_nested_answer_is_the_truth_only_where_its_place_says_so(tmp_path):
    row = {"image": "a.png", "question": "How many?", "model_output": {"answer": 9}}
    with pytest.raises(DataError, match=r'columns = \{ answer = "model_output.answer" \}'):
        from_json(tmp_path, COUNT, row)
    assert from_json(tmp_path, f'{COUNT}\ncolumns.answer = "model_output.answer"', row)[0].truth == 9
    assert from_json(tmp_path, COUNT, row | {"ground truth": {"answer": 2}})[0].truth == 2
    with pytest.raises(DataError, match=r"If prediction\.box is the true box"):
        from_json(tmp_path, BOX, {"image": "a.png", "object": "cup", "prediction": {"box": [0, 0, 0.5, 0.5]}})


def chat(*said, **cells):
    turns = [{"role": ("user", "assistant")[number % 2], "content": text} for number, text in enumerate(said)]
    return {"messages": turns, **cells}


def shown(samples):
    return ["".join(Path(image.name).stem for image in one.questions[0].images) for one in samples]


@pytest.mark.parametrize(
    ("questions", "images", "expected"),
    [
        (["<image>Cups?", "<image>Plates?", "Forks?"], ["a.png", "b.png"], ["a", "b", "b"]),
        (["<image><image>Cups?", "Plates?"], ["b.png", "a.png"], ["ba", "ba"]),
        (["<image>Cups?", [{"type": "image"}, {"text": "Plates?"}]], ["b.png", "a.png"], ["b", "a"]),
        (["<img>a.png</img>Cups?", "<img>b.png</img>Plates?"], [], ["a", "b"]),
        (["<image>Cups?", "<image>Plates?"], ["a.png"], ["a", "a"]),
        (["<image>Cups?", "Plates?"], ["a.png", "b.png"], ["ab", "ab"]),
        (["Cups?", "Plates?"], ["a.png", "b.png"], ["ab", "ab"]),
    ],
)
@pytest.mark.parametrize(("column", "mapping"), [("images", ""), ("photos", 'columns.image = "photos"')])
def test_each_turn_gets_the_images_that_it_marks(tmp_path, questions, images, expected, column, mapping):
    row = chat(*(text for question in questions for text in (question, "2")), **{column: images})
    assert shown(from_json(tmp_path, f"{COUNT}\n{mapping}", row)) == expected


def test_marks_that_do_not_match_the_images_are_refused(tmp_path):
    with pytest.raises(DataError, match="3 <image> marks and 2 images"):
        from_json(tmp_path, COUNT, chat("<image>Cups?", "1", "<image><image>Plates?", "2", images=["a.png", "b.png"]))


def test_a_reply_with_a_weight_of_0_is_no_truth(tmp_path):
    row = chat("<image>How many cups?", "7", "How many plates?", "2", images=["a.png"])
    row["messages"][1]["weight"] = 0
    (sample,) = from_json(tmp_path, COUNT, row)
    assert sample.questions[0].form.question == "How many plates?"
    assert sample.truth == 2
    assert shown([sample]) == ["a"]
    row["messages"][3]["weight"] = 0
    with pytest.raises(DataError, match="line 1: each of its replies has a weight of 0"):
        from_json(tmp_path, COUNT, row)


def test_chats_may_share_an_id(tmp_path):
    rows = chat("Cups?", "1", "Forks?", "2", id=7, image="a.png"), chat("Plates?", "3", id=7, image="a.png")
    assert [(one.id, one.truth) for one in from_json(tmp_path, COUNT, *rows)] == [("7", 1), ("7/2", 2), ("7/3", 3)]


@pytest.mark.parametrize(
    ("reply", "truth"), [("about 1.5 meters", "1.5 m"), ("It is 2 square meters.", "2 m2"), ("Some 45°.", "45 deg")]
)
def test_a_measurement_in_a_chat(tmp_path, reply, truth):
    (sample,) = from_json(tmp_path, 'form = "measurement"', chat("How large is it?", reply, image="a.png"))
    assert str(sample.truth.quantity) == truth


@pytest.mark.parametrize(
    "question",
    [
        "<image>\nPlease provide the bounding box coordinate of the region this sentence describes: the red cup.",
        "Locate the red cup in this image and output the bbox coordinates.",
        "What is the bounding box of the red cup?",
        "Where is the red cup? Answer with a box.",
        "the red cup",
    ],
)
@pytest.mark.parametrize("reply", ["[0.1, 0.2, 0.5, 0.6]", "It is at [0.1, 0.2, 0.5, 0.6]."])
def test_a_chat_whose_reply_is_a_box(tmp_path, question, reply):
    (sample,) = from_json(tmp_path, BOX, chat(question, reply, image="a.png"))
    assert sample.questions[0].parts["object"] == "the red cup"
    assert sample.truth.region.bounds == (0.1, 0.2, 0.5, 0.6)


def test_a_request_for_a_box_is_never_taken_for_its_object(tmp_path):
    with pytest.raises(DataError, match="does not show what to find"):
        from_json(tmp_path, BOX, chat("Which cup is red? Give its bbox.", "[0.1, 0.2, 0.5, 0.6]", image="a.png"))


def test_a_row_with_a_list_of_questions(tmp_path):
    pairs = [{"question": "Cups?", "answer": 1, "kind": "near"}, {"question": "Forks?", "answer": 2, "kind": "far"}]
    samples = from_json(tmp_path, f'{COUNT}\nslices = ["kind"]', {"id": "x", "img": "a.png", "qa_pairs": pairs})
    assert [(one.id, one.truth, one.slices["kind"]) for one in samples] == [("x", 1, "near"), ("x/2", 2, "far")]
    table = f'{COUNT}\ncolumns = {{ question = "qas.q", answer = "qas.a" }}'
    assert from_json(tmp_path, table, {"image": "a.png", "qas": [{"q": "Cups?", "a": 4}]})[0].truth == 4


@pytest.mark.parametrize("indent", [None, 1])
def test_rows_keyed_by_id_as_gqa_has_them(tmp_path, indent):
    rows = {"Q-1": {"imageId": "a", "question": "Cups?", "answer": 1}}
    rows["07"] = {"imageId": "b", "question": "Forks?", "answer": 2}
    samples = loaded(tmp_path, COUNT, json.dumps(rows, indent=indent), "rows.json")
    assert [(one.id, one.truth) for one in samples] == [("Q-1", 1), ("07", 2)]
    assert shown(samples) == ["a", "b"]
    write_photos(tmp_path, "b.jpg")
    with pytest.raises(DataError, match=r"key 07, column imageid: b may be b\.jpg or b\.png"):
        loaded(tmp_path, COUNT, name="rows.json")


def test_nan_in_vlmevalkits_table_is_an_empty_cell(tmp_path):
    content = f"index question hint A B C answer image\n5 Which? nan x y nan B {INLINE}".replace(" ", "\t")
    (question,) = loaded(tmp_path, CHOICE, content, "rows.tsv")[0].questions
    assert question.prompt.partition("\n")[0] == "Which?"
    assert question.form.options == ("x", "y")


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
    assert sample.questions[0].form.options == expected
    assert sample.truth == "B"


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
    assert sample.id == "1/cup"
    assert sample.questions[0].parts["object"] == "the cup"
    assert [sample.truth.score([Point(*at)]) for at in ((0.9, 0.8), (0.05, 0.1), (0.5, 0.5))] == [1, 1, 0]
    assert sample.truth.region.area == pytest.approx((40 * 30 + 20 * 20) / 20_000)
    (row,) = from_json(tmp_path, 'form = "point"', {"image": "a.png", "object": "cup", "segmentation": segmentation})
    assert row.truth.region.area == pytest.approx(40 * 30 / 20_000)


def test_each_referring_expression_of_coco_is_a_sample(tmp_path):
    left = {"sentences": [{"sent": "left cup", "raw": "Left cup!"}, {"raw": "the small one"}, "Left cup"]}
    content = coco(left, {"bbox": [100, 50, 50, 25]})
    samples = loaded(tmp_path, 'form = "point"', content, "coco.json")
    assert [one.questions[0].parts["object"].lower() for one in samples] == ["left cup", "the small one", "the cup"]
    assert [one.truth.score([Point(0.05, 0.1), Point(0.6, 0.6)]) for one in samples] == [0.5, 0.5, 1]
    assert [one.truth for one in loaded(tmp_path, COUNT, content, "coco.json")] == [2]


def test_a_rotated_box_is_refused_where_it_would_be_the_truth(tmp_path):
    content = coco({"attributes": {"rotation": 0.0}}, {"attributes": {"rotation": 30.0}})
    for form in ("box", "point"):
        with pytest.raises(DataError, match=r"coco\.json: annotations\.1 has a rotation of 30 degrees"):
            loaded(tmp_path, f'form = "{form}"', content, "coco.json")
    assert loaded(tmp_path, COUNT, content, "coco.json")[0].truth == 2


@pytest.mark.parametrize(("outlines", "pixels"), [([[150, 60, 190, 60, 190, 90, 150, 90]], 1200), ([], 400)])
def test_a_stray_outline_of_two_corners_is_passed_over(tmp_path, outlines, pixels):
    (sample,) = loaded(tmp_path, 'form = "point"', coco({"segmentation": [[1, 2, 3, 4], *outlines]}), "coco.json")
    assert sample.truth.region.area == pytest.approx(pixels / 20_000)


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


def test_a_merged_cell_counts_in_each_of_its_rows(tmp_path):
    book = openpyxl.Workbook()
    rows = [[], ["image", "question", "answer", "site"], ["a.png", "Cups?", 1, "north"], [None, "Forks?", 2]]
    for row in [*rows, [], ["b.png", "Plates?", 3]]:
        book.active.append([None, *row])
    for cells in ("B3:B5", "E3:E4"):
        book.active.merge_cells(cells)
    book.save(tmp_path / "rows.xlsx")
    samples = loaded(tmp_path, f'{COUNT}\nslices = ["site"]', name="rows.xlsx")
    assert shown(samples) == ["a", "a", "b"]
    assert [one.slices["site"] for one in samples] == ["north", "north", "unset"]


def test_an_opendocument_workbook(tmp_path):
    cell = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    rows = (("image", "question", "answer"), ("a.png", "Cups?", "2"))
    table = "".join(f"<table:table-row>{''.join(map(cell.format, row))}</table:table-row>" for row in rows)
    with ZipFile(tmp_path / "rows.ods", "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        book.writestr("content.xml", f'<office:body><table:table table:name="One">{table}</table:table></office:body>')
    assert [sample.truth for sample in loaded(tmp_path, COUNT, name="rows.ods")] == [2]


def test_a_workbook_as_data_and_as_a_recording(tmp_path):
    rows = [["Shelves"], [], [None, "ID", "Image", "Question", "Answer", "Day"]]
    rows.append([None, 7, "a.png", "How many?", 2, date(2026, 1, 2)])
    write_workbook(tmp_path / "rows.xlsx", Notes=[["Nothing here"]], North=rows)
    (sample,) = loaded(tmp_path, f'{COUNT}\nslices = ["day"]', name="rows.xlsx")
    assert sample.id == "7"
    assert sample.truth == 2
    assert sample.slices == {"day": "2026_01_02"}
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


@pytest.mark.parametrize("question", ["Qual è più vicino?", "Quante unità ci sono?", "¿Cuántas tazas hay?"])
def test_a_code_page_in_doubt_is_refused_until_it_is_named(tmp_path, question):
    write_photos(tmp_path, *(names := [f"img/{number}.png" for number in range(25)]))
    content = ("image;question;answer\n" + "".join(f"{name};{question};2\n" for name in names)).encode("cp1252")
    with pytest.raises(DataError, match=r'rows\.csv, line 2: its letters may be .* encoding = "cp1252"'):
        loaded(tmp_path, COUNT, content)
    assert loaded(tmp_path, f'{COUNT}\nencoding = "cp1252"')[0].questions[0].form.question == question


@pytest.mark.parametrize(
    ("encoding", "name", "error", "problem"),
    [
        ("utf-8", "rows.csv", DataError, "line 2: this is not text in utf-8"),
        ("western", "rows.csv", UsageError, "unknown encoding 'western'"),
        ("base64", "rows.csv", UsageError, "unknown encoding 'base64'"),
        ("cp1252", "rows.xlsx", UsageError, "encoding is for a file of text"),
    ],
)
def test_an_encoding_that_does_not_fit_is_refused(tmp_path, encoding, name, error, problem):
    with pytest.raises(error, match=problem):
        loaded(tmp_path, f'{COUNT}\nencoding = "{encoding}"', b"image,question,answer\na.png,O\xf9?,2", name)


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
