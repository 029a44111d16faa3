pytest_plugins = ["pytester"]

# The gates judge a model, and the plugin collects them when it is given one. tests/ judges this project.
collect_ignore = ["spatialtests"]


def pytest_addoption(parser):
    parser.addoption("--all-real-rows", action="store_true", help="run SmolVLM on all 35 BLINK rows with photos, not 3")
