"""Links that lead nowhere, or not where they seem to, and what they probably meant."""

import posixpath
import re
from bisect import bisect_left
from collections.abc import Iterator
from itertools import islice

from vault_tools.checks.rule import ALIAS, TITLES, NoteContext, heading_trace, name_trace
from vault_tools.core.findings import Finding
from vault_tools.core.paths import fold, folder_of, is_note, name_of, title_of, without_md
from vault_tools.index.scans import heading_list
from vault_tools.index.view import View, alias_keys
from vault_tools.links.fragments import (
    Anchors,
    block_id_of,
    fragment_parts,
    heading_fragment,
    heading_key,
)
from vault_tools.links.resolver import Resolver, lookup_path
from vault_tools.markdown.note import SECOND_HALF, Link
from vault_tools.storage.changes import Delta

NO_FILE = 'no file "'


def check_links(context: NoteContext) -> Iterator[Finding]:
    best, source = context.unrecorded.resolver.best, context.path
    placeholder = context.doc_type and context.doc_type.placeholder
    previous: tuple[str, ...] = ()
    for link in context.note.links:
        if link.commented or (placeholder and placeholder in link.raw):
            continue
        targets = best(lookup_path(link), source)
        if not targets:
            if not is_ignored(context, link):
                message = f'{NO_FILE}{link.path}"'
                yield finding_at(context, link, "missing-file", message, file_hint(context, link))
        else:
            if len(targets) > 1 and not is_ignored(context, link, *targets):
                message = f'"{link.path}" fits several files equally well'
                hint = "write the full path: " + " or ".join(targets[:3])
                yield finding_at(context, link, "ambiguous-link", message, hint)
            if link.dual == SECOND_HALF and previous and previous[0] != targets[0]:
                message = f"the halves of a dual link lead to {previous[0]} and {targets[0]}"
                hint = "point both halves at the same file"
                yield finding_at(context, link, "dual-link-mismatch", message, hint)
            if link.fragment:
                yield from _check_fragment(context, link, targets[0])
        previous = targets
    for link in context.note.split_links:
        if not link.commented:
            message = f"the pipe in {link.raw} splits the table cell, so this is no link"
            hint = "write " + escape_pipes(link.raw)
            yield finding_at(context, link, "table-pipe", message, hint)


def joined(source: str, link_path: str) -> str:
    """Where a path leads from the folder of `source`; it may lead out of the vault."""
    return posixpath.normpath(posixpath.join(folder_of(source), link_path))


def from_root(link_path: str, source: str) -> str:
    """What a link's path says, whether or not there is such a file."""
    if link_path.startswith(("./", "../")):
        return joined(source, link_path)
    return link_path.lstrip("/")


def is_ignored(context: NoteContext, link: Link, *targets: str) -> bool:
    """By the setting `ignore_links`, which names a target as it is written or where it is."""
    paths = (from_root(link.path, context.path), *targets)
    forms = (form for path in paths if path for form in (without_md(path), path, path + ".md"))
    # With `.md` added, the pattern `*.md` would cover an image.
    return any(
        context.policy.is_ignored_target(form)
        for form in forms
        if not is_note(form) or form in paths or "." not in title_of(form)
    )


def escape_pipes(raw: str) -> str:
    return raw.replace("\\|", "|").replace("|", "\\|")


def _check_fragment(context: NoteContext, link: Link, target: str) -> Iterator[Finding]:
    anchors = context.anchors_of(target)
    status = anchors.status(link.fragment) if anchors else "ok"
    if anchors and status != "ok" and not is_ignored(context, link, target):
        if status == "missing-heading":
            kind, hint = "heading", heading_hint(context, anchors, link)
        else:
            kind, hint = "block", block_hint(anchors, link)
        message = f'"{title_of(target)}" has no {kind} "{link.fragment}"'
        yield finding_at(context, link, status, message, hint)


def finding_at(context: NoteContext, link: Link, rule: str, text: str, hint: str | None) -> Finding:
    finding = context.finding(rule, link.line, text, column=link.column, hint=hint)
    is_outside_text = context.doc_type and context.doc_type.is_outside_text
    if is_outside_text and is_outside_text(context.note, link):
        return finding._replace(severity="warning")
    return finding


_NUMBER = re.compile(r"\d+|\b[ivx]+\Z")
_MONTH = re.compile(r"(?<![a-z])(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)")


def _numbers(name: str) -> list[str]:
    numbers = [number.lstrip("0") for number in _NUMBER.findall(name)]
    return numbers and numbers + _MONTH.findall(name)


def _keeps_numbers(name: str, other: str) -> bool:
    """Another date or number is another thing, however alike the two are spelt."""
    return not (numbers := _numbers(name)) or numbers == _numbers(other)


def _nearest(name: str, choices: list[str], cutoff: int) -> str | None:
    from rapidfuzz import fuzz, process

    alike = process.extract(name, choices, scorer=fuzz.ratio, score_cutoff=cutoff, limit=None)
    return next((other for other, _, _ in alike if _keeps_numbers(name, other)), None)


# Similarity costs a pass over every name, which would be quadratic in a vault full of errors.
_MOST_COMPARISONS = 20_000_000


