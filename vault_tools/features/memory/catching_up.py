"""Erases what another copy of the vault forgot. The text is not known here, only its ids."""

import os
import re
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path

from vault_tools.checks.link_rules import from_root
from vault_tools.core.errors import DocumentIOError
from vault_tools.core.paths import USERS_FOLDER, folder_of, is_note, user_id_of, user_of, without_md
from vault_tools.documents.document import Document
from vault_tools.documents.edit import Edit
from vault_tools.documents.erasure import scanned
from vault_tools.documents.passage import Passage
from vault_tools.edits.link_text import is_relative
from vault_tools.features.memory import ledger
from vault_tools.features.memory.caches import clear_caches
from vault_tools.features.memory.plugin import CONVERSATION
from vault_tools.features.memory.removal import Removal, Request
from vault_tools.features.memory.traces import Today, Traces
from vault_tools.features.prompts.forgetting import revised_sets, save_sets
from vault_tools.features.turns.doc_types import CONTEXT_FILE, TURN
from vault_tools.index.view import View
from vault_tools.links.formatter import relative_path
from vault_tools.markdown.note import Link
from vault_tools.storage.changes import TRASH
from vault_tools.storage.git import repository_of
from vault_tools.storage.history import Record
from vault_tools.vault.plugins import Merged
from vault_tools.vault.vault import Vault

# What any write may change, and git's markers unless they spell a note's old name.
_BOOKKEEPING = re.compile(
    r"(?m)(?:^status:|^exchanges:|^last_ids:|_at:|<!-- exchange|\*\*(?:Until|Expires):).*"
    r"|^[<|>]{7}[^/\n]*$"
)


def erase_forgotten(root: Path, news: set[str], merged: Merged, is_pulled: bool) -> list[str]:
    """Under the vault's lock, for the user folders in `news`. Each step can be run again.

    After a pull, any user's notes may also have brought back or cite what was forgotten earlier.
    """
    vault, changed, spoilt = Vault(root), list[str](), dict[str, str]()
    news = news | _bereft(vault) if is_pulled else news
    names = sorted(news.union(vault.store.names_in(USERS_FOLDER) if is_pulled else ()))
    names = [n for n in names if (root / USERS_FOLDER / n).resolve().is_relative_to(vault.root)]
    requests = (_Listed(vault, name, merged, name in news) for name in names)
    if not (due := [each for each in requests if each.is_new or each.ids or each.merged]):
        return []
    view = vault.view()
    broken = [p for p, n in view.notes() if any(view.resolve(p, k)[1] != "ok" for k in n.links)]
    for request in due:
        if paths := vault.edit(partial(_erase, request, view, broken), "forget", recorded=False):
            changed += paths
            vault.view()
        spoilt |= {request.folder: request.user} if paths or request.is_new else {}
    if spoilt:
        clear_caches(vault, spoilt, lambda _: False, ())
    return changed


def _bereft(vault: Vault) -> set[str]:
    """The users of whom a file is gone that the history has. All of theirs may be forgotten."""
    last: dict[str, str | None] = {}
    for record in vault.store.history.records():
        last = {f.path: f.new_digest for f in record.written} | dict.fromkeys(record.moved) | last
    gone = (p for p in last if last[p] and user_of(p) and not os.path.lexists(vault.root / p))
    return {path.split("/")[1] for path in gone}


def _erase(request: "_Listed", view: View, broken: list[str], edit: Edit) -> list[str]:
    erasure, root = _Removal(request, view, broken), request.root

    def is_forgotten(path: str, kept: str) -> bool:
        if not request.is_own(path):
            return False
        now = b"" if path in erasure.removed else erasure.bytes_of(path)
        return not now or not _words(kept.encode(errors="replace")) <= _words(now, whole=True)

    if request.is_new or erasure.removed or erasure.changed:
        erasure.draft(edit)
        _Traces(request, erasure).erase()
        save_sets(root, revised_sets(root, request.user, lambda _: False, is_forgotten))
    if request.unlisted:
        ledger.add_to_list(edit, request.folder, [*erasure.logged, *request.unlisted])
    return sorted(erasure.removed | {erasure.moves.get(path, path) for path in erasure.changed})


class _Listed(Request):
    """All that the lists in the folder `name` of `users/` have."""

    is_everything = False

    def __init__(self, vault: Vault, name: str, merged: Merged, is_new: bool) -> None:
        super().__init__(vault, user_id_of(name) or name, f"{USERS_FOLDER}/{name}")
        self._scan = partial(scanned, vault.policy.catalog)
        self.merged = {path: old for path, old in merged.items() if self.is_own(path)}
        listed = ledger.read_lists(vault.store, self.folder)
        # Forgetting everything leaves no list, so what it took is known only from git.
        wiped = (ledger.identities(self._scan(p, old)) for p, old in self.merged.items() if old)
        self.unlisted = sorted({name for names in wiped for name in names} - listed)
        self.ids = listed.union(self.unlisted)
        self.is_new = is_new or bool(self.ids and self.merged)
        self.places = {" ".join(name.split()[:2]) for name in self.ids}
        self.signs = {re.split("[ ^]", place)[-1] for place in self.places}  # which spare a parse

    def holds(self, path: str, data: bytes | None) -> bool:
        words = re.findall(r"[\w-]+", f"{path} {(data or b'').decode(errors='replace')}")
        is_suspect = is_note(path) and not self.signs.isdisjoint(words)
        return is_suspect and not self.ids.isdisjoint(ledger.identities(self._scan(path, data)))

    def forgotten_in(self, document: Document) -> list[Passage]:
        """Two clones may give two turns one number in one second, so in git a turn needs more
        evidence: that it came back through a conflict, or without its export."""
        folder, exports = folder_of(document.path), document.doc_type.exports
        is_whole = exports and self.vault.store.exists(f"{folder}/{exports[0]}")
        is_back = any(folder_of(p) == folder for p, old in self.merged.items() if old is not None)
        if is_whole and not (is_back or "conflict" in document.path) and repository_of(self.root):
            return []
        return [each for name, each in ledger.identities(document).items() if name in self.ids]


