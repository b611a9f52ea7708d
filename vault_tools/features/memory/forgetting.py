"""Forgets for good, in an order that lets any process finish what a crash interrupted."""

import json
import os
import re
import shutil
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from vault_tools.core.errors import DocumentIOError, NotFoundError, VaultError, os_reason, warn
from vault_tools.core.paths import (
    STATE_FOLDER,
    inside_path,
    is_hidden,
    is_note,
    require_own_folder,
    user_folder,
    user_of,
)
from vault_tools.core.wording import one_line
from vault_tools.documents.edit import Edit
from vault_tools.documents.erasure import Erasure
from vault_tools.features.memory.addresses import addresses_in, passage_at, passages_of
from vault_tools.features.memory.caches import caches_hold, clear_caches
from vault_tools.features.memory.ledger import add_to_list, lost_between
from vault_tools.features.memory.phrase import Phrase
from vault_tools.features.memory.plugin import MARKER
from vault_tools.features.memory.removal import Finder, Removal, Request, files_under, stamp
from vault_tools.features.memory.traces import Traces
from vault_tools.features.prompts.forgetting import SETS, own_sets, revised_sets, save_sets
from vault_tools.index.view import View
from vault_tools.links.fragments import Address, split_address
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


class _Plan(NamedTuple):
    removal: Removal
    traces: Traces
    sets: dict[str, str | None]

    @property
    def removed(self) -> list[str]:
        sets = (path for path, text in self.sets.items() if not text)
        return sorted([*self.removal.erasure.removed, *self.traces.copies, *sets])

    @property
    def changed(self) -> list[str]:
        erasure = self.removal.erasure
        changed = (erasure.moves.get(path, path) for path in erasure.changed)
        return sorted([*changed, *(p for p, text in self.sets.items() if text)])


def forget(
    vault: Vault,
    user: str,
    text: str | None,
    addresses: list[str],
    *,
    dry_run: bool,
    whole: bool = False,
) -> Forgotten:
    """Erase a text or what stands at some addresses; with neither, all that is the user's.

    With `whole`, the addresses are the paths of notes that go with all that is in them.
    """
    (vault.scope or Scope()).guard(f"{user_folder(user)}/", False)
    require_own_folder(vault.root, user, writing=False)
    request = Request(user, None if text is None else Phrase.of(text))
    if not (vault.root.exists() or addresses):
        return Forgotten(dry_run=dry_run)
    try:
        if not dry_run and (vault.root / _MARKER).exists():
            vault.recover()
        sought = request.phrase
        if whole:
            request = request._replace(addresses=tuple(addresses))
        elif addresses:
            request, sought = _located(vault, request, addresses)
        forgetting = _Forgetting(vault, request, sought)
        # All is read before the lock is taken, so that other writers do not wait for that.
        plan = forgetting.plan()
        holders = forgetting.holders(plan)
        near = forgetting.near(plan) if text else {}
        is_cached = partial(
            caches_hold, vault.root, forgetting.folder, text, shared=bool(text and not holders)
        )
        if not dry_run and (addresses or forgetting.finds_any(plan) or is_cached()):
            plan = forgetting.carry_out(holders if len(holders) <= _MOST_EVICTED else {})
    except OSError as error:
        raise DocumentIOError(
            f"cannot forget: {error.filename}: {os_reason(error)}; remove the cause and try again"
        ) from error
    others = [path for path, of in holders.items() if forgetting.is_anothers(of)]
    erased = [
        (name, each)
        for name, each in plan.removal.erased
        if split_address(name).path not in plan.removed
    ]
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


def _located(vault: Vault, request: Request, typed: list[str]) -> tuple[Request, Phrase | None]:
    """The request with exact addresses, and for one passage its text, by which copies are found."""
    folder, view = vault.store.real_path(user_folder(request.user)), vault.view()
    erasure, exact, texts = Erasure(vault.store, view, folder, (), None), [], []
    for address in typed:
        name, fragment = (address, "") if view.has(address) else split_address(address)
        path = inside_path(vault.root, name)
        path += ".md" if not view.has(path) and view.has(f"{path}.md") else ""
        if not (path := vault.store.real_path(path)).startswith(f"{folder}/"):
            raise VaultError(f"{name} is not in {folder}, so it is not this user's to forget")
        document, passage = erasure.open(path) if is_note(path) else None, None
        if document:
            path, passage = passage_at(document, fragment)
            with suppress(VaultError):
                passage = passage or next((p for p in document.passages() if p.text), None)
        # A note of a type with fixed paths may have been deleted, and have left copies.
        elif fragment or not (view.has(path) or view.catalog.type_at(path)):
            raise NotFoundError(f"{path} does not exist; give an address from `recall` or `near`")
        exact.append(path)
        texts += [passage.messages[0].text if passage.messages else passage.text] if passage else []
    sought = None
    with suppress(VaultError, ValueError):
        (text,) = texts
        sought = Phrase.of(" ".join(text.split()[:_MOST_SOUGHT_WORDS]))
    is_telling = sought and sought.letters >= _FEWEST_SOUGHT
    return request._replace(addresses=tuple(exact)), sought if is_telling else None


