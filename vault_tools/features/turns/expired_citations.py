"""The rule that a note cites only what still held when it was made."""

from collections.abc import Iterator

from vault_tools.checks.rule import NoteContext
from vault_tools.core.clock import format_time, parse_time
from vault_tools.core.findings import Finding
from vault_tools.documents.statements import statement_at
from vault_tools.links.fragments import block_id_of
from vault_tools.markdown.note import FIRST_HALF


def check_citations(context: NoteContext) -> Iterator[Finding]:
    made = parse_time(context.note.properties["created_at"])
    texts: dict[str, str] = {}
    for link in context.note.links:
        block_id = block_id_of(link.fragment)
        if made is None or block_id is None or link.commented or link.dual == FIRST_HALF:
            continue
        target = context.resolve(link).target
        anchors = context.anchors_of(target) if target else None
        block = anchors.block(block_id) if anchors else None
        if target is None or block is None:
            continue
        if target not in texts:
            texts[target] = context.text_of(target)
        statement = statement_at(target, texts[target], block)
        expiry = statement.expires_at if statement else None
        if expiry is not None and expiry <= made:
            yield context.finding(
                "expired-citation",
                link.line,
                f'"^{block.id}" in {target} had expired before this note was made',
                column=link.column,
                hint=f"it held until {format_time(expiry)}; cite a newer source",
            )
