"""Reviews one blocked release in report.html, in a real browser."""

import json

import pytest
from selenium.webdriver import ActionChains, Keys

from tests.support import browser as browsers
from tests.support.pages import COMMAND, MARKUP, ODD_ID, ODD_SITE

CUP = {"view": "sample", "of": "arm/cups", "id": "0"}

VIEWS = [
    {},
    {"view": "gate", "gate": "lab/sides"},
    {"view": "samples", "change": "became unparsed"},
    {"view": "sample", "of": "lab/sides", "id": ODD_ID},
    CUP,
    {**CUP, "zoom": "1"},
    {"view": "run"},
]


def ids(tab):
    return tab.texts(".card .id")


def test_the_exit_code_and_its_causes_are_said_in_words(tab, release):
    tab.open(release)
    assert tab.text("h1") == "FAILED"
    assert tab.text("#outcome") == (
        "Exit code 1: the release is blocked. lab/sides failed. lab/counts ended inconclusive, and that blocks."
    )
    assert "3 gates: 1 fail, 1 inconclusive, 1 measured. 1 pool: 1 pass." in tab.text("#verdict")
    drop, floor, doubt = tab.texts(".reasons li")
    assert drop == (
        "Its accuracy went from 0.833 to 0.600. That drop of 0.233 is more than the margin of 0.100. See the 30 samples"
    )
    assert floor == "Its accuracy is 0.600, below the minimum of 0.700. See the samples"
    assert doubt.startswith("Its accuracy went from 0.833 to 0.783. A drop of up to 0.129 is not ruled out, and the")


def test_the_model_and_its_settings_stand_beside_the_baselines(tab, release):
    tab.open(release).click("header a", "Run")
    assert tab.text("#command") == COMMAND
    rows = tab.each("#facts tbody tr", "[...it.cells].map(cell => cell.textContent.trim())")
    facts = {name: values for name, *values in rows}
    assert {name for name in facts if "differs" in name} == {
        "spec differs",
        "version differs",
        "max_new_tokens differs",
        "spare_thinking_budget differs",
    }
    assert facts["version differs"] == [MARKUP, "6"]
    assert facts["max_new_tokens differs"][0] == "77"
    report = json.loads((release / "report.json").read_text())
    assert facts["version of torch"] == [report["versions"]["torch"]] * 2
    assert facts["prompt"] == ["the benchmark's own"] * 2
    assert ["data_digest", *[report["gates"]["lab/sides"]["provenance"]["lab/sides"]["data_digest"]] * 2] in rows


@pytest.mark.parametrize("state", [{}, {"view": "gate", "gate": "lab/sides"}], ids=["overview", "gate"])
def test_each_count_leads_to_as_many_samples(tab, release, state):
    links = tab.open(release, **state).each("main a[href*='view=samples']", "[it.hash, it.innerText]")
    words = ((address, [word for word in text.split() if word.isdigit()]) for address, text in links)
    counts = {address: numbers[0] for address, numbers in words if numbers}
    assert len(counts) >= 10
    for address, count in counts.items():
        tab.run("location.hash = arguments[0]", address)
        assert tab.settled().text("#count") == f"{count} of 182 samples", address


def test_a_reason_leads_to_its_samples_and_back_returns(tab, release):
    tab.open(release).click(".reasons a", "See the 3 samples")
    assert ids(tab) == ["0", "1", "2"]
    tab.click(".card a")
    assert tab.text("h1") == "lab/counts 0 broke"
    assert tab.texts(".reply") == ["Baseline read as 0 0", "This model read as 8 8"]
    assert ids(tab.back()) == ["0", "1", "2"]
    assert tab.back().text("h1") == "FAILED"


def test_the_forest_plot_has_each_change_against_its_margin_and_then_the_pool(tab, release):
    tab.open(release)
    assert tab.texts("#forest tbody th") == ["lab/sides", "lab/counts", "arm/cups", "lab/pooled"]
    assert tab.each("#forest tbody .change", "!!it.querySelector('path')") == [False, False, False, True]
    row = "#forest tbody tr:first-child"
    zero, margin, point, bounds = (tab.box(f"{row} {one}") for one in (".zero", ".threshold", "circle", ".change line"))
    unit = (zero["x"] - margin["x"]) / 0.1
    drop = json.loads((release / "report.json").read_text())["gates"]["lab/sides"]["baseline"]["drops"]["accuracy"]
    drawn = [(zero["x"] - x) / unit for x in (point["x"] + point["width"] / 2, bounds["left"], bounds["right"])]
    assert drawn == pytest.approx([28 / 120, drop["high"], drop["low"]], abs=0.01)
    assert tab.texts(f"{row} td")[2:] == ["0.1", "30", "2", "6"]


