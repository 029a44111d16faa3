"""The models that help to score: a judge, and a text encoder."""
