"""Times lmms-eval's transformers back end. bench/inference.py runs it with the Python of lmms-eval's environment.

It reads a job as JSON and writes the seconds and the replies. Four things are set from outside, so that it runs the
same model in the same way: the model's class, the dtype, the processor's settings, and no empty audio or video lists.
"""

import json
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import transformers
from lmms_eval.api.instance import Instance
from lmms_eval.models.chat import huggingface
from PIL import Image


class WithoutEmptyMedia:
    def __init__(self, processor):
        self._processor = processor

    def __getattr__(self, name):
        return getattr(self._processor, name)

    def __call__(self, *, videos, audios, **inputs):
        return self._processor(**inputs)


def load(job):
    def from_pretrained(folder, *, torch_dtype, **settings):
        return transformers.AutoModelForImageTextToText.from_pretrained(folder, dtype=job["dtype"], **settings)

    chosen = SimpleNamespace(from_pretrained=from_pretrained, _model_mapping={})
    huggingface.AutoModel = huggingface.AutoModelForCausalLM = chosen
    huggingface.AutoModelForImageTextToText = chosen
    model = huggingface.Huggingface(job["folder"], job["device"], job["device"], job["batch_size"])
    processor = transformers.AutoProcessor.from_pretrained(job["folder"], padding_side="left", **job["processor"])
    model.processor = WithoutEmptyMedia(processor)
    return model


def to_messages(ask):
    _, photo, prompt = ask
    content = [{"type": "image", "url": Image.open(photo).convert("RGB")}, {"type": "text", "text": prompt}]
    return [{"role": "user", "content": content}]


def main(path):
    job = json.loads(path.read_text())
    model, settings = load(job), {"max_new_tokens": job["max_new_tokens"]}
    model.task_dict = {"bench": {"test": job["asks"]}}
    requests = [
        Instance(
            "generate_until",
            (prompt, to_messages, settings, number, "bench", "test"),
            0,
            {"task": "bench", "doc_id": number, "repeats": 1},
        )
        for number, (_, _, prompt) in enumerate(job["asks"])
    ]
    model.generate_until(requests[:1])
    began = time.perf_counter()
    replies = [result.text.strip() for result in model.generate_until(requests)]
    path.write_text(json.dumps([time.perf_counter() - began, replies]))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
