"""Every kind of sample and of run in report.html, and the page's limits."""

import io
import shutil
from base64 import b64decode

import pytest
from PIL import Image

from spatialtests.reporting.page import assets, gallery, html, packing
from tests.support.browser import AXE
from tests.support.engine import WATCHER, run
from tests.support.graded import GRADED, write_rows
from tests.support.judges import LITERAL, ssr_row, write_ssrbench
from tests.support.layouts import read_lines, refspatial_row, sphere_row, write_lines, write_parquet, write_split
from tests.support.own import GUESSER, write_photos
from tests.support.pages import MARKUP
from tests.support.releases import TABLE, answers
from tests.support.reports import packed_in, write_report
from tests.support.scenes import as_reply, clevr_scene, write_ir3d, written
from tests.support.spatialgen import write_spatialgen
from tests.support.thresholds import on_few_rows
from tests.support.videos import count_decoding, number_of, write_video

VERDICT = f"No.\n{MARKUP}"

KINDS = """
[ir3d.test]
[ssrbench.existence]
[refspatial.location]
[lab.boxes]
file = "boxes.jsonl"
form = "box"
truth_coordinates = "unit"
box_format = "xyxy"
[lab.walks]
file = "walks.jsonl"
form = "count"
"""


@pytest.fixture(scope="module")
def kinds(tmp_path_factory):
    """A report with a scene, a judged text, a mask, a box, a video, three images, and a sample without a reply."""
    root = tmp_path_factory.mktemp("kinds")
    write_ir3d(root / "data", [clevr_scene()])
    write_ssrbench(root / "data", [ssr_row(0)])
    write_split(root / "data", "location", [refspatial_row(0)])
    write_photos(root, "a.png", "b.png", "c.png")
    write_video(root / "<b>walk.mp4", 71)
    write_lines(root / "boxes.jsonl", [{"image": "a.png", "object": "cup", "box": [0.1, 0.1, 0.5, 0.5]}])
    walks = [
        {"image": "a.png", "video": "<b>walk.mp4", "question": "Is <i> <image> in <video> at all?"},
        {"image": ["a.png", "b.png", "c.png"], "question": "How many?"},
        {"image": "a.png", "question": "Unanswered?"},
    ]
    write_lines(root / "walks.jsonl", [{"answer": 2, **row} for row in walks])
    replies = {
        ("ir3d/test", "CLEVR_val_000000"): as_reply([written("red large metal cube", (0, 0, 0.7))]),
        ("ssrbench/existence", 0): "A cat.",
        ("refspatial/location", 0): "(0.25, 0.25)",
        ("lab/boxes", 0): "[0.2, 0.4, 0.6, 0.9]",
        ("lab/walks", 0): "2",
        ("lab/walks", 1): "3",
    }
    lines = [{"gate": gate, "id": one, "reply": reply} for (gate, one), reply in replies.items()]
    (root / "thresholds.toml").write_text(on_few_rows(KINDS))
    judge = {"judge": LITERAL, "judge_arg": {"says": [VERDICT]}, "judge_check": "off"}
    model = f"replay:{write_lines(root / 'replies.jsonl', lines)}"
    return write_report(root, "report", model, frames=15, coordinates="unit", **judge)


def show(tab, folder, subset, sample="0"):
    return tab.open(folder, view="sample", of=subset, id=sample)


def on_the_picture(tab, selector):
    """The element's left, top, right and bottom, in fractions of the picture."""
    picture, box = tab.box(".picture"), tab.box(selector)
    across = [(box[side] - picture["x"]) / picture["width"] for side in ("left", "right")]
    down = [(box[side] - picture["y"]) / picture["height"] for side in ("top", "bottom")]
    return [across[0], down[0], across[1], down[1]]


def pictures_in(tab, selector):
    return [Image.open(io.BytesIO(b64decode(url.partition(",")[2]))) for url in tab.each(selector, "it.src")]


def test_an_error_leads_to_the_sample_without_a_reply(tab, kinds):
    tab.open(kinds)
    assert tab.text("#outcome").endswith("the run broke, which says nothing about the model. lab/walks got no score.")
    assert tab.text(".reasons .bad").startswith("It has no score: 1 of 3 samples got no reply")
    tab.click(".reasons a").click(".card a")
    assert tab.text("h1") == "lab/walks 2 error"
    assert tab.text(".read") == "error: no reply"
    assert tab.text(".reply pre") == read_lines(kinds / "samples.jsonl")[-1]["error"]


