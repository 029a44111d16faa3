from pathlib import Path

import pytest

from tests.support.releases import TABLE
from tests.support.reports import write_report


@pytest.fixture
def report(releases, command):
    def write(name, replies, thresholds=TABLE, **options):
        Path("thresholds.toml").write_text(thresholds)
        return write_report(releases.folder, name, releases.recording(replies), **options)

    return write
