"""The tests that gate a model: a module per benchmark, run once for each of its gates in thresholds.toml."""