def test_a_box_is_drawn_beside_its_target(tab, kinds):
    show(tab, kinds, "lab/boxes")
    assert on_the_picture(tab, ".box.now") == pytest.approx([0.2, 0.4, 0.6, 0.9], abs=0.01)
    assert on_the_picture(tab, ".truth path") == pytest.approx([0.1, 0.1, 0.5, 0.5], abs=0.01)


def test_a_mask_covers_its_target(tab, kinds):
    (mask,) = pictures_in(show(tab, kinds, "refspatial/location"), "img.truth")
    left, top, right, bottom = mask.convert("RGBA").getbbox()
    assert (left / mask.width, top / mask.height, right, bottom) == pytest.approx((0.5, 0.5, *mask.size), abs=0.01)


def test_a_scene_is_drawn_over_its_image(tab, kinds):
    show(tab, kinds, "ir3d/test", "CLEVR_val_000000")
    cube = [193.1 / 480, 85.2 / 320, 286.9 / 480, 198 / 320]
    assert on_the_picture(tab, ".now path") == pytest.approx(cube, abs=0.005)
    true_centre = clevr_scene()["objects"][0]["pixel_coords"][0] / 480
    assert on_the_picture(tab, ".errors path")[0] == pytest.approx(true_centre, abs=0.005)
    assert "pixel_distance" in tab.text("#outcome")


def test_a_judges_words_stay_text(tab, kinds):
    assert show(tab, kinds, "ssrbench/existence").each(".judge", "it.textContent") == [VERDICT]


def test_several_images_are_all_shown_and_each_can_be_enlarged(tab, kinds):
    reds = [image.getpixel((0, 0))[0] for image in pictures_in(show(tab, kinds, "lab/walks", "1"), ".figures img")]
    assert reds == pytest.approx([0, 9, 18], abs=2)
    tab.click(".figures figure:last-child a")
    assert tab.each("dialog img", "it.alt") == ["Image 3"]


def test_images_and_frames_stand_where_the_question_has_them(tab, kinds):
    parts = show(tab, kinds, "lab/walks").texts(".turn .prompt > *")
    assert parts[:4] == ["Is <i>", "", "in", "<b>walk.mp4: 8 of 15 frames"]
    assert parts[4].startswith("at all?")
    photo, sheet = pictures_in(tab, "#sample img")
    assert photo.size == (200, 100)
    tiles = [sheet.crop((x * 67, y * 51, x * 67 + 64, y * 51 + 48)) for y in range(2) for x in range(4)]
    assert list(map(number_of, tiles)) == [0, 10, 20, 30, 40, 50, 60, 70]


def test_a_drawn_answer_is_shown_with_what_was_parsed_from_it(tab, tmp_path):
    write_spatialgen(tmp_path / "data", per_task=1, tasks=["counting"])
    (tmp_path / "thresholds.toml").write_text(on_few_rows("[spatialgen.counting]"))
    report = write_report(tmp_path, "report", f"replay:{tmp_path / 'data/drawn.jsonl'}")
    tab.open(report).click(".card a")
    assert f"parsed as {read_lines(report / 'samples.jsonl')[0]['truth']}" in tab.text(".read")
    assert tab.each("#sample img", "it.naturalWidth && (it.alt || it.className)") == [
        *("Image 1", "layer found", "Drawn by this model"),
    ]


