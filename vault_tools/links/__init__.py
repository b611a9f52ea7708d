"""Formats links and resolves them as Obsidian does. Pure."""
