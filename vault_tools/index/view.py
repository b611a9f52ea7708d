"""What one audience sees of the index, and the questions that it can ask."""

import os
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeVar

from vault_tools.core.clock import with_offset
from vault_tools.core.errors import AmbiguousError, DocumentIOError, NotFoundError, VaultError
from vault_tools.core.paths import Audience, fold, inside_path, is_note, title_of
from vault_tools.core.wording import nearest
from vault_tools.documents.doctype import HEALTH_REPORT, Catalog, DocType
from vault_tools.index.index import Index, SortedPaths
from vault_tools.index.scans import parse_file
from vault_tools.links.fragments import Address, Anchors, Status, split_address
from vault_tools.links.resolver import Resolver, keys_reaching, link_key, lookup_path
from vault_tools.markdown.note import Link, Note
from vault_tools.storage.changes import Delta
from vault_tools.storage.files import decode, digest_of

if TYPE_CHECKING:
    from vault_tools.documents.statements import Statement

# A folder with more files than this is narrowed down by another part of the question first.
_SMALL_FOLDER = 200

# Gives the keys that a file is found by: see `Select.keyed`.
Keys = Callable[["View", str], Iterable[Hashable]]


class Select(NamedTuple):
    """A question for `View.find`: which files, and in what order. Every field must hold.

        Select(under="Recipes", where=[("serves", ">=", 4)], order="rating:desc", limit=5)

    doc_type: Notes of this type.
    under: Files in this folder or below it.
    links_to: Notes that link to the file with this path.
    keyed: Pairs of `function(view, path)` and a key that must be among those it gives. Its
        results are kept, so it must depend on that file alone and be the same object each time.
    limit: At most this many, after ordering.
    tags: Notes with each of these tags, or with a tag under it.
    where: Conditions `(property, operator, value)`, with `==`, `!=`, `<`, `<=`, `>` or `>=`.
        Numbers and dates compare as such, and a list passes if one item does. `== None` finds
        an empty or absent property, and `!=` finds whatever `==` does not.
    text: Notes whose title or text contains this. It reads each note that the rest lets through.
    order: Properties, `file.name`, `file.path` or `file.mtime`, each with an optional `:desc`.
        Files without the value come last, and ties go by path.

    Folders, tags, property names and text ignore letter case. Text also ignores accents.
    """

    doc_type: DocType | None = None
    under: str = ""
    links_to: str | None = None
    keyed: tuple[tuple[Keys, Hashable], ...] = ()
    limit: int | None = None
    tags: Sequence[str] | str = ()
    where: Sequence[tuple[str, str, object]] = ()
    text: str = ""
    order: Sequence[str] | str = ()


class Entry(NamedTuple):
    """A file that `View.find` found. `note` is None for an attachment or an unreadable file."""

    path: str
    note: Note | None

    @property
    def title(self) -> str:
        """The file's name, without its folder and `.md`."""
        return title_of(self.path)

    @property
    def properties(self) -> dict[str, Any]:
        """The note's properties, or none. Treat them as read-only."""
        return self.note.properties if self.note else {}


class Resolution(NamedTuple):
    target: str | None
    status: Status


class Table(Protocol):
    """Derived from a view by its constructor, and kept true by deltas."""

    def apply(self, view: "View", delta: Delta) -> None: ...


T = TypeVar("T", bound=Table)


