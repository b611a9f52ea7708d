"""Works out what one `forget` takes from the notes, by asking each note's type."""

import os
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from vault_tools.core.errors import DocumentIOError, VaultError
from vault_tools.core.limits import MAX_NOTE_BYTES
from vault_tools.core.paths import folder_of, is_hidden, is_note, name_of, user_of, without_md
from vault_tools.documents.doctype import UNTYPED
from vault_tools.documents.document import Document
from vault_tools.documents.erasure import Erasure, scanned
from vault_tools.documents.own_words import Content
from vault_tools.documents.passage import Passage
from vault_tools.edits.link_text import Rewrite, link_splices
from vault_tools.features.memory.addresses import addresses_in, passages_of
from vault_tools.features.memory.phrase import Phrase
from vault_tools.index.view import Select, View
from vault_tools.links.fragments import split_address
from vault_tools.markdown.note import Link
from vault_tools.markdown.splices import apply_splices
from vault_tools.storage.files import decode, digest_of
from vault_tools.vault.vault import Vault

# Fewer letters than this turn up by chance in any picture.
_FEWEST_IN_BINARY = 6


def files_under(root: Path, folder: str = "") -> Iterator[str]:
    """Hidden ones too, which the index leaves out. No symlink is followed, nor `.git` entered."""
    for place, folders, names in os.walk(root / folder):
        folders[:] = sorted(name for name in folders if name != ".git")
        prefix = Path(place).relative_to(root).as_posix() + "/"
        for name in sorted(names):
            if os.path.isfile(file := f"{place}/{name}") and not os.path.islink(file):
                yield prefix.removeprefix("./") + name


class Request:
    """What to forget, and which files hold it other than as a label or id of a program's.

    It remembers its answers, so that most reading can be done before the vault is locked.
    """

    def __init__(self, vault: Vault, user: str, folder: str, phrase: Phrase | None = None) -> None:
        self.vault, self.root, self.user = vault, vault.root, user
        self.folder, self.content = vault.store.real_path(folder), Content(vault.policy.catalog)
        self.phrase = phrase
        self.sought = phrase  # what copies are found by: for an address, the start of its passage
        self.addresses: list[str] = []  # as `addresses_in` gives them, or the paths of whole files
        self.thread: str | None = None  # the key of a conversation, whose notes are the addresses
        # In finishing an interrupted one, the `stamp` of each file that was there at the time.
        self.only: set[str] | None = None
        self._answers: dict[object, bool] = {}

    @property
    def is_everything(self) -> bool:
        return not (self.phrase or self.addresses or self.thread)

    def is_own(self, path: str) -> bool:
        return path.startswith(f"{self.folder}/")

    def covers(self, path: str) -> bool:
        return self.only is None or self.stamp(path) in self.only

    def stamp(self, path: str) -> str:
        """Tells a file from one that is made or changed later, without giving its name away."""
        with open(self.root / path, "rb") as stream:
            return digest_of(os.fsencode(path) + stream.read(MAX_NOTE_BYTES))[:16]

    def is_in(self, text: str) -> bool:
        return bool(self.sought and self.sought.is_in(text))

    def is_named(self, path: str) -> bool:
        return bool(self.sought and self.is_in(self.content.of_name(path)))

    def holds(self, path: str, data: bytes | None) -> bool:
        if self.sought is None:
            return False
        key = path, digest_of(data := data or b"")
        if key not in self._answers:
            self._answers[key] = self.is_named(path) or self._is_in_bytes(path, data, self.sought)
        return self._answers[key]

    def file_holds(self, path: str) -> bool:
        """For a file on disk, which is not read again while the index finds it unchanged."""
        key = path, self.vault.index.signatures.get(path)
        if key[1] is None or key not in self._answers:
            data = b""
            with suppress(FileNotFoundError), open(self.root / path, "rb") as stream:
                data = stream.read(MAX_NOTE_BYTES)
            self._answers[key] = self.holds(path, data)
        return self._answers[key]

    def _is_in_bytes(self, path: str, data: bytes, phrase: Phrase) -> bool:
        try:
            text = decode(data)[0]
        except DocumentIOError:
            is_text = b"\0" not in data and is_note(path)
            text = data[:MAX_NOTE_BYTES].decode("latin-1" if is_text else "ascii", "replace")
            return (is_text or phrase.letters >= _FEWEST_IN_BINARY) and phrase.is_in(text)
        return phrase.is_in(text) and phrase.is_in(self.content.of_file(path, text))

    def said_in(self, document: Document, passage: Passage) -> str:
        """All that a passage holds: where its writer's own words are known, remarks too."""
        text, doc_type = document.text, document.doc_type
        if passage.span is None and doc_type.indivisible:
            return self.content.of_file(document.path, text)
        is_known = doc_type.own_words and not passage.messages
        written = text[slice(*passage.span)] if passage.span and is_known else ""
        said = (each.text for each in passage.messages if each.role != "remark")
        body = self.content.of_body(written, doc_type)
        return "\0".join((passage.text, passage.labels, *said, body))


