"""One user's `facts.md`: a list that people edit, in which an ended fact stays, struck through.

- ~~Lives in Lisbon~~ ^fact-482910375
  - **Key:** home
  - **Since:** 2031-01-05T09:00:00+00:00
  - **Until:** 2031-03-02T18:30:00+00:00
- Lives in Porto ^fact-730164829
  - **Key:** home
  - **Since:** 2031-03-02T18:30:00+00:00
  - **Supersedes:** [[#^fact-482910375]]
"""

import re
import secrets
from collections import Counter
from collections.abc import Collection, Iterator
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import NamedTuple

from vault_tools.checks.rule import NoteContext
from vault_tools.core.clock import format_time, later, with_offset
from vault_tools.core.errors import NotFoundError, VaultError, warn
from vault_tools.core.findings import Finding
from vault_tools.core.paths import fold, require_own_folder, user_folder
from vault_tools.core.wording import choose_from
from vault_tools.documents.body import is_misspelt
from vault_tools.documents.doctype import TYPE_PROPERTY, declared_type
from vault_tools.documents.document import Document
from vault_tools.documents.edit import Edit
from vault_tools.documents.erasure import CONFLICT_MARKER, Erasure, whole_lines
from vault_tools.documents.passage import Passage
from vault_tools.documents.statements import (
    EXPIRES,
    SUPERSEDES,
    UNTIL,
    Statement,
    format_claim,
    read_claim,
    split_time,
)
from vault_tools.features.memory.plugin import FACTS, FACTS_FILE, UNREADABLE, USER_PROPERTY
from vault_tools.links.formatter import LinkFormatter
from vault_tools.links.fragments import split_address
from vault_tools.markdown.elements import Item, label_key, list_items, read_elements, set_fields
from vault_tools.markdown.escaping import escape_inline, unescape_inline
from vault_tools.markdown.labels import BareLabels
from vault_tools.markdown.note import Note, Problem
from vault_tools.markdown.property_edits import format_properties
from vault_tools.markdown.property_values import protect_text
from vault_tools.markdown.spans import blanked, masked
from vault_tools.markdown.splices import Splice, add_to_section
from vault_tools.vault.vault import Vault

KEY, SINCE, SOURCE = "Key", "Since", "Source"

_KIND = "fact"
# In a note that a person made, their own lists are not ours: the facts go under this heading.
_HEADING = "Remembered"
_LABELS = {label_key(label): label for label in (KEY, SINCE, SOURCE, EXPIRES, SUPERSEDES, UNTIL)}
_BARE = BareLabels(in_items=_LABELS)
_OWN_ID = re.compile(rf"(?mi)(?<!\S)\^{_KIND}-[0-9]+[ \t\r]*$")
_STRUCK = re.compile(r"~~(.*)~~\.?(?:\s*\(.*\))?", re.DOTALL)
_ITEM = re.compile(r"(?m)^(?:[-*+]|\d{1,9}[.)])[ \t].*(?:\n(?!(?:[-*+]|\d{1,9}[.)])[ \t]).*)*\n?")
_ENDED = re.compile(rf"\n  - \*\*{UNTIL}:\*\* .*\n?\Z")
_ODDLY_INDENTED = re.compile(r"(?m)^ (?:[-*+]|\d+[.)])[ \t]")
# A fact or a detail of one, where a merge or a slip has left it unreadable.
_OUR_ENTRY = re.compile(
    r"(?m)^(?:.*[ \t](\^fact-\d+)[ \t\r]*|- \*\*(?:Key|Source):\*\* .*)$(?:\n[ \t]+\S.*)*\n?"
)
_LONG_AGO = datetime(1, 1, 2, tzinfo=UTC)
_CITED = re.compile(r"\[\[([^\[\]|]+)(?:\|[^\[\]]*)?\]\]")


class RememberedFact(NamedTuple):
    """One fact about a user."""

    address: str  # only the note's path, for a fact that a person typed without a block id
    text: str
    key: str | None
    at: datetime | None  # since when it holds
    expires_at: datetime | None
    source: str | None

    @property
    def path(self) -> str:
        """The note that holds it."""
        return self.address.partition("#")[0]


class Listed(NamedTuple):
    """A fact where it stands in the note."""

    fact: RememberedFact
    statement: Statement
    item: Item
    is_ended: bool
    problems: tuple[Problem, ...]