class View:
    """The vault's files as one scope sees them, from `Vault.view()`. Start with `find`.

    What it hides does not exist for any of its methods. It is as fresh as the vault's last call,
    from any thread. Hold `lock` for answers that must agree, but do not write while holding it.
    """

    def __init__(self, index: Index, scope: Audience | None = None, *narrower: Audience) -> None:
        self.root: Path = index.root
        self.lock = index.lock
        self.index = index
        self._scope = scope
        self._audiences = (scope, *narrower) if scope else narrower

    @property
    def catalog(self) -> Catalog:
        """The note types in force."""
        return self.index.catalog

    @property
    def is_whole(self) -> bool:
        """Whether it hides nothing."""
        return not self._audiences

    @property
    def generation(self) -> int:
        """A number that rises as the index changes, for `since`."""
        return self.index.generation

    def since(self, generation: int) -> Delta:
        """The files that were added, changed or removed after a `generation`."""
        with self.lock:
            delta = self.index.since(generation)
            if self.is_whole:
                return delta
            added, changed = (frozenset(filter(self.shows, paths)) for paths in delta[:2])
        vanished = delta.removed | (delta.added - added)
        admitted = (p for p in vanished if all(each.admits(p) for each in self._audiences))
        return Delta(added, changed, frozenset(admitted))

    def narrowed(self, audience: Audience) -> "View":
        """A view that also hides what `audience` may not see. Links resolve as they do here."""
        return View(self.index, self._scope, *self._audiences, audience)

    def shows(self, path: str) -> bool:
        """Whether results may mention this path. End a folder's with `/`."""
        # A symlink can give a hidden note a second name.
        real = self.index.real_paths.get(path, path)
        for audience in self._audiences:
            if real is None or not (audience.admits(path) and audience.admits(real)):
                return False
            if audience.user is not None and _declared(self, path) == HEALTH_REPORT.name:
                return False
        return True

    def has(self, path: str) -> bool:
        """Whether there is a file at exactly this path."""
        return path in self.index.signatures and self.shows(path)

    @property
    def files(self) -> list[str]:
        """The path of every file, in order."""
        with self.lock:
            return [
                *(filter(self.shows, self.index.files) if self._audiences else self.index.files)
            ]

    @property
    def unreadable(self) -> dict[str, str]:
        """Each file or folder that could not be read, with the reason."""
        items = self.index.unreadable.items()
        return {path: why for path, why in items if self.shows(path) and self.shows(f"{path}/")}

    def digest(self, path: str) -> str | None:
        """The SHA-256 of a note or canvas as it was scanned. None for any other file."""
        row = self.index.rows.get(path)
        return row[1] if row and not row[3] and (not self._audiences or self.shows(path)) else None

    def digests(self) -> dict[str, str]:
        """The `digest` of every file that has one, by path."""
        with self.lock:
            whole = {path: row[1] for path, row in self.index.rows.items() if not row[3]}
        return whole if self.is_whole else {p: whole[p] for p in filter(self.shows, whole)}

    def note(self, path: str) -> Note | None:
        """A note's parsed parts. None for attachments and unreadable files."""
        return self.index.note(path) if not self._audiences or self.shows(path) else None

    def properties(self, path: str) -> dict[str, Any]:
        """A note's properties, more cheaply than through `note`. Treat them as read-only."""
        return self.index.head(path)[1] if not self._audiences or self.shows(path) else {}

    def tags(self, path: str) -> list[str]:
        """A note's tags without `#`, in order and as often as they occur."""
        tags = self.index.head(path)[0] if not self._audiences or self.shows(path) else ()
        doc_type = self.catalog.covering(path, _declared(self, path)) if tags else None
        return [] if doc_type and doc_type.inert else [tag[0] for tag in tags]

    def notes(self) -> Iterator[tuple[str, Note]]:
        """Every scanned note and canvas, in path order."""
        return ((path, note) for path in self.files if (note := self.index.note(path)))

    def doc_type(self, path: str) -> DocType | None:
        """The type of the note at `path`, if it has one."""
        note = self.note(path)
        return note and self.catalog.type_of(path, note)

    def read(self, path: str) -> tuple[str, Note | None, str] | None:
        """Read a file from disk, and give its text, `Note` and digest. None if it has no text."""
        known = self.digest(path)
        try:
            if not self.has(path):
                return None
            data = self.index.read(path)
            text, digest = decode(data)[0], digest_of(data)
        except (OSError, DocumentIOError):
            if known:
                self.index.doubt(path)
            return None
        with self.lock:
            if known is None or digest == self.digest(path):
                return text, self.note(path) if known else None, digest
        self.index.doubt(path)
        return text, self.catalog.view(path, parse_file(path, text)), digest

    def anchors(self, path: str) -> Anchors | None:
        """The headings and blocks that a link can reach in a note. None for any other file."""
        with self.lock:
            if not is_note(path) or (note := self.note(path)) is None:
                return None
            if path not in self.index.anchors:
                self.index.anchors[path] = Anchors(note, path)
            return self.index.anchors[path]

    @property
    def resolver(self) -> Resolver:
        """The table that turns a link's path into a file. Use it under `lock`."""
        return self.table(_Targets)

    def resolve(self, source: str, link: Link) -> Resolution:
        """Where a link in the file `source` leads, and whether its heading or block is there."""
        with self.lock:
            target = self.resolver.resolve(lookup_path(link), source)
        if target is None or not (self.is_whole or self.shows(target)):
            return Resolution(None, "missing-file")
        anchors = self.anchors(target) if link.fragment else None
        return Resolution(target, anchors.status(link.fragment) if anchors else "ok")

    def find(self, select: Select) -> list[Entry]:
        """The files that `select` asks for, each as an `Entry`. A bad value raises `VaultError`.

        `doc_type`, `under` and `keyed` are looked up in tables, so give one in a large vault.
        """
        _require_valid(select)
        with self.lock:
            keyed = [*select.keyed]
            prefix = fold(select.under.strip("/")) + "/" if select.under else ""
            by_folder = self.table(_Folders) if prefix else self.index.files
            inside = by_folder.range_of(prefix)
            if select.doc_type and not keyed and len(inside) > _SMALL_FOLDER:
                keyed.append((_type_names, select.doc_type.name))
            choices: list[Collection[str]] = [self.keyed(*pair) for pair in keyed]
            if select.links_to is not None:
                choices.append(self.linking_to(select.links_to))
            fewest = min(choices, key=len, default=None)
            if fewest is None or len(inside) < len(fewest):
                fewest = by_folder[inside.start : inside.stop]
            found: Iterable[str] = (
                path
                for path in sorted(fewest)
                if all(path in choice for choice in choices)
                and fold(path).startswith(prefix)
                and (not select.doc_type or select.doc_type.name in _type_names(self, path))
                and self.shows(path)
            )
            if select.tags or select.where or select.text or select.order:
                found = self._refined(found, select)
            return [Entry(path, self.note(path)) for path in islice(found, select.limit)]

    def _refined(self, paths: Iterable[str], select: Select) -> Iterable[str]:
        """Apply the parts of a question that look into each note."""
        # Every check loads this module, and has no use for the word analyser.
        from vault_tools.index.conditions import ordered, property_test
        from vault_tools.index.terms import plain_letters

        tests = [*map(property_test, select.where)]
        tags = [fold(tag.strip(" #/")) + "/" for tag in _several(select.tags)]
        words = " ".join(plain_letters(select.text).split())

        def passes(path: str) -> bool:
            own = [fold(tag) + "/" for tag in self.tags(path)] if tags else []
            has_tags = all(any(each.startswith(tag) for each in own) for tag in tags)
            return has_tags and all(test(self.properties(path)) for test in tests)

        def has_words(path: str) -> bool:
            texts = title_of(path), (self.read(path) or [""])[0]
            return any(words in " ".join(plain_letters(text).split()) for text in texts)

        paths = filter(is_note, paths) if tags or tests or words else paths
        found = ordered(
            self.root, [*filter(passes, paths)], _several(select.order), self.properties
        )
        return filter(has_words, found) if words else found

    def claims(self, select: Select, at: datetime | None = None) -> "list[Statement]":
        """The claims and facts in the selected notes. With `at`, only those that held then."""
        from vault_tools.documents.statements import statements_in  # It loads the parsers.

        found: list[Statement] = []
        for path, scan in self.find(select):
            text, note, _ = (self.read(path) if scan and scan.blocks else None) or ("", None, "")
            found += statements_in(path, text, note) if note else []
        if at is None:
            return found
        ended = {self._meant(new.path, old) for new in found for old in new.supersedes}
        return [
            each
            for each in found
            if self._meant(each.path, str(each.address)) not in ended
            and not any(end and end <= with_offset(at) for end in (each.expires_at, each.ended_at))
        ]

    def _meant(self, source: str, address: str) -> tuple[str | None, str]:
        name, _, block_id = address.rpartition("#^")
        with self.lock:
            return self.resolver.resolve(name, source), block_id.lower()

    def keyed(self, keys: Keys, key: Hashable) -> Collection[str]:
        """The files for which `keys` gives `key`, before any narrowing. Use it under `lock`."""
        return self.table(_Lookup, keys).paths.get(key, ())

    def linking_to(self, path: str) -> set[str]:
        """The paths of the notes with a link to the file at `path`."""
        with self.lock:
            return {
                source
                for source in (*self.may_link_to(path), path)
                if (note := self.note(source))
                and any(self.resolver.resolve(lookup_path(k), source) == path for k in note.links)
            }

    def may_link_to(self, path: str) -> set[str]:
        """The files with a link or reference that a file at `path` affects by coming or going."""
        with self.lock:
            linking = self.table(_Lookup, _link_keys).paths
            keys = keys_reaching(path, self.resolver)
            return {source for key in keys if key in linking for source in linking[key]}

    def may_link_among(self, sources: Iterable[str], paths: Iterable[str]) -> set[str]:
        """Like `may_link_to` for each of `paths`, at the cost of these few `sources` alone."""
        with self.lock:
            keys = {key for path in paths for key in keys_reaching(path, self.resolver)}
            return {p for p in sources if keys and not keys.isdisjoint(_link_keys(self, p))}

    def locate(
        self, address: str | os.PathLike[str], keep: Callable[[str], bool] = bool
    ) -> Address:
        """Find the file that `Note`, `Note#Heading` or `Note#^id` names, among those `keep` allows.

        Nothing is guessed: no such file raises `NotFoundError`, and several `AmbiguousError`.
        """
        text = os.fspath(address)
        if Path(text).is_relative_to(self.root):
            text = Path(text).relative_to(self.root).as_posix()
        if self.has(text) and keep(text):
            return Address(text)
        name, fragment = split_address(text)
        name = inside_path(self.root, name)
        folded = "/" + fold(name)
        with self.lock:
            candidates = self.resolver.candidates(name)
        # Links match by characters, but a typed name means whole folders.
        found = [
            path
            for path in candidates
            if self.shows(path)
            and keep(path)
            and ("/" + fold(path)).endswith((folded, folded + ".md"))
        ]
        found = [path for path in found if path in (name, name + ".md")] or found
        if len(found) > 1:
            raise AmbiguousError(f'"{name}" fits several files; give one of these paths:', found)
        if not found:
            titles = {fold(title_of(path)): path for path in filter(keep, self.files)}
            near = nearest(fold(title_of(name)), list(titles))
            way_out = f"did you mean {titles[near]}?" if near else "check the name and the vault"
            raise NotFoundError(f'no file "{name}" in the vault; {way_out}')
        return Address(found[0], fragment)

    def table(self, kind: Callable[..., T], *arguments: Hashable) -> T:
        """Give `kind(view, *arguments)`, made once and then kept current by its `apply`."""
        index, scope, key = self.index, self._scope, (kind, self._scope, arguments)
        with self.lock:
            now = index.generation
            table: T
            if key not in index.tables:
                index.tables[key] = now, kind(View(index, scope), *arguments)
            generation, table = index.tables[key]
            if generation == now:
                return table
            view = View(index, scope)
            if any(delta := view.since(generation)):
                del index.tables[key]  # One that fails halfway is made anew.
                table.apply(view, delta)
            index.tables[key] = now, table
            return table


