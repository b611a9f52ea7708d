"""The Markdown that an agent is given, and its place in `latest.md`."""

from collections.abc import Sequence

from vault_tools.core.wording import one_line
from vault_tools.documents.doctype import TYPE_PROPERTY
from vault_tools.documents.document import Document, paragraphs
from vault_tools.features.answers.answer_note import Stored, citation_list
from vault_tools.features.answers.doc_types import LATEST
from vault_tools.features.answers.key_findings import key_finding
from vault_tools.features.answers.markers import without_markers
from vault_tools.features.answers.shelf import Shelf
from vault_tools.links.formatter import LinkFormatter
from vault_tools.markdown.elements import format_field
from vault_tools.markdown.escaping import escape_inline, fence, prefix_lines, quote
from vault_tools.markdown.property_edits import format_properties
from vault_tools.markdown.splices import replace_marked
from vault_tools.storage.changes import Change, rewritten

_START = "<!-- The next answer replaces everything from here to the end mark. -->"
_END = "<!-- End of the latest answer. -->"


def earlier_turns(chain: Sequence[Stored], limit: int) -> list[tuple[str, str]]:
    """Questions and answers before a new turn; only their key findings once it is past the limit.

    Their citation numbers are dropped, since those would be read as the new turn's.
    """
    if len(chain) < limit:
        return [(turn.query, without_markers(turn.answer, turn.cited)) for turn in chain]
    return [
        (one_line(turn.text("question"), 200), key_finding(turn.answer, turn.cited))
        for turn in chain
    ]


def render_block(
    shelf: Shelf, stored: Stored, similar: Stored | None, chain: Sequence[Stored], limit: int
) -> str:
    links = LinkFormatter(shelf.vault.root)
    query = stored.query
    fields = [format_field("Confidence", escape_inline(stored.text("confidence")))]
    if stored.text("status") == "unresolved":
        fields[0] += " (unresolved)"
    fields.append(format_field("Note", links.wikilink(stored.path)))
    if similar:
        link = links.wikilink(similar.path, one_line(similar.text("question"), 200))
        fields.append(format_field("Similar question", link))
    return (
        paragraphs(
            "## Research Result",
            # Quoted, so that no line of an error can be taken for the end mark.
            f"**Query:**\n\n{prefix_lines(fence(query))}"
            if "\n" in query
            else format_field("Query", escape_inline(query)),
            *fields,
            "### Sources",
            citation_list(links, shelf.latest, stored.citations, excerpts=False),
            *_chain_part(chain, limit),
            "### Answer",
            quote(stored.answer),
        )
        + "\n"
    )


def _chain_part(chain: Sequence[Stored], limit: int) -> list[str]:
    turns = [(escape_inline(one_line(q, 200)), a) for q, a in earlier_turns(chain, limit)]
    if len(chain) >= limit:
        return ["### Key Findings", "\n".join(f"- {q}: {escape_inline(a)}" for q, a in turns)]
    whole = [f"{format_field('Asked', asked)}\n\n{quote(answer)}" for asked, answer in turns]
    return ["### Earlier in This Chain", *whole] if whole else []


def latest_change(shelf: Shelf, block: str) -> Change:
    """What people write outside the marks stays."""
    store = shelf.vault.store
    file = store.read_optional(shelf.latest)
    old = file.text if file else format_properties({TYPE_PROPERTY: LATEST.name})
    text = replace_marked(old, _START, _END, block.removesuffix("\n"))
    if file is None:
        return Document(store, shelf.latest, LATEST).creating(text).change
    return rewritten(file, text)
