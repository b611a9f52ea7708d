"""Pictures of a vault and reports on it."""
