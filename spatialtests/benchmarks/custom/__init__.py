"""A team's own benchmarks: a table in thresholds.toml names the data and maps its columns."""
