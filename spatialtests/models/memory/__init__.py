"""A model that is already in memory, and may be in training."""