class Multimap:
    """From keys to the paths that have them."""

    def __init__(self) -> None:
        self.paths: dict[Hashable, set[str]] = defaultdict(set)
        self._keys: dict[str, tuple[Hashable, ...]] = {}

    def put(self, path: str, keys: Iterable[Hashable]) -> None:
        for key in self._keys.pop(path, ()):
            self.paths[key].remove(path)
            if not self.paths[key]:
                del self.paths[key]
        if new := tuple(set(keys)):
            self._keys[path] = new
            for key in new:
                self.paths[key].add(path)


class _Lookup(Multimap):
    def __init__(self, view: View, keys: Keys) -> None:
        super().__init__()
        self._keys_of = keys
        for path in view.files:
            if found := keys(view, path):
                self.put(path, found)

    def apply(self, view: View, delta: Delta) -> None:
        for path in delta.paths:
            self.put(path, () if path in delta.removed else self._keys_of(view, path))


class _Targets(Resolver):
    def __init__(self, view: View) -> None:
        super().__init__(view.files)

    def apply(self, view: View, delta: Delta) -> None:
        self.update(delta.added, delta.removed)


class _Folders(SortedPaths):
    def __init__(self, view: View) -> None:
        super().__init__(view.files, fold)

    def apply(self, view: View, delta: Delta) -> None:
        self.update(delta.added, delta.removed)