class _Removal(Removal):
    """Also mends the `broken` notes, whose links may lead to what the other copy took or moved."""

    _request: _Listed

    def __init__(self, request: _Listed, view: View, broken: list[str]) -> None:
        self._broken = broken
        self._homes: dict[str, str] = {}  # of conversations, by their keys and their exchanges' ids
        super().__init__(request, view)

    def _erase_addressed(self) -> None:
        request, view = self._request, self._view
        for path in filter(is_note, self.files):
            ids = [block.id for block in note.blocks] if (note := view.note(path)) else []
            if view.doc_type(path) is CONVERSATION:
                keys = (*(f"^{each}" for each in ids), *ledger.NOTE_KEY.findall(path))
                self._homes |= dict.fromkeys(keys, path)
            if request.signs.intersection(path.split("/") + ids) and (document := self.open(path)):
                self._erase(document, request.forgotten_in(document))
                turn = "/".join([*path.split("/")[:4], CONTEXT_FILE])
                if ledger.place_of(TURN.name, turn, "") in request.places and not view.has(turn):
                    self._erase_whole(turn)  # It was added to meanwhile.
        for path in (each for each in self._broken if user_of(each) is None or self._is_own(each)):
            self._without_references(path)

    def _is_dead(self, source: str, link: Link) -> bool:
        """A broken link that names nothing forgotten may await a sync, and so stays."""
        target, status = self._view.resolve(source, link)
        if status == "ok" or target in self.removed:
            return super()._is_dead(source, link)
        path = target or from_root(link.path, source)
        names = [link.fragment, *ledger.NOTE_KEY.findall(link.path)]
        if self._is_own(path):
            kind = (self._view.catalog.type_at(f"{without_md(path)}.md") or TURN).name
            wholes = (ledger.place_of(each, path, "") for each in (kind, TURN.name))
            names += ledger.place_of(kind, path, link.fragment), *wholes
        return not self._request.places.isdisjoint(names)

    def _new_path(self, document: Document, link: Link) -> str | None:
        key = "".join(ledger.NOTE_KEY.findall(link.path))
        home = self._homes.get(link.fragment if ledger.RANDOM_ID.fullmatch(link.fragment) else key)
        if not home or self.target(document, link):
            return super()._new_path(document, link)
        new = self.moves.get(home, home)
        new = relative_path(document.path, new) if is_relative(link) else new
        return new if is_note(link.path) else without_md(new)


class _Traces(Traces):
    """A change may hold what was forgotten if it took text away, or can no longer be undone."""

    @cached_property
    def _later(self) -> dict[str, bytes | None]:
        """Each file as the next change found it."""
        return {}

    def _plan_entry(self, record: Record, today: Today) -> None:
        later, read = self._later, partial(self._request.vault.store.read_bytes, limit=None)

        def after(path: str) -> bytes | None:
            return later[path] if path in later else read(path) or read(f"{TRASH}/{path}")

        with suppress(DocumentIOError):
            versions = self._history.versions_in(record.entry)[1]
            versions = [(today(p), old, new) for p, old, new in versions if self._is_own(today(p))]
            said = _words(b"\n".join(new or b"" for _, _, new in versions), whole=True)
            moved = {today(path) for path in record.moved.values()}
            self._spoilt |= {path for path in moved if self._is_own(path) and after(path) is None}
            if any(
                new != after(path) or (self._is_ours(path) and not _words(old or b"") <= said)
                for path, old, new in versions
            ):
                self._spoilt |= {path for path, _, _ in versions}
            later.update((path, old) for path, old, _ in versions)
        super()._plan_entry(record, today)

    def _is_forgotten(self, path: str, data: bytes | None) -> bool:
        """A note's copy comes before those of the files that it owns, which go with it."""
        if self._request.holds(path, data):
            self._addresses.append(path)
            return True
        return not is_note(path) and self._is_addressed(path)

    def _is_ours(self, path: str) -> bool:
        doc_type = self._erasure.type_of(path)
        return doc_type.is_forgettable if doc_type else is_note(path) and "conflict" in path


def _words(data: bytes, *, whole: bool = False) -> set[str]:
    text = data.decode(errors="replace")
    return {*re.findall(r"\w+", text if whole else _BOOKKEEPING.sub("", text))}
