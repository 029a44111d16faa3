"""Turns a benchmark's questions into those that one model is asked: its wording, its frame, and depth."""
