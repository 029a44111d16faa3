"""Writes invented rows in each benchmark's real file layout."""

import io
import json
import zipfile
import zlib

import numpy as np
import pyarrow
import pyarrow.parquet
from PIL import Image

from spatialtests.benchmarks.blink import CONFIGS

IMAGE_CELL = pyarrow.struct([("bytes", pyarrow.binary()), ("path", pyarrow.string())])


def encoded(image, kind="PNG", **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def picture(name, size=(24, 16)):
    """A small PNG whose colour follows from `name`."""
    return encoded(Image.new("RGB", size, tuple(zlib.crc32(str(name).encode()).to_bytes(4, "big")[:3])))


def mask_of(box, size):
    """A grey picture that is white in a box of pixels."""
    mask = Image.new("L", size)
    mask.paste(255, box)
    return mask


def ramp(size, *, top=1000, bottom=60_000):
    """A 16-bit depth map that grows downwards."""
    column = np.linspace(top, bottom, size[1]).astype(np.uint16)
    return Image.fromarray(np.repeat(column[:, None], size[0], axis=1))


def write_parquet(path, rows, **options):
    """Bytes become the hub's image cells."""
    columns = {}
    for name in rows[0]:
        values = [row[name] for row in rows]
        if name.startswith("image") or name in ("img", "rgb", "mask", "depth_image"):
            values = pyarrow.array([value and {"bytes": value, "path": None} for value in values], IMAGE_CELL)
        columns[name] = values
    path.parent.mkdir(parents=True, exist_ok=True)
    pyarrow.parquet.write_table(pyarrow.table(columns), path, **options)
    return path


def write_lines(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def write_zip(path, files, **options):
    """`files` maps each member's name to its text or bytes."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path, "w", **options) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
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


QUARTER, SHEET_SIZE = (100, 50, 200, 100), (200, 100)
"""The bottom right quarter of a 200 x 100 image."""


def refspatial_row(number, *, box=QUARTER, size=SHEET_SIZE, step=1, **columns):
    return {
        "id": number,
        "image": picture(number, size),
        "mask": encoded(mask_of(box, size)),
        "object": f"cup {number}",
        "prompt": f"Please point out cup {number}.",
        "suffix": "Give a list of tuples.",
        "step": step,
        **columns,
    }


def robospatial_row(number, category="context", *, box=QUARTER, size=SHEET_SIZE, **columns):
    pointing = category == "context"
    instruction = "Your answer should be formatted as a list of tuples." if pointing else "Answer yes or no."
    return {
        "category": category,
        "question": f"{'Pinpoint the space by' if pointing else 'Is the lamp left of'} mug {number}. {instruction}",
        "answer": "[(0.1, 0.1), (0.3, 0.3), (0.1, 0.3), (0.3, 0.1)]" if pointing else "Yes",
        "img": picture((category, number), size),
        "depth_image": encoded(ramp((size[0] // 4, size[1] // 4))),
        "mask": encoded(mask_of(box, size)) if pointing else None,
        **columns,
    }


def refcoco_row(number, expressions=("left dog",), *, bbox=(100.0, 50.0, 80.0, 40.0), size=SHEET_SIZE, **columns):
    return {
        "question_id": "512345",
        "image": columns.get("image") or picture(number, size),
        "question": "Please carefully observe the area circled in the image and come up with a caption.",
        "answer": list(expressions),
        "segmentation": [41.0, 62.0] * 25,
        "bbox": list(bbox),
        "iscrowd": 0,
        "file_name": f"COCO_train2014_{number:012}_0.jpg",
        **columns,
    }


def write_split(folder, split, rows, shard="00000-of-00001"):
    """The hub's layout for RefSpatial, RoboSpatial and RefCOCO."""
    return write_parquet(folder / "data" / f"{split}-{shard}.parquet", rows)


def _with_files(folder, row, paths):
    for column, path in paths.items():
        if row[column]:
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(row[column])
    return {**row, **{column: row[column] and path for column, path in paths.items()}}


def write_refspatial_raw(folder, split, rows):
    folder, records = folder / split.capitalize(), []
    for row in rows:
        record = _with_files(folder, row, {column: f"{column}/{row['id']}.png" for column in ("image", "mask")})
        record["rgb_path"], record["mask_path"] = record.pop("image"), record.pop("mask")
        records.append({**record, "category": split})
    (folder / "question.json").write_text(json.dumps(records))


def write_robospatial_raw(folder, rows):
    prefixes = {"img": "img", "depth_image": "depth", "mask": "mask"}
    records = [
        _with_files(folder, row, {one: f"images/{name}_{row['category']}_{n}.png" for one, name in prefixes.items()})
        for n, row in enumerate(rows)
    ]
    (folder / "annotations.json").write_text(json.dumps(records))
