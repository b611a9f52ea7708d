"""Paths, findings, errors, limits and the clock. Imports nothing else of ours."""
