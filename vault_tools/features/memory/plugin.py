"""Registers the note of facts."""

from vault_tools import DocType, Plugin

# It covers no path, since a person may have a `facts.md` of their own.
FACTS = DocType("facts", "What is known of one user, and since when", written_by="Memory")

PLUGIN = Plugin("memory", "What an agent remembers of each user", doc_types=(FACTS,))