class Removal(Erasure):
    """The erasure for a request: first what goes for its own sake, and then what refers to that."""

    _view: View

    def __init__(self, request: Request, view: View) -> None:
        folder, phrase = request.folder, request.phrase
        files = sorted(path for path in files_under(request.root, folder) if not is_hidden(path))
        super().__init__(request.vault.store, view, folder, files, phrase.is_in if phrase else None)
        self._request = request
        self._suspects = [path for path in files if phrase and request.file_holds(path)]
        self.erased: list[tuple[str, Passage]] = []  # the parts of notes, with their addresses
        self.unmended: set[str] = set()
        if request.is_everything:
            self.removed.update(filter(request.covers, files))
        self._erase_addressed()
        # A link's path and label are judged only once the dead links are gone.
        for with_links in (False, True):
            self._erase_held(with_links)
            self._follow()

    def _erase_addressed(self) -> None:
        wanted = set(self._request.addresses)
        for path in dict.fromkeys(split_address(each).path for each in self._request.addresses):
            if path in wanted:
                self._erase_whole(path)
            elif document := self.open(path):
                listed = addresses_in(document, exact=True)
                self._erase(document, [passage for name, passage in listed if name in wanted])

    def _erase(self, document: Document, passages: list[Passage]) -> None:
        if not passages:
            return
        spans = [each.span for each in passages if each.span]
        for address, each in addresses_in(document):
            if each.span and each in passages:
                is_apart = sum(start <= each.span[0] < end for start, end in spans) == 1
                self.erased += [(address, each)] if each.text or is_apart else []
        self.erase(document, passages)

    def _erase_whole(self, path: str) -> None:
        """A file that is absent or no text is taken for an empty note."""
        self.erase(self.open(path) or scanned(self._view.catalog, path, None), [Passage("")])

    def _erase_held(self, with_links: bool) -> None:
        # What a note owns comes after the note, whose passages may take the text out of it.
        for path in sorted(self._suspects, key=lambda path: not is_note(path)):
            if path in self.removed:
                continue
            if not (self.type_of(path) or UNTYPED).is_forgettable:
                if self._request.holds(path, self.bytes_of(path)):
                    self._erase_owner_of(path)
            elif document := self._without_references(path):
                self._erase(document, self._held(document, with_links))

    def _held(self, document: Document, with_links: bool) -> list[Passage]:
        """The smallest passages that hold the phrase. One without a span is the whole note."""
        request, path = self._request, self.moves.get(document.path, document.path)
        text = document.text if with_links else self._linkless(document)
        if not request.holds(path, text.encode(errors="replace")):
            return []
        shown = document._replace(file=document.file._replace(text=text))
        passages = passages_of(document)
        held = [each for each in passages if self.matches(request.said_in(shown, each))]
        for pair in () if held else pairwise(passages):  # It may run over the end of a line.
            held += pair if self.matches("\n".join(each.text for each in pair)) else ()
        return [*held, Passage("")] if request.is_named(path) else held

    def _linkless(self, document: Document) -> str:
        """The text without its links to the user's own files. Its passages' spans still hold."""
        own = [k for k in document.note.links if self._is_own(self.target(document, k) or "")]
        if document.doc_type.indivisible:
            return self.unlinked(document, own)
        text = list(document.text)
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
            owned = {n: [n, *self.owned_by(n, t)] for n, t in notes if catalog.type_at(n) is t}
            if owners := [(len(files), note) for note, files in owned.items() if path in files]:
                return self._erase_whole(min(owners)[1])
        for source in () if is_note(path) else filter(self._is_own, self._view.may_link_to(path)):
            if (note := self.open(source)) and note.doc_type.is_forgettable:
                self._erase(note, [each for each in passages_of(note) if path in each.files])
        return None

    def _follow(self) -> None:
        """Mend the notes that refer to what goes, until that makes nothing more go."""
        view, seen = self._view, set[str]()
        # Their links are not the vault's, so the index does not lead to them.
        inert = (t for t in view.catalog.by_name.values() if t.inert and t.drop_references)
        unindexed = {entry.path for doc_type in inert for entry in view.find(Select(doc_type))}
        while new := (self.removed | self.shortened) - seen:
            seen |= new
            citing = {source for path in new for source in view.may_link_to(path)}
            for path in sorted({*citing, *unindexed, *self.drafts} - self.removed):
                self._without_references(path)

    def _without_references(self, path: str) -> Document | None:
        document = self.open(path)
        if document is None or not (self._is_own(path) or self._may_change(document)):
            return None
        doc_type = document.doc_type
        if doc_type.drop_references and (self._is_own(path) or doc_type.inert):
            doc_type.drop_references(self, document)
            document = self.open(path)
        if document and not doc_type.inert:
            document = self.replace(document, self.mended(document))
        return document

    def _may_change(self, document: Document) -> bool:
        """Of a note outside the user's folder. One that has a dead link and may not is listed."""
        with suppress(VaultError):
            real = self._store.real_path(document.path, writing=True)
            # A second name for a file, which is mended or removed under its first.
            if real != document.path:
                return False
            if user_of(real) is None:
                return True
        if not document.doc_type.inert and self.mended(document) != document.text:
            self.unmended.add(document.path)
        return False

    def _is_own(self, path: str) -> bool:
        return self._request.is_own(path) and path not in self._view.index.real_paths

    def mended(self, document: Document) -> str:
        """A note's text without its links to what goes, and with the new names of what moves."""
        if dead := self.dead_links(document):
            document = self.document_of(document.file._replace(text=self.unlinked(document, dead)))
        moved = ((link, self._new_path(document, link)) for link in document.note.links)
        rewrites = {link: Rewrite(path) for link, path in moved if path}
        return apply_splices(document.text, link_splices(document.text, rewrites))

    def _new_path(self, document: Document, link: Link) -> str | None:
        if link.path and (new := self.moves.get(self.target(document, link) or "")):
            name = name_of(new if is_note(link.path) else without_md(new))
            return link.path[: link.path.rfind("/") + 1] + name
        return None
