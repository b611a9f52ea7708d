"""Forgets for good, in an order that lets any process finish what a crash interrupted."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from vault_tools.core.errors import DocumentIOError, VaultError, os_reason
from vault_tools.core.limits import MAX_NOTE_BYTES
from vault_tools.core.paths import STATE_FOLDER, is_hidden, require_own_folder, user_folder, user_of
from vault_tools.documents.ids import giving_ids
from vault_tools.features.memory.phrase import Phrase
from vault_tools.features.memory.removal import Removal, Request, files_under, holds
from vault_tools.features.memory.traces import Traces, clear_caches, remove_empty_folders
from vault_tools.storage.atomic import write_output
from vault_tools.storage.changes import Change
from vault_tools.storage.files import read_bytes
from vault_tools.storage.history import HISTORY
from vault_tools.storage.store import FORGETTING
from vault_tools.vault.scope import Scope
from vault_tools.vault.vault import Vault


class Forgotten(NamedTuple):
    """What `forget` did, or with `dry_run` would do. Paths are from the vault's root."""

    removed: tuple[str, ...] = ()  # files, copies in the trash among them
    facts: tuple[str, ...] = ()  # the addresses that they had
    changed: tuple[str, ...] = ()  # lost a fact, a quotation or a link
    kept: tuple[str, ...] = ()  # still hold the text: hand-written and shared files
    other_users: tuple[str, ...] = ()  # hold it too; a scope hides them
    unmended: tuple[str, ...] = ()  # link to what is gone, and may not be changed from here
    git_history: str | None = None  # the repository whose commits may hold it
    dry_run: bool = False


def forget(vault: Vault, request: Request, dry_run: bool) -> Forgotten:
    (vault.scope or Scope()).guard(f"{user_folder(request.user)}/", False)
    require_own_folder(vault.root, request.user, writing=False)
    if not vault.root.exists():
        return Forgotten(dry_run=dry_run)
    view = vault.view()  # A first scan is too slow to make under the lock.
    try:
        if dry_run:
            removal = Removal(vault, view, request)
            traces = Traces(vault, request, {*removal.gone, *removal.drafts})
        else:
            removal, traces = _erase(vault, request)
    except OSError as error:
        raise DocumentIOError(
            f"cannot forget: {error.filename}: {os_reason(error)}; remove the cause and try again"
        ) from error
    removed = [*removal.gone, *traces.copies, *(p for p, text in traces.sets.items() if not text)]
    changed = [*removal.drafts, *(path for path, text in traces.sets.items() if text)]
    holders = [*_holders(vault, request, removal, {*removed, *traces.sets})]
    others = [path for path in holders if _is_anothers(path, removal.folder)]
    places = (folder / ".git" for folder in (vault.root, *vault.root.parents))
    git = next((place for place in places if place.exists()), None)
    return Forgotten(
        tuple(sorted(removed)),
        tuple(removal.facts),
        tuple(sorted(changed)),
        tuple(path for path in holders if path not in others),
        tuple(others),
        tuple(removal.unmended),
        Path(os.path.relpath(git, vault.root)).as_posix() if git else None,
        dry_run,
    )


def finish(root: Path) -> None:
    """The store calls this under the vault's lock, when it finds the mark of an unfinished one."""
    try:
        saved = json.loads((root / FORGETTING).read_bytes())
        phrase = saved["phrase"] and Phrase.from_sealed(saved["phrase"])
        scope = saved["scope"] and Scope(saved["scope"][0], _globs(saved["scope"][1]))
        _erase(Vault(root, scope=scope), Request(saved["user"], phrase, saved["turn"]))
    except (OSError, ValueError, TypeError, LookupError, VaultError) as error:
        raise DocumentIOError(
            f"cannot finish the interrupted forget in {FORGETTING}: {error}. Remove the cause and "
            "try again, or delete that file and forget again"
        ) from error


def _globs(saved: list[str] | None) -> tuple[str, ...] | None:
    return None if saved is None else tuple(saved)


def _erase(vault: Vault, request: Request) -> tuple[Removal, Traces]:
    """Each step can be run again. The notes go late, since they tell which copies must go."""
    store, marker = vault.store, vault.root / FORGETTING
    # A scope that may write nothing of this user's must not erase their copies either.
    store.real_path(f"{user_folder(request.user)}/facts.md", writing=True)

    def plan() -> tuple[list[Change], tuple[Removal, Traces]]:
        with vault.reading() as view:
            removal = Removal(vault, view, request)
        steps = removal.steps()
        store.effective(steps)  # Refuses what is out of bounds, before anything is erased.
        traces = Traces(vault, request, {*removal.gone, *removal.drafts})
        sealed = request.phrase and request.phrase.sealed()
        saved = {**request._asdict(), "phrase": sealed, "scope": vault.scope}
        write_output(marker, json.dumps(saved))
        if highest := removal.highest_turn:
            with giving_ids(store) as ids:
                ids.retire(f"{user_folder(request.user)}/turns", "turn", highest)
        traces.erase()
        return steps, (removal, traces)

    with store.locked():
        removal, traces = store.transact(plan, "forget")
        if request.is_everything:
            _remove_folder(vault.root / removal.folder, vault.root / user_folder(request.user))
        remove_empty_folders(vault.root, removal.folder, request)
        clear_caches(vault)
        marker.unlink()
    return removal, traces


def _remove_folder(real: Path, named: Path) -> None:
    """Hidden files and symlinks are all that is left. What a symlink leads to stays."""
    if real.is_dir():
        shutil.rmtree(real)
    if named.is_symlink():
        named.unlink()


def _holders(vault: Vault, request: Request, removal: Removal, done: set[str]) -> Iterator[str]:
    """Every other file with the phrase, as it will be once it is mended."""
    scope, phrase = vault.scope, request.phrase
    for path in files_under(vault.root) if phrase else ():
        if path in done or path.startswith(f"{HISTORY}/") or (scope and not scope.shows(path)):
            continue
        if is_hidden(path) and path.startswith(f"{STATE_FOLDER}/") and not _keeps_text(path):
            continue
        data = b""
        if path in removal.drafts:
            data = removal.drafts[path][1].encode(errors="replace")
        else:
            with suppress(OSError, DocumentIOError):
                data = read_bytes(vault.root / path, MAX_NOTE_BYTES)
        if phrase and holds(vault, phrase, path, data):
            yield path


def _keeps_text(state_file: str) -> bool:
    """The other files of the state folder are locks and counters."""
    return state_file.split("/")[1] in ("conflicts", "resources")


def _is_anothers(path: str, folder: str) -> bool:
    inside = path.removeprefix(".trash/").removeprefix(f"{STATE_FOLDER}/conflicts/")
    is_set = path.startswith(f"{STATE_FOLDER}/resources/")
    return is_set or (user_of(inside) is not None and not inside.startswith(f"{folder}/"))
