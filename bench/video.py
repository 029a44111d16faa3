"""Times many questions on a generated clip, through a run of spatialtests and through a plain `generate` loop.

    python -m bench.video

Both go from the MP4 file to the replies. Our time includes loading the model and the report; the loop's does not.
"""

import argparse
import json
import tempfile
import time
from itertools import product
from pathlib import Path

import av
import numpy as np
import transformers
from huggingface_hub import snapshot_download
from PIL import Image, ImageDraw
from transformers.video_utils import VideoMetadata

from tests.support.layouts import read_lines
from tests.support.reports import write_report
from tests.support.videos import write_video

SHAPES = {
    "red ball": ("ellipse", "red", 1),
    "blue square": ("rectangle", "blue", -1),
    "green ball": ("ellipse", "green", 0),
}
QUESTIONS = {
    "Does the {} move to the left?": lambda step: step < 0,
    "Does the {} move to the right?": lambda step: step > 0,
    "Does the {} stay where it is?": lambda step: step == 0,
    "Is there a {} in the video?": lambda step: True,
    "Does the {} ever disappear?": lambda step: False,
    "Is the {} on a black background?": lambda step: False,
}
FPS, LENGTH, CAP = 10, 120, 16


def frame(number):
    image = Image.new("RGB", (640, 480), "white")
    for row, (shape, colour, step) in enumerate(SHAPES.values()):
        left, top = 270 + step * 4 * (number - LENGTH // 2), 30 + 150 * row
        getattr(ImageDraw.Draw(image), shape)((left, top, left + 100, top + 100), fill=colour)
    return np.asarray(image)


def ours(folder, given):
    rows = [
        {"video": "clip.mp4", "question": question.format(name), "answer": "yes" if truth(shape[2]) else "no"}
        for (name, shape), (question, truth) in product(SHAPES.items(), QUESTIONS.items())
    ]
    (folder / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    (folder / "thresholds.toml").write_text('[lab.clips]\nfile = "rows.jsonl"\nform = "yes_no"\n')
    began = time.perf_counter()
    report = write_report(folder, "report", given.model, frames=given.frames, max_new_tokens=CAP)
    seconds = time.perf_counter() - began
    return seconds, {line["prompt"]: line["reply"] for line in read_lines(report / "samples.jsonl")}


def loop(path, prompts, given):
    processor = transformers.AutoProcessor.from_pretrained(given.model)
    model = transformers.AutoModelForImageTextToText.from_pretrained(given.model, dtype="float32")
    numbers = np.linspace(0, LENGTH - 1, given.frames, dtype=int).tolist()
    began, replies = time.perf_counter(), {}
    for prompt in prompts:
        with av.open(path) as file:
            frames = [one.to_ndarray(format="rgb24") for at, one in enumerate(file.decode(video=0)) if at in numbers]
        content = [{"type": "video"}, {"type": "text", "text": prompt}]
        inputs = processor(
            text=[processor.apply_chat_template([{"role": "user", "content": content}], add_generation_prompt=True)],
            videos=[np.stack(frames)],
            video_metadata=[VideoMetadata(LENGTH, FPS, duration=LENGTH / FPS, frames_indices=numbers)],
            do_sample_frames=False,
            return_tensors="pt",
        )
        output = model.generate(**inputs, do_sample=False, max_new_tokens=CAP)
        replies[prompt] = processor.decode(output[0, inputs["input_ids"].shape[1] :], skip_special_tokens=True).strip()
    return time.perf_counter() - began, replies


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolVLM2-256M-Video-Instruct")
    parser.add_argument("--frames", type=int, default=8)
    given = parser.parse_args()
    snapshot_download(given.model, allow_patterns=["*.json", "*.txt", "*.jinja", "*.safetensors"])
    with tempfile.TemporaryDirectory() as name:
        path = write_video(Path(name, "clip.mp4"), map(frame, range(LENGTH)), fps=FPS)
        our_time, replies = ours(Path(name), given)
        their_time, expected = loop(path, list(replies), given)
    equal = sum(replies[prompt] == reply for prompt, reply in expected.items())
    print(f"{len(replies)} questions on {given.frames} frames: {our_time:.1f} s, and the loop {their_time:.1f} s")
    print(f"{their_time / our_time:.1f} times as fast. {equal} replies equal, {len(set(replies.values()))} distinct")


if __name__ == "__main__":
    main()
