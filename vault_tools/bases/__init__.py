"""Obsidian's Bases: the language, its queries, its checks, and what edits change in it."""
