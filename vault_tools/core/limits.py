"""Bounds far above anything real. Past one, that single input is refused."""

MAX_NOTE_BYTES = 32 * 1024 * 1024
MAX_PROPERTIES_CHARS = 1024 * 1024
MAX_YAML_DEPTH = 64
# Counted after aliases are expanded, which is what stops a "billion laughs" block.
MAX_YAML_VALUES = 100_000
MAX_QUERY_CHARS = 10_000
