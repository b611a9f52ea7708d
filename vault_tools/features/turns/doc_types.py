"""The three kinds of note in a turn's folder."""

from collections.abc import Mapping

from vault_tools.documents.doctype import DocType, PropertySpec, SectionSpec, in_quote
from vault_tools.markdown.note import Link, Note

CONTEXT_FILE, METADATA_FILE = "context.md", "metadata.json"
RESEARCH_FILE, RESEARCH_EXPORT = "research.md", "research.json"
PAGES_FOLDER, PAGE_FILE = "webpage_cache", "page_content.md"
MANIFEST_FILE, DATA_FILE = "manifest.json", "extracted_data.json"

METADATA, LINKED_FROM = "Metadata", "Linked From"
EVERGREEN, TIME_SENSITIVE = "Evergreen Knowledge", "Time-Sensitive Data"
PAGE_CONTENT = "Page Content"

_TURN_FOLDER = "**/users/*/turns/turn_*"

_SHARED = (
    PropertySpec("turn_number", "integer", required=True),
    PropertySpec("session_id", required=True),
    PropertySpec("created_at", "datetime", required=True),
    PropertySpec("topic"),
    PropertySpec("intent"),
    PropertySpec("quality", "number", minimum=0, maximum=1),
)


def _original_query(text: str, note: Note) -> Mapping[str, str]:
    from vault_tools.features.turns.layout import original_query

    return {"original query": original_query(text, note) or ""}


def _in_unquoted_text(note: Note, link: Link) -> bool:
    """The plain layout put all outside text in as it came, so only dual links are its own."""
    return not link.dual and link.property is None and _phase_at(note, link.start) in "045"


def _phase_at(note: Note, offset: int) -> str:
    above = [h.text for h in note.headings if h.level == 2 and h.start <= offset]
    return next((text[0] for text in reversed(above) if text[1:2] == "."), "-")


_TURN = DocType(
    "turn",
    "One query and everything the pipeline did about it",
    paths=(f"{_TURN_FOLDER}/{CONTEXT_FILE}",),
    properties=(
        *_SHARED,
        PropertySpec("status"),
        PropertySpec("previous"),
        PropertySpec("research"),
    ),
    sections=(
        SectionSpec("0. User Query", word_budget=500),
        SectionSpec("1. Reflection Decision", required=False, word_budget=300),
        SectionSpec("2. Gathered Context", required=False, word_budget=2000),
        SectionSpec("3. Task Plan", required=False, word_budget=1000, attempts=True),
        SectionSpec("4. Tool Execution", required=False, word_budget=3000, attempts=True),
        SectionSpec("5. Synthesis", required=False, word_budget=2000, attempts=True),
        SectionSpec("6. Validation", required=False, word_budget=500, attempts=True),
    ),
    allow_other_sections=False,
    written_by="TurnManager",
    exports=(METADATA_FILE,),
    is_outside_text=in_quote,
    protected=_original_query,
)
TURN = _TURN._replace(
    plain_layout=_TURN._replace(
        properties=(),
        allow_other_sections=True,
        is_outside_text=lambda note, link: link.quoted or _in_unquoted_text(note, link),
    )
)

_RESEARCH = DocType(
    "research",
    "What one turn learned, and until when it holds",
    paths=(f"{_TURN_FOLDER}/{RESEARCH_FILE}",),
    properties=(*_SHARED, PropertySpec("expires_at", "datetime")),
    sections=tuple(map(SectionSpec, (METADATA, EVERGREEN, TIME_SENSITIVE, LINKED_FROM))),
    written_by="ResearchManager",
    exports=(RESEARCH_EXPORT,),
)
RESEARCH = _RESEARCH._replace(plain_layout=_RESEARCH._replace(properties=()))

_WEBPAGE = DocType(
    "webpage",
    "A web page as it was captured",
    paths=(f"{_TURN_FOLDER}/{PAGES_FOLDER}/*/{PAGE_FILE}",),
    properties=(
        PropertySpec("url", required=True),
        PropertySpec("title"),
        PropertySpec("visited_at", "datetime", required=True),
    ),
    sections=(SectionSpec(PAGE_CONTENT, required=False),),
    written_by="WebpageCacheManager",
    exports=(MANIFEST_FILE, DATA_FILE),
)
# In the plain layout the note is the page itself, with no fence around it.
WEBPAGE = _WEBPAGE._replace(plain_layout=_WEBPAGE._replace(properties=(), sections=(), inert=True))
