"""Replays a RefCOCO-sized split and prints the run's peak memory.

    python -m bench.refcoco_memory [ROWS_PER_GROUP]

The rows are invented, in the hub's layout: 11,000 expressions on 4,000 different 640 x 480 JPEGs, in one file.
The replies are in a wrong frame, so that the diagnosis reads each of them ten times.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from bench.runs import apart

ROWS, SIZE = 4000, (640, 480)
EXPRESSIONS = [3, 3, 3, 2] * (ROWS // 4)


def write_inputs(folder, rows_per_group):
    import numpy as np
    from PIL import Image

    from tests.support.layouts import encoded, refcoco_row, write_lines, write_parquet

    rng, rows = np.random.default_rng(0), []
    for number, count in enumerate(EXPRESSIONS):
        photo = Image.fromarray(rng.integers(0, 256, (240, 320, 3), dtype=np.uint8)).resize(SIZE)
        rows.append(refcoco_row(number, [f"dog {n}" for n in range(count)], image=encoded(photo, "JPEG", quality=85)))
    write_parquet(folder / "data/val-00000-of-00001.parquet", rows, row_group_size=rows_per_group)
    ids = (f"{number}/{n}" for number, count in enumerate(EXPRESSIONS) for n in range(count))
    write_lines(folder / "replies.jsonl", ({"gate": "refcoco/val", "id": one, "reply": "(140, 70)"} for one in ids))
    (folder / "thresholds.toml").write_text("[refcoco.val]\naccuracy = 0.5\nmin_samples = 1\n")


def main(rows_per_group=100):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        apart(write_inputs, folder, int(rows_per_group))
        megabytes = sum(path.stat().st_size for path in folder.glob("data/*")) / 1e6
        began = time.monotonic()
        command = [sys.executable, "-m", "pytest", "-q", "--tb=no", "--model=replay:replies.jsonl", "--data=refcoco=."]
        _, status, usage = os.wait4(subprocess.Popen(command, cwd=folder).pid, 0)
        seconds = time.monotonic() - began
    if os.waitstatus_to_exitcode(status) != 1:
        sys.exit("The run should have scored every reply, and failed the gate.")
    print(f"{megabytes:.0f} MB of parquet: peak memory {usage.ru_maxrss * 1024 / 1e6:.0f} MB, {seconds:.0f} s")


if __name__ == "__main__":
    main(*sys.argv[1:])
