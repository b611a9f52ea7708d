"""Walks, reads, locks and commits files. Nothing else writes into a vault."""
