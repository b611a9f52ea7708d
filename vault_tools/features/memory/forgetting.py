"""Forgets for good, in an order that lets any process finish what a crash interrupted."""

import json
import os
import re
import shutil
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from vault_tools.core.errors import DocumentIOError, NotFoundError, VaultError, os_reason, warn
from vault_tools.core.paths import (
    STATE_FOLDER,
    folder_of,
    inside_path,
    is_hidden,
    is_note,
    name_of,
    require_own_folder,
    user_folder,
    user_of,
)
from vault_tools.core.wording import one_line
from vault_tools.documents.edit import Edit
from vault_tools.documents.erasure import Erasure
from vault_tools.features.memory.addresses import addresses_in, passage_at
from vault_tools.features.memory.caches import caches_hold, clear_caches
from vault_tools.features.memory.conversation_note import TITLE_LENGTH
from vault_tools.features.memory.ledger import add_to_list, lost_between
from vault_tools.features.memory.phrase import Phrase
from vault_tools.features.memory.plugin import MARKER
from vault_tools.features.memory.removal import Removal, Request, files_under
from vault_tools.features.memory.traces import Traces
from vault_tools.features.prompts.forgetting import SETS, own_sets, revised_sets, save_sets
from vault_tools.index.view import View
from vault_tools.links.fragments import Address, split_address
from vault_tools.markdown.escaping import unescape_inline
from vault_tools.storage.atomic import write_output
from vault_tools.storage.changes import TRASH
from vault_tools.storage.files import decode, digest_of
from vault_tools.storage.state import withheld, withhold
from vault_tools.vault.scope import Scope
from vault_tools.vault.vault import Vault

_MARKER = f"{STATE_FOLDER}/{MARKER}"
# The shared caches also drop the notes that stay with the text, while reading them again is cheap.
_MOST_EVICTED = 100
# A passage with fewer letters than this, such as "Thanks", is no sign of a copy.
_FEWEST_SOUGHT, _MOST_SOUGHT_WORDS = 12, 30


class Forgotten(NamedTuple):
    """What `forget` did, or with `dry_run` would do. Paths are from the vault's root."""

    removed: tuple[str, ...] = ()  # files, copies in the trash among them
    facts: tuple[str, ...] = ()  # the addresses that they had
    changed: tuple[str, ...] = ()  # lost a passage, a quotation or a link
    kept: tuple[str, ...] = ()  # still hold the text: hand-written and shared files
    other_users: tuple[str, ...] = ()  # hold it too; a scope hides them
    unmended: tuple[str, ...] = ()  # link to what is gone, and may not be changed from here
    git_history: str | None = None  # the repository whose commits may hold it
    dry_run: bool = False
    passages: tuple[str, ...] = ()  # the addresses of the other parts of notes that were erased
    near: tuple[str, ...] = ()  # the user's passages that hold another form of the words
    near_texts: tuple[str, ...] = ()  # the start of each of those


def forget(
    vault: Vault,
    user: str,
    text: str | None,
    addresses: list[str],
    dry_run: bool,
    thread: str | None,
) -> Forgotten:
    """Erase a text or what stands at some addresses; with neither, all that is the user's.

    With the key of a `thread`, the addresses are the paths of its notes, which go whole.
    """
    (vault.scope or Scope()).guard(f"{user_folder(user)}/", False)
    require_own_folder(vault.root, user, writing=False)
    phrase = None if text is None else Phrase.of(text)
    if not (vault.root.exists() or addresses):
        return Forgotten(dry_run=dry_run)
    try:
        if not dry_run and (vault.root / _MARKER).exists():
            vault.recover()
        request = Request(vault, user, user_folder(user), phrase)
        request.addresses, request.thread = addresses, thread
        if addresses and not thread:
            _locate(request, *addresses)
        # All is read before the lock is taken, so that other writers do not wait for that.
        plan = _Plan(request)
        holders, near = plan.holders(), plan.near(phrase) if phrase else {}
        is_cached = partial(caches_hold, request, text, shared=not (text and holders))
        if not dry_run and (addresses or plan.finds_any() or (not thread and is_cached())):
            plan = _carry_out(request, holders if len(holders) <= _MOST_EVICTED else ())
    except OSError as error:
        raise DocumentIOError(
            f"cannot forget: {error.filename}: {os_reason(error)}; remove the cause and try again"
        ) from error
    others = [path for path, of in holders.items() if _is_anothers(request, of)]
    erased = [(a, p) for a, p in plan.removal.erased if split_address(a).path not in plan.removed]
    places = (folder / ".git" for folder in (vault.root, *vault.root.parents))
    git = next((place for place in places if place.exists()), None)
    return Forgotten(
        removed=tuple(plan.removed),
        facts=tuple(name for name, each in erased if each.kind == "fact"),
        changed=tuple(plan.changed),
        kept=tuple(sorted(holders.keys() - others)),
        other_users=tuple(sorted(others)),
        unmended=tuple(sorted(plan.removal.unmended)),
        git_history=Path(os.path.relpath(git, vault.root)).as_posix() if git else None,
        dry_run=dry_run,
        passages=tuple(name for name, each in erased if each.kind != "fact"),
        near=tuple(near),
        near_texts=tuple(near.values()),
    )


