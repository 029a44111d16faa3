"""Files as people save them."""

import json

import pyarrow
import pytest
from pyarrow import parquet

from spatialtests.core.errors import DataError, UsageError
from spatialtests.core.spelling import number_in
from spatialtests.gating.thresholds import load_thresholds
from tests.support.engine import accuracy, run
from tests.support.layouts import picture
from tests.support.own import loaded, write_photos

TABLE = 'form = "measurement"\nunit = "m"\nslices = ["site"]'
CLEAN = """id,image,question,answer,site
7,img/a.png,"How far, roughly?",1.5,north
8,img/b.png,Wie weit schätzt du?,0.125,south
"""
SEMICOLONS = """id;image;question;answer;site
7;img/a.png;How far, roughly?;1,5;north
8;img/b.png;Wie weit schätzt du?;0,125;south"""
ROWS = [
    {"id": 7, "image": "img/a.png", "question": "How far, roughly?", "answer": 1.5, "site": "north"},
    {"id": 8.0, "image": "img/b.png", "question": "Wie weit schätzt du?", "answer": "12,5 cm", "site": "south"},
]
LINES = "\n".join(map(json.dumps, ROWS))


@pytest.fixture(autouse=True)
def photos(tmp_path):
    write_photos(tmp_path, "img/a.png", "img/b.png")


def essence(samples):
    return [
        (one.id, one.questions[0].prompt, one.questions[0].images[0].digest, one.truth, one.slices) for one in samples
    ]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("bom.csv", CLEAN.replace("\n", "\r\n").encode("utf-8-sig")),
        ("utf16.txt", SEMICOLONS.replace(";", "\t").encode("utf-16")),
        ("semicolons.csv", SEMICOLONS),
        ("excel.csv", SEMICOLONS.encode("cp1252")),
        ("bars.csv", SEMICOLONS.replace(";", "|")),
        ("sep.csv", f"sep=;\n{SEMICOLONS}"),
        ("title.csv", f'Our "best" shelves, 2026,,,\n,,,,\n\n{CLEAN}\n,,,,\n  \n'),
        ("case.CSV", CLEAN.replace("id,image,question", "ID , Image,QUESTION").replace("north", "North. ")),
        ("spaces.csv", CLEAN.replace(',"How far, roughly?",', ' , "How far, roughly?" , ')),
        ("windows.csv", CLEAN.replace("img/a.png", r".\IMG\A.PNG")),
        ("drive.csv", CLEAN.replace("img/", "C:\\Users\\me\\shop\\img\\")),
        ("ids.csv", CLEAN.replace("7,", "7.0,").replace("8,", '"8,0",')),
        ("joined.csv", CLEAN.replace("north\n", "north\nid,image,question,answer,site\n")),
        ("margin.csv", "\n".join(f",{line}," for line in CLEAN.splitlines())),
        ("rows.jsonl", f"Our shelves\n\n{LINES}\n\n".encode("utf-16")),
        ("rows.json", json.dumps(ROWS, indent=2)),
        ("oneline.json", json.dumps(ROWS)),
    ],
)
def test_a_benchmark_file_gives_the_clean_ones_samples(tmp_path, name, content):
    clean = essence(loaded(tmp_path, TABLE, CLEAN))
    assert [(one[0], one[3].quantity.value) for one in clean] == [("7", 1.5), ("8", 0.125)]
    assert essence(loaded(tmp_path, TABLE, content, name)) == clean


