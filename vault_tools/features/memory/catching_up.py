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
from vault_tools.features.memory import ledger
from vault_tools.features.memory.caches import clear_caches
from vault_tools.features.memory.ledger import NOTE_KEY
from vault_tools.features.memory.plugin import CONVERSATION
from vault_tools.features.memory.removal import Finder, Removal, Request
from vault_tools.features.memory.traces import Today, Traces
from vault_tools.features.prompts.forgetting import revised_sets, save_sets
from vault_tools.features.turns.doc_types import CONTEXT_FILE, TURN
from vault_tools.index.view import View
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
    finders = (_IdFinder(vault, name, merged, name in news) for name in names)
    if not (due := [each for each in finders if each.is_new or each.ids or each.merged]):
        return []
    view = vault.view()
    broken = [p for p, n in view.notes() if any(view.resolve(p, k)[1] != "ok" for k in n.links)]
    for finder in due:
        finder.broken = broken
        if paths := vault.edit(partial(_erase, vault, view, finder), "forget", recorded=False):
            changed += paths
            vault.view()
        spoilt |= {finder.folder: finder.user} if paths or finder.is_new else {}
    if spoilt:
        clear_caches(vault, spoilt, None, ())
    return changed


def _bereft(vault: Vault) -> set[str]:
    """The users of whom a file is gone that the history has. All of theirs may be forgotten."""
    last: dict[str, str | None] = {}
    for record in vault.store.history.records():
        last = {f.path: f.new_digest for f in record.written} | dict.fromkeys(record.moved) | last
    gone = (p for p in last if last[p] and user_of(p) and not os.path.lexists(vault.root / p))
    return {path.split("/")[1] for path in gone}


def _erase(vault: Vault, view: View, finder: "_IdFinder", edit: Edit) -> list[str]:
    request = Request(finder.user, addresses=(finder.folder,))
    erasure = _Removal(vault, view, request, finder, finder.folder).erasure

    def is_forgotten(path: str, kept: str) -> bool:
        if not path.startswith(f"{finder.folder}/"):
            return False
        now = b"" if path in erasure.removed else erasure.bytes_of(path)
        return not now or not _words(kept.encode(errors="replace")) <= _words(now, whole=True)

    if finder.is_new or erasure.removed or erasure.changed:
        erasure.draft(edit)
        _Traces(vault, request, finder, erasure).erase()
        save_sets(vault.root, revised_sets(vault.root, finder.user, lambda _: False, is_forgotten))
    if finder.unlisted:
        ledger.add_to_list(edit, finder.folder, [*erasure.logged, *finder.unlisted])
    return sorted(erasure.removed | {erasure.moves.get(path, path) for path in erasure.changed})


class _IdFinder(Finder):
    broken: list[str]  # the notes with a broken link

    def __init__(self, vault: Vault, name: str, merged: Merged, is_new: bool) -> None:
        super().__init__(vault, None)
        self.user = user_id_of(name) or name
        self.folder = folder = vault.store.real_path(f"{USERS_FOLDER}/{name}")
        self._scan = partial(scanned, vault.policy.catalog)
        self.merged = {path: old for path, old in merged.items() if path.startswith(f"{folder}/")}
        listed = ledger.read_lists(vault.store, folder)
        # Forgetting everything leaves no list, so what it took is known only from git.
        wiped = (ledger.identities(self._scan(p, old)) for p, old in self.merged.items() if old)
        self.unlisted = sorted({name for names in wiped for name in names} - listed)
        self.ids = listed.union(self.unlisted)
        self.is_new = is_new or bool(self.ids and self.merged)
        self.places = {" ".join(name.split()[:2]) for name in self.ids}
        self.signs = {re.split("[ ^]", place)[-1] for place in self.places}  # which spare a parse

    def holds(self, path: str, data: bytes) -> bool:
        words = re.findall(r"[\w-]+", f"{path} {data.decode(errors='replace')}")
        is_suspect = is_note(path) and not self.signs.isdisjoint(words)
        return is_suspect and not self.ids.isdisjoint(ledger.identities(self._scan(path, data)))

    def forgotten_in(self, document: Document) -> list[Passage]:
        """Two clones may give two turns one number in one second, so in git a turn needs more
        evidence: that it came back through a conflict, or without its export."""
        folder, exports = folder_of(document.path), document.doc_type.exports
        is_whole = exports and self._vault.store.exists(f"{folder}/{exports[0]}")
        is_back = any(folder_of(p) == folder for p, old in self.merged.items() if old is not None)
        if (
            is_whole
            and not (is_back or "conflict" in document.path)
            and repository_of(self._vault.root)
        ):
            return []
        return [each for name, each in ledger.identities(document).items() if name in self.ids]


class _Removal(Removal):
    _finder: _IdFinder

    def _erase_addressed(self) -> None:
        erasure, view, places = self.erasure, self._view, self._finder.places
        homes: dict[str, str] = {}
        for path in filter(is_note, erasure.files):
            ids = [block.id for block in note.blocks] if (note := view.note(path)) else []
            if view.doc_type(path) is CONVERSATION:
                homes |= dict.fromkeys([*(f"^{i}" for i in ids), *NOTE_KEY.findall(path)], path)
            if self._finder.signs.intersection([*path.split("/"), *ids]) and (
                document := erasure.open(path)
            ):
                self._erase(document, self._finder.forgotten_in(document))
                turn = "/".join([*path.split("/")[:4], CONTEXT_FILE])
                if ledger.place_of(TURN.name, turn, "") in places and not view.has(turn):
                    self._erase(self._opened(turn), [Passage("")])  # It was added to meanwhile.

        def home_of(link: Link) -> str | None:
            key = "".join(NOTE_KEY.findall(link.path))
            return homes.get(link.fragment if ledger.RANDOM_ID.fullmatch(link.fragment) else key)

        erasure.is_lost, erasure.home_of = self._is_lost, home_of
        for path in (p for p in self._finder.broken if user_of(p) is None or self._is_own(p)):
            self._without_references(path)

    def _is_lost(self, source: str, link: Link) -> bool:
        """Of a broken link. One that names nothing forgotten may await a sync, and so stays."""
        path = self._view.resolve(source, link).target or from_root(link.path, source)
        names = [link.fragment, *NOTE_KEY.findall(link.path)]
        if self._is_own(path):
            kind = (self._view.catalog.type_at(f"{without_md(path)}.md") or TURN).name
            wholes = (ledger.place_of(each, path, "") for each in (kind, TURN.name))
            names += ledger.place_of(kind, path, link.fragment), *wholes
        return not self._finder.places.isdisjoint(names)


class _Traces(Traces):
    """A change may hold what was forgotten if it took text away, or can no longer be undone."""

    @cached_property
    def _later(self) -> dict[str, bytes | None]:
        """Each file as the next change found it."""
        return {}

    def _plan_entry(self, record: Record, today: Today) -> None:
        later, read = self._later, partial(self._vault.store.read_bytes, limit=None)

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
        if self._finder.holds(path, data or b""):
            self._request = self._request._replace(addresses=(*self._request.addresses, path))
            return True
        return not is_note(path) and self._is_addressed(path)

    def _is_ours(self, path: str) -> bool:
        doc_type = self._erasure.type_of(path)
        return doc_type.is_forgettable if doc_type else is_note(path) and "conflict" in path


def _words(data: bytes, *, whole: bool = False) -> set[str]:
    text = data.decode(errors="replace")
    return {*re.findall(r"\w+", text if whole else _BOOKKEEPING.sub("", text))}
