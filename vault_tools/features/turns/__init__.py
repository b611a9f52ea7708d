"""Turns of a conversation, their research documents and their captured pages."""
