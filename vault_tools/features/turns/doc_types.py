"""The three kinds of note in a turn's folder, and where the phases stand in the turn's own."""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache

from vault_tools.core.lazy import lazily
from vault_tools.core.paths import user_folder
from vault_tools.documents.doctype import DocType, OwnWords, PropertySpec, SectionSpec, in_quote
from vault_tools.documents.structure import Section, find_sections
from vault_tools.markdown.note import Heading, Link, Note
from vault_tools.markdown.property_values import PropertyReader

CONTEXT_FILE, METADATA_FILE = "context.md", "metadata.json"
RESEARCH_FILE, RESEARCH_EXPORT = "research.md", "research.json"
PAGES_FOLDER, PAGE_FILE = "webpage_cache", "page_content.md"
MANIFEST_FILE, DATA_FILE = "manifest.json", "extracted_data.json"

METADATA, LINKED_FROM = "Metadata", "Linked From"
EVERGREEN, TIME_SENSITIVE = "Evergreen Knowledge", "Time-Sensitive Data"
PAGE_CONTENT = "Page Content"

QUERY, REFLECTION, GATHERED, PLAN, EXECUTION, SYNTHESIS, VALIDATION = range(7)

_ITERATION = re.compile(r"Iteration\s*(-?[0-9]+)", re.IGNORECASE)
_PLAIN_ORIGINAL = re.compile(r"\*\*Original:\*\* ?(.*?)\s*(?:^\*\*Resolved:\*\*|\Z)", re.S | re.M)
# As the writer leaves a query of one line. It spares each write a parse.
_USUAL_ORIGINAL = re.compile(r"\n*\*\*Original:\*\* ((?:[^%\0\r\n]|%(?!%)|(?!))++)(?:\n\n|\Z)")
# A row of the gathered context, in which `Memory.record` keeps a system or developer message.
_SYSTEM_ROW = re.compile(r"(?im)^\|[ \t]*(?:system|developer) (?:message|attachment|citations)\b.*")
_TURN_FOLDER = "**/users/*/turns/turn_*"

_PASSAGES = "vault_tools.features.turns.passages"
_MERGING = "vault_tools.features.turns.merging"

_SHARED = (
    PropertySpec("turn_number", "integer", required=True),
    PropertySpec("session_id", required=True),
    PropertySpec("created_at", "datetime", required=True),
    PropertySpec("topic"),
    PropertySpec("intent"),
    PropertySpec("quality", "number", minimum=0, maximum=1),
)
_SECTIONS = (
    SectionSpec("0. User Query", word_budget=500),
    SectionSpec("1. Reflection Decision", required=False, word_budget=300),
    SectionSpec("2. Gathered Context", required=False, word_budget=2000),
    SectionSpec("3. Task Plan", required=False, word_budget=1000, attempts=True),
    SectionSpec("4. Tool Execution", required=False, word_budget=3000, attempts=True),
    SectionSpec("5. Synthesis", required=False, word_budget=2000, attempts=True),
    SectionSpec("6. Validation", required=False, word_budget=500, attempts=True),
)

_PHASES = "|".join(spec.heading.replace(".", r"\.") for spec in _SECTIONS)
_VALUES = (
    "high|medium|low|PROCEED|CLARIFY|EXECUTE|COMPLETE|APPROVE|REVISE|RETRY|FAIL|specific_content"
    r"|general_question|followup|new_topic|in_progress|completed|(?:GOAL|call|toolu)_\w+"
    r"|(?:fact-|listings-|research_)[\d_]+"
)
_SETTLED_CELLS = (
    r"PASS|FAIL|pending|in_progress|completed|blocked|failed|[01]\.\d+|GOAL_\d+|\d+h"
    r"|(?:system|developer|user|assistant) (?:message|attachment|audio|annotations|citations)"
    r"(?: \d+)?"
)

