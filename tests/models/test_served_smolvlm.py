"""A real model behind a real server."""

import json
import os
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from spatialtests.models.saved import locate
from tests.models.test_smolvlm import SMOLVLM
from tests.support.layouts import read_lines
from tests.support.models import wait_for

GATES = """
[settings]
limit = 3
max_new_tokens = 12
profile = "generic"
[tabletop.size_easy]
accuracy = 0.6
[tabletop.location]
accuracy = 0.6
settings = { limit = 1 }
[tabletop."counting_easy@rgbd"]
settings = { depth = "dataset", limit = 1, model_arg = { system_prompt = "Be brief." } }
"""


def with_one_tile_per_image(folder):
    """A server takes no processor settings, so they go into a copy of the checkpoint."""
    folder.mkdir()
    for path in locate(SMOLVLM, given=SMOLVLM).iterdir():
        if path.name == "preprocessor_config.json":
            (folder / path.name).write_text(json.dumps(json.loads(path.read_text()) | {"do_image_splitting": False}))
        elif path.is_file():
            (folder / path.name).symlink_to(path.resolve())
    return folder


@contextmanager
def transformers_serve(folder, log):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [Path(sys.executable).with_name("transformers"), "serve", folder, "--host=127.0.0.1", f"--port={port}"]
    quiet = dict.fromkeys(("HF_HUB_OFFLINE", "HF_HUB_DISABLE_TELEMETRY", "HF_HUB_DISABLE_UPDATE_CHECK"), "1")
    environment = os.environ | quiet | {"USE_HUB_KERNELS": "0"}
    options = {"env": environment, "stdout": log, "stderr": log}
    with subprocess.Popen([*command, "--device=cpu", "--dtype=float32"], **options) as process:

        def listens():
            assert process.poll() is None, Path(log.name).read_text()
            with socket.socket() as client:
                return client.connect_ex(("127.0.0.1", port)) == 0

        try:
            yield f"http://127.0.0.1:{port}/v1", lambda: wait_for(listens, 300)
        finally:
            process.kill()


@pytest.mark.real_model
def test_a_served_model_gets_the_verdicts_and_replies_that_it_gets_in_process(project):
    folder = with_one_tile_per_image(project.path / "smolvlm")
    project.thresholds(GATES)
    with (project.path / "server.log").open("w") as log, transformers_serve(folder, log) as (url, wait_until_ready):
        assert project.run_with_torch(f"--model={folder}", "--report=local").ret == 1
        wait_until_ready()
        assert project.run(f"--model=openai:{folder}", base_url=url).ret == 1

    local = json.loads((project.path / "local/report.json").read_text())
    assert project.verdicts == {name: gate["verdict"] for name, gate in local["gates"].items()}
    assert sorted(project.verdicts.values()) == ["fail", "measured", "pass"]
    replies = [
        [line["reply"] for line in lines]
        for lines in (project.samples, read_lines(project.path / "local/samples.jsonl"))
    ]
    assert replies[0] == replies[1]
    assert len(set(replies[0])) > 2
    assert project.report["tokens"]["prompt"] == local["tokens"]["prompt"]