def facts_path(vault: Vault, user: str) -> str:
    folder = user_folder(user)
    return f"{folder}/{vault.store.spelling_of(folder, FACTS_FILE)}"


def current_facts(vault: Vault, user: str) -> list[RememberedFact]:
    """Those that hold now, in the note's order. It reads that one note, and needs no index."""
    document = vault.document(facts_path(vault, user), FACTS)
    return [each.fact for each in _holding(document, vault.clock())] if document else []


def passages(document: Document) -> Iterator[Passage]:
    """Each fact, ended ones too. One with a slip has no text: it is erased, and not recalled."""
    text, note = document.text, document.note
    if note.conflicts:  # A marker would be read as a part of the fact above it.
        text = CONFLICT_MARKER.sub(lambda line: "\n" * len(line[0]), text)
    listed, problems = _listing(document.path, text, note)
    try:
        document.require_merged()
        document.require_understood(problems)
        document.require_distinct_ids()
    except VaultError as error:
        warn(f"a part of {document.path} is left out of recall: {error}")
    uses = Counter(each.fact.address.lower() for each in listed if each.statement.id)
    spans = [whole_lines(text, *each.item.span[:2]) for each in listed]
    for each, span, (until, successor) in zip(listed, spans, _endings(listed), strict=True):
        fact, fragment = each.fact, each.fact.address.partition("#")[2]
        is_sound = not (each.problems or note.conflicts) and uses[fact.address.lower()] < 2
        key = fact.key or ""
        yield Passage(
            *(fact.text * is_sound, span, fragment, _KIND, key, fact.at, until),
            key=key,
            source=fact.source or "",
            replaced_by=f"^{successor.statement.id}"
            if successor and successor.statement.id
            else "",
        )
    rest = blanked(text, spans)
    yield from (Passage("", m.span(), m[1] or "", _KIND) for m in _OUR_ENTRY.finditer(rest))


def erase(erasure: Erasure, document: Document, passages: Collection[Passage]) -> None:
    """Cut facts out. The note stays."""
    spans = [passage.span for passage in passages if passage.span]
    erasure.cut(document, spans) if len(spans) == len(passages) else erasure.remove(document.path)


def drop_references(erasure: Erasure, document: Document) -> None:
    """Cut each `Source` or `Supersedes` that leads to something that goes."""
    lines = (whole_lines(document.text, k.start, k.end) for k in erasure.dead_links(document))
    erasure.cut(
        document, [s for s in lines if document.text[slice(*s)].lstrip().startswith("- **")]
    )


def check_facts(context: NoteContext) -> Iterator[Finding]:
    for line, _, message in _listing(context.path, context.text, context.note)[1]:
        yield context.finding(UNREADABLE, line, message)


def _listing(
    path: str, text: str, note: Note, near: str = ""
) -> tuple[list[Listed], list[Problem]]:
    """The facts and what is not understood. With `near`, any without that text may be left out."""
    start, end = (0, len(text)) if _is_ours(note) else _our_section(note) or (0, 0)
    shown = masked(text, note.body_start)
    stretches = _stretches(shown, note.body_start, near)
    listed = [
        each
        for stretch in stretches
        for each in _read(path, shown, *stretch)
        if start <= each.item.span.start < end or each.statement.kind == _KIND
    ]
    problems = [problem for each in listed for problem in each.problems]
    read = {f"^{each.statement.id}".lower() for each in listed}
    for found in (m for stretch in stretches for m in _OWN_ID.finditer(shown, *stretch)):
        if (name := found[0].rstrip()).lower() not in read:
            message = f'{name} is not read as a fact; start its line with "- ", with no indent'
            problems.append(Problem(shown.count("\n", 0, found.start()) + 1, 1, message))
    if end and (unclosed := note.unclosed):
        message = f"{unclosed.message} is never closed, and hides the rest; close it"
        problems.append(unclosed._replace(message=message))
    return listed, problems


def _stretches(text: str, start: int, near: str) -> list[tuple[int, int]]:
    """Parsing is slow, so a new fact is compared only with the items that it may repeat or end."""
    if not near or _ODDLY_INDENTED.search(text, start):
        return [(start, len(text))]
    wanted = " ".join(fold(near).split())
    items = (
        (m.span(), " ".join(fold(unescape_inline(m[0])).split()))
        for m in _ITEM.finditer(text, start)
    )
    return [span for span, item in items if wanted in item and not _ENDED.search(text, *span)]


