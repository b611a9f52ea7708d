"""Works out what one `forget` takes from the notes, and writes nothing."""

import os
import re
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from vault_tools.core.errors import DocumentIOError, VaultError
from vault_tools.core.limits import MAX_NOTE_BYTES
from vault_tools.core.paths import folder_of, is_hidden, is_note, name_of, user_folder, user_of
from vault_tools.documents.doctype import DocType
from vault_tools.documents.document import Document, read_export, to_json
from vault_tools.features.memory.content import body_content, file_content, name_content
from vault_tools.features.memory.facts import facts_path, listed_facts
from vault_tools.features.memory.mending import (
    Span,
    entries,
    mended,
    section_span,
    whole_lines,
    without_cards,
)
from vault_tools.features.memory.phrase import Phrase
from vault_tools.features.memory.plugin import FACTS
from vault_tools.index.scans import parse_file
from vault_tools.index.view import Select, View
from vault_tools.links.fragments import block_id_of
from vault_tools.markdown.note import Link, Note
from vault_tools.markdown.property_edits import remove_property, set_properties
from vault_tools.markdown.scanner import parse
from vault_tools.storage.changes import Change
from vault_tools.storage.files import TextFile, decode, digest_of, encode
from vault_tools.vault.vault import Vault

# The files of a turn's folder that we write, by what they are part of. A person may add others.
_PART = re.compile(
    r"(?P<turn>turns/turn_(?P<number>[0-9]{6,18})/)"
    r"(?:context\.md|metadata\.json|attachment-\d+\.\w+"
    r"|(?P<research>research\.)(?:md|json)|(?P<page>webpage_cache/[^/]+/).+)"
)
_LATEST_BLOCK = re.compile(r"(?ms)^<!-- The next answer replaces.*?^<!-- End of the latest.*?$\n?")
# A fact or a detail of one, also where a merge or a slip has left it unreadable.
_OUR_ENTRY = re.compile(
    r"(?m)^(?:.*[ \t](\^fact-\d+)[ \t\r]*|- \*\*(?:Key|Source):\*\* .*)$(?:\n[ \t]+\S.*)*\n?"
)
_LISTS = ("answer-session", "latest-answer", "vault-health")  # lose lines, and stay
# Fewer letters than this turn up by chance in any picture.
_FEWEST_IN_BINARY = 6


class Request(NamedTuple):
    """With neither a phrase nor a turn, it is for everything."""

    user: str
    phrase: Phrase | None = None
    turn: int | None = None

    @property
    def is_everything(self) -> bool:
        return self.phrase is None and self.turn is None

    def names(self, path: str) -> bool:
        """Whether a file goes for where it is, whatever it holds."""
        below = "" if self.turn is None else f"turns/turn_{self.turn:06d}/"
        return self.phrase is None and path.startswith(f"{user_folder(self.user)}/{below}")


def files_under(root: Path, folder: str = "") -> Iterator[str]:
    """Hidden ones too, which the index leaves out. No symlink is followed, nor `.git` entered."""
    for place, folders, names in os.walk(root / folder):
        folders[:] = sorted(name for name in folders if name != ".git")
        prefix = Path(place).relative_to(root).as_posix() + "/"
        for name in sorted(names):
            if os.path.isfile(file := f"{place}/{name}") and not os.path.islink(file):
                yield prefix.removeprefix("./") + name


def holds(vault: Vault, phrase: Phrase, path: str, data: bytes) -> bool:
    """Whether a file's name or content has the phrase, other than as a label or id of ours."""
    if phrase.is_in(name_content(path)):
        return True
    try:
        text = decode(data)[0]
    except DocumentIOError:
        is_text = b"\0" not in data and is_note(path)
        text = data[:MAX_NOTE_BYTES].decode("latin-1" if is_text else "ascii", "replace")
        return (is_text or phrase.letters >= _FEWEST_IN_BINARY) and phrase.is_in(text)
    if not phrase.is_in(text):
        return False
    doc_type = vault.policy.catalog.type_of(path, parse(text)) if is_note(path) else None
    return phrase.is_in(file_content(path, text, _written(doc_type)))


def _written(doc_type: DocType | None) -> str | None:
    """The name of a type that a program writes."""
    return doc_type.name if doc_type and doc_type.written_by else None


