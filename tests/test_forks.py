"""What the other tests take on trust from `project.run`."""

import signal

import pytest


def test_a_fork_starts_without_the_libraries_that_tests_forbid_or_configure(project):
    """Tests show that a run needs no torch, and point the hub's client at loopback, which it reads as it loads."""
    project.pytester.makepyfile(
        """
        import sys
        def test_modules(): assert not sys.modules.keys() & {"torch", "transformers", "huggingface_hub", "ray"}
        """
    )
    project.run_bare().assert_outcomes(passed=1)


@pytest.mark.parametrize("workers", ["0", "1"])
def test_a_fork_has_the_tests_folder_and_environment_and_nothing_of_an_earlier_fork(project, monkeypatch, workers):
    project.pytester.makepyfile(
        f"""
        import os, pytest
        def test_process():
            assert os.getcwd() == {str(project.path)!r}
            assert os.environ["COLOUR"] == "red"
            assert not hasattr(pytest, "stain")
            pytest.stain = True
        """
    )
    monkeypatch.setenv("COLOUR", "red")
    for _ in range(2):
        project.run_bare("-n", workers, "-W", "error").assert_outcomes(passed=1, warnings=0)


@pytest.mark.parametrize(
    ("statement", "code"),
    [("atexit.register(os._exit, 7)", 7), ("os.kill(os.getpid(), 9)", -signal.SIGKILL)],
)
def test_a_fork_ends_as_a_new_interpreter_does(project, statement, code):
    project.pytester.makeconftest(f"import atexit, os\n{statement}")
    assert project.run_bare().ret == code
    assert project.pytester.runpytest_subprocess().ret == code
