"""Writes invented rows in each benchmark's real file layout."""

import io
import json
import zlib

import pyarrow
import pyarrow.parquet
from PIL import Image

from spatialtests.benchmarks.blink import CONFIGS

IMAGE_CELL = pyarrow.struct([("bytes", pyarrow.binary()), ("path", pyarrow.string())])


def picture(name):
    """A small PNG whose colour follows from `name`."""
    file = io.BytesIO()
    Image.new("RGB", (24, 16), tuple(zlib.crc32(str(name).encode()).to_bytes(4, "big")[:3])).save(file, "PNG")
    return file.getvalue()


def write_parquet(path, rows, **options):
    """Bytes in a column named `image...` become the hub's image cells."""
    columns = {}
    for name in rows[0]:
        values = [row[name] for row in rows]
        if name.startswith("image"):
            values = pyarrow.array([value and {"bytes": value, "path": None} for value in values], IMAGE_CELL)
        columns[name] = values
    path.parent.mkdir(parents=True, exist_ok=True)
    pyarrow.parquet.write_table(pyarrow.table(columns), path, **options)
    return path


def write_lines(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def read_lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def lettered(question, choices):
    return "\n".join([question, *(f"({letter}) {text}" for letter, text in zip("ABCDEF", choices, strict=False))])


def blink_row(idx, *, answer="(A)", images=None, prompt=None, choices=("yes", "no")):
    images = [*(images or [picture(idx)]), None, None, None]
    return {
        "idx": idx,
        "question": "Is it so?",
        "sub_task": "Invented",
        **{f"image_{number + 1}": images[number] for number in range(4)},
        "choices": list(choices),
        "answer": answer,
        "prompt": prompt or lettered(f"Is it so in {idx}?", choices),
        "explanation": "SECRET",
    }


def write_blink(folder, subset, rows):
    return write_parquet(folder / CONFIGS[subset] / "val-00000-of-00001.parquet", rows)


def sphere_row(question_id, *, options=("left", "right"), answer="left", photo=None, viewpoint="allo"):
    return {
        "question_id": str(question_id),
        "question": f"Where is thing {question_id}?",
        "option": options and list(options),
        "answer": answer,
        "metadata": {
            "viewpoint": viewpoint,
            "format": "pos" if options else "num",
            "source_dataset": "coco_test2017",
            "source_img_id": str(photo or zlib.crc32(str(question_id).encode())),
        },
    }


def with_photos(rows):
    return [{**row, "image": picture(row["metadata"]["source_img_id"])} for row in rows]


def write_sphere(folder, subset, rows):
    return write_parquet(folder / "single_skill" / f"{subset}.parquet", with_photos(rows))


def write_sphere_photos(folder, rows):
    folder.mkdir(parents=True, exist_ok=True)
    for photo in {row["metadata"]["source_img_id"] for row in rows}:
        (folder / f"{photo:0>12}.jpg").write_bytes(picture(photo))


def cv_bench_row(idx, task, source, *, photo=None):
    choices = ["2", "0", "3", "1", "5", "4"] if task == "Count" else ["left", "right"]
    return {
        "idx": idx,
        "type": "3D" if source == "Omni3D" else "2D",
        "task": task,
        "image": picture((source, idx)),
        "question": "Which is it?",
        "choices": choices,
        "answer": "(F)" if task == "Count" else "(B)",
        "prompt": lettered("Which is it?", choices),
        "filename": f"img/{task.lower()}/{source}_{idx}.png",
        "source": source,
        "source_filename": f"{photo or idx}.jpg",
        "bbox": None,
    }
