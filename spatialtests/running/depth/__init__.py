"""Depth input: maps from a benchmark or a depth model, and the pictures that show them to a chat model."""
