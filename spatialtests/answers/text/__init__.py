"""Answers in free text, and how a judge grades them."""
