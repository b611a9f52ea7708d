"""A user's memory: record, recall, remember and forget."""
