"""The facade over settings, clock, store, index and plugins."""
