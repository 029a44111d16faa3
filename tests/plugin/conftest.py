import pytest

from tests.support import lab


@pytest.fixture
def gate(project):
    """Runs pytest on the benchmark of tests/support/lab.py. Keywords are the arguments of its model."""
    lab.write_rows(project.path)

    def run(*arguments, keys=None, **model_arguments):
        if keys is not None:
            project.thresholds(lab.table(keys=keys), few_rows=False)
        return project.run_here(lab.MODEL, *arguments, **model_arguments)

    return run
