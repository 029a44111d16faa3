"""report.html in a real browser, and summary.md in a real renderer."""

import io
import shutil
from base64 import b64decode
from html.parser import HTMLParser

import pytest
from markdown_it import MarkdownIt
from PIL import Image
from selenium.webdriver.support.select import Select

from spatialtests.reporting import markdown
from spatialtests.reporting.page import gallery
from tests.support import browser as browsers
from tests.support.engine import WATCHER, run
from tests.support.judges import LITERAL, ssr_row, write_ssrbench
from tests.support.layouts import (
    read_lines,
    refspatial_row,
    sphere_row,
    write_lines,
    write_parquet,
    write_sphere,
    write_split,
)
from tests.support.own import GUESSER, write_photos
from tests.support.releases import TABLE, answers
from tests.support.reports import write_report
from tests.support.scenes import as_reply, clevr_scene, write_ir3d, written
from tests.support.spatialgen import write_spatialgen
from tests.support.thresholds import on_few_rows
from tests.support.videos import count_decoding, number_of, write_video

MARKUP = (
    '</pre></details><script>document.title="run"</script><img src="absent.png" onerror="document.title=1">'
    "\n\n| `a` **b** [c](d) {{ 7*7 }} @team"
)
GATES = TABLE + "max_drop = 0.2\n[refspatial.location]\n"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Of 20 questions, 8 broke into markup, 2 were fixed and 1 was reworded. One point left its target."""
    root = tmp_path_factory.mktemp("page")
    rows = [sphere_row(number, viewpoint="ego" if number < 5 else "allo") for number in range(20)]
    write_sphere(root / "data", "size_only", [rows[0] | {"question": f"{MARKUP}?"}, *rows[1:]])
    write_split(root / "data", "location", [refspatial_row(0)])

    def model(replies, point):
        lines = [{"gate": "sphere/size_only", "id": number, "reply": reply} for number, reply in enumerate(replies)]
        lines.append({"gate": "refspatial/location", "id": 0, "reply": point})
        return f"replay:{write_lines(root / 'replies.jsonl', lines)}"

    run(root, GATES, model(answers(16, size=20), "(0.75, 0.75)"), update=True)
    replies = [MARKUP + "\x1b[2J\0"] * 8 + ["Left!"] + answers(16, fixed=2, size=20)[9:]
    return write_report(root, "report", model(replies, "(0.25, 0.25)"), model_version=MARKUP)


@pytest.fixture(scope="module")
def browser():
    if not browsers.installed():
        pytest.skip("chromium and chromedriver are not on the PATH")
    with browsers.chromium() as started:
        yield started


@pytest.fixture
def page(browser, folder):
    browser.get("about:blank")
    browsers.requested_urls(browser)
    browser.get((folder / "report.html").as_uri())
    return browser


def find(page, selector):
    return page.find_elements("css selector", selector)


def shown_ids(page):
    visible = "[...document.querySelectorAll('article')].filter(card => card.offsetParent)"
    return page.execute_script(f"return {visible}.map(card => card.querySelector('.id').textContent)")


def test_filters_narrow_the_gallery_together(page):
    def choose(name, option):
        Select(find(page, f"#{name}")[0]).select_by_visible_text(option)
        return shown_ids(page)

    assert len(shown_ids(page)) == 21
    assert choose("change", "fixed") == ["18", "19"]
    assert len(choose("change", "broke")) == 9
    assert choose("gate", "sphere/size_only") == list("01234567")
    assert choose("slice", "viewpoint=allo") == ["5", "6", "7"]
    assert choose("result", "right") == []
    assert choose("change", "all")[:3] == ["18", "19", "8"]
    find(page, "#search")[0].send_keys("LEFT!")
    assert shown_ids(page) == ["8"]
    assert find(page, "#count")[0].text == "1 of 21 shown"


def test_nothing_is_fetched_and_markup_stays_text(page, folder):
    texts = {
        kind: find(page, f"article[data-gate^=sphere] pre.{kind}")[0].get_property("textContent")
        for kind in ("prompt", "before", "now")
    }
    prompt = f"{MARKUP}? Left or right? Answer the question directly."
    assert texts == {"prompt": prompt, "before": "left", "now": MARKUP + r"\x1b[2J\x00"}
    assert page.title[:13] == "spatialtests:"
    assert len(find(page, "script")) == 1
    assert find(page, "[onerror]") == []
    fetched = {url for url in browsers.requested_urls(page) if not url.startswith("data:")}
    assert fetched == {(folder / "report.html").as_uri()}
    assert page.get_log("browser") == []  # The page's policy would log what it had to block.


def test_points_are_drawn_over_the_target(page):
    (figure,) = find(page, "article[data-gate^=refspatial] figure")
    page.execute_script("arguments[0].scrollIntoView({block: 'center'})", figure)
    page.execute_async_script(
        "Promise.all([...arguments[0].querySelectorAll('img')].map(i => i.decode())).then(arguments[1])", figure
    )
    shot = Image.open(io.BytesIO(figure.screenshot_as_png)).convert("RGB")

    def at(x, y, shift=0):
        return shot.getpixel((round(x * shot.width) + shift, round(y * shot.height)))

    assert at(0.25, 0.25) == (0x0B, 0x63, 0xCE)
    assert at(0.75, 0.75, shift=8) == pytest.approx((0xD9, 0x73, 0x0D), abs=12)
    assert at(0.1, 0.9) == at(0.9, 0.1) != at(0.9, 0.9)


def test_a_scene_is_drawn_over_its_image_and_a_judges_words_stay_text(browser, tmp_path):
    write_ir3d(tmp_path / "data", [scene := clevr_scene()])
    write_ssrbench(tmp_path / "data", [ssr_row(0)])
    replies = {
        ("ir3d/test", "CLEVR_val_000000"): as_reply([written("red large metal cube", (0, 0, 0.7))]),
        ("ssrbench/existence", 0): "A cat.",
    }
    lines = [{"gate": gate, "id": one, "reply": reply} for (gate, one), reply in replies.items()]
    (tmp_path / "thresholds.toml").write_text(on_few_rows("[ir3d.test]\n[ssrbench.existence]"))
    model, verdict = f"replay:{write_lines(tmp_path / 'replies.jsonl', lines)}", f"No.\n{MARKUP}"
    report = write_report(tmp_path, "report", model, judge=LITERAL, judge_arg={"says": [verdict]}, judge_check="off")
    browser.get((report / "report.html").as_uri())

    def box(kind):
        found = browser.execute_script("return arguments[0].getBBox()", find(browser, f".sketch .{kind}")[0])
        return [found["x"] * 0.48, found["y"] * 0.32, found["width"] * 0.48, found["height"] * 0.32]

    assert box("now") == pytest.approx([193.1, 85.2, 93.8, 112.8], abs=1)
    assert box("errors")[0] == pytest.approx(scene["objects"][0]["pixel_coords"][0], abs=1)
    assert find(browser, "pre.judge")[0].get_property("textContent") == verdict


def test_a_score_stands_beside_its_interval_threshold_baseline_and_chance(page):
    row = find(page, "#verdicts tr.lead")[0]
    marks = {"circle": "cx", "line": "x1"}
    places = [find(row, f"svg {one}")[0] for one in (".now circle", ".before circle", "line.threshold", "line.chance")]
    assert [one.get_dom_attribute(marks[one.tag_name]) for one in places] == ["50.00%", "80.00%", "60.00%", "50.00%"]
    assert "0.272 to 0.728" in row.text


class Tags(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)

    def handle_data(self, data):
        self.text += data


def test_markup_stays_text_in_the_summary(folder):
    rendered = Tags(MarkdownIt().enable("table").render((folder / "summary.md").read_text()))
    assert not {"script", "img", "a", "em"} & set(rendered.tags)
    assert [rendered.tags.count(tag) for tag in ("tr", "strong", "code", "details")] == [3, 2, 1, 2]
    assert '<script>document.title="run"</script>' in rendered.text
    assert "@team" not in rendered.text


def test_a_large_run_keeps_what_broke_and_says_what_is_left_out(releases, monkeypatch):
    monkeypatch.setattr(gallery, "MAX_CARDS", 30)
    monkeypatch.setattr(markdown, "MAX_CHARACTERS", 900)
    releases.accept(answers(), TABLE + "max_drop = 0.05")
    replies = [*answers()[:140], *["right " * 1000] * 20, *answers()[160:]]
    folder = write_report(releases.folder, "report", releases.recording(replies))
    html, summary = (folder / "report.html").read_text(), (folder / "summary.md").read_text()
    assert html.count("<article") == 30
    assert html.count('data-change="broke"') == 20
    text = " ".join(Tags(html).text.split())
    assert "holds 30 of 198 samples" in text
    assert "sphere/size_only: 31 wrong, 137 right" in text
    assert "[4,000 characters left out]" in text
    assert len(summary) < 1000
    assert summary.endswith("It is in report.html._\n")


def test_an_image_that_cannot_be_shown_costs_no_verdict_and_a_damaged_thumbnail_is_made_again(releases):
    (releases.folder / "thresholds.toml").write_text(on_few_rows(TABLE))
    options = {"model": WATCHER, "model_version": "1", "limit": 2}
    first = (write_report(releases.folder, "first", **options) / "report.html").read_text()
    for thumbnail in (kept := list(releases.folder.glob("cache/thumbnails/*/*.jpg"))):
        thumbnail.write_bytes(thumbnail.read_bytes()[:100])
    second = (write_report(releases.folder, "second", **options) / "report.html").read_text()
    assert len(kept) == 2
    assert first.partition("<article")[2] == second.partition("<article")[2]

    write_parquet(releases.folder / "data/single_skill/size_only.parquet", [sphere_row(0) | {"image": b"no picture"}])
    third = (write_report(releases.folder, "third", releases.recording(answers())) / "report.html").read_text()
    assert "badge measured" in third
    assert "is not one of JPEG" in third


def test_a_card_shows_the_drawn_picture_and_what_was_parsed_from_it(tmp_path, browser):
    write_spatialgen(tmp_path / "data", per_task=1, tasks=["counting"])
    (tmp_path / "thresholds.toml").write_text(on_few_rows("[spatialgen.counting]"))
    report = write_report(tmp_path, "report", f"replay:{tmp_path / 'data/drawn.jsonl'}")
    browser.get((report / "report.html").as_uri())
    (card,) = browser.find_elements("tag name", "article")
    assert f"parsed as {read_lines(report / 'samples.jsonl')[0]['truth']}" in card.get_attribute("textContent")
    assert [image.get_attribute("class") for image in card.find_elements("tag name", "img")] == [
        "",
        "over found",
        "drawn",
    ]


def own_report(folder, rows, name="report", **options):
    """For a model whose replies are cached. It counts 2, which is a row's truth unless it has another."""
    write_lines(folder / "rows.jsonl", [{"answer": 2, **row} for row in rows])
    (folder / "thresholds.toml").write_text('[lab.walks]\nfile = "rows.jsonl"\nform = "count"')
    return write_report(folder, name, GUESSER, model_version="1", **options) / "report.html"


