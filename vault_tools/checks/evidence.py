"""What git's history proves about a broken link: that its file or its heading was renamed."""

from collections.abc import Sequence
from difflib import SequenceMatcher
from functools import cache

from vault_tools.checks.trail import FileHistory, history, without_empty_renames
from vault_tools.core.errors import DocumentIOError, warn
from vault_tools.core.findings import Finding
from vault_tools.core.paths import is_note
from vault_tools.index.scans import parse_file
from vault_tools.index.view import View
from vault_tools.links.fragments import Anchors, heading_key
from vault_tools.links.resolver import Resolver, lookup_path
from vault_tools.markdown.note import Link
from vault_tools.storage.files import decode
from vault_tools.storage.git import Git, GitError, repository_of

_MOST_VERSIONS = 50
_REPAIRABLE = ("missing-file", "missing-heading", "broken-reference")


class GitEvidence:
    """The renames behind broken links. Git is asked once, before the vault's lock is taken."""

    def __init__(self, view: View, findings: Sequence[Finding]) -> None:
        self._shows = view.shows
        self._version = cache(_Version)
        self._history, self._resolver = FileHistory(()), Resolver(())
        self._blobs: dict[str, bytes] = {}
        self._earlier_names: dict[str, list[str]] = {}
        broken = [each for each in findings if each.rule in _REPAIRABLE]
        if broken and repository_of(view.root):
            try:
                self._gather(Git(view.root), view, broken)
            except GitError as error:
                warn(f"no link is repaired by git's history: {error}")

    def _gather(self, git: Git, view: View, broken: list[Finding]) -> None:
        self._history = FileHistory(map(without_empty_renames, history(git)))
        self._resolver = Resolver(sorted({*view.files, *self._history.ends}))
        for old, new in self._history.moves:
            self._earlier_names.setdefault(new, []).append(old)
        places = {finding.position[:3] for finding in broken}
        targets: set[str] = set()
        for source in {finding.path for finding in broken}:
            note = view.note(source)
            for link in note.links + note.references if note else ():
                if link.fragment and (source, link.line, link.column) in places:
                    target = view.resolve(source, link).target
                    targets.update([target] if target else self.files(source, link, view))
        notes = {path: self._history.versions[path] for path in filter(is_note, targets)}
        wanted = {blob: path for path in notes for blob in notes[path][:_MOST_VERSIONS]}
        git.fetch(wanted)
        self._blobs = git.contents(wanted)

    def files(self, source: str, link: Link, view: View) -> dict[str, str]:
        """The files that the link led to before a rename of either end, each with the reason."""
        written, found = lookup_path(link), {}
        # The link fitted one file, but a bare name may have meant any of its former holders.
        is_bare = "/" not in link.path and link.kind != "canvas"
        rivals = self._resolver.named_like(written) if is_bare else []
        for origin in (source, *self._earlier_names.get(source, ())):
            for old in (*self._resolver.best(written, origin), *rivals):
                for end in [old] if view.has(old) else self._history.ends.get(old, [None]):
                    if end is None or not view.has(end):
                        return {}  # What it meant may have been deleted.
                    before, after = (origin, source) if old == end else (old, end)
                    shown = self._shows(before) and not view.has(before)
                    what = f"that {before} became {after}" if shown else "a move"
                    found[end] = f"git shows {what}"
        return found

    def heading(self, path: str, fragment: str, view: View) -> int | None:
        """The position of the heading that a fragment reached when it last reached one."""
        present = view.read(path)
        if present is None or present[2] != view.digest(path):
            return None
        later = [self._version(present[0])]
        for blob in self._history.versions[path][:_MOST_VERSIONS]:
            try:
                version = self._version(decode(self._blobs[blob])[0])
            except (KeyError, DocumentIOError):
                return None
            if chain := version.anchors.heading_chain(fragment):
                position: int | None = chain[-1]
                while later and position is not None:
                    position, version = _follow(version, position, later[-1]), later.pop()
                return position
            later.append(version)
        return None


class _Version:
    def __init__(self, text: str) -> None:
        self._text = text
        self.anchors = Anchors(parse_file(".md", text))
        self.headings = self.anchors.note.headings
        self.keys = [heading_key(heading.text) for heading in self.headings]

    def words_under(self, position: int) -> list[str]:
        end = self.anchors.note.section_end(position)
        return self._text[self.headings[position].end : end].split()[:2000]


def _follow(old: _Version, position: int, new: _Version) -> int | None:
    """The same heading in the next version: by its name, or as the one new name over its text."""
    key = old.keys[position]
    if old.keys.count(key) == new.keys.count(key) == 1:
        return new.keys.index(key)
    words = old.words_under(position)
    opcodes = SequenceMatcher(None, old.keys, new.keys, autojunk=False).get_opcodes()
    kind, start, end, new_start, new_end = next(o for o in opcodes if o[1] <= position < o[2])
    if kind == "equal":
        return new_start + position - start
    # With no text to go by, only a heading that was replaced alone is certain.
    if not words and (end - start, new_end - new_start) != (1, 1):
        return None
    heirs = [
        at
        for at in range(new_start, new_end)
        if new.keys.count(new.keys[at]) > old.keys.count(new.keys[at])
        and SequenceMatcher(None, words, new.words_under(at), autojunk=False).ratio() > 0.6
    ]
    return heirs[0] if len(heirs) == 1 else None
