"""Turns scores and thresholds into verdicts."""
