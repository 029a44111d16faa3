"""Writes invented rows in the layouts of Where2Place, RoboAfford, Point-Bench, Q-Spatial and VSI-Bench."""

import csv
import json
import zipfile

import pyarrow
import pyarrow.parquet

from spatialtests.benchmarks.pointing import SEVERAL_POINTS
from tests.support.layouts import QUARTER, SHEET_SIZE, encoded, mask_of, picture, write_lines, write_parquet
from tests.support.videos import write_video

HIT, MISS = "(0.75, 0.75)", "(0.25, 0.25)"
"""Points inside and outside QUARTER."""


def write_file(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)


def zip_up(folder, *, remove=True):
    """Pack a folder into a zip beside it, whose members begin with the folder's name."""
    with zipfile.ZipFile(folder.with_suffix(".zip"), "w") as archive:
        for path in sorted(path for path in folder.rglob("*") if path.is_file()):
            archive.write(path, path.relative_to(folder.parent))
            if remove:
                path.unlink()
    return folder.with_suffix(".zip")


def where2place_row(number, *, box=QUARTER, category="seen"):
    return {
        "question_id": number,
        "image": picture(number, SHEET_SIZE),
        "mask": encoded(mask_of(box, SHEET_SIZE), "JPEG"),
        "question": f"Find room beside cup {number}.",
        "question_type": category,
    }


def write_where2place_raw(folder, rows):
    lines = []
    for row in rows:
        name = f"{row['question_id']:02}.jpg"
        write_file(folder / "images" / name, row["image"])
        write_file(folder / "masks" / name, row["mask"])
        text = f"{row['question']} {SEVERAL_POINTS}"
        lines.append({"question_id": row["question_id"], "image": name, "text": text, "category": row["question_type"]})
    write_lines(folder / "point_questions.jsonl", lines)
    write_lines(folder / "bbox_questions.jsonl", [{**line, "text": "Another task."} for line in lines])


def q_spatial_row(number, value=50, unit="centimeter"):
    return {
        "question": f"How far is cup {number} from the lamp?",
        "answer_value": value,
        "answer_unit": unit,
        "question_type": "horizontal_distance",
        "image_path": f"QSpatial_plus/{number}.jpeg",
        "image": picture(number, SHEET_SIZE),
    }


def write_q_spatial(folder, rows):
    path = folder / "data/QSpatial_plus-00000-of-00001.parquet"
    write_parquet(path, [{key: cell for key, cell in row.items() if key != "image_path"} for row in rows])
    table = pyarrow.parquet.read_table(path).append_column("image_path", [[row["image_path"] for row in rows]])
    pyarrow.parquet.write_table(table, path)


_REQUESTS = {
    "object affordance": "Which part of jug {} pours?",
    "object reference": "Mark jug {} in the image.",
    "spatial affordance": "Find room beside jug {}.",
}


def roboafford_row(number, category, *, box=QUARTER):
    kind, suffix = ("JPEG", "jpg") if category == "spatial affordance" else ("PNG", "png")
    return {
        "category": category,
        "question": f"{_REQUESTS[category].format(number)} {SEVERAL_POINTS}",
        "img": (f"{number:02}.jpg", picture(number, SHEET_SIZE)),
        "mask": (f"{category.replace(' ', '_')}_{number}.{suffix}", encoded(mask_of(box, SHEET_SIZE), kind)),
    }


def write_roboafford(folder, rows, name="annotations_normxy.json"):
    for row in rows:
        write_file(folder / "images" / row["img"][0], row["img"][1])
        write_file(folder / "masks" / row["mask"][0], row["mask"][1])
    records = [{**row, "img": row["img"][0], "mask": row["mask"][0], "answer": [[[0.1, 0.2]]]} for row in rows]
    (folder / name).write_text(json.dumps(records))


def write_roboafford_copy(folder, rows, *, named=True):
    """The hub's copy, which has no category. Its cells may or may not keep their files' names."""

    def cell(name, content):
        return {"bytes": content, "path": name if named else None}

    records = [{"image": cell(*row["img"]), "question": row["question"], "mask": cell(*row["mask"])} for row in rows]
    (folder / "data").mkdir(parents=True, exist_ok=True)
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(records), folder / "data/test-00000-of-00001.parquet")


def point_bench_row(name, category, **keys):
    return {
        "image_filename": f"{name}.png",
        "mask_filename": f"{name}_mask.png",
        "user_input": f"Point to the {name}.",
        "category": category,
        **keys,
    }


def write_point_bench_pictures(folder, rows, *, zipped=False, stored_as=str):
    """Every mask is QUARTER, unless its row has a `box`. `stored_as` respells the files' names."""
    images, masks = (folder / f"{'selected_' * zipped}{kind}" for kind in ("images", "masks"))
    for row in rows:
        name = row["image_filename"]
        write_file(images / row["category"] / stored_as(name), picture(name, SHEET_SIZE))
        write_file(masks / stored_as(row["mask_filename"]), encoded(mask_of(row.get("box", QUARTER), SHEET_SIZE)))
    if zipped:
        zip_up(images)
        zip_up(masks)


def write_point_bench(folder, rows, **options):
    write_point_bench_pictures(folder, rows, **options)
    (folder / "data.json").write_text(json.dumps(rows))
    with (folder / "pixmo_metadata.csv").open("w", newline="", encoding="utf-8") as file:
        lines = [(row["image_filename"], "", "thing", '[{"x": 12.345, "y": 80}]') for row in rows]
        csv.writer(file).writerows([("image_filename", "image_url", "label", "points"), *lines])


def vsi_row(number, kind, truth, *, options=None, scene="0042", dataset="arkitscenes", pruned=False):
    return {
        "id": number,
        "dataset": dataset,
        "scene_name": scene,
        "question_type": kind,
        "question": f"What of thing {number}?",
        "ground_truth": truth,
        "options": options and [f"{letter}. {text}" for letter, text in zip("ABCD", options, strict=False)],
        "pruned": pruned,
    }


def write_vsi_videos(folder, rows, *, zipped=False, twice=False):
    """A video of its own for each scene. With `twice`, each source's folder lies in another of its name."""
    scenes = sorted({(row["dataset"], row["scene_name"]) for row in rows})
    for number, (dataset, scene) in enumerate(scenes):
        write_video(folder / dataset / (dataset if twice else "") / f"{scene}.mp4", 32, first=number, size=(20, 16))
    for dataset in {dataset for dataset, _ in scenes} if zipped else ():
        zip_up(folder / dataset)


def write_vsi(folder, rows, **options):
    """The hub's files, which hold every row twice."""
    write_vsi_videos(folder, rows, **options)
    for name, pruned in (("debiased", False), ("pruned", True)):
        if part := [row for row in rows if row["pruned"] == pruned]:
            write_parquet(folder / f"test_{name}.parquet", part)
    write_lines(folder / "test.jsonl", [{key: row[key] for key in row if key != "pruned"} for row in rows])
    (folder / "pruned_ids.txt").write_text("".join(f"{row['id']}\n" for row in rows if row["pruned"]))
