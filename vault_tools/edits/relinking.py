"""Gathers the rewrites of one edit, lets fragments follow, and verifies the links it can affect."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache, cached_property

from vault_tools.core.clock import Clock
from vault_tools.core.errors import ConflictError, VaultError, warn
from vault_tools.core.paths import fold, is_note, name_of, without_md
from vault_tools.core.wording import count
from vault_tools.documents.edit import Edit, Revision
from vault_tools.edits.link_text import Rewrite, followed_fragment, link_splices, place_of
from vault_tools.index.scans import parse_file
from vault_tools.index.view import View
from vault_tools.links.fragments import Anchors
from vault_tools.links.resolver import Resolver, lookup_path
from vault_tools.markdown.note import Link, Note
from vault_tools.markdown.splices import Splice, apply_splices
from vault_tools.storage.files import TextFile

# A heading may hold a link to a heading that holds a link. A ring of them never settles.
_ROUNDS = 8
MOST_SHOWN = 20


class StaleScanError(ConflictError):
    """A file changed between its scan and the plan, so the plan must be made again."""


class OutOfScopeError(VaultError):
    def __init__(self) -> None:
        super().__init__(
            "not done, as it would affect links or files that are out of bounds here; "
            "it must be done with access to the whole vault"
        )


def all_links(note: Note | None) -> list[Link]:
    """With references, and with mistyped links, which should be right once they are mended."""
    if note is None or not note.unindexed:
        return list(note.links if note else ())
    return sorted((*note.links, *note.unindexed), key=lambda link: link.start)


class Relinker:
    """What the plan of an edit across the vault works with. It collects and drafts the rewrites.

    Paths are those before the edit, and `moved` maps them. `resolver` answers as after it.
    """

    def __init__(self, edit: Edit, seen: View, clock: Clock) -> None:
        self.edit, self.store, self.clock = edit, edit.store, clock
        self.shows, self.scoped = seen.shows, not seen.is_whole
        self.view = View(seen.index)  # of the whole vault, as a hidden link must not break either
        self.moved: Mapping[str, str] = {}
        self.rewrites: defaultdict[str, dict[Link, Rewrite]] = defaultdict(dict)
        self._titles: dict[str, Splice] = {}
        self.splices: defaultdict[str, list[Splice]] = defaultdict(list)
        self._files: dict[str, TextFile] = {}
        self._revisions: dict[str, Revision] = {}
        # Each revised file's links before and after, pair by pair.
        self._kept: dict[str, tuple[list[Link], list[Link]]] = {}
        self._anchors: dict[str, Anchors] = {}
        self._edited: set[str] = set()
        self._affected: set[str] = set()

    @cached_property
    def resolver(self) -> Resolver:
        return self.view.resolver

    def expect(self, moved: Mapping[str, str], added: Iterable[str] = ()) -> None:
        """Say which files the edit moves and adds."""
        self.moved = moved
        self.resolver = Resolver(sorted({*map(self.path_after, self.view.files), *added}))

    def path_after(self, path: str) -> str:
        return self.moved.get(path, path)

    def read(self, path: str) -> TextFile:
        """The text that the scan's spans belong to."""
        if path not in self._files:
            if not self.shows(path):
                raise OutOfScopeError
            file = self.store.read_optional(path)
            if file is None or file.digest != self.view.digest(path):
                raise StaleScanError(f"{path} keeps changing; try again when it is at rest")
            self._files[path] = file
        return self._files[path]

    def links_named_like(
        self, paths: Iterable[str], also: Callable[[str, Link], bool]
    ) -> Iterator[tuple[str, Link]]:
        """Only a link that holds a file's name can reach it. Those given are verified later."""
        names = {fold(name_of(path)) for path in paths}
        names |= set(map(without_md, names))
        holds_name = cache(lambda path: fold(name_of(path)) in names)
        for source, note in self.view.notes():
            for link in note.links + note.unindexed:
                if holds_name(link.path) or also(source, link):
                    self._affected.add(source)
                    yield source, link

    def retitle(self, path: str, splice: Splice) -> None:
        """Replace a heading's text or a block's id. Links within that text go with it."""
        self._titles[path] = splice
        self._edited.add(path)

    def splice(self, path: str, splices: list[Splice]) -> None:
        """Replace text that is no link's destination, such as a tag."""
        if splices:
            self.splices[path] += splices
            self._edited.add(path)

    def rewrite(self, source: str, link: Link, rewrite: Rewrite) -> None:
        self.rewrites[source][link] = rewrite
        self._edited.add(source)

    def revise(self, path: str, trial: Mapping[Link, Rewrite] = {}) -> Revision:
        """The file with every rewrite so far, and with those on `trial`."""
        file, before = self.read(path), self.view.note(path)
        assert before is not None
        splices = [*link_splices(file.text, {**self.rewrites[path], **trial}), *self.splices[path]]
        if title := self._titles.get(path):
            splices = [title, *(s for s in splices if not title.start <= s.start < title.end)]
        text = apply_splices(file.text, splices)
        after = self.view.catalog.view(path, parse_file(path, text))
        old_links, new_links = all_links(before), all_links(after)
        if title:
            shift = sum(len(s.text) - (s.end - s.start) for s in splices if s.start < title.start)
            start = title.start + shift
            old_links = [k for k in old_links if not title.start <= k.start < title.end]
            new_links = [k for k in new_links if not start <= k.start < start + len(title.text)]
        self._kept[path] = old_links, new_links
        if _shape(before, old_links) != _shape(after, new_links):
            raise VaultError(
                f"not done, as the new text would change how the rest of {path} is read; "
                "look for a Markdown mark such as ` $ %% or | in or near it"
            )
        return Revision(file, before, text, after)

    def draft(self) -> dict[str, str]:
        """Gives each changed file's new digest. Refused if any link would lose its place."""
        for _ in range(_ROUNDS):
            edited, self._edited = sorted(self._edited), set()
            self._revisions.update({path: self.revise(path) for path in edited})
            self._follow_anchors([path for path in edited if is_note(path)])
        self._verify()
        revisions = sorted(self._revisions.items())
        return {path: self.edit.revise(r) for path, r in revisions if r.text != r.file.text}

    @property
    def touched(self) -> set[str]:
        """The files that move or change, or have a link that may now read or lead otherwise."""
        return {*self.moved, *self._revisions, *self._affected}

    @property
    def links(self) -> int:
        return sum(map(len, self.rewrites.values()))

    @property
    def places(self) -> int:
        """The number of rewrites outside links."""
        return sum(map(len, self.splices.values()))

    def warn_of_unreadable(self) -> None:
        if paths := sorted(filter(self.shows, self.view.unreadable)):
            warn(
                f"links in {count(len(paths), 'file')} that cannot be read stay as they are: "
                + ", ".join(paths[:MOST_SHOWN])
            )

    def _follow_anchors(self, edited: list[str]) -> None:
        view, renamed = self.view, set()
        for path in edited:
            _, note, _, after = self._revisions[path]
            self._anchors[path] = Anchors(after)
            if _anchor_names(note) != _anchor_names(after):
                renamed.add(path)
        if not renamed:
            return
        for source, link in self.links_named_like(renamed, lambda source, _: source in renamed):
            target = view.resolver.resolve(lookup_path(link), source)
            if link.fragment and target in renamed and (before := view.anchors(target)):
                fragment = followed_fragment(link.fragment, before, self._anchors[target])
                known = self.rewrites[source].get(link, Rewrite())
                if fragment not in (link.fragment, known.fragment):
                    self.rewrite(source, link, known._replace(fragment=fragment))

    def _verify(self) -> None:
        view, lost = self.view, []
        for source in sorted(self._affected | self._revisions.keys()):
            links = all_links(view.note(source))
            before, after = self._kept[source] if source in self._revisions else (links, links)
            for old, new in zip(before, after, strict=True):
                if (target := self._lost_target(source, old, new)) is not None:
                    if not (self.shows(source) and self.shows(target)):
                        raise OutOfScopeError
                    lost.append(f"  {source}:{old.line}:{old.column}: {old.raw}")
        if lost:
            raise VaultError(
                f"not done, as {count(len(lost), 'link')} would no longer reach the same place; "
                "choose another name, or change these first:\n" + "\n".join(lost[:MOST_SHOWN])
            )

    def _lost_target(self, source: str, old: Link, new: Link) -> str | None:
        view = self.view
        target = view.resolver.resolve(lookup_path(old), source)
        if target is None:
            return None
        reached = self.resolver.resolve(lookup_path(new), self.path_after(source))
        if reached != self.path_after(target):
            return target
        if not (old.fragment or new.fragment):
            return None
        before = view.anchors(target)
        place = place_of(before, old.fragment)
        kept = place is None or place == place_of(self._anchors.get(target, before), new.fragment)
        return None if kept else target


def _anchor_names(note: Note) -> tuple[list[str], list[str]]:
    return [heading.text for heading in note.headings], [block.id for block in note.blocks]


def _shape(note: Note, links: list[Link]) -> tuple[object, ...]:
    return (
        [(link.kind, link.embed, link.commented, link.in_table) for link in links],
        [heading.level for heading in note.headings],
        len(note.blocks),
        note.unclosed is None,
    )