def _several(given: Sequence[str] | str) -> Sequence[str]:
    return [given] if given and isinstance(given, str) else given


def _require_valid(select: Select) -> None:
    def is_list(value: object, item: type = object) -> bool:
        return isinstance(value, list | tuple) and all(isinstance(each, item) for each in value)

    if not isinstance(select, Select):
        raise VaultError(f"{select!r:.60} is no question; give a Select")
    limit = 0 if select.limit is None else select.limit
    for field, is_valid, wanted in (
        ("doc_type", isinstance(select.doc_type, DocType | None), "a DocType"),
        ("under", isinstance(select.under, str), "a folder's path as text"),
        ("links_to", isinstance(select.links_to, str | None), "a file's path as text"),
        ("keyed", is_list(select.keyed, tuple), "pairs of a function and a key"),
        ("limit", type(limit) is int and 0 <= limit < 2**63, "a whole number of 0 or more"),
        ("tags", isinstance(select.tags, str) or is_list(select.tags, str), "a list of tags"),
        ("where", is_list(select.where), 'a list such as [("serves", ">=", 4)]'),
        ("text", isinstance(select.text, str), "text"),
        ("order", isinstance(select.order, str) or is_list(select.order, str), "a list of names"),
    ):
        if not is_valid:
            raise VaultError(f"Select.{field} is {getattr(select, field)!r:.60}; give {wanted}")


def _declared(view: View, path: str) -> str:
    row = view.index.rows.get(path)
    return row[4] if row else ""


def _type_names(view: View, path: str) -> tuple[str, ...]:
    doc_type = view.digest(path) and view.catalog.covering(path, _declared(view, path))
    return (doc_type.name,) if doc_type else ()


def _link_keys(view: View, path: str) -> Iterable[str]:
    note = view.note(path)
    links = note.links + note.references + note.slips if note else ()
    return [link_key(lookup_path(link), path) for link in links if link.path]


def alias_keys(view: View, path: str) -> Iterable[str]:
    """With those of inert notes, which their scans in the view leave out."""
    row = view.index.rows.get(path)
    return map(fold, row[5]) if row and row[5] else ()
