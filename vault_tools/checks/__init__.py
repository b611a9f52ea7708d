"""Rules that turn notes into findings."""
