import pytest

from spatialtests.reporting.page import gallery


@pytest.fixture
def project(project, monkeypatch):
    """Its report has few pictures. With all the real rows, they would take most of a run's time."""
    monkeypatch.setattr(gallery, "MAX_THUMBNAILS", 4)
    monkeypatch.setattr(gallery, "MAX_ILLUSTRATED", 4)
    return project