def test_a_score_stands_beside_its_interval_thresholds_baseline_and_chance(tab, release):
    row = "#gates tbody tr:first-child"
    tab.open(release)
    assert tab.each(f"{row} g svg", "it.getAttribute('x')") == ["83.33%", "60.00%"]
    assert sorted(tab.each(f"{row} :is(.threshold, .chance)", "it.getAttribute('x1')")) == [
        "50.00%",
        "70.00%",
        "73.33%",
    ]
    assert "0.600 0.507 to 0.688" in tab.text(row)


def test_slices_come_worst_first_and_can_be_sorted(tab, release):
    def names():
        return [name.removeprefix("site=") for name in tab.texts("#slices tbody th")]

    tab.open(release).click("#gates a", "lab/sides")
    assert names() == [ODD_SITE, "north", "south"]
    before, now, change, _, *counts = tab.texts("#slices tbody tr:first-child td")
    assert (before[:5], now[:5]) == ("1.000", "0.250")
    assert change.replace("\N{MINUS SIGN}", "-") == "-0.750 -1.000 to -0.486"
    assert counts == ["30", "0", "40"]
    tab.click("#slices button", "Samples")
    assert names() == ["south", ODD_SITE, "north"]
    tab.click("#slices button", "Samples").reload()
    assert names() == ["north", ODD_SITE, "south"]


def test_filters_narrow_the_list_together_and_survive_a_reload(tab, release):
    tab.open(release, view="samples")
    assert tab.text("#count") == "182 samples"
    assert tab.texts("#change option")[1:] == [
        *("became unparsed (6)", "broke (35)", "fixed (2)", "reworded (1)", "same (139)"),
    ]
    assert ids(tab.choose("change", "became unparsed")) == [ODD_ID, "100", "101", "102", "103", "104"]
    assert tab.texts(".card:last-child .badge") == ["became unparsed"]
    assert ids(tab.choose("slice", f"site={ODD_SITE}")) == [ODD_ID]
    assert tab.reload().state == {"view": "samples", "change": "became unparsed", "slice": f"site={ODD_SITE}"}
    assert ids(tab) == [ODD_ID]
    assert ids(tab.choose("gate", "lab/counts")) == []
    assert ids(tab.back()) == [ODD_ID]


def test_an_exact_id_comes_first_and_results_start_at_the_top(tab, release):
    tab.open(release, view="samples", gate="lab/sides").run("scrollTo(0, 1500)")
    tab.settled().choose("result", "right")
    assert tab.run("scrollY") == 0
    assert tab.back().run("scrollY") == 1500
    tab.find("#q").send_keys("11")
    assert ids(tab.settled())[:3] == ["11", "110", "111"]
    assert tab.run("scrollY") == 0
    # Sample 5 is right, so it would otherwise come after 50 to 59, which are wrong.
    assert ids(tab.open(release, view="samples", gate="lab/counts", q="5"))[:3] == ["5", "50", "51"]
    assert ids(tab.open(release, view="samples", q="LEFT!")) == ["50"]


def test_it_can_be_worked_by_keyboard(tab, release):
    tab.open(release).open(release, view="samples", change="fixed").press("j", "j", "k", Keys.ENTER)
    assert (tab.state["id"], tab.text("#place")) == ("110", "1 of 2")
    assert tab.press(Keys.ARROW_RIGHT, Keys.ARROW_RIGHT).text("h1 .id") == "111"
    assert tab.press("k").text("h1 .id") == "110"
    assert tab.press("z").each("dialog", "it.open") == [True]
    assert tab.press(Keys.ESCAPE).each("dialog", "it.open") == []
    assert ids(tab.press(Keys.ESCAPE)) == ["110", "111"]
    assert ids(tab.press("/", "111")) == ["111"]


