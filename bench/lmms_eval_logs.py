"""Has lmms-eval write the logs in fixtures/lmms-eval: its own tasks, on invented rows, against a mock server.

python -m bench.lmms_eval_logs PYTHON_THAT_HAS_LMMS_EVAL
"""

import json
import os
import re
import shutil
import subprocess
import sys
import zlib
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread

import datasets

from tests.support.harness_data import TABLES
from tests.support.videos import write_video

FIXTURES = Path(__file__).parents[1] / "fixtures/lmms-eval"

SPLITS = {
    "blink_counting": ("BLINK-Benchmark/BLINK", "Counting", "val"),
    "blink_relative_depth": ("BLINK-Benchmark/BLINK", "Relative_Depth", "val"),
    "cv_bench_2d": ("nyu-visionx/CV-Bench", "2D", "test"),
    "erqa": ("FlagEval/ERQA", "default", "test"),
    "embspatial": ("FlagEval/EmbSpatial-Bench", "default", "test"),
    "viewspatial": ("oscarqjh/ViewSpatial_lmmseval", "default", "test"),
    "realworldqa": ("lmms-lab-encoder/RealWorldQA", "default", "test"),
    "3dsrbench_circular": ("oscarqjh/3DSRBench_lmmseval", "3dsr_circular", "test"),
    "mindcube_tiny": ("oscarqjh/MindCube_lmmseval", "tiny", "combined"),
    "mmsi_bench": ("RunsenXu/MMSI-Bench", "default", "test"),
    "omni_spatial": ("nv-njb/OmniSpatial-Test", "default", "test"),
    "sat": ("nv-njb/SAT", "default", "test"),
    "vsibench": ("nyu-visionx/VSI-Bench", "full", "test"),
    "refspatial_location": ("BAAI/RefSpatial-Bench", "default", "location"),
    "where2place": ("FlagEval/Where2Place", "default", "test"),
    "robo_spatial_configuration": ("chanhee-luke/RoboSpatial-Home", "default", "configuration"),
    "robo_spatial_context": ("chanhee-luke/RoboSpatial-Home", "default", "context"),
    "refcoco_bbox_rec_testA": ("lmms-lab-encoder/RefCOCO", "default", "testA"),
}
"""Each task's repository, config and split. `load_dataset` takes a folder of that name in place of the hub's."""


def reply_to(request: bytes) -> str | None:
    """A reply that suits the question, and varies with the images. None stands for a server's error."""
    text, choice = request.decode(), zlib.crc32(request) % 2
    if "gripper open over the lamp" in text:
        return None
    if "bounding box" in text.lower():
        return "[0.5, 0.5, 0.9, 0.9]"
    if re.search("point out|free space|Pinpoint", text):
        return ("[(0.75, 0.75)]", "[(0.25, 0.25)]")[choice]
    if re.search("yes or no|light green", text, re.IGNORECASE):
        return ("Yes", "No")[choice]
    if re.search("single word", text):
        return ("2", "3")[choice]
    return "<think>Not A, I think.</think>B" if "kettle" in text else "AB"[choice]


class MockServer(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        reply = reply_to(self.rfile.read(int(self.headers["Content-Length"])))
        choices = [{"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": reply}}]
        body = json.dumps({"choices": choices} if reply else {"error": "overloaded"}).encode()
        self.send_response(200 if reply else 400)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        pass


def write_repositories(folder: Path) -> None:
    configs = defaultdict(lambda: defaultdict(list))
    for task, (repository, config, split) in SPLITS.items():
        rows = TABLES[task].rows
        table = datasets.Dataset.from_list(rows)
        for name, value in rows[0].items():
            if isinstance(value, bytes):
                table = table.cast_column(name, datasets.Image())
            elif isinstance(value, list) and isinstance(value[0], bytes) and task != "mmsi_bench":
                table = table.cast_column(name, datasets.List(datasets.Image()))
        if task.startswith("robo"):
            table = table.cast_column("mask", datasets.Image())
        (folder / repository).mkdir(parents=True, exist_ok=True)
        table.to_parquet(folder / repository / f"{task}.parquet")
        configs[repository][config].append({"split": split, "path": f"{task}.parquet"})
    for repository, splits in configs.items():
        card = {"configs": [{"config_name": config, "data_files": files} for config, files in splits.items()]}
        (folder / repository / "README.md").write_text(f"---\n{json.dumps(card)}\n---\n")


def main(python: str, *tasks: str) -> None:
    server = ThreadingHTTPServer(("127.0.0.1", 0), MockServer)
    Thread(target=server.serve_forever, daemon=True).start()
    model = f"model=mock,api_key=none,base_url=http://127.0.0.1:{server.server_port}/v1,max_retries=1"
    model += ",pass_video_url=true"  # So that lmms-eval needs no video decoder.
    with TemporaryDirectory() as name:
        folder = Path(name)
        write_repositories(folder)
        (folder / "hf/vsibench/scannet").mkdir(parents=True)
        write_video(folder / "hf/vsibench/scannet/room.mp4")
        offline = {"HF_HOME": str(folder / "hf"), "HF_HUB_OFFLINE": "1", "HF_TOKEN": "none", "PYTHONPATH": ""}
        command = [python, "-m", "lmms_eval", "--model=openai", f"--model_args={model}", "--log_samples"]
        command += [f"--tasks={','.join(tasks or SPLITS)}", "--output_path=logs", "--process_with_media"]
        subprocess.run(command, cwd=folder, env=os.environ | offline, check=True)
        FIXTURES.mkdir(exist_ok=True)
        for log in folder.glob("logs/*/*_samples_*.jsonl"):
            shutil.copy(log, FIXTURES / log.name[log.name.index("samples_") :])


if __name__ == "__main__":
    main(*sys.argv[1:])
