"""Works out what one `forget` takes from the notes, by asking each note's type."""

import os
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from vault_tools.core.errors import DocumentIOError, VaultError
from vault_tools.core.limits import MAX_NOTE_BYTES
from vault_tools.core.paths import (
    folder_of,
    is_hidden,
    is_note,
    name_of,
    title_of,
    user_of,
    without_md,
)
from vault_tools.documents.doctype import UNTYPED
from vault_tools.documents.document import Document
from vault_tools.documents.erasure import Erasure, scanned
from vault_tools.documents.own_words import Content
from vault_tools.documents.passage import Passage
from vault_tools.edits.link_text import Rewrite, is_relative, link_splices
from vault_tools.features.memory.addresses import addresses_in, passages_of
from vault_tools.features.memory.phrase import Phrase
from vault_tools.index.view import Select, View
from vault_tools.links.formatter import relative_path
from vault_tools.links.fragments import split_address
from vault_tools.markdown.splices import apply_splices
from vault_tools.storage.files import decode, digest_of
from vault_tools.vault.vault import Vault

# Fewer letters than this turn up by chance in any picture.
_FEWEST_IN_BINARY = 6


class Request(NamedTuple):
    """What to forget. With neither a phrase nor an address, it is everything."""

    user: str
    phrase: Phrase | None = None
    addresses: tuple[str, ...] = ()  # as `addresses_in` gives them, or the paths of whole files
    # In finishing an interrupted one, the `stamp` of each file that was there at the time.
    only: frozenset[str] | None = None

    @property
    def is_everything(self) -> bool:
        return self.phrase is None and not self.addresses

    def covers(self, root: Path, path: str) -> bool:
        return self.only is None or stamp(root, path) in self.only


def stamp(root: Path, path: str) -> str:
    """Tells a file from one that is made or changed later, without giving its name away."""
    with open(root / path, "rb") as stream:
        return digest_of(os.fsencode(path) + stream.read(MAX_NOTE_BYTES))[:16]


def files_under(root: Path, folder: str = "") -> Iterator[str]:
    """Hidden ones too, which the index leaves out. No symlink is followed, nor `.git` entered."""
    for place, folders, names in os.walk(root / folder):
        folders[:] = sorted(name for name in folders if name != ".git")
        prefix = Path(place).relative_to(root).as_posix() + "/"
        for name in sorted(names):
            if os.path.isfile(file := f"{place}/{name}") and not os.path.islink(file):
                yield prefix.removeprefix("./") + name


class Finder:
    """Tells which files hold a phrase, other than as a label or id of a program's.

    It remembers its answers, so that most reading can be done before the vault is locked.
    """

    def __init__(self, vault: Vault, phrase: Phrase | None) -> None:
        self.phrase, self.content = phrase, Content(vault.policy.catalog)
        self._answers: dict[object, bool] = {}
        self._vault = vault

    def holds(self, path: str, data: bytes) -> bool:
        if self.phrase is None:
            return False
        key = path, digest_of(data)
        if key not in self._answers:
            self._answers[key] = self.is_named(path) or self._is_in(path, data)
        return self._answers[key]

    def file_holds(self, path: str) -> bool:
        """For a file on disk, which is not read again while the index finds it unchanged."""
        key = path, self._vault.index.signatures.get(path)
        if key[1] is None or key not in self._answers:
            data = b""
            with suppress(FileNotFoundError), open(self._vault.root / path, "rb") as stream:
                data = stream.read(MAX_NOTE_BYTES)
            self._answers[key] = self.holds(path, data)
        return self._answers[key]

    def is_named(self, path: str) -> bool:
        return bool(self.phrase and self.phrase.is_in(self.content.of_name(path)))

    def _is_in(self, path: str, data: bytes) -> bool:
        assert self.phrase is not None
        try:
            text = decode(data)[0]
        except DocumentIOError:
            is_text = b"\0" not in data and is_note(path)
            text = data[:MAX_NOTE_BYTES].decode("latin-1" if is_text else "ascii", "replace")
            is_telling = is_text or self.phrase.letters >= _FEWEST_IN_BINARY
            return is_telling and self.phrase.is_in(text)
        return self.phrase.is_in(text) and self.phrase.is_in(self.content.of_file(path, text))

    def said_in(self, document: Document, passage: Passage) -> str:
        """All that a passage holds: where its writer's own words are known, remarks too."""
        text, doc_type = document.text, document.doc_type
        if passage.span is None and doc_type.indivisible:
            return self.content.of_file(document.path, text)
        is_known = doc_type.own_words and not passage.messages
        written = text[slice(*passage.span)] if passage.span and is_known else ""
        said = (each.text for each in passage.messages if each.role != "remark")
        return "\0".join(
            (passage.text, passage.labels, *said, self.content.of_body(written, doc_type))
        )