def test_a_picture_can_be_enlarged_and_its_layers_switched_off(tab, release):
    def colour_at(x, y, shift=0):
        box = tab.box("dialog .picture")
        return shot.getpixel((round(box["x"] + x * box["width"]) + shift, round(box["y"] + y * box["height"])))

    tab.open(release, **CUP).click("figure a")
    assert tab.each("dialog .picture > img", "it.naturalWidth") == [1000]
    shot = tab.screenshot()
    assert colour_at(0.25, 0.25) == (0x1A, 0x73, 0xFF)
    assert colour_at(0.75, 0.75, shift=10) == pytest.approx((0xFF, 0x8A, 0), abs=55)  # Under the target's tint.
    # Where the baseline pointed, the target still shows.
    assert colour_at(0.75, 0.75) == colour_at(0.72, 0.72) != colour_at(0.5, 0.5)

    tab.click("dialog [name=before]").click("dialog [name=truth]").reload()
    shot = tab.screenshot()
    assert colour_at(0.75, 0.75, shift=10) == colour_at(0.72, 0.72) == colour_at(0.5, 0.5) != colour_at(0.25, 0.25)

    width = tab.box("dialog .picture")["width"]
    tab.click("#zoom-in").press("+")
    assert tab.box("dialog .picture")["width"] > 2 * width
    assert tab.box("dialog .now circle")["width"] == pytest.approx(8, abs=0.5)
    left = tab.box("dialog .picture")["x"]
    ActionChains(tab.browser, duration=0).drag_and_drop_by_offset(tab.find(".stage"), 50, 0).perform()
    assert tab.settled().box("dialog .picture")["x"] == pytest.approx(left + 50, abs=2)


def test_a_point_off_the_image_is_marked_at_the_edge(tab, release):
    tab.open(release, **CUP | {"id": "1"})
    picture, arrow = tab.box(".picture"), tab.box(".off.now path")
    assert arrow["right"] == pytest.approx(picture["right"], abs=1)
    assert arrow["y"] + arrow["height"] / 2 == pytest.approx(picture["y"] + picture["height"] / 2, abs=1)
    assert tab.text(".off-image").startswith("This model: 1 place off the image")


def test_nothing_is_fetched_and_markup_stays_text_in_the_address_too(tab, release):
    browsers.requested_urls(tab.browser)
    tab.open(release, view="samples", change="broke").reload().click(".card a").reload()
    assert tab.state["id"] == tab.text("h1 .id") == ODD_ID
    prompt, before, now = tab.each("#sample pre", "it.textContent")
    assert prompt.startswith(MARKUP)
    assert (before, now) == ("left", MARKUP + r"\x1b[2J\x00")
    assert tab.text("#outcome a") == f"site={ODD_SITE}"
    hostile = dict.fromkeys(
        ("gate", "only", "subset", "slice", "q", "of", "id", "page", "sort", "zoom", "hide"), MARKUP
    )
    names = ({"view": view, **hostile} for view in ("gate", "samples", "sample", "constructor", MARKUP))
    for state in (*VIEWS, *names):
        assert tab.open(release, **state).text("h1")
        assert tab.each("[onerror], main script, img:not(.picture img)", "it.outerHTML") == []
        assert tab.browser.title.startswith("spatialtests: FAILED")
    fetched = {url.partition("#")[0] for url in browsers.requested_urls(tab.browser) if not url.startswith("data:")}
    assert all(url.startswith(f"{release.as_uri()}/report") for url in fetched)


@pytest.mark.parametrize("width", [360, 961, 1024])
def test_every_view_fits_and_the_first_screen_has_a_score(tab, release, width):
    tab.resize(width, 640)
    for state in VIEWS:
        assert tab.open(release, **state).run("document.body.scrollWidth - document.body.clientWidth") == 0, state
    assert tab.open(release).box("#gates td b")["bottom"] < 640


@pytest.mark.skipif(not browsers.AXE.exists(), reason="axe is not installed: run npm ci")
@pytest.mark.parametrize(("scheme", "width"), [("light", 1280), ("dark", 360)])
def test_axe_finds_nothing(tab, release, scheme, width):
    tab.prefer(scheme)
    tab.resize(width)
    for state in VIEWS:
        assert tab.open(release, **state).violations() == [], state