def finish(root: Path) -> None:
    """Finish an interrupted `forget`. The store calls this under the vault's lock."""
    try:
        saved = json.loads((root / _MARKER).read_bytes())
        scope = saved["scope"] and Scope(saved["scope"][0], _globs(saved["scope"][1]))
        request, sought = _saved_request(saved), saved["sought"] and Phrase(**saved["sought"])
        _Forgetting(Vault(root, scope=scope), request, sought).carry_out({})
    except (OSError, ValueError, TypeError, LookupError, VaultError) as error:
        raise DocumentIOError(
            f"cannot finish the interrupted forget in {_MARKER}: {error}. Remove the cause and "
            "try again, or delete that file and forget again"
        ) from error


def _saved_request(saved: dict[str, Any]) -> Request:
    phrase, only = saved["phrase"] and Phrase(**saved["phrase"]), saved["only"]
    return Request(
        saved["user"], phrase, tuple(saved["addresses"]), None if only is None else frozenset(only)
    )


def _globs(saved: list[str] | None) -> tuple[str, ...] | None:
    return None if saved is None else tuple(saved)


def being_forgotten(root: Path, user: str) -> Callable[[str, str], bool]:
    """A test of an address and its text, for what an unfinished `forget` has yet to erase."""
    try:
        saved = json.loads((root / _MARKER).read_bytes())
        request, going = _saved_request(saved), set(saved["going"])
    except (OSError, ValueError, TypeError, LookupError):
        return lambda address, text: False

    def goes(address: str, text: str) -> bool:
        if request.phrase and request.user == user and request.phrase.is_in(text):
            return withheld(root)(address.partition("#")[0])
        names = address.partition("#")[0], address if "#^" in address else f"{address}\n{text}"
        return not going.isdisjoint(map(_key, names))

    return goes


def _key(name: str) -> str:
    return digest_of(name.encode(errors="replace"))[:16]


