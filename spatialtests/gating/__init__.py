"""From scores and thresholds to verdicts."""
