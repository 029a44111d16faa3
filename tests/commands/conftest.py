from pathlib import Path

import pytest

from spatialtests.cli import main
from tests.support.releases import TABLE
from tests.support.reports import write_report


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Runs `spatialtests` in the test's folder, and returns its exit code and all that it printed."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        code = main(list(map(str, arguments)))
        return code, "".join(capsys.readouterr())

    return run


@pytest.fixture
def report(releases, command):
    def write(name, replies, thresholds=TABLE, **options):
        Path("thresholds.toml").write_text(thresholds)
        return write_report(releases.folder, name, releases.recording(replies), **options)

    return write
