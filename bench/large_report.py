"""Compares two recordings of 30,000 samples, and times the run and its page in Chromium.

    python -m bench.large_report

The rows are invented, in RefCOCO's layout: ten expressions on each of 3,000 different 640 x 480 JPEGs.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

from tests.support.browser import chromium
from tests.support.layouts import encoded, refcoco_row, write_lines, write_parquet

PHOTOS, EXPRESSIONS = 3000, 10
HIT, MISS = "(0.2, 0.15)", "(0.9, 0.9)"
# Until the frame after next, by when the browser has laid the page out and painted it.
TIME_A_FILTER = """
const [done] = arguments, began = performance.now(), select = document.getElementById("change");
select.value = "fixed";
select.dispatchEvent(new Event("change", {bubbles: true}));
requestAnimationFrame(() => requestAnimationFrame(() => done(performance.now() - began)));
"""


def write_inputs(folder):
    rng, rows = np.random.default_rng(0), []
    for number in range(PHOTOS):
        photo = Image.fromarray(rng.integers(0, 256, (60, 80, 3), dtype=np.uint8)).resize((640, 480))
        rows.append(refcoco_row(number, [f"dog {n}" for n in range(EXPRESSIONS)], image=encoded(photo, "JPEG")))
    write_parquet(folder / "data/val-00000-of-00001.parquet", rows, row_group_size=100)
    ids = [f"{number}/{n}" for number in range(PHOTOS) for n in range(EXPRESSIONS)]
    old = rng.random(len(ids)) < 0.8
    for name, hits in (("old", old), ("new", old ^ (rng.random(len(ids)) < 0.1))):
        pairs = zip(ids, hits, strict=True)
        write_lines(
            folder / name, ({"gate": "refcoco/val", "id": one, "reply": (MISS, HIT)[int(hit)]} for one, hit in pairs)
        )
    (folder / "thresholds.toml").write_text("[refcoco.val]\nmax_drop = 0.02\nmin_samples = 1\n")


def timed_run(folder, *arguments, expected):
    began = time.monotonic()
    command = [sys.executable, "-m", "pytest", "-q", "--tb=no", "--data=refcoco=.", *arguments]
    if subprocess.run(command, cwd=folder).returncode != expected:
        sys.exit(f"The run should have exited with {expected}.")
    return time.monotonic() - began


def main():
    with tempfile.TemporaryDirectory() as name, chromium() as browser:
        write_inputs(folder := Path(name))
        timed_run(folder, "--model=replay:old", "--snapshot-update", expected=0)
        seconds = timed_run(folder, "--model=replay:new", expected=1)
        page = folder / "spatialtests-report/report.html"
        began = time.monotonic()
        browser.get(page.as_uri())
        opening = time.monotonic() - began
        filtering = browser.execute_async_script(TIME_A_FILTER)
        print(browser.find_element("id", "extent").text)
        megabytes = page.stat().st_size / 1e6
    print(f"run {seconds:.0f} s; page {megabytes:.0f} MB, opens in {opening:.1f} s, filters in {filtering:.0f} ms")


if __name__ == "__main__":
    main()
