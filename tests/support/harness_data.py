"""Invented rows of the benchmarks that other harnesses have too. lmms-eval wrote fixtures/lmms-eval from them."""

from typing import NamedTuple

import pyarrow
import pyarrow.parquet

from tests.support.layouts import (
    blink_row,
    cv_bench_row,
    lettered,
    picture,
    refcoco_row,
    refspatial_row,
    robospatial_row,
)

THINGS = ("mug", "lamp", "chair", "plant", "kettle", "clock")

SIDES = ["left", "right", "front", "back"]


class Table(NamedTuple):
    """One split of a benchmark, and the file that holds it in a local copy."""

    benchmark: str
    file: str
    rows: list


def _lines(options):
    return "\n".join(f"{letter}. {option}" for letter, option in zip("ABCD", options, strict=False))


def _blink_depth(number):
    """As in BLINK, every row has the same words."""
    choices = ("A is closer", "B is closer")
    prompt = lettered("Two points are circled. Which is closer?\nSelect from the following choices.", choices)
    return blink_row(f"val_Relative_Depth_{number}", answer=f"({'AABAB'[number - 1]})", prompt=prompt, choices=choices)


def _blink_counting(number, thing):
    question, choices = f"How many {thing}s are there?", ("2", "0", "1", "3")
    row = blink_row(f"val_Counting_{number}", answer=f"({'ABCD'[number % 4]})", choices=choices)
    return row | {"question": question, "prompt": lettered(question, choices)}


def _erqa(number, thing, kind):
    question = f"Should the gripper open over the {thing}? Choices: A. No. B. Yes. Please answer directly with only "
    return {
        "question_id": f"ERQA_{number}",
        "question": question + "the letter of the correct option and nothing else.",
        "question_type": kind,
        "answer": "AB"[number % 2],
        "visual_indices": [0],
        "images": [picture(thing)],
    }


def _embspatial(number, thing):
    return {
        "question_id": f"mp3d_{number}",
        "data_source": "mp3d",
        "relation": ("left", "close")[number % 2],
        "question": f"Where is the {thing}?",
        "answer_options": SIDES,
        "answer": number,
        "image": picture(thing),
    }


def _viewspatial(number, thing):
    return {
        "question_type": "Camera perspective - Relative Direction",
        "question": f"Where is the {thing} from here?",
        "choices": _lines(SIDES),
        "answer": "B. right",
        "images": [picture(number)],
    }


def _threedsr(qid, thing, options, answer):
    cells = dict(zip("ABCD", [*options, None, None], strict=False))
    question = f"Is the {thing} above the desk?"
    row = {"index": qid, "qid": qid, "question": question, **cells, "answer": answer, "category": "location_above"}
    return row | {"image": picture(thing)}


def _mindcube(number, thing):
    question = f"From these views, what is behind the {thing}? A. Door B. Window C. Wall"
    return {
        "id": f"among_group{number}_q1",
        "question": question,
        "input_prompt": f"[Task]\nAnswer as in 'A. Above B. Under C. Front D. Behind'.\n[Question]\n{question}",
        "gt_answer": "ABC"[number],
        "grounded_output": f"<answer>{('A. Door', 'B. Window', 'C. Wall')[number]}</answer>",
        "images": [picture(thing), picture(number)],
    }


def _mmsi(number, thing):
    return {
        "id": number,
        "question_type": "Motion (Obj.)",
        "question": f"Which way did the {thing} move?\nOptions: A: Left, B: Right, C: Up, D: Down",
        "answer": "ABCD"[number],
        "images": [picture(thing), picture(number)],
    }


def _omnispatial(number, thing):
    kind = {"task_type": "Perspective_Taking", "sub_task_type": "Egocentric"}
    question = {"question": f"On which side is the {thing}?", "options": SIDES, "answer": number}
    return {"id": f"{number}_0", **kind, **question, "image": picture(thing)}


def _sat(thing, answers):
    return {
        "question": f"Did the {thing} move?",
        "question_type": "obj_movement",
        "answers": answers,
        "correct_answer": "it moved",
        "correct_answer_idx": answers.index("it moved"),
        "image_bytes": [picture(thing)],
    }


def _vsi(number, kind, question, truth, options=None):
    room = {"dataset": "scannet", "scene_name": "room"}
    return {
        "id": number,
        **room,
        "question_type": kind,
        "question": question,
        "ground_truth": truth,
        "options": options,
    }


def _where2place(number, thing):
    row = refspatial_row(number)
    question = f"Find free space beside the {thing}."
    return {"question_id": number, "image": row["image"], "mask": row["mask"], "question": question}


_BY_LETTER = "Please answer directly with only the letter of the correct option and nothing else."

