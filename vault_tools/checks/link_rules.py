"""Links that lead nowhere, or not where they seem to."""

from collections.abc import Iterator

from vault_tools.checks.rule import NoteContext
from vault_tools.checks.suggestions import block_hint, file_hint, heading_hint
from vault_tools.core.findings import Finding
from vault_tools.core.paths import title_of
from vault_tools.index.snapshot import lookup_path
from vault_tools.markdown.note import SECOND_HALF, Link


def check_links(context: NoteContext) -> Iterator[Finding]:
    best, source = context.snapshot.resolver.best, context.path
    placeholder = context.doc_type and context.doc_type.placeholder
    previous: tuple[str, ...] = ()
    for link in context.note.links:
        if link.commented or (placeholder and placeholder in link.raw):
            continue
        targets = best(lookup_path(link), source)
        if not targets:
            message = f'no file "{link.path}"'
            yield _at(context, link, "missing-file", message, file_hint(context, link))
        else:
            if len(targets) > 1:
                message = f'"{link.path}" fits several files equally well'
                hint = "write the full path: " + " or ".join(targets[:3])
                yield _at(context, link, "ambiguous-link", message, hint)
            if link.dual == SECOND_HALF and previous and previous[0] != targets[0]:
                message = f"the halves of a dual link lead to {previous[0]} and {targets[0]}"
                hint = "point both halves at the same file"
                yield _at(context, link, "dual-link-mismatch", message, hint)
            if link.fragment:
                yield from _check_fragment(context, link, targets[0])
        previous = targets
    for link in context.note.split_links:
        if not link.commented:
            message = f"the pipe in {link.raw} splits the table cell, so this is no link"
            hint = "write " + escape_pipes(link.raw)
            yield _at(context, link, "table-pipe", message, hint)


def escape_pipes(raw: str) -> str:
    return raw.replace("\\|", "|").replace("|", "\\|")


def _check_fragment(context: NoteContext, link: Link, target: str) -> Iterator[Finding]:
    anchors = context.anchors_of(target)
    if anchors and (status := anchors.status(link.fragment)) != "ok":
        heading = status == "missing-heading"
        message = (
            f'"{title_of(target)}" has no {"heading" if heading else "block"} "{link.fragment}"'
        )
        hint = (heading_hint if heading else block_hint)(anchors, link)
        yield _at(context, link, status, message, hint)


def _at(context: NoteContext, link: Link, rule: str, message: str, hint: str | None) -> Finding:
    finding = context.finding(rule, link.line, message, column=link.column, hint=hint)
    is_outside_text = context.doc_type and context.doc_type.is_outside_text
    if is_outside_text and is_outside_text(context.note, link):
        return finding._replace(severity="warning")
    return finding
