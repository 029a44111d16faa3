import pytest

from spatialtests.models.server.names import are_aliases, is_same_model, listed_models


@pytest.mark.parametrize(
    ("asked", "answered"),
    [
        ("gpt-4o", "gpt-4o-2024-08-06"),
        ("gpt-4", "gpt-4-0613"),
        ("robot-20261201", "robot"),
        ("robot-v7", "/models/Robot-V7.gguf"),
        ("team/robot-v7", "robot-v7"),
        ("team/robot-v7", "team/robot-v7@main"),
        ("robot", "robot:latest"),
        ("gemini-2.5-flash", "models/gemini-2.5-flash-preview-05-20"),
        ("gemini-flash-latest", "gemini-2.5-flash"),
        ("claude-3-5-sonnet-latest", "claude-3-5-sonnet-20241022"),
    ],
)
def test_dated_and_decorated_names_are_the_same_model(asked, answered):
    assert is_same_model(asked, answered)


@pytest.mark.parametrize(
    ("asked", "answered"),
    [
        ("robot-v7", "robot-v6"),
        ("robot-v7", "robot-v70"),
        ("robot-v7", "robot"),
        ("robot-v7", "robot-v7-awq"),
        ("gpt-4o", "gpt-4o-mini-2024-07-18"),
        ("gpt-4o-2024-08-06", "gpt-4o-2024-05-13"),
        ("/runs/v7/final", "/runs/v6/final"),
        ("base:adapter", "base"),
        ("claude-3-7-sonnet-latest", "claude-3-5-sonnet-20241022"),
    ],
)
def test_any_other_name_is_another_model(asked, answered):
    assert not is_same_model(asked, answered)


def test_a_servers_own_list_tells_aliases_from_adapters():
    names = [{"id": name, "root": "/runs/v7"} for name in ("robot-v7", "production")]
    catalogue = [*names, {"id": "tuned", "root": "/runs/v7", "parent": "robot-v7"}, {"id": "robot-v6"}]
    assert are_aliases("production", "robot-v7", catalogue)
    assert not are_aliases("tuned", "robot-v7", catalogue)
    assert not are_aliases("production", "robot-v6", catalogue)
    assert not are_aliases("production", "robot-v7", listed_models("Not Found"))
