"""The wheel holds all that a run needs. Its dependencies are borrowed from this environment."""

import os
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

ROOT = Path(__file__).parents[1]
MODEL = """
class Model:
    def generate(self, requests):
        return ["left"] * len(requests)
"""


def test_the_wheel_gives_verdicts_in_a_new_environment_and_an_empty_folder(tmp_path):
    def run(*command):
        environment = {"PATH": os.environ["PATH"], "HOME": str(tmp_path)}
        return subprocess.run(command, cwd=tmp_path / "empty", env=environment, capture_output=True, text=True)

    (tmp_path / "empty").mkdir()
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    venv.create(tmp_path / "new", symlinks=True)
    python, (wheel,), (packages,) = (
        tmp_path / "new/bin/python",
        tmp_path.glob("*.whl"),
        tmp_path.glob("new/lib/*/site-*"),
    )
    assert (
        run(sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", "--no-index", wheel).returncode
        == 0
    )
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    (packages / "lefty.py").write_text(MODEL)
    files = {path.relative_to(ROOT) for path in ROOT.glob("spatialtests/**/*.*") if path.suffix != ".pyc"}
    assert [file for file in files if not (packages / file).exists()] == []

    assert run(python.with_name("spatialtests"), "init").returncode == 0
    result = run(python, "-m", "pytest", "--model=python:lefty:Model", "-n", "2", "--limit=4")
    assert result.returncode == 1, result.stdout + result.stderr
    assert "FAILED: 3 fail" in result.stdout, result.stdout + result.stderr
    assert str(ROOT / "spatialtests") not in run(python, "-c", "import spatialtests as it; print(it.__file__)").stdout
