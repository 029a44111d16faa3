"""Grades what no rule can score: free text and some pictures by a judge, and object names by an encoder."""
