"""BLINK's 19 published models as recordings, on stand-in rows: only whether each answer was right is real."""

import json

from spatialtests.benchmarks.blink import CONFIGS, VAL_ROWS
from tests.support.layouts import blink_row, write_blink, write_lines

_WITH_FOUR = ("counting", "forensic_detection", "iq_test")
OPTIONS = {
    subset: 4 if subset in _WITH_FOUR or "correspondence" in subset else 3 if "reflectance" in subset else 2
    for subset in CONFIGS
}
EVERY_SUBSET = "".join(f"[blink.{subset}]\n" for subset in CONFIGS)


def published_results(real_data):
    """By model and subset, whether each row was answered rightly."""
    models = json.loads((real_data / "blink/correct.json").read_text())["models"]
    return {
        model: {subset: [mark == "1" for mark in marks[config]] for subset, config in CONFIGS.items()}
        for model, marks in models.items()
    }


def write_stand_ins(folder):
    for subset, config in CONFIGS.items():
        choices = ("one", "two", "three", "four")[: OPTIONS[subset]]
        rows = [
            blink_row(f"{subset}_{number}", answer=f"({_letter(subset, number)})", choices=choices)
            for number in range(VAL_ROWS[config])
        ]
        write_blink(folder, subset, rows)


def recording(path, results):
    """The spec of a model with those results."""
    lines = [
        {"gate": f"blink/{subset}", "id": f"{subset}_{number}", "reply": _letter(subset, number + (not right))}
        for subset, marks in results.items()
        for number, right in enumerate(marks)
    ]
    return f"replay:{write_lines(path, lines)}"


def _letter(subset, number):
    return "ABCD"[number % OPTIONS[subset]]
