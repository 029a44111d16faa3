"""The fixtures of a run that has no model. The tests that need one are skipped."""

import pytest

_REASON = "it tests a model. Name its file, and pass --model=SPEC"


@pytest.fixture(scope="session")
def spatial_model() -> None:
    """The model under test, in a run that is given --model."""
    pytest.skip(_REASON)


@pytest.fixture
def model(request: pytest.FixtureRequest) -> object:
    """The model under test, unless another plugin has a fixture of this name."""
    try:
        return request.getfixturevalue("model")
    except pytest.FixtureLookupError as error:
        if error.argname != "model":
            raise
    pytest.skip(_REASON)
