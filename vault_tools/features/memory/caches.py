"""Takes one user's forgotten text out of the cache folder, and leaves other users' indexes."""

import mmap
import re
import shutil
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path

from vault_tools.core.paths import USERS_FOLDER
from vault_tools.features.memory.removal import Request
from vault_tools.features.prompts.step_cache import StepCache, scrub_steps
from vault_tools.index.cache import former_cache_folders, scrub_scans
from vault_tools.index.text import scrub_search_index
from vault_tools.index.view import View
from vault_tools.storage.state import cache_folder, mark_erasure, owner_key
from vault_tools.vault.vault import Vault

_SHARED = ("index.sqlite", "search.sqlite", "steps.sqlite")


def clear_caches(
    vault: Vault, users: dict[str, str], holds: Callable[[str], bool], also: Collection[str]
) -> None:
    """Delete the cache files of these users, given by folder, and purge the shared ones.

    Deleting rows is not enough: SQLite keeps their text in free pages. `also` are notes to drop.
    """
    root = vault.root
    with vault.index.lock:
        for folder in users:
            mark_erasure(vault.store.state_file(""), folder)
        vault.view()
        digests = {p: d for p, d in View(vault.index).digests().items() if p not in also}
        kept = {*scrub_scans(root, digests), *scrub_search_index(root, vault.indexing, digests)}
        for folder, user in users.items():
            kept.update(scrub_steps(root, user, folder, holds))
    present = (f"{USERS_FOLDER}/{path.name}" for path in (root / USERS_FOLDER).glob("*"))
    others = {*map(owner_key, ("", *present))} - {*map(owner_key, users)}
    for file in cache_folder(root).glob("*.sqlite*"):
        if file not in kept and not any(f"-{key}-" in file.name for key in others):
            try:
                file.unlink(missing_ok=True)
            except PermissionError:  # Windows keeps a file that is open.
                file.write_bytes(b"")
    for former in {each for folder in users for each in former_cache_folders(root, folder)}:
        shutil.rmtree(former)


def caches_hold(request: Request, text: str | None, *, shared: bool) -> bool:
    """Whether the user's caches, or the `shared` ones, have a text that no note has any more.

    With no text, whether any cache is the user's or names a file of theirs.
    """
    root, folder = request.root, request.folder
    if any(
        text is None or request.is_in(e.content) for e in StepCache(root, request.user).entries()
    ):
        return True
    places = [cache_folder(root), *former_cache_folders(root, folder)]
    own = [file for place in places for file in place.glob(f"*-{owner_key(folder)}-*")]
    others = [place / name for place in places for name in _SHARED if shared]
    sign = _sign_of(text) if text else re.escape(f"{folder}/")
    return bool(own and text is None) or any(_has(file, sign) for file in own + others)


def _sign_of(text: str) -> str:
    """A pattern for the longest word, in any letter case and with its digits grouped in any way."""
    word = max(re.findall(r"[^\W_]+", text) or [text], key=len)
    spellings = ("|".join(map(re.escape, sorted({c.lower(), c.upper()}))) for c in word)
    return ("[ .,/-]{0,3}" if word.isdecimal() else "").join(f"(?:{each})" for each in spellings)


def _has(file: Path, pattern: str) -> bool:
    with (
        suppress(OSError, ValueError),
        open(file, "rb") as stream,
        mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as data,
    ):
        return bool(re.search(pattern.encode(errors="replace"), data))
    return False
