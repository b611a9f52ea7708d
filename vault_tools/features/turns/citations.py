"""Keeps `Linked From` in a research document up with the turns that cite it."""

from collections.abc import Iterable

from vault_tools.core.errors import VaultError, warn
from vault_tools.core.paths import folder_of, name_of
from vault_tools.features.turns.doc_types import CONTEXT_FILE, RESEARCH_FILE
from vault_tools.features.turns.folders import TurnFolder
from vault_tools.features.turns.research_note import ResearchNote
from vault_tools.features.turns.sources import link_target
from vault_tools.markdown.note import Link
from vault_tools.storage.changes import Change


def linked_from_changes(citing: TurnFolder, links: Iterable[Link]) -> list[Change]:
    source = citing.file(CONTEXT_FILE)
    targets = {link_target(link, source) for link in links if "research" in link.path}
    changes: list[Change] = []
    for target in sorted(targets):
        if name_of(target) == RESEARCH_FILE:
            try:
                changes += ResearchNote(citing._replace(path=folder_of(target))).cited_by(source)
            except VaultError as error:
                # The turn's own write matters more than the way back to it.
                warn(f"{source} was not added to Linked From: {error}")
    return changes
