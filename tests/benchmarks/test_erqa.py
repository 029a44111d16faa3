import base64
import io

import pytest
from PIL import Image

from spatialtests.benchmarks.erqa import ERQA
from spatialtests.core.errors import DataError
from spatialtests.core.spelling import plain_name
from tests.support.choice_layouts import (
    LETTER_ONLY,
    cell,
    contents,
    erqa_row,
    samples_of,
    write_test_split,
    write_tfrecord,
)
from tests.support.engine import run
from tests.support.layouts import picture, read_lines, write_lines

SUBSET = "multi_view_reasoning"

QUESTION = "first second Which came after? Choices: A. Left. B. Right."

INTERLEAVED = erqa_row(1, QUESTION, ["a", "b", "c", "d"], visual_indices=[13, 0, 6, 13])
"""In order: b, "first ", c, "second ", a, d and the rest."""


def colour_of(content):
    return Image.open(io.BytesIO(content)).convert("RGB").getpixel((0, 0))


def shown(question):
    return [part if isinstance(part, str) else part.source() for part in question.content]


def test_each_image_goes_before_its_character_and_ties_keep_their_order(tmp_path):
    write_test_split(tmp_path, [INTERLEAVED])
    (sample,) = samples_of(ERQA, SUBSET, tmp_path)
    rest = f"Which came after? Choices: A. Left. B. Right. {LETTER_ONLY}"
    assert shown(sample.questions[0]) == [picture("b"), "first ", picture("c"), "second ", *map(picture, "ad"), rest]
    assert sample.id == "ERQA_1"
    assert sample.form.labels == {"A": "Left", "B": "Right"}


@pytest.mark.parametrize("places", [[], [0, 0], None])
def test_without_places_the_images_go_first(tmp_path, places):
    row = erqa_row(1, photos="ab", visual_indices=places)
    write_test_split(tmp_path, [row])
    assert shown(samples_of(ERQA, SUBSET, tmp_path)[0].questions[0]) == [picture("a"), picture("b"), row["question"]]


def test_the_official_tfrecord_gives_what_the_hubs_copy_does(tmp_path):
    long = erqa_row(3, "Look. " * 30 + QUESTION, "ef", visual_indices=[0, 180])
    rows = [INTERLEAVED, erqa_row(2, question_type="Other"), long, erqa_row(4)]
    write_test_split(tmp_path / "hub", rows)
    features = [
        {name: [row[name].encode()] for name in ("question", "answer", "question_type")}
        | {"image/encoded": [image["bytes"] for image in row["images"]], "visual_indices": row["visual_indices"]}
        for row in rows
    ]
    path = write_tfrecord(tmp_path / "official/data/erqa.tfrecord", features)
    official, copy = (samples_of(ERQA, SUBSET, tmp_path / name) for name in ("official", "hub"))
    assert [sample.id for sample in official] == ["ERQA_1", "ERQA_3", "ERQA_4"]
    assert [shown(one.questions[0]) for one in official] == [shown(one.questions[0]) for one in copy]
    for damaged in (path.read_bytes()[:-9], b"version https://git-lfs.github.com/spec/v1\n", bytes(40)):
        path.write_bytes(damaged)
        with pytest.raises(DataError, match=r"erqa\.tfrecord as a TFRecord.*fetch it again"):
            samples_of(ERQA, SUBSET, tmp_path / "official")


def test_rows_that_share_a_photo_are_one_piece_of_evidence_across_subsets(tmp_path):
    rows = [erqa_row(1, photos="ab"), erqa_row(2, photos="cd"), erqa_row(3, photos="e")]
    write_test_split(tmp_path, [*rows, erqa_row(4, photos="db", question_type="Other")])
    first, second, alone = samples_of(ERQA, SUBSET, tmp_path)
    assert first.cluster == second.cluster == samples_of(ERQA, "other", tmp_path)[0].cluster
    assert alone.cluster != first.cluster
    assert contents(second.questions[0]) == [picture("c"), picture("d")]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"visual_indices": [0, 3]}, "do not place 1 images"),
        ({"visual_indices": [900]}, "do not place 1 images"),
        ({"answer": "C"}, "'C' is none of the options A, B"),
        ({"question_type": "Cooking"}, "'Cooking' is not one of spatial_reasoning"),
        ({"images": []}, "column images"),
        ({"images": [cell(1), None]}, "None is not an image"),
    ],
)
def test_a_row_that_cannot_be_asked_or_scored_is_an_error(tmp_path, change, message):
    write_test_split(tmp_path, [erqa_row(1), erqa_row(2, **change)])
    with pytest.raises(DataError, match=f"row 2.*{message}.*Its columns are: question_id, question"):
        samples_of(ERQA, SUBSET, tmp_path)


