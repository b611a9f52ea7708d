"""Document types, their validation, the base writer and the shared claim model."""
