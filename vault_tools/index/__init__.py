"""The scan of a whole vault, kept incrementally in a disposable SQLite cache."""
