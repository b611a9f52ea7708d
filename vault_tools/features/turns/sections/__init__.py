"""For each phase: its record as Markdown, and that Markdown as the record's fields."""