class Removal:
    """A turn, its research, a page or an answer goes whole. A list loses only its entries."""

    def __init__(self, vault: Vault, view: View, request: Request) -> None:
        self._vault, self._view, self._request = vault, view, request
        self._store, self._phrase = vault.store, request.phrase
        self.folder = vault.store.real_path(user_folder(request.user))
        self._facts_path = f"{self.folder}/{name_of(facts_path(vault, request.user))}"
        self._files = sorted(p for p in files_under(vault.root, self.folder) if not is_hidden(p))
        self._parts: dict[str, list[str]] = {}
        for path in self._files:
            if part := self._part(path):
                for whole in {part["turn"], self._whole(part)}:
                    self._parts.setdefault(whole, []).append(path)
        self._citing = self._links_into_folder()
        self.gone: set[str] = set()
        self.facts: list[str] = []  # addresses
        self.drafts: dict[str, tuple[TextFile, str]] = {}
        self.unmended: list[str] = []
        self._suspects: set[str] = set()
        self._quoting: set[str] = set()  # the turns that lose a quotation of a forgotten turn
        self._choose()
        while self._mend_all():
            pass

    @property
    def highest_turn(self) -> int:
        return max((int(part["number"]) for part in map(self._part, self.gone) if part), default=0)

    def steps(self) -> list[Change]:
        steps = [
            Change(path, file.digest, encode(text, file.encoding, path))
            for path, (file, text) in self.drafts.items()
        ]
        return steps + [
            Change(path, digest_of(self._bytes(path)), None) for path in sorted(self.gone)
        ]

    def _choose(self) -> None:
        """What goes for its own sake. A link's path and label are judged once it is mended."""
        request, phrase = self._request, self._phrase
        for path in self._files:
            is_ours = self._part(path) or self._kind(path)
            if request.is_everything or (request.names(path) and is_ours):
                self.gone.add(path)
            elif phrase and (is_ours or path == self._facts_path) and path not in self.gone:
                if not holds(self._vault, phrase, path, self._bytes(path)):
                    continue
                self._suspects.add(path)
                file = self._text(path)
                if path == self._facts_path:
                    self.facts = [address for address, _ in self._held_facts(file)] if file else []
                elif file is None or self._must_go(path, self._mend(file, every_link=True)):
                    self._remove(path)

    def _mend_all(self) -> bool:
        """True if more had to go, which the other notes have yet to follow."""
        before, self.drafts, self.unmended = len(self.gone) + len(self._quoting), {}, []
        paths = {*self._suspects, *(path for path in self._citing if self._cites_gone(path))}
        paths.update(self._derived_notes())
        for path in sorted(paths):
            if path in self.gone or (file := self._text(path)) is None:
                continue
            text = self._mend(file)
            is_own = path.startswith(f"{self.folder}/") and path != self._facts_path
            if is_own and (self._part(path) or self._kind(path)) and self._must_go(path, text):
                self._remove(path)
            elif text is not None and text != file.text:
                self._draft(file, text)
        return len(self.gone) + len(self._quoting) > before

    def _draft(self, file: TextFile, text: str) -> None:
        path = file.path
        try:
            is_allowed = user_of(self._store.real_path(path, writing=True)) in (
                None,
                user_of(f"{self.folder}/"),
            )
        except VaultError:
            if path in self._suspects:
                raise
            is_allowed = False
        if not is_allowed:
            return self.unmended.append(path)
        self.drafts[path] = file, text
        if self._kind(path) == "research" and (export := self._text(f"{path[:-3]}.json")):
            values = read_export(self._store, export.path)
            if isinstance(linked := values.get("linked_from"), list):
                values["linked_from"] = [each for each in linked if str(each) not in self.gone]
                self.drafts[export.path] = export, to_json(values, indent=2) + "\n"
        return None

    def _derived_notes(self) -> Iterator[str]:
        """Their links are not the vault's, so the index does not lead to them."""
        for name, under in (("latest-answer", self.folder), ("vault-health", "")):
            select = Select(self._vault.policy.catalog.by_name[name], under)
            yield from (entry.path for entry in self._view.find(select))

    def _must_go(self, path: str, text: str | None) -> bool:
        data = (text or "").encode(errors="replace")
        return text is None or bool(self._phrase and holds(self._vault, self._phrase, path, data))

    def _remove(self, path: str) -> None:
        part, doc_type = self._part(path), self._view.doc_type(path)
        self.gone.update(self._parts[self._whole(part)] if part else [path])
        exports = (f"{folder_of(path)}/{name}" for name in (doc_type.exports if doc_type else ()))
        self.gone.update(each for each in exports if not self._part(each) and each in self._files)

    def _mend(self, file: TextFile, *, every_link: bool = False) -> str | None:
        """A file's text without what goes. None if it is made of that."""
        path, text = file.path, file.text
        if not (is_note(path) or path in self._citing):
            return text
        note = parse_file(path, text)
        targets = {link: self._view.resolve(path, link).target for link in note.links}
        dead = [
            link
            for link, target in targets.items()
            if self._is_gone(target, link)
            or (every_link and (target or "").startswith(f"{self.folder}/"))
        ]
        kind = self._kind(path)
        if path == self._facts_path:
            cuts = [span for _, span in self._held_facts(file)]
            details = (whole_lines(text, link.start, link.end) for link in dead)
            cuts += [span for span in details if text[slice(*span)].lstrip().startswith("- **")]
            return mended(text, dead, cuts, is_ours=False)
        if kind != "vault-health" and not (kind and path.startswith(f"{self.folder}/")):
            return without_cards(mended(text, dead, (), is_ours=False), dead)
        cites_gone = any(not link.property for link in dead) and not every_link
        if kind == "answer" and (cites_gone or not self._quoting.isdisjoint(targets.values())):
            return None  # An answer is made of what it cites.
        cuts = self._cuts(kind, text, note, dead)
        if cuts and kind == "turn" and not self._phrase:
            self._quoting.add(path)
        text = mended(text, dead, cuts, is_ours=True)
        if kind == "latest-answer" and not text[note.body_start :].strip():
            return None
        if note.invalid_properties or every_link:
            return text
        return self._mend_properties(path, text, {k: targets[k] for k in dead if k.property})

    def _cuts(self, kind: str | None, text: str, note: Note, dead: list[Link]) -> list[Span]:
        def quotes(span: Span) -> bool:
            if any(span[0] <= link.start < span[1] for link in dead):
                return True
            return bool(self._phrase and self._phrase.is_in(body_content(text[slice(*span)])))

        if kind == "turn":
            return entries(text, *section_span(note, "2. Gathered Context"), quotes)
        if kind == "research":
            return entries(text, *section_span(note, "Linked From"), quotes)
        if kind not in _LISTS:
            return []
        cuts = entries(text, note.body_start, len(text), quotes)
        if kind == "latest-answer" and (block := _LATEST_BLOCK.search(text)):
            # It also quotes the earlier answers of its chain, without a link.
            is_stale = any(self._kind(path) == "answer" for path in self.gone)
            if is_stale or quotes(block.span()):
                cuts.append(block.span())
        return cuts

    def _mend_properties(self, path: str, text: str, dead: dict[Link, str | None]) -> str:
        for link, target in dead.items():
            if link.property == "previous" and (earlier := self._turn_before(str(target))):
                wikilink = f"[[{earlier[:-3]}|{name_of(folder_of(earlier))}]]"
                text = set_properties(text, {"previous": wikilink}, path)
            elif link.property in ("previous", "research", "follows", "similar_to"):
                text = remove_property(text, link.property, path)
        if self._kind(path) == "answer-session":
            note = parse(text)
            listed = {self._view.resolve(path, link).target for link in note.links}
            count = sum(self._kind(each) == "answer" for each in listed if each)
            text = set_properties(text, {"answer_count": count}, path)
            if self._phrase and self._phrase.is_in(str(note.properties.get("goal", ""))):
                text = remove_property(text, "goal", path)
        return text

    def _turn_before(self, path: str) -> str | None:
        for other in reversed(self._files[: bisect_left(self._files, path)]):
            if other.endswith("/context.md") and other not in self.gone and self._part(other):
                return other
        return None

    def _held_facts(self, file: TextFile) -> Iterator[tuple[str, Span]]:
        """Superseded and retracted ones too."""
        text, phrase, held = file.text, self._phrase, list[Span]()
        if phrase is None:
            return
        for listed in listed_facts(Document(file, parse(text), FACTS)):
            span = whole_lines(text, *listed.item.span[:2])
            if phrase.is_in(body_content(text[slice(*span)])):
                held.append(span)
                yield listed.fact.address, span
        for found in _OUR_ENTRY.finditer(text):
            is_held = any(start <= found.start() < end for start, end in held)
            if not is_held and phrase.is_in(body_content(found[0])):
                yield f"{file.path}#{found[1]}" if found[1] else file.path, found.span()

    def _links_into_folder(self) -> dict[str, list[tuple[str, Link]]]:
        citing: dict[str, list[tuple[str, Link]]] = {}
        for path, note in self._view.notes():
            for link in note.links:
                target = self._view.resolve(path, link).target
                if target and target.startswith(f"{self.folder}/"):
                    citing.setdefault(path, []).append((target, link))
        return citing

    def _cites_gone(self, path: str) -> bool:
        links = self._citing[path]
        return any(self._is_gone(to, link) or to in self._quoting for to, link in links)

    def _is_gone(self, target: str | None, link: Link) -> bool:
        if target in self.gone:
            return True
        block_id = target == self._facts_path and block_id_of(link.fragment)
        return bool(block_id) and f"{target}#^{block_id}".lower() in map(str.lower, self.facts)

    def _part(self, path: str) -> re.Match[str] | None:
        is_inside = path.startswith(f"{self.folder}/")
        return _PART.fullmatch(path, len(self.folder) + 1) if is_inside else None

    @staticmethod
    def _whole(part: re.Match[str]) -> str:
        return part["turn"] + (part["research"] or part["page"] or "")

    def _kind(self, path: str) -> str | None:
        return _written(self._view.doc_type(path))

    def _bytes(self, path: str) -> bytes:
        return self._store.read_bytes(path, limit=None) or b""

    def _text(self, path: str) -> TextFile | None:
        """None for a file that is no text."""
        with suppress(DocumentIOError):
            return self._store.read_optional(path)
        return None
