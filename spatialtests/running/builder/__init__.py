"""Builds frozen protocols for a benchmark that has none. The model under test plays no part."""