def picture_in(element):
    return Image.open(io.BytesIO(b64decode(element.get_attribute("src").partition(",")[2])))


def test_images_and_frames_stand_where_the_question_has_them(tmp_path, browser):
    write_photos(tmp_path, "a.png")
    write_video(tmp_path / "<b>walk.mp4", 71)
    row = {"image": "a.png", "video": "<b>walk.mp4", "question": "Is <i> <image> in <video> at all?"}
    browser.get(own_report(tmp_path, [row], frames=15).as_uri())
    parts = [part.get_attribute("textContent").strip() for part in find(browser, ".interleaved > *")]
    assert parts[:4] == ["Is <i>", "", "in", "<b>walk.mp4: 8 of 15 frames"]
    assert parts[4].startswith("at all?")
    photo, sheet = map(picture_in, find(browser, "article img"))
    assert photo.size == (200, 100)
    tiles = [sheet.crop((x * 67, y * 51, x * 67 + 64, y * 51 + 48)) for y in range(2) for x in range(4)]
    assert list(map(number_of, tiles)) == [0, 10, 20, 30, 40, 50, 60, 70]


def test_only_the_most_telling_videos_are_decoded_and_only_once(tmp_path, monkeypatch):
    monkeypatch.setattr(gallery, "MAX_VIDEOS", 3)
    names = [write_video(tmp_path / f"{first}.mp4", 4, first=first).name for first in range(6)]
    rows = [{"video": name, "question": "Doors?", "answer": 3 if name == "5.mp4" else 2} for name in names * 2]
    own_report(tmp_path, rows, "asked", frames=4)
    shutil.rmtree(tmp_path / "cache/thumbnails")
    decoded = count_decoding(monkeypatch)
    for name in ("first", "second"):
        page = own_report(tmp_path, rows, name, frames=4).read_text()
        assert decoded == {"5.mp4": 1, "0.mp4": 1, "1.mp4": 1}
        assert (page.count("<img"), page.count("frames are left out")) == (6, 6)
