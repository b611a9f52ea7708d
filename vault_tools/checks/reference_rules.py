"""References that lead nowhere, and what was typed as a link but does not work as one."""

import re
import unicodedata
from collections.abc import Iterator
from itertools import pairwise

from vault_tools.checks.link_rules import NO_FILE, file_hint, finding_at, from_root, is_ignored
from vault_tools.checks.rule import NoteContext
from vault_tools.core.findings import Finding
from vault_tools.core.paths import fold, is_hidden, name_of, title_of
from vault_tools.index.view import Select
from vault_tools.links.fragments import block_id_of
from vault_tools.links.resolver import lookup_path
from vault_tools.markdown.note import FIRST_HALF, Link

_FILE_NAME = re.compile(
    r"(?i)\S\.(?:md|canvas|base|pdf|png|jpe?g|gif|svg|webp|avif|bmp|mp[34]|m4a|wav|ogg|mov|webm)\Z"
)
_CHARACTER_RANGE = re.compile("a-z|A-Z|0-9")  # `[^a-z]` is a pattern
# Obsidian may also take one that is indented further than CommonMark allows.
_LOOSE_DEFINITION = re.compile(r"(?m)^[ \t>]*+(?:[-*+] +)?\[\^([\w-]+)\]:")


def check_references(context: NoteContext) -> Iterator[Finding]:
    note = context.note
    for link in note.references:
        if _counts(context, link):
            yield from _broken(context, link)
    for link in note.slips:
        if _counts(context, link):
            yield from (_spaced if link.property is None else _unquoted)(context, link)
    yield from _undefined_footnotes(context)
    for link, twin in pairwise(note.links):
        # With a leading slash it works on GitHub too, where the vault is the whole repository.
        is_doubtful = link.dual == FIRST_HALF and not link.path.startswith(("./", "../", "/"))
        if is_doubtful and _counts(context, link):
            yield from _not_relative(context, link, twin)


def _counts(context: NoteContext, link: Link) -> bool:
    """What a model wrote is a record, which nobody should be asked to mend."""
    doc_type = context.doc_type
    if link.commented or doc_type is None:
        return not link.commented
    if doc_type.placeholder and doc_type.placeholder in link.raw:
        return False
    return not (doc_type.is_outside_text and doc_type.is_outside_text(context.note, link))


def _target(context: NoteContext, link: Link) -> str | None:
    return context.unrecorded.resolver.resolve(lookup_path(link), context.path)


def _broken(context: NoteContext, link: Link) -> Iterator[Finding]:
    target = _target(context, link)
    if target is None:
        if not (is_ignored(context, link) or (link.is_bare and _is_no_file(context, link))):
            hint = file_hint(context, link)
            if hint and link.is_bare:
                hint = re.sub(r"\[\[([^|]*?)(?:\|.*)?\]\]", r'"\1"', hint)
            yield finding_at(context, link, "broken-reference", f'{NO_FILE}{link.path}"', hint)
    elif link.fragment and (anchors := context.anchors_of(target)):
        if anchors.status(link.fragment) == "ok" or is_ignored(context, link, target):
            return
        if link.is_bare:  # Written for the web as much as for Obsidian.
            slug = re.sub(r"-\d+\Z", "", link.fragment)
            if anchors.headings_with_slug(link.fragment) or anchors.headings_with_slug(slug):
                return
            anchor = rf"""(?i)\b(?:id|name)\s*=\s*["']?{re.escape(link.fragment)}["'\s>]"""
            if fold(link.fragment) == "top" or re.search(anchor, context.text_of(target)):
                return
        kind = "heading" if block_id_of(link.fragment) is None else "block"
        message = f'"{title_of(target)}" has no {kind} "{link.fragment}"'
        yield finding_at(context, link, "broken-reference", message, None)


def _is_no_file(context: NoteContext, link: Link) -> bool:
    """A browser also reaches folders and what is outside the vault, and a remark is no path."""
    places = from_root(link.path, context.path), from_root("./" + link.path, context.path)
    if link.path.endswith("/") or is_hidden(places[0]):
        return True
    if _FILE_NAME.search(name_of(link.path)):
        return False
    if link.raw.startswith("["):
        label = link.raw[: link.raw.index("]:") + 1]
        if fold(context.text).count(fold(label)) < 2:
            return True
    return any(context.view.find(Select(under=place, limit=1)) for place in places)


def _spaced(context: NoteContext, link: Link) -> Iterator[Finding]:
    """Without a sign of a file, it is a remark in parentheses."""
    if _FILE_NAME.search(link.path) or (
        _target(context, link)
        and (link.path or context.unrecorded.resolve(context.path, link).status == "ok")
    ):
        written = link.raw[link.dest_start : link.dest_end]
        message = f'the space in "{written}" ends the destination, so this is no link'
        yield finding_at(
            context, link, "space-in-link", message, "write " + written.replace(" ", "%20")
        )


def _unquoted(context: NoteContext, link: Link) -> Iterator[Finding]:
    """Without such a file, `[[1, 2]]` is a table of one row."""
    if not re.search(r""",|\A["']|\A[-+\d.\s]*\Z""", link.path) or _target(context, link):
        message = f'{link.raw} in "{link.property}" has no quotes, so it is a list and no link'
        yield finding_at(context, link, "unquoted-link", message, f'write "{link.raw}"')


def _undefined_footnotes(context: NoteContext) -> Iterator[Finding]:
    marks = context.note.footnote_marks
    missing = {fold(mark.label or "") for mark in marks} - set(map(fold, context.note.footnotes))
    if missing:
        missing -= set(map(fold, _LOOSE_DEFINITION.findall(context.text)))
    for mark in marks:
        is_missing = fold(mark.label or "") in missing and not _CHARACTER_RANGE.search(mark.raw)
        if is_missing and _counts(context, mark):
            message = f"the footnote {mark.raw} has no definition"
            yield finding_at(
                context, mark, "missing-footnote", message, f'add a line "{mark.raw}: text"'
            )


def _not_relative(context: NoteContext, link: Link, twin: Link) -> Iterator[Finding]:
    target = _target(context, link)
    if link.path and target and target == _target(context, twin):
        place = from_root("./" + link.path, context.path)
        if unicodedata.normalize("NFC", place) != unicodedata.normalize("NFC", target):
            from vault_tools.links.formatter import encode_destination, relative_path

            message = f'"{link.path}" does not lead from this note\'s folder, as GitHub needs'
            hint = "write " + encode_destination(relative_path(context.path, target))
            yield finding_at(context, link, "dual-link-not-relative", message, hint)
