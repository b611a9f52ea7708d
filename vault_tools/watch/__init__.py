"""Settled batches of file changes, and the findings that they add and clear."""
