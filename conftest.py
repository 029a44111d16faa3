pytest_plugins = ["pytester"]

# The gates judge a model, and the plugin collects them when it is given one. tests/ judges this project.
collect_ignore = ["spatialtests"]
