import sys

import pytest

from spatialtests.core.errors import UsageError
from tests.support.checkpoints import save_tiny_clip, save_tiny_qwen2
from tests.support.engine import accuracy, replay
from tests.support.scenes import answer_to, as_reply, clevr_scene, truth_of, write_ir3d

NAMES = [f"clip_{name}" for name in ("color", "size", "material", "shape", "overall")]
TRUE = as_reply(answer_to(truth_of(clevr_scene())))
REPLIES = {"true": TRUE, "recoloured": TRUE.replace("red", "brown"), "invalid": "No JSON."}


def clip_scores(folder, encoder, names):
    write_ir3d(folder, [clevr_scene()])
    thresholds = "".join(f'[ir3d."test@{name}"]\nclip_overall = 0.5\n' for name in names)
    replies = {(f"ir3d/test@{name}", "CLEVR_val_000000"): REPLIES[name] for name in names}
    results = replay(folder, thresholds, replies, clip_model=str(encoder))
    return [[accuracy(result, name) for name in NAMES] for result in results.values()]


def test_clip_scores_each_trait_and_a_second_run_loads_nothing(tmp_path, monkeypatch):
    encoder = save_tiny_clip(tmp_path / "clip")
    true, recoloured, invalid = first = clip_scores(tmp_path, encoder, REPLIES)
    assert true == [1] * 5
    assert invalid == [0] * 5
    assert recoloured[1:4] == [1] * 3
    assert 0.75 <= recoloured[0] < 1
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "spatialtests.running.encoders.encoder", None)
        assert clip_scores(tmp_path, encoder, REPLIES) == first
    for entry in (tmp_path / "cache/embeddings").rglob("*.npy"):
        entry.write_bytes(entry.read_bytes()[:70])
    assert clip_scores(tmp_path, encoder, REPLIES) == first


def test_another_architecture_is_refused(tmp_path):
    with pytest.raises(UsageError, match="Use a CLIP or SigLIP checkpoint"):
        clip_scores(tmp_path, save_tiny_qwen2(tmp_path / "model"), ["true"])


@pytest.mark.real_model
def test_siglip_gives_the_cosine_that_its_own_pipeline_does(tmp_path):
    import torch
    import transformers

    spec = "google/siglip-base-patch16-224"
    (recoloured,) = clip_scores(tmp_path, spec, ["recoloured"])
    tokens = transformers.AutoTokenizer.from_pretrained(spec)(
        ["red", "brown"], padding="max_length", return_tensors="pt"
    )
    with torch.no_grad():
        red, brown = transformers.SiglipTextModel.from_pretrained(spec)(**tokens).pooler_output
    assert recoloured[0] == pytest.approx((3 + float(torch.cosine_similarity(red, brown, dim=0))) / 4, abs=1e-4)
