"""The rule that a note cites only what still held when it was made."""

import re
from collections.abc import Iterator
from datetime import datetime

from vault_tools.checks.rule import NoteContext
from vault_tools.core.clock import format_time, parse_time
from vault_tools.core.findings import Finding
from vault_tools.documents.statements import EXPIRES, claim_at
from vault_tools.links.fragments import block_id_of
from vault_tools.markdown.note import FIRST_HALF, Block

_EXPIRES_ABOVE = re.compile(rf"\*\*{EXPIRES}:\*\* *(\S+)\s*\Z")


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
        expiry = _expiry(texts[target], block)
        if expiry is not None and expiry <= made:
            yield context.finding(
                "expired-citation",
                link.line,
                f'"^{block.id}" in {target} had expired before this note was made',
                column=link.column,
                hint=f"it held until {format_time(expiry)}; cite a newer source",
            )


def _expiry(text: str, block: Block) -> datetime | None:
    """A claim's expiry stands under it, and a table's above it."""
    if text.startswith("|", block.start):
        above = _EXPIRES_ABOVE.search(text[max(0, block.start - 100) : block.start])
        return parse_time(above[1]) if above else None
    claim = claim_at(text, block) if EXPIRES in text[block.start : block.end] else None
    return claim.expires_at if claim else None