class _Titles:
    """A table of the files' names, which remembers the nearest one to each that was missed."""

    def __init__(self, view: View) -> None:
        self._titles = sorted(view.resolver.titles())
        self._near: dict[str, str | None] = {}

    def near(self, title: str) -> str | None:
        if title not in self._near and len(self._near) * len(self._titles) < _MOST_COMPARISONS:
            self._near[title] = _nearest(title, self._titles, cutoff=80)
        return self._near.get(title)

    def apply(self, view: View, delta: Delta) -> None:
        new = []
        for title in {fold(title_of(path)) for path in delta.added | delta.removed}:
            at = bisect_left(self._titles, title)
            was_there = self._titles[at : at + 1] == [title]
            is_there = view.resolver.has_title(title)
            if is_there and not was_there:
                self._titles.insert(at, title)
                new.append(title)
            elif was_there and not is_there:
                del self._titles[at]
                self._near = {key: near for key, near in self._near.items() if near != title}
        for missed, near in self._near.items() if new else ():
            self._near[missed] = _nearest(missed, sorted([*new, near] if near else new), cutoff=80)


def notes_with_alias(view: View, link: Link) -> list[str]:
    owners = view.keyed(alias_keys, fold(without_md(link.path)))
    return sorted(path for path in owners if (note := view.note(path)) and note.aliases)


def shortest_spelling(resolver: Resolver, target: str, source: str) -> str:
    """The name alone if only this file has it, and otherwise its path."""
    name = without_md(name_of(target))
    unique = len(resolver.named_like(name, limit=2)) == 1
    return name if unique and resolver.resolve(name, source) == target else without_md(target)


def file_hint(context: NoteContext, link: Link) -> str | None:
    view = context.unrecorded
    context.looked_at.update((ALIAS + fold(without_md(link.path)), name_trace(link.path)))
    fragment = f"#{link.fragment}" if link.fragment else ""

    def spelt(path: str) -> str:
        context.looked_at.update((path, name_trace(path)))
        return shortest_spelling(view.resolver, path, context.path) + fragment

    if owners := notes_with_alias(view, link):
        label = link.label or link.path
        return f"an alias is not a target; did you mean [[{spelt(owners[0])}|{label}]]?"
    if elsewhere := view.resolver.named_like(link.path, limit=2):
        others = " (or another file of that name)" if len(elsewhere) > 1 else ""
        return f"did you mean [[{without_md(elsewhere[0])}{fragment}]]{others}?"
    near = nearest_file(context, link.path)
    return near and f"did you mean [[{spelt(near)}]]?"


def nearest_file(context: NoteContext, name: str) -> str | None:
    view = context.unrecorded
    context.looked_at.add(TITLES)
    near = view.table(_Titles).near(fold(title_of(name)))
    context.looked_at.add(name_trace(near or name))
    return next(iter(view.resolver.named_like(near, limit=1)), None) if near else None


class _NotesByHeading:
    """A table that remembers, for each heading that was missed, the first two notes with it.

    People move headings between their own notes, so the many that a writer makes are passed over.
    """

    def __init__(self, view: View) -> None:
        self._headings: dict[str, str] = {}
        self.apply(view, Delta(frozenset(view.index.rows)))

    def apply(self, view: View, delta: Delta) -> None:
        """A type that only the path tells costs more, and is left until a note has the heading."""
        rows, types = view.index.rows, view.catalog.by_name
        written = {name.lower() for name in types if types[name].written_by}
        for path in delta.paths:
            self._headings.pop(path, None)
            if (row := rows.get(path)) and row[4] not in written:
                self._headings[path] = row[6]
        self._found: dict[str, list[str]] = {}

    def of(self, view: View, text: str) -> list[str]:
        notes = self._headings.items()
        if text not in self._found and len(self._found) * len(notes) < _MOST_COMPARISONS // 10:
            one, other = heading_list([text]), heading_list([text[:1].upper() + text[1:]])
            holders = (path for path, headings in notes if one in headings or other in headings)
            self._found[text] = list(islice((p for p in holders if _is_by_hand(view, p)), 2))
        return self._found.get(text, [])


def _is_by_hand(view: View, path: str) -> bool:
    doc_type = view.catalog.covering(path, view.index.rows[path][4])
    return view.shows(path) and not (doc_type and doc_type.written_by)


def heading_hint(context: NoteContext, anchors: Anchors, link: Link) -> str | None:
    def spelt(text: str, path: str = link.path) -> str:
        return f"did you mean [[{path}#{heading_fragment(text)}]]?"

    if slugged := anchors.headings_with_slug(link.fragment):
        return f"Obsidian does not read GitHub's slugs; {spelt(slugged[0])}"
    wanted = fragment_parts(link.fragment)[-1]
    texts = {fold(heading.text): heading.text for heading in anchors.note.headings[:2000]}
    if near := _nearest(fold(wanted), list(texts), cutoff=65):
        return spelt(texts[near])
    words = set(heading_key(wanted).split())
    for text in sorted(texts.values(), key=len) if words else ():
        others = set(heading_key(text).split())
        if others and (words <= others or others <= words) and _keeps_numbers(wanted, text):
            return spelt(text)
    view = context.unrecorded
    context.looked_at.add(heading_trace(wanted))
    holders = view.table(_NotesByHeading).of(view, wanted)
    context.looked_at.update(holders)
    if len(holders) == 1 and is_note(holders[0]):
        context.looked_at.add(name_trace(holders[0]))
        name = shortest_spelling(view.resolver, holders[0], context.path)
        return f"another note has that heading; {spelt(wanted, name)}"
    return None if texts else "that note has no headings"


def block_hint(anchors: Anchors, link: Link) -> str | None:
    wanted = block_id_of(link.fragment)
    if wanted is None:
        return None
    if near := _nearest(wanted, [block.id for block in anchors.note.blocks[:2000]], cutoff=75):
        return f"did you mean [[{link.path}#^{near}]]?"
    return f'end a paragraph or list item in that note with " ^{wanted}"'
