"""The real BLINK rows and recordings in the test data folder."""

import re
from collections import defaultdict

from tests.support.layouts import blink_row, read_lines, write_blink


def subset_of(idx):
    return idx.removeprefix("val_").rpartition("_")[0].lower().replace("-", "_")


def real_rows(real_data):
    return read_lines(real_data / "blink/rows.jsonl")


def options_in(prompt):
    return tuple(re.findall(r"^\([A-D]\) (.*)$", prompt, re.MULTILINE))


def write_by_subset(folder, rows):
    subsets = defaultdict(list)
    for row in rows:
        subsets[subset_of(row["idx"])].append(row)
    for subset, part in subsets.items():
        write_blink(folder, subset, part)
    return list(subsets)


def write_rows_with_photos(real_data, folder):
    rows = [
        blink_row(
            row["idx"],
            answer=row["answer"],
            prompt=row["prompt"],
            choices=options_in(row["prompt"]),
            images=[(real_data / "blink" / name).read_bytes() for name in row["images"]],
        )
        for row in real_rows(real_data)
        if row["images"]
    ]
    return write_by_subset(folder, rows)
