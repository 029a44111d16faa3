"""Runs a model on a Ray cluster. Data, cache and scoring stay in the process that runs pytest."""