@lru_cache(maxsize=16)
def _read(path: str, text: str, start: int, end: int) -> list[Listed]:
    found: list[Listed] = []
    for item in list_items(read_elements(text, start, end, _BARE)):
        statement = read_claim(item, path)
        if found and (detail := _stray_detail(item, statement)):
            # Otherwise it belongs to a fact without its bullet, which is reported itself.
            if not _OWN_ID.search(text, found[-1].item.span.end, item.span.start):
                found[-1] = found[-1]._replace(problems=(*found[-1].problems, detail))
            continue
        details = {key: value.partition("\n")[0] for key, value in statement.details.items()}
        key, since, source = (details.get(label_key(label), "") for label in (KEY, SINCE, SOURCE))
        struck, cited = _STRUCK.fullmatch(statement.text), _CITED.fullmatch(source)
        fact = RememberedFact(
            statement.address or path,
            unescape_inline(struck[1] if struck else statement.text),
            unescape_inline(key) or None,
            split_time(since)[0],
            statement.expires_at,
            cited[1] if cited else unescape_inline(source) or None,
        )
        if fact.text.strip():
            is_ended = bool(struck) or label_key(UNTIL) in details
            problems = () if is_ended else tuple(_slips(statement))
            found.append(Listed(fact, statement, item, is_ended, problems))
    return found


def _stray_detail(item: Item, statement: Statement) -> Problem | None:
    for field in () if statement.id else item.fields[:1]:
        if (
            field.is_bold
            and field.span.line == item.span.line
            and label_key(field.label) in _LABELS
        ):
            return Problem(
                item.span.line, 1, f'"{field.label}" is no fact; indent it under its own'
            )
    return None


def _slips(statement: Statement) -> Iterator[Problem]:
    absent = [label for key, label in _LABELS.items() if key not in statement.details]
    for field in statement.fields:
        key, line = label_key(field.label), field.span.line
        if key not in _LABELS:
            for label in (each for each in absent if is_misspelt(field.label, each)):
                yield Problem(line, 1, f'"{field.label}" is not a label here; write "{label}"')
        elif _LABELS[key] in (SINCE, EXPIRES) and field.value and not split_time(field.value)[0]:
            way_out = "write one such as 2031-03-02, or delete the line"
            yield Problem(line, 1, f'{field.label}: "{field.value:.60}" is no time; {way_out}')


def _holding(document: Document, now: datetime, near: str = "") -> list[Listed]:
    listed, problems = _listing(document.path, document.text, document.note, near)
    document.require_understood(problems)
    if listed:
        document.require_distinct_ids()
    return _not_over(listed, now)


def _not_over(listed: list[Listed], now: datetime) -> list[Listed]:
    now = with_offset(now)
    superseded = {old.lower() for each in listed for old in each.statement.supersedes}
    return [
        each
        for each in listed
        if not (each.is_ended or each.fact.address.lower() in superseded)
        and not (each.fact.expires_at and each.fact.expires_at <= now)
    ]


def _endings(listed: list[Listed]) -> Iterator[tuple[datetime | None, Listed | None]]:
    """For each fact, when it ends, and the fact that takes its place."""
    successors = {old.lower(): each for each in listed for old in each.statement.supersedes}
    for each in listed:
        successor = successors.get(each.fact.address.lower())
        end = each.statement.ended_at or (successor and successor.fact.at)
        if not end and (each.is_ended or successor):
            end = each.fact.at or _LONG_AGO
        yield min(filter(None, (end, each.fact.expires_at)), default=None), successor


def _our_section(note: Note) -> tuple[int, int] | None:
    for position, heading in enumerate(note.headings):
        if fold(heading.text) == fold(_HEADING):
            return heading.end, note.section_end(position)
    return None


