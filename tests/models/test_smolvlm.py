"""A real model on real rows."""

import pytest
from PIL import Image

from spatialtests import Request
from tests.support.checkpoints import plain_replies
from tests.support.recorded_blink import real_rows, write_rows_with_photos

SMOLVLM = "HuggingFaceTB/SmolVLM-256M-Instruct"


@pytest.mark.real_model
def test_two_workers_and_one_process_give_the_replies_of_a_plain_loop(project, real_data, request):
    subsets = write_rows_with_photos(real_data, project.path / "data")
    project.thresholds("".join(f"[blink.{subset}]\nmax_unparsed = 0.5\n" for subset in subsets))
    limit = [] if request.config.getoption("--all-real-rows") else ["--limit=1"]
    arguments = (f"--model={SMOLVLM}", "--model-arg", "do_image_splitting=false", *limit)

    replies = []
    for workers in ("2", "0"):
        assert project.run_with_torch(*arguments, "-n", workers, f"--answers=cache-{workers}").ret == 5
        assert project.report["reused"] == 0
        replies.append({line["id"]: line["reply"] for line in project.samples})

    rows = {row["idx"]: row for row in real_rows(real_data)}
    requests = [
        Request(row["prompt"], [Image.open(real_data / "blink" / name).convert("RGB") for name in row["images"]], 1024)
        for row in map(rows.get, replies[0])
    ]
    plain = dict(zip(replies[0], plain_replies(SMOLVLM, requests, do_image_splitting=False), strict=True))
    assert len(set(plain.values())) > 1
    assert replies == [plain, plain]