# The labels that the writers put around what they are given.
OWN_WORDS = OwnWords(
    headings=rf"(?:{_PHASES})(?: \(Attempt \d+\))?|Context Document - Turn \d+|Session Preferences"
    "|Relevant Prior Turns|Cached Research Intelligence|Sufficiency Assessment|Source References"
    r"|Goals Identified|Current Focus|Tool Requests|Route To|Iteration \d+|Checks|Issues"
    "|Per-Goal Validation|Revision Hints|Research Document|Metadata|Evergreen Knowledge"
    "|Time-Sensitive Data|Current Listings|Linked From|Page Content",
    labels="Original|Resolved|Analysed Query|Content Reference|Reasoning|Topic|Intent|Document"
    "|Tool|Args|Action|Tools Called|Result|Error|Claims Extracted|Source|Progress|URL|Query"
    "|Response Preview|Full Response|Citations|Validation Checklist",
    settled_labels="Query Type|Was Resolved|Decision|Confidence|Is Follow-up|Quality Score|Fresh"
    "|Goal|TTL|Expires|Overall Quality|ID|Turn|Created|Quality|Visited",
    values=_VALUES,
    columns="Preference|Value|Turn|Relevance|Summary|Source|ID|Description|Status|Dependencies"
    "|Check|Result|Goal|Addressed|Quality|Notes|Claim|Confidence|TTL|Product|Price|Vendor|URL",
    other=(
        r"^\*\*Session:\*\*.*|\*\*Age:\*\* (?:\d+ \w+|unknown)?|\*\*Action:\*\* TOOL_CALL",
        r"^- (?:Title|Type|Site|Source URL|Webpage Cache):",
        r"^- (?:Source Turn|Has Webpage Cache): \w+|^- \[(?:\d+|x)\]|\[link\](?=\()",
        rf"(?<=\|) (?:{_SETTLED_CELLS}) (?=\|)|^\| \d+ (?=\| [\d.]+ \|)",
        rf"→ (?:SUCCESS|FAILED)(?: \(Goal:(?: (?:{_VALUES})\))?)?",
        r"\[!tool-\w+\]- \w+|^GOAL_\d+$|\battachment-\d+\.\w+",
        r"^(?:coordinator|synthesis|clarify|None\.)$|\*the original\*|§4 Tool Execution",
        r"^\*(?:Facts that don't expire|Each addition shows when it expires|Expires in .*):\*",
        r"\((?:To be populated by research tool|time-sensitive data)\)",
        r"^Recalled from memory: \d+ \w+\.$|^Nothing in memory fits\.$|\boutdated\)(?= \||\"$)",
    ),
    quoted=r"\b(?:Original|Response Preview|Full Response):|\*\*\[\d+\] "
    rf"|(?:\bcontext > |#)(?:{_PHASES.replace(' ', '(?: |%20)')})",
    keys="aliases|previous|research|topic|intent|thread|speakers|url|url_slug|title|query|id|status"
    "|evergreen|time_sensitive|listings|text|findings|name|price|vendor|content_summary"
    "|answerable_questions",
    settled_keys="session_id|turn_number|quality|timestamp|turn_dir|embedding_id|linked_from"
    "|captured|expires_by_hand",
    paths=r"users/[^/\n]+/turns/|\.\./turns/|\bturn_\d{6,}(?:_context|\.forgotten)?|webpage_cache"
    r"|\bpage_content(?:\.md)?|_[0-9a-f]{12}\b|\battachment-\d+\.\w+"
    r"|(?<=/)(?:context|research)(?=\.md|[|#\]\\\0]|$)"
    r"|(?<=[\[|])(?:context|research|cached page)(?=(?:\.md)?\])"
    r"|(?<=/)(?:metadata|research|manifest|extracted_data)\.json$",
    exports=("metadata.json", "research.json", "manifest.json"),
)


def _home(values: Mapping[str, object]) -> str | None:
    properties = PropertyReader(values)
    user, number = properties.text("session_id"), properties.number("turn_number")
    return f"{user_folder(user)}/turns/turn_{int(number):06d}" if user and number else None


def _in_outside_text(note: Note, link: Link) -> bool:
    """The plain layout put all outside text in as it came, so only dual links are its own."""
    above = [h.text for h in note.headings if h.level == 2 and h.start <= link.start]
    phase = next((text[0] for text in reversed(above) if text[1:2] == "."), "-")
    return link.quoted or (not link.dual and link.property is None and phase in "045")


_TURN = DocType(
    "turn",
    "One query and everything the pipeline did about it",
    paths=(f"{_TURN_FOLDER}/{CONTEXT_FILE}",),
    properties=(*_SHARED, *map(PropertySpec, ("status", "previous", "research"))),
    sections=_SECTIONS,
    allow_other_sections=False,
    written_by="TurnManager",
    own_properties=("id", "aliases", "thread", "speakers"),
    ranks_as="turn",
    exports=(METADATA_FILE,),
    owns=("attachment-*.*", RESEARCH_FILE, RESEARCH_EXPORT, f"{PAGES_FOLDER}/*/**"),
    indivisible=True,
    passages=lazily(f"{_PASSAGES}:of_turn"),
    erase=lazily(f"{_PASSAGES}:erase_turn"),
    drop_references=lazily(f"{_PASSAGES}:drop_from_turn"),
    merge=lazily(f"{_MERGING}:merge"),
    align=lazily(f"{_MERGING}:align"),
    own_words=OWN_WORDS,
    home=_home,
    is_outside_text=in_quote,
    system_prompts=lambda text, _: (row.span() for row in _SYSTEM_ROW.finditer(text)),
    protected=lambda text, note: {"original query": original_query(text, note) or ""},
)
_PLAIN = _TURN._replace(properties=(), allow_other_sections=True, is_outside_text=_in_outside_text)
TURN = _TURN._replace(plain_layout=_PLAIN)

