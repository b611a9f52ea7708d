"""Stored bytes, the commands' JSON and the MCP schemas stay as they were released.

`python -m tests.pins` rewrites `tests/data/pins` from the installed package. Do that to pin an
addition or to correct a wrong result, and read the diff.
"""
