"""Measures report.html for a run of 100,000 samples with a baseline: its size, and its speed in Chromium.

    python -m bench.large_report [--samples=N] [--words=N]

The scores are invented, so that no time goes into asking and reading. From there on, the verdict and the page are made
as in a run. Every prompt and reply is another, of random words, and the samples share 1,000 photos of 640 x 480.
"""

import argparse
import os
import random
import statistics
import string
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

from spatialtests.answers.count import Count
from spatialtests.answers.form import Reading
from spatialtests.answers.sample import Question, Sample, Score
from spatialtests.core.images import LazyImage
from spatialtests.core.records import Reply
from spatialtests.core.run_dir import RunDir
from spatialtests.gating.changes import Baseline
from spatialtests.gating.thresholds import load_thresholds
from spatialtests.gating.verdict import evaluate
from spatialtests.reporting.page.gallery import GalleryBuilder
from spatialtests.reporting.page.html import page
from spatialtests.reporting.report import Report, exit_code_for
from spatialtests.reporting.result_store import ResultStore
from spatialtests.running.provenance import Provenance
from tests.support.browser import Tab, chromium

PHOTOS, REPEATS = 1000, 3

# Each waits until the frame after next, by when the browser has laid the page out and painted it.
TIME_THE_OPENING = """
const [done] = arguments, painted = () => requestAnimationFrame(() => done(performance.now()));
const check = () => requestAnimationFrame(document.querySelector(".card") ? painted : check);
check();
"""
TIME_A_FILTER = """
const [name, value, done] = arguments, began = performance.now(), field = document.getElementById(name);
field.value = value;
field.dispatchEvent(new Event(name === "q" ? "input" : "change", {bubbles: true}));
requestAnimationFrame(() => requestAnimationFrame(() => done(performance.now() - began)));
"""
FILTERS = [("change", "broke"), ("slice", "viewpoint=ego"), ("gate", "sphere/size_only"), ("q", "7"), ("q", "no such")]


def write_photos(folder):
    rng = np.random.default_rng(0)
    for number in range(PHOTOS):
        photo = Image.fromarray(rng.integers(0, 256, (60, 80, 3), dtype=np.uint8)).resize((640, 480))
        photo.save(path := folder / f"{number}.jpg")
        yield LazyImage.from_file(path)


def invented_scores(photos, size, words):
    """The baseline's scores and the model's. One sample in ten flips."""
    rng, form = random.Random(0), Count()
    vocabulary = ["".join(rng.choices(string.ascii_lowercase, k=rng.randint(2, 9))) for _ in range(2000)]

    def text():
        return " ".join(rng.choices(vocabulary, k=words))

    def scored(sample, is_right):
        answer = sample.truth + (not is_right)
        return Score(sample, (Reading(Reply(f"{text()}: {answer}"), answer, "answered"),), float(is_right))

    before, now = [], []
    for number in range(size):
        question, slices = Question(f"{text()}?", (photos[number % PHOTOS],), form), {"viewpoint": "ego"}
        sample = Sample(str(number), (question,), number % 5, str(number % PHOTOS), slices if number % 2 else {})
        was_right = rng.random() < 0.8
        before.append(scored(sample, was_right))
        now.append(scored(sample, was_right != (rng.random() < 0.1)))
    return before, now


def write_page(folder, size, words):
    """Returns the seconds of CPU time that the page took to make."""
    (folder / "thresholds.toml").write_text("[sphere.size_only]\nmax_drop = 0.02\n")
    (gate,) = load_thresholds(folder / "thresholds.toml").gates.values()
    before, now = invented_scores(list(write_photos(folder)), size, words)
    result = evaluate(gate, {gate.subset: now}, total=size, baseline=Baseline("old", {gate.subset: before}))
    numbers = dict.fromkeys(("prompt_version", "reader_version", "scorer_version", "max_new_tokens"), 1)
    asked = Provenance(data_origin="", data_revision=None, data_digest="", limit=None, model_settings={}, **numbers)
    result = result.model_copy(update={"provenance": {gate.name: asked}})
    run = {"model": {"spec": "new", "backend": "replay"}, "thresholds": "", "asked": 0, "reused": 0, "not_run": []}
    report = Report(exit_code=exit_code_for([result]), gates={gate.name: result}, **run)
    with RunDir.create() as run_dir:
        began, store = time.process_time(), ResultStore(run_dir)
        builder = GalleryBuilder([gate], run_folder=run_dir.folder, cache=folder / "cache")
        store.galleries.put(builder.gallery(gate.tasks[0], result, now, before), gate.name)
        store.counted.put({gate.name: [score.sample.id for score in now]}, gate.name)
        (folder / "report.html").write_text(page(report, store).html, encoding="utf-8")
        return time.process_time() - began


def cpu_time(browser):
    """The seconds that the page's thread has worked. A busy machine changes those less than the time on the clock."""
    browser.execute_cdp_cmd("Performance.enable", {})
    metrics = browser.execute_cdp_cmd("Performance.getMetrics", {})["metrics"]
    return next(metric["value"] for metric in metrics if metric["name"] == "ThreadTime")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--samples", type=int, default=100_000)
    parser.add_argument("--words", type=int, default=12, help="in each prompt and each reply")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        making = write_page(folder := Path(name), options.samples, options.words)
        print(f"page: {(folder / 'report.html').stat().st_size / 1e6:.1f} MB, made in {making:.0f} s of CPU time")
        with chromium(logs=False) as browser:
            tab, openings = Tab(browser), []
            for _ in range(REPEATS):
                browser.get("about:blank")
                browser.get((folder / "report.html").as_uri())
                openings.append(browser.execute_async_script(TIME_THE_OPENING) / 1000)
            print(f"usable after {statistics.median(openings):.2f} s, and at worst {max(openings):.2f} s")
            for field, value in FILTERS:
                times, work = [], []
                for _ in range(REPEATS):
                    tab.open(folder, view="samples")
                    began = cpu_time(browser)
                    times.append(browser.execute_async_script(TIME_A_FILTER, field, value))
                    work.append(cpu_time(browser) - began)
                took = f"{statistics.median(times):.0f} ms, and at worst {max(times):.0f} ms"
                print(f"{field}={value}: {tab.text('#count')} in {took} ({1000 * max(work):.0f} ms of CPU time)")
            print(*tab.texts("#left-out"), f"load average: {os.getloadavg()[0]:.1f}", sep="\n")


if __name__ == "__main__":
    main()
