"""Invented rows of the multiple-choice benchmarks, and the kinds of file that they come in."""

import base64
import csv
import struct

import pyarrow
import pyarrow.parquet

from spatialtests.benchmarks.definition import Source
from tests.support.layouts import picture

LETTER_ONLY = "Please answer directly with only the letter of the correct option and nothing else."


def cell(name):
    """`picture(name)` as the hub stores an image."""
    return {"bytes": picture(name), "path": None}


def in_base64(content):
    return base64.b64encode(content).decode()


def contents(question):
    """The file of each of a question's images."""
    return [image.source() for image in question.images]


def samples_of(benchmark, subset, folder):
    return benchmark.load(subset, Source(folder)).samples


def write_table(path, rows, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), path, **options)
    return path


def write_test_split(folder, rows):
    return write_table(folder / "data/test-00000-of-00001.parquet", rows)


def write_tsv(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]), delimiter="\t")
        writer.writeheader()
        writer.writerows(rows)
    return path


def write_tfrecord(path, rows):
    """Each row maps a feature's name to a list of bytes or of whole numbers. Nothing reads the checksums."""

    def varint(number):
        return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)

    def field(number, content):
        return varint(number << 3 | 2) + varint(len(content)) + content

    def feature(values):
        if values and isinstance(values[0], bytes):
            return field(1, b"".join(field(1, value) for value in values))
        return field(3, field(1, b"".join(map(varint, values))) if values else b"")

    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        for row in rows:
            entries = (field(1, field(1, name.encode()) + field(2, feature(values))) for name, values in row.items())
            example = field(1, b"".join(entries))
            file.write(struct.pack("<QI", len(example), 0) + example + bytes(4))
    return path


def erqa_row(number, question="Which way? Choices: A. Left. B. Right.", photos=None, **columns):
    return {
        "question_id": f"ERQA_{number}",
        "question": f"{question} {LETTER_ONLY}",
        "question_type": "Multi-view Reasoning",
        "answer": "B",
        "visual_indices": [],
        "images": list(map(cell, photos or [number])),
        **columns,
    }


def sat_row(number, answers=("left", "right"), **columns):
    return {
        "image_bytes": [picture(number)],
        "question": "which way is the door?",
        "answers": list(answers),
        "question_type": "goal_aim",
        "correct_answer": answers[0],
        **columns,
    }


def threedsr_row(index, options=("the cup", "the lamp"), **columns):
    return {
        "index": index,
        "question": "Which is higher?",
        **dict(zip("ABCD", [*options, None, None], strict=False)),
        "answer": "B",
        "category": "height_higher",
        **columns,
    }