class Removal:
    """Drafts an `Erasure`: first what goes for its own sake, and then what refers to that."""

    def __init__(
        self, vault: Vault, view: View, request: Request, finder: Finder, folder: str
    ) -> None:
        self._vault, self._view, self._request, self._finder = vault, view, request, finder
        self._folder, self._phrase = folder, request.phrase
        files = sorted(path for path in files_under(vault.root, folder) if not is_hidden(path))
        matches = request.phrase.is_in if request.phrase else None
        self.erasure = Erasure(vault.store, view, folder, files, matches)
        self.erased: list[tuple[str, Passage]] = []  # the parts of notes, with their addresses
        self.unmended: set[str] = set()
        self.suspects = [path for path in files if self._phrase and finder.file_holds(path)]
        if request.is_everything:
            self.erasure.removed.update(path for path in files if request.covers(vault.root, path))
        self._erase_addressed()
        # A link's path and label are judged only once the dead links are gone.
        self._erase_held(with_links=False)
        self._follow()
        self._erase_held(with_links=True)
        self._follow()

    def _erase_addressed(self) -> None:
        wanted = set(self._request.addresses)
        for path in dict.fromkeys(split_address(each).path for each in self._request.addresses):
            if path in wanted:
                self._erase(self._opened(path), [Passage("")])
            elif document := self.erasure.open(path):
                listed = addresses_in(document, passages_of(document), exact=True)
                self._erase(document, [passage for name, passage in listed if name in wanted])

    def _erase(self, document: Document, passages: list[Passage]) -> None:
        if passages:
            listed = addresses_in(document, passages_of(document))
            spans = [each.span for each in passages if each.span]
            self.erased += [
                (address, each)
                for address, each in listed
                if each in passages
                and (s := each.span)
                and (each.text or sum(a <= s[0] < b for a, b in spans) == 1)
            ]
            self.erasure.erase(document, passages)

    def _erase_held(self, *, with_links: bool) -> None:
        erasure, finder = self.erasure, self._finder
        # What a note owns comes after the note, whose passages may take the text out of it.
        for path in sorted(self.suspects, key=lambda path: not is_note(path)):
            if path in erasure.removed:
                continue
            if not (self._view.doc_type(path) or UNTYPED).is_forgettable:
                if finder.holds(path, erasure.bytes_of(path)):
                    self._erase_owner_of(path)
            elif document := self._without_references(path):
                self._erase(document, self._held(document, with_links))

    def _held(self, document: Document, with_links: bool) -> list[Passage]:
        """The smallest passages that hold the phrase. One without a span is the whole note."""
        finder, phrase, shown = self._finder, self._phrase, document
        assert phrase is not None
        if not with_links:
            shown = document._replace(file=document.file._replace(text=self._linkless(document)))
        path = self.erasure.moves.get(document.path, document.path)
        if not finder.holds(path, shown.text.encode(errors="replace")):
            return []
        passages = passages_of(document)
        held = [each for each in passages if phrase.is_in(finder.said_in(shown, each))]
        for pair in () if held else pairwise(passages):  # It may run over the end of a line.
            held += pair if phrase.is_in("\n".join(each.text for each in pair)) else ()
        return [*held, Passage("")] if finder.is_named(path) else held

    def _linkless(self, document: Document) -> str:
        """The text without its links to the user's own files. Its passages' spans still hold."""
        erasure, text = self.erasure, list(document.text)
        own = [k for k in document.note.links if self._is_own(erasure.target(document, k) or "")]
        if document.doc_type.indivisible:
            return erasure.unlinked(document, own)
        for link in own:
            text[link.start : link.end] = "·" * (link.end - link.start)
        return "".join(text)

    def _erase_owner_of(self, path: str) -> None:
        """An export or attachment goes with what it belongs to. A person's own file stays."""
        folder, catalog = path, self._view.catalog
        owning = [each for each in catalog.by_name.values() if each.exports or each.owns]
        while self._is_own(folder := folder_of(folder)):
            # By the type's paths, so that the note itself need not be there.
            notes = [(f"{folder}/{name_of(glob)}", t) for t in owning for glob in t.paths]
            owners = [
                (len(owned), note)
                for note, doc_type in notes
                if catalog.type_at(note) is doc_type
                and path in (owned := [note, *self.erasure.owned_by(note, doc_type)])
            ]
            if owners:
                return self._erase(self._opened(min(owners)[1]), [Passage("")])
        for source in () if is_note(path) else filter(self._is_own, self._view.may_link_to(path)):
            if (document := self.erasure.open(source)) and document.doc_type.is_forgettable:
                self._erase(
                    document, [each for each in passages_of(document) if path in each.files]
                )
        return None

    def _opened(self, path: str) -> Document:
        """An empty one for a file that is absent or no text."""
        return self.erasure.open(path) or scanned(self._view.catalog, path, None)

    def _follow(self) -> None:
        """Mend the notes that refer to what goes, until that makes nothing more go."""
        erasure, view, seen = self.erasure, self._view, set[str]()
        # Their links are not the vault's, so the index does not lead to them.
        inert = (t for t in view.catalog.by_name.values() if t.inert and t.drop_references)
        unindexed = {entry.path for doc_type in inert for entry in view.find(Select(doc_type))}
        while new := (erasure.removed | erasure.shortened) - seen:
            seen |= new
            citing = {source for path in new for source in view.may_link_to(path)}
            for path in sorted({*citing, *unindexed, *erasure.drafts} - erasure.removed):
                self._without_references(path)

    def _without_references(self, path: str) -> Document | None:
        erasure = self.erasure
        document = erasure.open(path)
        if document is None or not (self._is_own(path) or self._may_change(document)):
            return None
        doc_type = document.doc_type
        if doc_type.drop_references and (self._is_own(path) or doc_type.inert):
            doc_type.drop_references(erasure, document)
            document = erasure.open(path)
        if document and not doc_type.inert:
            document = erasure.replace(document, with_mended_links(erasure, document))
        return document

    def _may_change(self, document: Document) -> bool:
        """Of a note outside the user's folder. One that has a dead link and may not is listed."""
        with suppress(VaultError):
            real = self._vault.store.real_path(document.path, writing=True)
            # A second name for a file, which is mended or removed under its first.
            if real != document.path:
                return False
            if user_of(real) is None:
                return True
        if (
            not document.doc_type.inert
            and with_mended_links(self.erasure, document) != document.text
        ):
            self.unmended.add(document.path)
        return False

    def _is_own(self, path: str) -> bool:
        return path.startswith(f"{self._folder}/") and path not in self._view.index.real_paths


def with_mended_links(erasure: Erasure, document: Document) -> str:
    """A note's text without its links to what goes, and with the new names of what moves."""
    if dead := erasure.dead_links(document):
        document = erasure.document_of(
            document.file._replace(text=erasure.unlinked(document, dead))
        )
    rewrites = {}
    for link in document.note.links:
        target = erasure.target(document, link)
        if link.path and (new := erasure.moves.get(target or "")):
            name = name_of(new) if is_note(link.path) else title_of(new)
            rewrites[link] = Rewrite(link.path[: link.path.rfind("/") + 1] + name)
        elif not target and (home := erasure.home_of(link)):
            new = erasure.moves.get(home, home)
            new = relative_path(document.path, new) if is_relative(link) else new
            rewrites[link] = Rewrite(new if is_note(link.path) else without_md(new))
    return apply_splices(document.text, link_splices(document.text, rewrites))