def test_a_stopped_gate_says_so_and_has_no_interval(tab, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    gates = f"{write_rows(tmp_path, 'near', 150)}max_drop = 0.1\n{write_rows(tmp_path, 'far', 150)}max_truncated = 0.01"
    run(tmp_path, gates, GRADED, update=True, model_version="1")
    report = write_report(tmp_path, "report", GRADED, model_version="1", model_arg={"skill": 0.1}, early_stop=True)
    tab.open(report)
    assert tab.texts("#gates .badge") == ["fail", "unsettled"]
    proven, settled, unsettled = tab.texts(".reasons li")
    assert proven.startswith("Its accuracy is proven to miss the threshold (drop ≤ 0.1)")
    assert settled.startswith("--early-stop settled it after")
    assert unsettled.startswith("It is unsettled")
    assert len(tab.texts("#forest tbody tr")) == 2
    assert tab.each("tbody g line", "it.outerHTML") == []
    assert not any(" to " in text for text in tab.texts("tbody small"))


def test_a_partial_gate_says_why_and_doubt_that_only_warns_says_so(tab, releases):
    gates = TABLE + "max_drop = 0.1"
    releases.accept(answers(), gates)
    model = releases.recording(answers(broken=9))
    tab.open(write_report(releases.folder, "report", model, limit=60, inconclusive="warn"))
    assert tab.text("#outcome") == (
        "Exit code 0: nothing blocks the release. "
        'sphere/size_only ended inconclusive, and that does not block, since inconclusive = "warn".'
    )
    assert tab.texts(".reasons li")[-1] == "It is partial: with a limit of 60, it was asked 60 of its 198 samples."


def test_equal_scores_are_rounded_alike(tab, releases):
    releases.write_rows(releases.rows[:16])
    releases.accept(answers(13, size=16), f"{TABLE}min_samples = 16")
    tab.open(write_report(releases.folder, "report", releases.recording(answers(13, size=16))))
    assert tab.texts("#gates td:is([data-label=Score], [data-label=Baseline]) a") == ["0.812", "0.812"]


def test_a_waiver_exclusions_and_changed_data_are_shown_with_their_samples(tab, releases):
    releases.accept(answers())
    rows = [*releases.rows, sphere_row(198)]
    rows[3] = rows[3] | {"answer": "right"}
    releases.write_rows(rows)
    waiver = 'waive = { until = 2999-01-01, reason = "<b>ROB-1" }'
    (releases.folder / "thresholds.toml").write_text(
        f'{TABLE}accuracy = 0.9\nexclude = {{ 7 = "<i>blurred" }}\n{waiver}'
    )
    tab.open(write_report(releases.folder, "report", releases.recording(answers(size=199))))
    assert tab.text("#gates .badge") == "waived"
    assert tab.text("#outcome").endswith("sphere/size_only fell short under a waiver, and that does not block.")
    assert "The waiver of sphere/size_only lasts until 2999-01-01: <b>ROB-1" in tab.texts(".reasons li")
    assert tab.click("#gates a").texts("#excluded tbody :is(th, td)") == ["7", "<i>blurred"]
    assert tab.click("#counts a", "1 not compared").texts(".card .id") == ["198"]
    tab.back().click("#counts a", "1 relabelled").click(".card a")
    assert "Its label was left, and is right." in tab.text("#outcome")


def own_report(folder, rows, name="report", **options):
    """For a model whose replies are cached. It counts 2, which is a row's truth unless it has another."""
    write_lines(folder / "rows.jsonl", [{"answer": 2, **row} for row in rows])
    (folder / "thresholds.toml").write_text('[lab.walks]\nfile = "rows.jsonl"\nform = "count"')
    return write_report(folder, name, GUESSER, model_version="1", **options)


def test_every_row_is_there_and_pictures_that_the_page_lacks_load_from_beside_it(tab, releases, monkeypatch):
    monkeypatch.setattr(gallery, "MAX_THUMBNAILS", 20)
    releases.accept(answers(), TABLE + "max_drop = 0.05")
    replies = [*answers()[:140], *["right"] * 20, *answers()[160:]]
    folder = write_report(releases.folder, "report", releases.recording(replies))
    tab.open(folder, view="samples")
    assert tab.texts(".card .id")[:20] == [str(number) for number in range(140, 160)]
    assert tab.each(".card img", "it.naturalWidth && it.src.slice(0, 4)") == ["data"] * 20 + ["file"] * 28
    assert len(tab.click("#pages a", "Last").texts(".card")) == 198 - 4 * 48
    assert tab.open(folder, view="samples", slice="viewpoint=ego").text("#count") == "99 of 198 samples"

    shutil.rmtree(folder / "report-images")
    tab.open(folder, view="samples", q="60").reload()
    assert tab.texts(".card .id") == ["60", "160"]
    assert tab.texts(".absent") == ["This picture is in a file that is not beside the page."] * 2


def test_thumbnails_give_way_to_the_pages_size_and_an_earlier_runs_pictures_go(tmp_path, monkeypatch):
    write_photos(tmp_path, *(names := [f"{number}.png" for number in range(8)]))
    rows = [{"image": name, "question": "Doors?", "answer": 3 if name == "7.png" else 2} for name in names]
    whole = own_report(tmp_path, rows)
    size, (first, *others) = (whole / "report.html").stat().st_size, packed_in(whole, "pictures")
    monkeypatch.setattr(html, "MAX_MEGABYTES", (size - 4000) / 10**6)
    folder = own_report(tmp_path, rows)
    held = packed_in(folder, "pictures")
    beside = {f"report-images/{path.name}" for path in (folder / "report-images").iterdir()}
    assert first == packed_in(folder, "samples")[0]["illustrations"]["7"]["pictures"][0]["small"]
    assert first in held
    assert beside == set(others) - held.keys() != set()

    monkeypatch.undo()
    assert not (own_report(tmp_path, rows) / "report-images").exists()


def test_a_photos_metadata_stays_out_of_the_report(tmp_path):
    exif = Image.Exif()
    exif[0x0112], exif[0x010E] = 6, "taken at our lab"
    Image.new("RGB", (900, 600)).save(tmp_path / "a.jpg", exif=exif)
    (full,) = (own_report(tmp_path, [{"image": "a.jpg", "question": "Doors?"}]) / "report-images").iterdir()
    assert Image.open(full).size == (600, 900)
    assert b"our lab" not in full.read_bytes()


def test_long_replies_are_cut_before_any_row_is_left_out(releases, monkeypatch):
    monkeypatch.setattr(gallery, "MAX_THUMBNAILS", 1)
    monkeypatch.setattr(gallery, "MAX_ILLUSTRATED", 1)
    monkeypatch.setattr(packing, "MAX_UNPACKED_MEGABYTES", 0.12)
    (releases.folder / "thresholds.toml").write_text(TABLE)
    model = releases.recording([f"<think>{'hm ' * 300}</think>{reply}" for reply in answers()])
    folder = write_report(releases.folder, "report", model)
    rows = packed_in(folder, "samples")[0]["rows"]
    assert len(rows) == 198
    assert "most prompts and replies are cut to 100 characters" in packed_in(folder, "report")["left_out"]
    assert ["[...]" in str(row) for row in rows] == [False] + [True] * 197

    monkeypatch.setattr(packing, "MAX_ROWS", 40)
    folder = write_report(releases.folder, "report", model)
    assert [row[3] for row in packed_in(folder, "samples")[0]["rows"]] == [["wrong"]] * 38 + [["right"]] * 2
    assert packed_in(folder, "report")["left_out"].startswith("The page holds the 40 most telling of 198 samples.")


def test_an_image_that_cannot_be_shown_costs_no_verdict_and_a_damaged_thumbnail_is_made_again(releases):
    (releases.folder / "thresholds.toml").write_text(on_few_rows(TABLE))
    options = {"model": WATCHER, "model_version": "1", "limit": 2}
    first = packed_in(write_report(releases.folder, "first", **options), "pictures")
    for thumbnail in (kept := list(releases.folder.glob("cache/thumbnails/*/*.jpg"))):
        thumbnail.write_bytes(thumbnail.read_bytes()[:-9])
    assert len(kept) == 2
    assert packed_in(write_report(releases.folder, "second", **options), "pictures") == first

    write_parquet(releases.folder / "data/single_skill/size_only.parquet", [sphere_row(0) | {"image": b"no picture"}])
    third = write_report(releases.folder, "third", releases.recording(answers()))
    assert packed_in(third, "report")["gates"][0]["verdict"] == "measured"
    assert "is not one of JPEG" in packed_in(third, "samples")[0]["illustrations"]["0"]["note"]


def test_only_the_most_telling_videos_are_decoded_and_only_once(tmp_path, monkeypatch):
    monkeypatch.setattr(gallery, "MAX_VIDEOS", 3)
    names = [write_video(tmp_path / f"{first}.mp4", 4, first=first).name for first in range(6)]
    rows = [{"video": name, "question": "Doors?", "answer": 3 if name == "5.mp4" else 2} for name in names * 2]
    own_report(tmp_path, rows, "asked", frames=4)
    shutil.rmtree(tmp_path / "cache/thumbnails")
    decoded = count_decoding(monkeypatch)
    for name in ("first", "second"):
        folder = own_report(tmp_path, rows, name, frames=4)
        assert decoded == {"5.mp4": 1, "0.mp4": 1, "1.mp4": 1}
        assert len(packed_in(folder, "pictures")) == 3
        assert str(packed_in(folder, "samples")).count("frames are left out") == 6


@pytest.mark.skipif(not AXE.exists(), reason="the libraries are not installed: run npm ci")
def test_the_bundled_libraries_are_those_of_package_json_with_their_licences():
    published = {"preact": "preact/dist/preact.mjs", "htm": "htm/dist/htm.mjs"}
    published |= {"hooks": "preact/hooks/dist/hooks.mjs", "panzoom": "@panzoom/panzoom/dist/panzoom.es.js"}
    for name, path in published.items():
        bundled = b64decode(assets.modules()[name].partition(",")[2])
        assert bundled.endswith((AXE.parents[1] / path).read_bytes())
        assert name == "hooks" or b"WARRANT" in bundled
