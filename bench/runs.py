"""Writes gates with their data, and times whole pytest runs."""

import multiprocessing
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

SLEEPER = "--model=python:bench.stand_ins:Sleeper"
SHARER = "--model=python:bench.stand_ins:Sharer"


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def write_choices(folder, sizes):
    """A BLINK gate of each size. Each row has a prompt and a tiny picture of its own."""
    apart(_write_choices, folder, sizes)
    return folder


def _write_choices(folder, sizes):
    from spatialtests.benchmarks.blink import CONFIGS
    from tests.support.layouts import blink_row, write_blink

    gates = dict(zip(CONFIGS, sizes, strict=False))
    for subset, size in gates.items():
        write_blink(folder, subset, [blink_row(f"{subset}_{row}", answer=f"({'AAB'[row % 3]})") for row in range(size)])
    tables = "".join(f"[blink.{subset}]\nmin_samples = {size}\n" for subset, size in gates.items())
    (folder / "thresholds.toml").write_text(f'[settings]\ndata = {{ blink = "." }}\n{tables}')


def write_photos(folder, *, count=12, size=(8000, 6000), questions=1):
    """A team's own gate on JPEGs with a camera's noise. Every other one is to be turned, as a phone stores them."""
    apart(_write_photos, folder, count, size, questions)
    return folder


def _write_photos(folder, count, size, questions):
    from PIL import ExifTags, Image

    folder.mkdir(parents=True)
    noise, lines = Image.effect_noise(size, 8), ["id,image,question,answer"]
    shades = Image.linear_gradient("L").resize(size)
    for number in range(count):
        exif = Image.Exif()
        exif[ExifTags.Base.Orientation] = 6 if number % 2 else 1
        photo = Image.merge("RGB", (shades, noise, Image.new("L", size, number)))
        photo.save(folder / f"{number}.jpg", quality=90, exif=exif)
        lines += [f"{number}-{row},{number}.jpg,Where is thing {row}?,left" for row in range(questions)]
    (folder / "photos.csv").write_text("\n".join(lines))
    table = '[lab.photos]\nfile = "photos.csv"\nform = "choice"\noptions = ["left", "right"]\n'
    (folder / "thresholds.toml").write_text(table)


def write_sphere_gates(folder):
    from bench.workloads import SPHERE, write_sphere

    write_sphere(folder / "sphere")
    tables = "".join(f'[sphere."{gate}"]\n' for gate in SPHERE.gates)
    (folder / "thresholds.toml").write_text(f'[settings]\ndata = {{ sphere = "sphere" }}\n{tables}')


def apart(function, *arguments):
    """In another process, since a child's peak memory starts at its parent's size."""
    process = multiprocessing.Process(target=function, args=arguments)
    process.start()
    process.join()
    if process.exitcode:
        sys.exit(f"{function.__name__} failed")


def pytest_in(folder, *arguments, environment=None):
    environment = {**os.environ, "PYTHONPATH": str(Path(__file__).parent.parent), **(environment or {})}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    with (folder / "output.txt").open("w") as output:
        began, command = time.perf_counter(), [sys.executable, "-m", "pytest", *arguments]
        _, status, usage = os.wait4(subprocess.Popen(command, cwd=folder, env=environment, stdout=output).pid, 0)
        seconds = time.perf_counter() - began
    if os.waitstatus_to_exitcode(status) not in (0, 5):  # The gates only measure.
        sys.exit((folder / "output.txt").read_text())
    return Cost(seconds, usage.ru_maxrss * 1024 / 1e6)