def _locate(request: Request, typed: str) -> None:
    """Give the request the exact address, and its passage's start, by which copies are found."""
    store, view = request.vault.store, request.vault.view()
    name, fragment = (typed, "") if view.has(typed) else split_address(typed)
    path = inside_path(request.root, name)
    path += ".md" if not view.has(path) and view.has(f"{path}.md") else ""
    if not request.is_own(path := store.real_path(path)):
        raise VaultError(f"{name} is not in {request.folder}, so it is not this user's to forget")
    if is_note(path) and (document := Erasure(store, view, request.folder, (), None).open(path)):
        path, passage = passage_at(document, fragment)
        with suppress(VaultError, StopIteration):
            passage = passage or next(each for each in document.passages() if each.text)
            text = passage.messages[0].text if passage.messages else passage.text
            sought = Phrase.of(" ".join(text.split()[:_MOST_SOUGHT_WORDS]))
            request.sought = sought if sought.letters >= _FEWEST_SOUGHT else None
    # A note of a type with fixed paths may have been deleted, and have left copies.
    elif fragment or not (view.has(path) or view.catalog.type_at(path)):
        raise NotFoundError(f"{path} does not exist; give an address from `recall` or `near`")
    request.addresses = [path]


def _is_anothers(request: Request, path: str) -> bool:
    if path.startswith(f"{SETS}/"):
        return folder_of(path) not in (SETS, own_sets(request.user))
    return user_of(path) is not None and not request.is_own(path)


def _carry_out(request: Request, evicted: Collection[str]) -> "_Plan":
    """Each step can be run again. The notes go late, since they tell which copies must go."""
    vault, marker = request.vault, request.root / _MARKER
    # A scope that may write nothing of this user's must not erase their copies either.
    vault.store.real_path(f"{user_folder(request.user)}/any.md", writing=True)

    def draft(edit: Edit) -> _Plan:
        plan = _Plan(request)
        removal, spoilt = plan.removal, sorted(plan.spoilt)
        removal.draft(edit)  # Refuses what is out of bounds, before all else.
        if spoilt and not request.is_everything:
            lost = (x for p in spoilt for x in lost_between(removal.before(p), removal.open(p)))
            add_to_list(edit, request.folder, [*removal.logged, *lost])
        withhold(marker, spoilt)
        write_output(marker, plan.saved())
        plan.traces.erase()
        save_sets(request.root, plan.sets.items())
        return plan

    with vault.store.locked():
        plan = vault.edit(draft, "forget", recorded=False)
        plan.traces.remove_empty_folders()
        if request.is_everything:
            _remove_folder(request)
        clear_caches(vault, {request.folder: request.user}, request.is_in, evicted)
        marker.unlink()
        withhold(marker, ())
    return plan


def _remove_folder(request: Request) -> None:
    """Hidden files and symlinks are all that is left. What a symlink leads to stays."""
    root, later = request.root, []
    for path in files_under(root, request.folder):
        if is_hidden(path) and request.covers(path):
            os.remove(root / path)
        else:
            later.append(path)
    if later:
        return warn(f"{later[0]} changed after the forget began, so {request.folder} stays")
    if (root / request.folder).is_dir():
        shutil.rmtree(root / request.folder)
    if (named := root / user_folder(request.user)).is_symlink():
        named.unlink()
    return None


def finish(root: Path) -> None:
    """Finish an interrupted `forget`. The store calls this under the vault's lock."""
    try:
        saved = json.loads((root / _MARKER).read_bytes())
        acting, globs = saved["scope"] or (None, None)
        scope = saved["scope"] and Scope(acting, None if globs is None else tuple(globs))
        request = Request(Vault(root, scope=scope), saved["user"], user_folder(saved["user"]))
        request.phrase = saved["phrase"] and Phrase(**saved["phrase"])
        request.sought = saved["sought"] and Phrase(**saved["sought"])
        request.addresses, request.thread = [*saved["addresses"]], saved.get("thread")
        request.only = None if saved["only"] is None else {*saved["only"]}
        _carry_out(request, ())
    except (OSError, ValueError, TypeError, LookupError, VaultError) as error:
        raise DocumentIOError(
            f"cannot finish the interrupted forget in {_MARKER}: {error}. Remove the cause and "
            "try again, or delete that file and forget again"
        ) from error


def being_forgotten(root: Path, user: str) -> Callable[[str, str], bool]:
    """A test of an address and its text, for what an unfinished `forget` has yet to erase."""
    try:
        saved = json.loads((root / _MARKER).read_bytes())
        phrase = saved["user"] == user and saved["phrase"] and Phrase(**saved["phrase"])
        going = set(saved["going"])
    except (OSError, ValueError, TypeError, LookupError):
        return lambda address, text: False

    def goes(address: str, text: str) -> bool:
        path = address.partition("#")[0]
        if phrase and text and (phrase.is_in(text) or phrase.is_in(name_of(path))):
            return withheld(root)(path)
        return _key(path) in going or _key(address, text) in going

    return goes