def test_parquet_with_images_of_every_kind_and_class_numbers(tmp_path):
    content = (tmp_path / "img/a.png").read_bytes()
    names = {"huggingface": json.dumps({"info": {"features": {"answer": {"names": ["yes", "no"]}}}})}
    embedded = {"bytes": content, "path": None}
    for cell in (embedded, {"bytes": None, "path": "img/a.png"}, content, [embedded], "img/a.png"):
        rows = [{"image": cell, "question": "Is it?", "answer": 1}]
        parquet.write_table(pyarrow.Table.from_pylist(rows).replace_schema_metadata(names), tmp_path / "rows.parquet")
        (sample,) = loaded(tmp_path, 'form = "yes_no"', name="rows.parquet")
        assert sample.truth == "no"
        assert sample.questions[0].images[0].decode().size == (200, 100)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("1.5", '"1,500"').replace("0.125", "2"), "line 2, column answer: '1,500' may be 1.5 or 1500"),
        (SEMICOLONS.replace("1,5", "1.500"), "line 2, column answer: '1.500' may be 1.5 or 1500"),
        (SEMICOLONS.replace("1,5", "1.500").replace("0,125", "850"), "'1.500' may be 1.5 or 1500"),
        ("image,question,site,answer,\nimg/a.png,How far?,north,1,5", "line 2: it has 5 cells"),
        (CLEAN.replace("1.5", "1,5"), "line 2: it has 6 cells, and the header has 5"),
        (CLEAN.replace('roughly?"', "roughly?"), "line 2: unexpected end of data"),
        (CLEAN.replace("8,", "7.0,"), "line 2 has the id '7' too"),
        (CLEAN.replace("site", "site,Answer"), "line 1: the column answer stands twice"),
        (CLEAN.replace("question", "questoin"), "line 1: unknown column 'question'. Did you mean 'questoin'?"),
        (picture("a picture"), "line 1: this is not text"),
        (CLEAN.partition("\n")[0], "has no rows"),
        (CLEAN.replace("img/", "img/no"), "2 of 2 rows cannot be used"),
        (CLEAN.replace("img/a", "../outside"), "../outside.png leads out of"),
        (CLEAN.replace("img/a", "img\\..\\..\\outside"), "leads out of"),
        (CLEAN.replace("img/a", "/etc/outside"), "leads out of"),
        (CLEAN.replace("img/a", "https://127.0.0.1/a"), "is no file"),
        (CLEAN.replace("img/a", "C:/one/img/a").replace("img/b", "C:/two/img/b"), "is not in c:/one"),
    ],
)
def test_what_is_ambiguous_or_broken_is_refused_with_its_line(tmp_path, content, message):
    write_photos(tmp_path.parent, "outside.png")
    with pytest.raises(DataError, match=r"rows\.csv") as error:
        loaded(tmp_path, TABLE, content)
    assert message in str(error.value)


def test_a_first_line_that_was_cut_short_is_no_title(tmp_path):
    with pytest.raises(DataError, match="line 1: not JSON"):
        loaded(tmp_path, TABLE, LINES[10:], "rows.jsonl")


@pytest.mark.parametrize(
    ("text", "marks", "value"),
    [
        ("1,234", ",", 1.234),
        ("1,234", ".", 1234),
        ("1.234", "", 1.234),
        ("1.234,5", "", 1234.5),
        ("1,5E-02", "", 0.015),
        ("\N{FULLWIDTH DIGIT TWO}", "", 2),
    ],
)
def test_the_other_numbers_of_a_file_tell_its_decimal_mark(text, marks, value):
    assert number_in(text, set(marks)) == value


@pytest.mark.parametrize(
    "content",
    [
        "Replies of v7\nGate;ID;Reply\nShop/Shelves;7,0;150 cm\n;;\nshop/shelves;8;0,5 m".encode("utf-16"),
        b'v7\r\n{"gate": "shop / shelves", "id": 7.0, "reply": "1.5 m"}\r\n'
        b'{"GATE": "shop/shelves", "id": 8, "reply": 3}',
    ],
)
def test_a_recording_that_went_through_a_spreadsheet(tmp_path, content):
    loaded(tmp_path, TABLE, CLEAN.replace("7,", "007,"))
    (tmp_path / "replies.txt").write_bytes(content)
    results = run(tmp_path, (tmp_path / "thresholds.toml").read_text(), f"replay:{tmp_path / 'replies.txt'}")
    assert accuracy(results["shop/shelves"]) == 0.5


def thresholds(folder, text):
    (folder / "thresholds.toml").write_text(text)
    return load_thresholds(folder / "thresholds.toml")


@pytest.mark.parametrize(
    "value", ["0,55", ".55", "55%", "55 % # in words: 0,55", '"55 %"', '"0,55"', "{ min = 0,55, confident = False }"]
)
def test_ways_to_write_a_floor(tmp_path, value):
    (floor,) = (
        thresholds(tmp_path, f"Release gates\nfor v7\n\n[blink.counting]\naccuracy = {value}")
        .gates["blink/counting"]
        .thresholds
    )
    assert floor.bound == 0.55
    assert floor.confident is False


@pytest.mark.parametrize("path", [r"data\blink", r"data\test\new", r"data\sets\u1", "data\\sets\\", r"data\\sets"])
def test_a_windows_path_in_double_quotes(tmp_path, path):
    settings = thresholds(tmp_path, f'[settings]\ndata = {{ blink = "{path}" }}').settings
    assert settings.data["blink"] == tmp_path / path.replace("\\", "/")


@pytest.mark.parametrize(
    "text",
    [
        "[blink.counting]\nmin_samples = 1,000",
        "blink.counting # new\n[blink.jigsaw]",
        "max_unparsed: 0\n[blink.jigsaw]",
        "[blink.counting]\naccuracy 0.5",
    ],
)
def test_a_slip_that_could_lose_a_check_is_not_mended(tmp_path, text):
    with pytest.raises(UsageError, match=r"not valid TOML.*line [12]"):
        thresholds(tmp_path, text)


def test_one_benchmark_in_two_spellings(tmp_path):
    assert list(thresholds(tmp_path, "[Blink.Counting]\n[blink.jigsaw]").gates) == ["blink/counting", "blink/jigsaw"]