class _Forgetting:
    def __init__(self, vault: Vault, request: Request, sought: Phrase | None) -> None:
        self._vault, self._request, self._root = vault, request, vault.root
        self._finder = Finder(vault, sought)
        self.folder = vault.store.real_path(user_folder(request.user))

    def plan(self) -> _Plan:
        vault, request, finder = self._vault, self._request, self._finder
        with vault.reading() as view:
            removal = Removal(vault, view, request, finder, self.folder)
            traces = Traces(vault, request, finder, removal.erasure)
        spoilt = removal.erasure.removed | removal.erasure.shortened

        def holds(text: str) -> bool:
            return request.is_everything or bool(finder.phrase and finder.phrase.is_in(text))

        def is_forgotten(path: str, kept: str) -> bool:
            is_own = path.startswith(f"{self.folder}/")
            is_held = request.is_everything or finder.holds(path, kept.encode(errors="replace"))
            return is_own and (is_held or path in (spoilt if kept else removal.erasure.removed))

        return _Plan(
            removal, traces, dict(revised_sets(self._root, request.user, holds, is_forgotten))
        )

    def finds_any(self, plan: _Plan) -> bool:
        has_folder = self._request.is_everything and os.path.lexists(self._root / self.folder)
        return bool(plan.removed or plan.changed or plan.traces.entries or has_folder)

    def carry_out(self, evicted: Collection[str]) -> _Plan:
        """Each step can be run again. The notes go late, since they tell which copies must go."""
        vault, marker = self._vault, self._root / _MARKER
        # A scope that may write nothing of this user's must not erase their copies either.
        vault.store.real_path(f"{user_folder(self._request.user)}/any.md", writing=True)

        def draft(edit: Edit) -> _Plan:
            plan = self.plan()
            plan.removal.erasure.draft(edit)  # Refuses what is out of bounds, before all else.
            self._log(edit, plan)
            withhold(marker, (*plan.removal.erasure.removed, *plan.removal.erasure.shortened))
            write_output(marker, self._saved(plan))
            plan.traces.erase()
            save_sets(self._root, plan.sets.items())
            return plan

        with vault.store.locked():
            plan = vault.edit(draft, "forget", recorded=False)
            plan.traces.remove_empty_folders()
            if self._request.is_everything:
                self._remove_folder()
            clear_caches(vault, {self.folder: self._request.user}, self._finder.phrase, evicted)
            marker.unlink()
            withhold(marker, ())
        return plan

    def _log(self, edit: Edit, plan: _Plan) -> None:
        erasure = plan.removal.erasure
        paths = sorted(erasure.removed | erasure.shortened)
        if paths and not self._request.is_everything:
            lost = (x for p in paths for x in lost_between(erasure.before(p), erasure.open(p)))
            add_to_list(edit, self.folder, [*erasure.logged, *lost])

    def _saved(self, plan: _Plan) -> str:
        """All that another process needs to finish. It has no text of what is being forgotten."""
        request, sought, only = self._request, self._finder.phrase, self._request.only
        if request.is_everything and only is None:
            present = (*files_under(self._root, self.folder), *plan.traces.copies)
            only = frozenset(stamp(self._root, path) for path in present)
        going = [*plan.removal.erasure.removed]
        for address, each in plan.removal.erased:
            place = str(Address(split_address(address).path, each.fragment))
            going.append(place if "#^" in place else f"{place}\n{each.text}")
        saved = {
            "user": request.user,
            "scope": self._vault.scope,
            "phrase": request.phrase and request.phrase.sealed(),
            "sought": sought and sought.sealed(),
            "addresses": request.addresses,
            "only": None if only is None else sorted(only),
            "going": [*map(_key, going)],
        }
        return json.dumps(saved)

    def _remove_folder(self) -> None:
        """Hidden files and symlinks are all that is left. What a symlink leads to stays."""
        root, later = self._root, []
        for path in files_under(root, self.folder):
            if is_hidden(path) and self._request.covers(root, path):
                os.remove(root / path)
            else:
                later.append(path)
        if later:
            warn(f"{later[0]} changed after the forget began, so {self.folder} stays")
            return
        if (root / self.folder).is_dir():
            shutil.rmtree(root / self.folder)
        if (named := root / user_folder(self._request.user)).is_symlink():
            named.unlink()

    def is_anothers(self, path: str) -> bool:
        if path.startswith(f"{SETS}/"):
            return path.rpartition("/")[0] not in (SETS, own_sets(self._request.user))
        return user_of(path) is not None and not path.startswith(f"{self.folder}/")

    def holders(self, plan: _Plan) -> dict[str, str]:
        """Every file that will still hold the text, with the path that tells whose it is."""
        scope, erasure, finder = self._vault.scope or Scope(), plan.removal.erasure, self._finder
        if self._request.is_everything:
            return {path: path for path in self._related(self._vault.view())}
        found, removed, changed = dict(plan.traces.holders), set(plan.removed), erasure.changed
        for path in files_under(self._root) if finder.phrase else ():
            is_state = path.startswith(f"{STATE_FOLDER}/") and not path.startswith(f"{SETS}/")
            if path in removed or is_state or path.startswith(f"{TRASH}/"):
                continue
            if path in plan.sets or path in changed:
                data = text.encode() if (text := plan.sets.get(path)) else erasure.bytes_of(path)
                holds = finder.holds(path := erasure.moves.get(path, path), data)
            else:
                holds = False
                with suppress(OSError):
                    holds = (not self._vault.scope or scope.shows(path)) and finder.file_holds(path)
            found |= {path: path} if holds else {}
        return {
            path: of for path, of in found.items() if not self._vault.scope or scope.shows(path)
        }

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

    def near(self, plan: _Plan) -> dict[str, str]:
        """The address and the start of each passage that stays, with another form of the words."""
        erasure, finder, language = (
            plan.removal.erasure,
            self._finder,
            self._vault.settings.language,
        )
        phrase, found = self._request.phrase, {}
        assert phrase is not None
        for path in filter(is_note, erasure.files):
            text = ""
            with suppress(DocumentIOError):
                text = "" if path in erasure.removed else decode(erasure.bytes_of(path))[0]
            document = phrase.has_form_in(text, language) and erasure.open(path)
            if not document:
                continue
            for address, passage in addresses_in(document, passages_of(document)):
                said = finder.said_in(document, passage)
                if phrase.has_form_in(said, language) and not phrase.is_in(said):
                    lines = (x for x in re.split("[\0\n]", said) if phrase.has_form_in(x, language))
                    address = address.replace(path, erasure.moves.get(path, path), 1)
                    found[address] = one_line(next(lines, passage.text).strip(' ->"'), 120)
        return found


def _words_of(text: str) -> str:
    return " ".join(["", *re.findall(r"[^\W_]+", text.lower()), ""])
