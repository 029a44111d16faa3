import pytest

from spatialtests.reporting.page import gallery


@pytest.fixture
def project(project, monkeypatch):
    """Its report shows few samples. With all the real rows, their cards would take most of a run's time."""
    monkeypatch.setattr(gallery, "MAX_CARDS", 4)
    return project
