"""Where an investigation lives: finds an existing one, or makes a new one."""

import os
import re
from itertools import count
from pathlib import Path

from vault_tools.core.clock import Clock, format_time
from vault_tools.core.errors import ConflictError, NotFoundError, VaultError
from vault_tools.core.paths import PathLike, fold, inside_path, is_note, portable_name
from vault_tools.core.wording import choose_from
from vault_tools.documents.doctype import TYPE_PROPERTY
from vault_tools.documents.document import Document, paragraphs
from vault_tools.documents.structure import heading_line
from vault_tools.features.investigations.doc_types import FOLDER, PLANNING, STATE, STATE_FILE
from vault_tools.features.investigations.notation import format_heading
from vault_tools.features.investigations.vocabulary import same_words
from vault_tools.markdown.front_matter import load_properties
from vault_tools.markdown.property_edits import format_properties, protect_text, restore_text
from vault_tools.storage.changes import Change
from vault_tools.vault.settings import marked_root
from vault_tools.vault.vault import Vault, as_vault


def locate(path: PathLike, root: PathLike | None, clock: Clock | None) -> tuple[Vault, str]:
    """From the note, its folder or its name. Without a root, the path itself gives the vault."""
    if not isinstance(path, str | os.PathLike):
        raise VaultError(f"the investigation is {path!r:.60}; give its name or path")
    if root is None and (os.path.isabs(path) or os.path.exists(path)):
        path = full = Path(os.path.abspath(path))
        folder = full.parent if is_note(full.name) else full
        usual = folder.parents[1] if folder.parent.name == FOLDER else None
        root = marked_root(folder) or usual or folder
    vault = as_vault(root, clock)
    given = inside_path(vault.root, path)
    for candidate in (given, f"{given}/{STATE_FILE}", f"{FOLDER}/{given}/{STATE_FILE}"):
        if is_note(candidate) and vault.store.file(candidate).is_file():
            return vault, candidate
    names = investigation_names(vault)
    way_out = choose_from(given, names) if names else "create it first"
    raise NotFoundError(f'there is no investigation "{given}" in {vault.root}; {way_out}')


def investigation_names(vault: Vault) -> list[str]:
    names = (name for name in vault.store.names_in(FOLDER) if not name.startswith("."))
    return sorted(name for name in names if vault.store.exists(f"{FOLDER}/{name}/{STATE_FILE}"))


def create_state(vault: Vault, topic: str, lead: str) -> str:
    properties = {
        TYPE_PROPERTY: STATE.name,
        "topic": protect_text(topic),
        "phase": PLANNING,
        "status": "active",
        "lead": protect_text(lead),
        "created_at": format_time(vault.clock()),
    }
    body = paragraphs(
        f"# Investigation: {format_heading(topic)}", *map(heading_line, STATE.sections)
    )

    def plan() -> tuple[list[Change], str]:
        document = Document(vault.store, _free_path(vault, topic), STATE)
        text = f"{format_properties(properties)}\n{body}\n"
        return [document.creating(text).change], document.path

    return vault.store.transact_returning(plan)


def _free_path(vault: Vault, topic: str) -> str:
    words = re.sub(r"[\s!-,./:-@\[-^`{-~]+", " ", fold(topic).replace("'", ""))
    slug = re.sub(r"[ -]+", "-", portable_name(words, 60)).strip("-") or "Untitled"
    taken = {fold(name): name for name in vault.store.names_in(FOLDER)}
    for number in count(1):
        name = fold(slug if number == 1 else f"{slug}-{number}")
        path = f"{FOLDER}/{taken.get(name, name)}/{STATE_FILE}"
        if name not in taken:
            break
        file = vault.store.read_optional(path)
        theirs = restore_text(str(load_properties(file.text).get("topic"))) if file else ""
        if same_words(theirs) == same_words(topic):
            raise ConflictError(f"{path} is about this topic already; open it, or reword the topic")
    return path