def _key(address: str, text: str | None = None) -> str:
    """Stands for a file or a passage. Without a block id, that is told by its text."""
    name = address if text is None or "#^" in address else f"{address}\n{text}"
    return digest_of(name.encode(errors="replace"))[:16]


class _Plan:
    """All that a request takes from the vault as it is now, and what it leaves."""

    def __init__(self, request: Request) -> None:
        self._request, self._vault = request, request.vault
        with request.vault.reading() as view:
            self.removal = removal = Removal(request, view)
            self.traces = Traces(request, removal)
        self.spoilt = removal.removed | removal.shortened

        def holds(text: str) -> bool:
            return request.is_everything or request.is_in(text)

        def is_forgotten(path: str, kept: str) -> bool:
            is_held = request.is_everything or request.holds(path, kept.encode(errors="replace"))
            is_gone = path in (self.spoilt if kept else removal.removed)
            return request.is_own(path) and (is_held or is_gone)

        self.sets = dict(revised_sets(request.root, request.user, holds, is_forgotten))
        revised = {path for path, text in self.sets.items() if text}
        self.removed = sorted([*removal.removed, *self.traces.copies, *self.sets.keys() - revised])
        self.changed = sorted([*(removal.moves.get(p, p) for p in removal.changed), *revised])

    def finds_any(self) -> bool:
        request = self._request
        has_folder = request.is_everything and os.path.lexists(request.root / request.folder)
        return bool(self.removed or self.changed or self.traces.entries or has_folder)

    def saved(self) -> str:
        """All that another process needs to finish. It has no text of what is being forgotten."""
        request, only = self._request, self._request.only
        if request.is_everything and only is None:
            present = (*files_under(request.root, request.folder), *self.traces.copies)
            only = {*map(request.stamp, present)}
        going = [*map(_key, self.removal.removed)]
        for address, each in self.removal.erased:
            going.append(_key(str(Address(split_address(address).path, each.fragment)), each.text))
        saved = {
            "user": request.user,
            "scope": self._vault.scope,
            "phrase": request.phrase and request.phrase.sealed(),
            "sought": request.sought and request.sought.sealed(),
            "addresses": request.addresses,
            "thread": request.thread,
            "only": None if only is None else sorted(only),
            "going": going,
        }
        return json.dumps(saved)

    def holders(self) -> dict[str, str]:
        """Every file that will still hold the text, with the path that tells whose it is."""
        request, removal, scope = self._request, self.removal, self._vault.scope
        if request.is_everything:
            return {path: path for path in self._related(self._vault.view())}
        found, removed, changed = dict(self.traces.holders), set(self.removed), removal.changed
        for path in files_under(request.root) if request.sought else ():
            is_state = path.startswith(f"{STATE_FOLDER}/") and not path.startswith(f"{SETS}/")
            if path in removed or is_state or path.startswith(f"{TRASH}/"):
                continue
            if path in self.sets or path in changed:
                data = text.encode() if (text := self.sets.get(path)) else removal.bytes_of(path)
                path = removal.moves.get(path, path)
                found |= {path: path} if request.holds(path, data) else {}
            elif not scope or scope.shows(path):
                with suppress(OSError):
                    found |= {path: path} if request.file_holds(path) else {}
        return {path: of for path, of in found.items() if not scope or scope.shows(path)}

    def _related(self, view: View) -> Iterator[str]:
        """The notes that programs keep outside `users/`, if they name this user or no other."""
        own = _words_of(self._request.user)
        others = {_words_of(user) for user in {*map(user_of, view.files)} if user} - {own}
        for path in view.files:
            doc_type = None if user_of(path) else view.doc_type(path)
            if doc_type and doc_type.written_by and not doc_type.inert:
                words = _words_of(f"{path}\n{(view.read(path) or ('',))[0]}")
                is_unnamed = doc_type.passages and not any(name in words for name in others)
                if own in words or is_unnamed:
                    yield path

    def near(self, phrase: Phrase) -> dict[str, str]:
        """The address and the start of each passage that stays, with another form of the words."""
        removal, found = self.removal, {}
        has_form = partial(phrase.has_form_in, language=self._vault.settings.language)
        for path in filter(is_note, removal.files):
            text = ""
            with suppress(DocumentIOError):
                text = "" if path in removal.removed else decode(removal.bytes_of(path))[0]
            if not (has_form(text) and (document := removal.open(path))):
                continue
            listed = addresses_in(document)
            # A title or heading that only repeats a question goes with that exchange.
            asked = {one_line(p.messages[0].text, TITLE_LENGTH) for _, p in listed if p.messages}
            for address, passage in listed:
                said = self._request.said_in(document, passage)
                if has_form(said) and not phrase.is_in(said):
                    line = next(filter(has_form, re.split("[\0\n]", said)), passage.text)
                    if passage.text or unescape_inline(line).strip() not in asked:
                        address = address.replace(path, removal.moves.get(path, path), 1)
                        found[address] = one_line(line.strip(' ->"'), 120)
        return found


def _words_of(text: str) -> str:
    return " ".join(["", *re.findall(r"[^\W_]+", text.lower()), ""])
