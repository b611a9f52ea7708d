"""Turns as plain data, for commands and tools."""

from typing import Any

from vault_tools.core.errors import NotFoundError
from vault_tools.core.wording import choose_from
from vault_tools.features.turns.doc_types import CONTEXT_FILE
from vault_tools.features.turns.folders import TurnFolder, turn_name, turns_folder
from vault_tools.features.turns.manager import TurnManager, users, with_previews
from vault_tools.features.turns.metadata import metadata_values, read_metadata
from vault_tools.markdown.front_matter import load_properties
from vault_tools.vault.vault import Vault


def list_turns(vault: Vault, user: str | None, limit: int | None) -> list[dict[str, Any]]:
    known = users(vault)
    if user is not None and user not in known:
        raise NotFoundError(f'the user "{user}" has no turns; {choose_from(user, known)}')
    return [
        {**metadata_values(turn), "query_preview": preview}
        for name in known
        if user in (None, name)
        for turn, preview in with_previews(TurnManager(name, vault), limit)
    ]


def turn_details(vault: Vault, user: str, number: int) -> dict[str, Any]:
    context = TurnManager(user, vault).require_turn(number)
    folder = TurnFolder(vault, f"{turns_folder(user)}/{turn_name(number)}")
    content = context.content
    return {
        **metadata_values(read_metadata(folder, load_properties(content))),
        "path": folder.file(CONTEXT_FILE),
        "query": context.original_query,
        "content": content,
    }