_BY_WORD = "Please answer directly with a single word or number."

_VSI_OPTIONS = ["A. left", "B. right"]

TABLES = {
    "blink_counting": Table(
        "blink", "Counting/val.parquet", [_blink_counting(n, thing) for n, thing in enumerate(THINGS, start=1)]
    ),
    "blink_relative_depth": Table("blink", "Relative_Depth/val.parquet", [_blink_depth(n) for n in range(1, 6)]),
    "cv_bench_2d": Table(
        "cv_bench", "test_2d.parquet", [cv_bench_row(n, ("Count", "Relation")[n % 2], "COCO") for n in range(4)]
    ),
    "erqa": Table("erqa", "test.parquet", [_erqa(1, "mug", "Action Reasoning"), _erqa(2, "lamp", "Other")]),
    "embspatial": Table("embspatial", "test.parquet", [_embspatial(*pair) for pair in enumerate(THINGS[:3])]),
    "viewspatial": Table("viewspatial", "test.parquet", [_viewspatial(*pair) for pair in enumerate([*THINGS, "mug"])]),
    "realworldqa": Table(
        "realworldqa",
        "test.parquet",
        [
            {"image": picture(0), "question": f"Which lane is free?\n{_lines(SIDES[:2])}\n{_BY_LETTER}", "answer": "B"},
            {"image": picture(1), "question": f"How many cones are there?\n{_BY_WORD}", "answer": "3"},
            {"image": picture(2), "question": f"Is the light green?\n{_BY_WORD}", "answer": "Yes"},
            {"image": picture(3), "question": f"Which way does the road go?\n{_BY_WORD}", "answer": "Downhill"},
        ],
    ),
    "3dsrbench_circular": Table(
        "threedsr",
        "3dsr_circular/test.parquet",
        [
            _threedsr(qid + rotation, thing, options, answer)
            for qid, thing in [("MUG", "mug"), ("MUG-flip", "mug"), ("LAMP", "lamp")]
            for rotation, options, answer in [("", ("yes", "no"), "A"), ("-1", ("no", "yes"), "B")]
        ],
    ),
    "mindcube_tiny": Table("mindcube", "tiny/combined.parquet", [_mindcube(*pair) for pair in enumerate(THINGS[:3])]),
    "mmsi_bench": Table("mmsi", "test.parquet", [_mmsi(*pair) for pair in enumerate(THINGS[:3])]),
    "omni_spatial": Table("omnispatial", "test.parquet", [_omnispatial(*pair) for pair in enumerate(THINGS[:3])]),
    "sat": Table(
        "sat", "test.parquet", [_sat("mug", ["it moved", "it stayed"]), _sat("lamp", ["it stayed", "it moved"])]
    ),
    "vsibench": Table(
        "vsi_bench",
        "test.parquet",
        [
            _vsi(0, "object_counting", "How many mug(s) are in this room?", "2"),
            _vsi(1, "object_abs_distance", "How far is the mug from the lamp (in meters)?", "1.5"),
            _vsi(2, "object_size_estimation", "How long is the desk (in centimeters)?", "120"),
            _vsi(3, "object_rel_direction_easy", "Is the mug to my left or right?", "B", _VSI_OPTIONS),
            _vsi(4, "object_rel_direction_medium", "Is the lamp to my left or right?", "A", _VSI_OPTIONS),
            _vsi(5, "object_rel_direction_hard", "Is the desk to my left or right?", "A", _VSI_OPTIONS),
        ],
    ),
    "refspatial_location": Table("refspatial", "location.parquet", [refspatial_row(n) for n in range(2)]),
    "where2place": Table("where2place", "test.parquet", [_where2place(*pair) for pair in enumerate(THINGS[:2])]),
    "robo_spatial_configuration": Table(
        "robospatial", "configuration.parquet", [robospatial_row(n, "configuration") for n in range(2)]
    ),
    "robo_spatial_context": Table("robospatial", "context.parquet", [robospatial_row(n) for n in range(2)]),
    "refcoco_bbox_rec_testA": Table(
        "refcoco",
        "testA.parquet",
        [refcoco_row(0, ("left dog", "far left dog")), refcoco_row(1, ("left dog",), bbox=(10.0, 10.0, 40.0, 30.0))],
    ),
}
"""By the name of lmms-eval's task."""


def write_table(path, rows):
    """A parquet file in which bytes are the hub's image cells."""

    def cell(value):
        if isinstance(value, list):
            return list(map(cell, value))
        return {"bytes": value, "path": None} if isinstance(value, bytes) else value

    path.parent.mkdir(parents=True, exist_ok=True)
    records = [{name: cell(value) for name, value in row.items()} for row in rows]
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(records), path)