def test_an_interleaved_row_reaches_a_server_in_order(tmp_path, server):
    write_test_split(tmp_path, [INTERLEAVED])
    results = run(tmp_path, f"[erqa.{SUBSET}]", "openai:vlm", model_arg={"base_url": server.url})
    assert results[f"erqa/{SUBSET}"].error is None
    sent = [
        part.get("text") or colour_of(base64.b64decode(part["image_url"]["url"].partition(",")[2]))
        for part in server.calls[-1].body["messages"][-1]["content"]
    ]
    a, b, c, d = (colour_of(picture(name)) for name in "abcd")
    assert sent == [b, "first ", c, "second ", a, d, INTERLEAVED["question"][13:]]


@pytest.mark.parametrize("fast_path", [True, False])
def test_an_interleaved_row_reaches_transformers_in_order(tmp_path, tiny, monkeypatch, fast_path):
    """The language model's first layer must get what it gets from the same turn, written out by hand."""
    import torch
    import transformers
    from transformers.models.llama.modeling_llama import LlamaDecoderLayer

    seen, forward = [], LlamaDecoderLayer.forward

    def recording(self, hidden_states, *others, **named):
        if self.self_attn.layer_idx == 0:
            seen.extend(hidden_states[0].detach().clone())
        return forward(self, hidden_states, *others, **named)

    monkeypatch.setattr(LlamaDecoderLayer, "forward", recording)
    a, b, c, d = ({"type": "image", "image": Image.open(io.BytesIO(picture(name)))} for name in "abcd")
    first, second, rest = (
        {"type": "text", "text": text} for text in ("first ", "second ", INTERLEAVED["question"][13:])
    )
    inputs = transformers.AutoProcessor.from_pretrained(tiny("llava")).apply_chat_template(
        [{"role": "user", "content": [b, first, c, second, a, d, rest]}],
        add_generation_prompt=True,
        tokenize=True,
        return_dict=True,
        return_tensors="pt",
    )
    transformers.AutoModelForImageTextToText.from_pretrained(tiny("llava"))(**inputs)
    expected = torch.stack(seen)
    seen.clear()

    write_test_split(tmp_path, [INTERLEAVED])
    arguments = {"device": "cpu", "fast_path": fast_path}
    (result,) = run(tmp_path, f"[erqa.{SUBSET}]", tiny("llava"), max_new_tokens=1, model_arg=arguments).values()
    assert result.error is None
    torch.testing.assert_close(torch.stack(seen[-len(expected) :]), expected)


def test_the_recorded_replies_give_175_of_400(project, real_data):
    real = read_lines(real_data / "erqa/rows.jsonl")
    rows = [
        {key: row[key] for key in ("question", "question_type", "answer", "visual_indices")}
        | {"question_id": f"ERQA_{n + 1}", "images": [cell((n, image)) for image in range(row["num_images"])]}
        for n, row in enumerate(real)
    ]
    write_test_split(project.path / "data", rows)
    recorded = read_lines(real_data / "erqa/recorded/eas_qwen36_27_sglang.jsonl")
    lines = [
        {"gate": f"erqa/{plain_name(row['question_type'])}", "id": row["question_id"], "reply": line["reply"]}
        for row, line in zip(rows, recorded, strict=True)
    ]
    write_lines(project.path / "replies.jsonl", lines)
    project.thresholds("[erqa.overall]\naccuracy = 0.4", few_rows=False)
    assert project.run_here("--model=replay:replies.jsonl", "--data=erqa=data").ret == 0
    assert project.accuracy("erqa/overall") == pytest.approx(175 / 400)
    assert {one["id"] for one in project.samples if one["score"]} == {
        f"ERQA_{line['index'] + 1}" for line in recorded if line["correct"]
    }
    options = [len(one.form.options) for name in ERQA.subsets for one in samples_of(ERQA, name, project.path / "data")]
    assert [options.count(count) for count in (2, 3, 4)] == [15, 4, 381]
