"""Reads the histories of chat programs into a user's conversations."""
