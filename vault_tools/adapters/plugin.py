"""What the adapters share, and `check` and `forget` must know without any framework."""

import os
from typing import TYPE_CHECKING

from vault_tools.core.lazy import lazily
from vault_tools.core.paths import inside_path, require_linkable, require_own_folder, user_of
from vault_tools.documents.doctype import DocType, OwnWords
from vault_tools.vault.plugins import Plugin

if TYPE_CHECKING:  # Every command loads this module.
    from vault_tools.vault.vault import Vault

STORE_ITEM = DocType(
    "store-item",
    "A value in a LangGraph store",
    written_by="VaultStore",
    own_properties=("namespace", "key", "created_at", "updated_at", "searched"),
    indivisible=True,
    passages=lazily("vault_tools.adapters.passages:of_store_item"),
    own_words=OwnWords(keys="namespace|key|searched"),
)
MEMORY_FILE = DocType(
    "memory-file",
    "A file of Claude's memory tool",
    written_by="VaultMemoryTool",
    passages=lazily("vault_tools.adapters.passages:of_memory_file"),
)

PLUGIN = Plugin(
    "adapters", "The notes that agent frameworks keep", doc_types=(STORE_ITEM, MEMORY_FILE)
)


def own_folder(vault: "Vault", folder: str | os.PathLike[str]) -> str:
    """Where `folder` really is, in the letter case of the folders that exist."""
    vault.require_folder()
    path = ""
    for name in inside_path(vault.root, folder).split("/"):
        require_linkable(name)
        # Two users' ids may differ only in case, and must not meet in one folder.
        is_user = path.lower() == "users/"
        path += (name if is_user else vault.store.spelling_of(path or ".", name)) + "/"
    if user := user_of(path):
        require_own_folder(vault.root, user)
    if vault.scope:
        vault.scope.guard(path, False)
    return inside_path(vault.root, vault.store.real_path(path))