def remember(
    vault: Vault, user: str, text: str, key: str | None, source: str | None, ttl: timedelta | None
) -> RememberedFact:
    def plan(edit: Edit) -> RememberedFact:
        path, now = facts_path(vault, user), with_offset(vault.clock()).replace(microsecond=0)
        document = edit.open_optional(path, FACTS) or edit.create(path, _first_text(), FACTS)
        document.require_writable()
        holding = _holding(document, now, key or text)
        for each in holding:
            same = each.fact.text == text and (not key or _has_key(each, key))
            if same and not (ttl or each.fact.expires_at) and source in (None, each.fact.source):
                return each.fact
        earlier = [each for each in holding if key and _has_key(each, key)]
        block_id = new_id(document.text)
        expiry = later(now, ttl) if ttl else None
        links = (f"[[#^{each.statement.id}]]" for each in earlier if each.statement.id)
        details = {
            KEY: key and escape_inline(key),
            SINCE: format_time(now),
            EXPIRES: format_time(expiry) if expiry else None,
            SOURCE: source and _cite(vault, source),
            SUPERSEDES: ", ".join(links) or None,
        }
        item = format_claim(block_id, escape_inline(text), details)
        endings = [splice for each in earlier for splice in _end(document, each, now)]
        document = edit.splice(document, [*endings, _add(document, item)])
        named = document.note.properties.get(USER_PROPERTY)
        if _is_ours(document.note) and named != user == protect_text(user):
            # It says whose the note is, should Obsidian put it in the trash without its folder.
            edit.set_properties(document, {USER_PROPERTY: user})
        return RememberedFact(f"{path}#^{block_id}", text, key, now, expiry, source)

    with vault.store.locked():
        require_own_folder(vault.root, user)
        is_new = not vault.store.file(facts_path(vault, user)).exists()
        return vault.edit(plan, "remember", keep_links=is_new)


def retract(vault: Vault, user: str, name: str) -> list[RememberedFact]:
    def plan(edit: Edit) -> list[RememberedFact]:
        document, now = edit.open_optional(facts_path(vault, user), FACTS), vault.clock()
        holding = _holding(document, now) if document else []
        chosen = [each for each in holding if _has_key(each, name)] or [
            each for each in holding if fold(name.strip("[]")) in _names(each)
        ]
        if document is None or not chosen:
            keys = [each.fact.key for each in holding if each.fact.key]
            way_out = choose_from(name, keys) if keys else "`facts` lists those that hold"
            raise NotFoundError(f'no current fact has the key or address "{name}"; {way_out}')
        edit.splice(document, [splice for each in chosen for splice in _end(document, each, now)])
        return [each.fact for each in chosen]

    return vault.edit(plan, "retract")


def _has_key(listed: Listed, key: str) -> bool:
    return fold(listed.fact.key or "").split() == fold(key).split()


def _names(listed: Listed) -> set[str]:
    """A fact that a person typed has no address of its own, so its text names it too."""
    block_id, note = listed.statement.id, listed.statement.path
    prefixes = ("", "^", "#^", f"{note}#^", f"{note[:-3]}#^") if block_id else ()
    return {fold(listed.fact.text), *(fold(f"{prefix}{block_id}") for prefix in prefixes)}


def new_id(text: str) -> str:
    """A block id that is not in `text`. It is random, so that no other machine gives it too."""
    while (block_id := f"{_KIND}-{10**8 + secrets.randbelow(9 * 10**8)}") in text:
        pass
    return block_id


def _is_ours(note: Note) -> bool:
    return declared_type(note.properties) == FACTS.name


def _first_text() -> str:
    return f"{format_properties({TYPE_PROPERTY: FACTS.name})}\n# Facts\n"


def _cite(vault: Vault, source: str) -> str:
    """A link if the source is the path of a file in the vault, and else text."""
    path, fragment = split_address(source)
    try:
        if not vault.store.file(path).is_file():
            return escape_inline(source)
        LinkFormatter(vault.root).wikilink(path)
    except (VaultError, OSError):
        return escape_inline(source)
    return f"[[{source}]]" if re.fullmatch(r"[\w ^.-]*", fragment) else escape_inline(source)


def _add(document: Document, item: str) -> Splice:
    text, section = document.text, _our_section(document.note)
    if section is None and not _is_ours(document.note):
        return add_to_section(text, 0, len(text), f"## {_HEADING}\n\n{item}")
    start, end = section or (0, len(text))
    last_line = text[start:end].rstrip().rpartition("\n")[2]
    return add_to_section(text, start, end, item, tight=last_line.lstrip().startswith("- "))


def _end(document: Document, listed: Listed, now: datetime) -> Iterator[Splice]:
    text, statement, span = document.text, listed.statement, listed.item.span
    start = text.find(statement.text, span.start, span.end)
    if start >= 0:  # Not where a person's comment stands in it.
        yield Splice(start, start + len(statement.text), f"~~{statement.text}~~")
    until = {UNTIL: format_time(now)}
    yield from set_fields(text, statement.fields, until, span.end, gap="\n", lead="  - ")
