import os
import tempfile

import pytest
from PIL import Image

from spatialtests.models.server import retry
from tests.support.engine import run
from tests.support.vllm import StandIn, write_checkpoint


@pytest.fixture
def vllm(tmp_path, monkeypatch):
    """The stand-in, on the PATH. No test may leave one of its processes behind."""
    stand_in = StandIn(tmp_path / "engine")
    monkeypatch.setenv("PATH", f"{stand_in.executable.parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setenv("TMPDIR", str(tmp_path))  # A failed server's log is kept there, and a killed run's folder.
    monkeypatch.setattr(tempfile, "tempdir", None)
    monkeypatch.setattr(retry, "_FIRST_WAIT", 0.01)
    yield stand_in
    assert stand_in.processes == []


@pytest.fixture
def checkpoint(tmp_path):
    return write_checkpoint(tmp_path / "v7")


@pytest.fixture
def gate(vllm, checkpoint, tmp_path):
    """Runs a gate of `rows` questions whose answer is A."""

    def gate(rows=1, *, model=checkpoint, question="Which is nearest", options=(), **arguments):
        Image.new("RGB", (56, 56)).save(tmp_path / "a.png")
        lines = (f"a.png,{question} to post {number}?,goat|pony,A" for number in range(rows))
        (tmp_path / "rows.csv").write_text("\n".join(["image,question,options,answer", *lines]))
        table = '[farm.fence]\nfile = "rows.csv"\nform = "choice"'
        return run(tmp_path, table, f"vllm:{model}", model_arg=arguments, **dict(options))["farm/fence"]

    return gate
