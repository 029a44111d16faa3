import pytest

from tests.support import browser as browsers
from tests.support.pages import write_release


@pytest.fixture(scope="session")
def release(tmp_path_factory):
    return write_release(tmp_path_factory.mktemp("release"))


@pytest.fixture(scope="package")
def browser():
    if not browsers.installed():
        pytest.skip("chromium and chromedriver are not on the PATH")
    with browsers.chromium() as started:
        yield started


@pytest.fixture
def tab(browser):
    opened = browsers.Tab(browser)
    opened.resize()
    opened.prefer("light")
    yield opened
    # The browser logs a script's errors, and whatever the page's policy had to block.
    assert [entry for entry in browser.get_log("browser") if "ERR_FILE_NOT_FOUND" not in entry["message"]] == []