_RESEARCH = DocType(
    "research",
    "What one turn learned, and until when it holds",
    paths=(f"{_TURN_FOLDER}/{RESEARCH_FILE}",),
    properties=(*_SHARED, PropertySpec("expires_at", "datetime")),
    sections=tuple(map(SectionSpec, (METADATA, EVERGREEN, TIME_SENSITIVE, LINKED_FROM))),
    written_by="ResearchManager",
    own_properties=("expires_by_hand",),
    exports=(RESEARCH_EXPORT,),
    passages=lazily(f"{_PASSAGES}:of_research"),
    erase=lazily(f"{_PASSAGES}:erase_research"),
    drop_references=lazily(f"{_PASSAGES}:drop_from_research"),
    merge=lazily(f"{_MERGING}:merge"),
    own_words=OWN_WORDS,
    home=_home,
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
    owns=("**",),
    indivisible=True,
    passages=lazily(f"{_PASSAGES}:of_page"),
    own_words=OWN_WORDS,
)
# In the plain layout the note is the page itself, with no fence around it.
WEBPAGE = _WEBPAGE._replace(plain_layout=_WEBPAGE._replace(properties=(), sections=(), inert=True))


def is_plain(note: Note) -> bool:
    return TURN.variant_for(note) is not TURN


def phases(note: Note) -> list[Section]:
    """A section's `rank` is its phase."""
    sections = find_sections(note, TURN)
    return list(_plain_phases(note, sections)) if is_plain(note) else sections


def _plain_phases(note: Note, sections: list[Section]) -> Iterator[Section]:
    """There a response's own headings are not quoted, and a retry's iterations have no section."""
    executions = 0
    for section in _each_to_the_next(note, sections):
        stray = iterations(note, section) if section.rank in (PLAN, VALIDATION) else []
        yield section._replace(end=stray[0][1].start) if stray else section
        if section.rank == EXECUTION:
            executions = section.attempt
        elif stray:
            executions = max(executions + 1, section.attempt)
            first = stray[0][1]
            yield Section(EXECUTION, executions, first._replace(end=first.start), section.end)


def extents(note: Note) -> list[Section]:
    """The phases, each up to the next, so that someone's own heading hides nothing below it."""
    return _each_to_the_next(note, phases(note))


def _each_to_the_next(note: Note, found: list[Section]) -> list[Section]:
    ends = [*(section.heading.start for section in found[1:]), note.length]
    return [section._replace(end=end) for section, end in zip(found, ends, strict=False)]


def iterations(note: Note, section: Section) -> list[tuple[int, Heading]]:
    return [
        (int(match[1]), heading)
        for heading in note.headings
        if heading.level == 3
        and section.heading.start <= heading.start < section.end
        and (match := _ITERATION.fullmatch(heading.text))
    ]


def original_query(text: str, note: Note) -> str | None:
    section = next((s for s in phases(note) if s.rank == QUERY), None)
    if section is None:
        return None
    return _original(text[section.heading.end : section.end].rstrip(), is_plain(note))


@lru_cache(maxsize=8)  # Every write asks twice, to see that the query stays as it is.
def _original(markdown: str, plain: bool) -> str | None:
    # A check with nothing to do loads no parser.
    from vault_tools.markdown.elements import Fence, by_label, find_fields, read_elements
    from vault_tools.markdown.escaping import unescape_inline
    from vault_tools.markdown.labels import BareLabels

    if plain and (match := _PLAIN_ORIGINAL.search(markdown.replace("\r\n", "\n"))):
        return match[1]
    if (usual := _USUAL_ORIGINAL.match(markdown)) and (source := usual[1].strip()):
        return unescape_inline(source)
    elements = read_elements(markdown, bare=BareLabels({"original", "resolved"}))
    fields = by_label(find_fields(elements))
    if (field := fields.get("original")) is None:
        return None
    if not field.value:
        end = fields["resolved"].span.start if "resolved" in fields else len(markdown)
        fences = (e for e in elements if isinstance(e, Fence))
        return next((e.text for e in fences if field.span.end <= e.span.start < end), "")
    return unescape_inline(field.value.partition("\n")[0])
