"""Adds, lists and ends a user's facts. Those with one key form a history, in the order of time."""

import math
import re
import secrets
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import datetime, timedelta
from heapq import nsmallest
from itertools import compress
from operator import ne
from typing import NamedTuple

from vault_tools.core.clock import format_time, later, with_offset
from vault_tools.core.errors import NotFoundError, VaultError
from vault_tools.core.paths import fold, require_own_folder, user_folder, without_md
from vault_tools.core.wording import choose_from
from vault_tools.documents.doctype import TYPE_PROPERTY
from vault_tools.documents.document import Document
from vault_tools.documents.edit import Edit
from vault_tools.documents.statements import EXPIRES, SUPERSEDES, UNTIL, format_claim
from vault_tools.features.memory.fact_note import (
    HEADING,
    KEY,
    KIND,
    SINCE,
    SOURCE,
    Listed,
    RememberedFact as RememberedFact,
    is_ours,
    layout_of,
    listing,
    our_section,
    plain_key,
    wording_of,
)
from vault_tools.features.memory.plugin import FACTS, FACTS_FILE, USER_PROPERTY
from vault_tools.index.terms import spellings, stems
from vault_tools.links.formatter import LinkFormatter
from vault_tools.links.fragments import Address, heading_fragment, split_address
from vault_tools.markdown.elements import set_fields
from vault_tools.markdown.escaping import escape_inline
from vault_tools.markdown.property_edits import format_properties
from vault_tools.markdown.property_values import protect_text
from vault_tools.markdown.splices import Splice, add_to_section
from vault_tools.retrieval.query import plain_query
from vault_tools.vault.vault import Vault

_MOST_SIMILAR, _MOST_COMPARED_WORDS = 5, 50


class Told(NamedTuple):
    """What `remember` is given."""

    text: str
    key: str | None
    source: str | None
    ttl: timedelta | None
    at: datetime | None
    replaces: str | None


def facts_path(vault: Vault, user: str) -> str:
    folder = user_folder(user)
    return f"{folder}/{vault.store.spelling_of(folder, FACTS_FILE)}"


def current_facts(vault: Vault, user: str, as_of: datetime | None = None) -> list[RememberedFact]:
    """Those that hold now or held then, in the note's order. It needs no index."""
    listed, now = _all(vault.document(facts_path(vault, user), FACTS)), with_offset(vault.clock())
    return [each.fact for each in listed if (each.held(as_of) if as_of else each.holds(now))]


def _all(document: Document | None) -> list[Listed]:
    if document is None:
        return []
    listed, problems = listing(document.path, document.text, document.note)
    document.require_understood(problems)
    if listed:
        document.require_distinct_ids()
    return listed


def remember(vault: Vault, user: str, told: Told, language: str) -> RememberedFact:
    def plan(edit: Edit) -> tuple[RememberedFact, list[Listed]]:
        path, now = facts_path(vault, user), with_offset(vault.clock())
        document = edit.open_optional(path, FACTS) or edit.create(path, _first_text(), FACTS)
        document.require_writable()
        listed, problems = listing(path, document.text, document.note)
        wanted = fold(escape_inline(told.key or wording_of(told.text)))
        # A slip stops only what it concerns: the item that it is in, which may hide a key.
        document.require_understood(x for x in problems if wanted in _item_at(document, x.line))
        source, citation = _cited(vault, user, told.source) if told.source else (None, None)
        fact, same, ended, following = _placed(document, listed, told._replace(source=source), now)
        if same or ended:
            document.require_distinct_ids()
        splices = [*_written(document, fact, citation, same, ended, following)]
        for each in ended:
            since = told.at or now
            splices += _revised(document, each, {}, max(since, each.stated.at or since))
        document = edit.splice(document, splices)
        named = document.note.properties.get(USER_PROPERTY)
        if is_ours(document.note) and named != user == protect_text(user):
            # It says whose the note is, should Obsidian put it in the trash without its folder.
            edit.set_properties(document, {USER_PROPERTY: user})
        is_past = fact.until and fact.until <= now  # It contradicts nothing that holds now.
        changed = {each.span for each in (same, *ended) if each}
        return fact, [x for x in listed if x.holds(now) and not (is_past or x.span in changed)]

    with vault.store.locked():
        require_own_folder(vault.root, user)
        is_new = not vault.store.file(facts_path(vault, user)).exists()
        fact, others = vault.edit(plan, "remember", keep_links=is_new)
    fact.similar = _similar(fact, others, user, language)
    return fact


def _item_at(document: Document, line: int) -> str:
    lines = fold(document.text).split("\n")
    above, below = "\n".join(lines[:line]), "\n".join(["", *lines[line:]])
    return above.rpartition("\n- ")[2] + below.partition("\n- ")[0]


def _placed(
    document: Document, listed: list[Listed], told: Told, now: datetime
) -> tuple[RememberedFact, Listed | None, list[Listed], Listed | None]:
    """The fact, the one that it repeats, those that it ends, and the one that ends it."""
    start, wording = (told.at or now).replace(microsecond=0), wording_of(told.text)
    expiry = later(start, told.ttl) if told.ttl else None
    replaced = _named(_all(document), told.replaces, now) if told.replaces else []
    key = told.key or next((each.stated.key for each in replaced), None)
    plain = plain_key(key or "")
    history = [x for x in listed if key and x.key == plain and x not in replaced]
    alike = [x for x in listed if x.wording == wording and (not key or x.key in ("", plain))]

    def is_in_force(each: Listed) -> bool:
        return each.held(start) if told.at else each.holds(now)

    def is_same(each: Listed) -> bool:
        since = each.stated.at
        if not told.at or since == start:
            return is_in_force(each) and bool(each.successor or not each.is_ended)
        # Under a key each date is kept, since another fact may yet come between them.
        overlaps = each.holds(now) and not (expiry and since and expiry <= since)
        return overlaps and not (since and key and each.stated.key)

    same = next(filter(is_same, alike), None)
    earlier = (*replaced, *filter(is_in_force, (*history, *alike)))
    ended = [*{each.span: each for each in earlier if each is not same}.values()]
    after = [x for x in history[::-1] if told.at and (x.stated.at or start) > start]
    following = min(after, key=lambda each: each.stated.at or start, default=None)
    address = f"{document.path}#^{new_id(document.text)}"
    fact = RememberedFact(address, told.text, key, start, expiry, told.source)
    if same:
        address, text, old_key, since, _, source = same.stated
        since = min(since or start, start) if told.at else since
        fact = RememberedFact(address, text, old_key or key, since, expiry, told.source or source)
    fact.until = min(filter(None, (expiry, following and following.stated.at)), default=None)
    fact.ended = [each.fact for each in ended if each not in alike]
    return fact, same, ended, following


def _written(
    document: Document,
    fact: RememberedFact,
    citation: str | None,
    same: Listed | None,
    ended: list[Listed],
    following: Listed | None,
) -> Iterator[Splice]:
    """A new item, or what is new in the one that it repeats; and the link from the next."""
    end, olds = following and following.stated.at, [x.stated.address.lower() for x in ended]
    details = {
        KEY: fact.key and escape_inline(fact.key),
        SINCE: format_time(fact.at) if fact.at else None,
        EXPIRES: format_time(fact.expires_at) if fact.expires_at else None,
        SOURCE: citation,
        SUPERSEDES: _links(*(same.supersedes if same else ()), *olds),
    }
    if same:
        is_new = *map(ne, same.stated[2:], fact[2:]), bool(olds)
        changed = dict(compress(details.items(), is_new))
        yield from _revised(document, same, changed, None if same.is_ended else end)
    else:
        text = f"~~{escape_inline(fact.text)}~~" if end else escape_inline(fact.text)
        details[UNTIL] = format_time(end) if end else None
        yield _add(document, format_claim(fact.address.rpartition("^")[2], text, details))
    if following and fact.address.lower() not in following.supersedes:
        kept = (old for old in following.supersedes if old not in olds)
        yield from _revised(document, following, {SUPERSEDES: _links(*kept, fact.address)})


def _links(*addresses: str) -> str | None:
    ids = (address.partition("#^")[2] for address in addresses)
    return ", ".join(f"[[#^{each}]]" for each in dict.fromkeys(ids) if each) or None


def _similar(
    fact: RememberedFact, others: list[Listed], user: str, language: str
) -> list[RememberedFact]:
    """Those that share the most telling words with it."""
    query = plain_query(fact.text.replace(".", " "), rephrased=False, language=language)
    telling = [w for w in query.words if not query.is_vague and w not in ("user", fold(user))]
    held = [f" {text} " for text in stems((each.stated.text for each in others), language)]
    scores = defaultdict[int, float](float)
    for word in telling[:_MOST_COMPARED_WORDS]:
        forms = [f" {form} " for form in stems(spellings(word, language)) if form]
        holding = {at for form in forms for at, text in enumerate(held) if form in text}
        for at in holding:
            scores[at] += math.log(1 + len(held) / len(holding))
    best = nsmallest(_MOST_SIMILAR, scores, lambda at: (-scores[at], len(held[at]), at))
    return [others[at].fact for at in best]


def retract(vault: Vault, user: str, name: str) -> list[RememberedFact]:
    def plan(edit: Edit) -> list[RememberedFact]:
        document = edit.open_optional(facts_path(vault, user), FACTS)
        chosen = _named(_all(document), name, now := with_offset(vault.clock()))
        assert document is not None
        edit.splice(document, [s for each in chosen for s in _revised(document, each, {}, now)])
        return [each.fact for each in chosen]

    return vault.edit(plan, "retract")


def _named(listed: list[Listed], name: str, now: datetime) -> list[Listed]:
    """The facts with that key, address or text. One that a person typed may have only its text."""
    holding, typed = [each for each in listed if each.holds(now)], wording_of(name)
    note, fragment = split_address(name) if "#" in name else ("", name)
    block_id = fold(fragment).removeprefix("^")
    chosen = [each for each in holding if each.key == plain_key(name)] or [
        each
        for each in holding
        if each.wording == typed
        or (
            block_id == (each.statement.id or "").lower() != ""
            and fold(note) in ("", path := fold(each.statement.path), path[:-3])
        )
    ]
    if not chosen and any(each.stated.address == name for each in holding):
        raise NotFoundError(f"a fact that was typed into {name} has no address; give its text")
    if not chosen:
        keys = [each.stated.key for each in holding if each.stated.key]
        hint = f"{choose_from(name, keys)} " if 0 < len(keys) <= 20 else ""
        raise NotFoundError(
            f'no current fact has the key, address or text "{name:.200}"; '
            f"{hint}(`facts` lists those that hold)"
        )
    return chosen


def new_id(text: str) -> str:
    """A block id that is not in `text`. It is random, so that no other machine gives it too."""
    while (block_id := f"{KIND}-{10**8 + secrets.randbelow(9 * 10**8)}") in text:
        pass
    return block_id


def _first_text() -> str:
    return f"{format_properties({TYPE_PROPERTY: FACTS.name})}\n# Facts\n"


def _cited(vault: Vault, user: str, source: str) -> tuple[str, str]:
    """The source and its Markdown: a link, if it leads from the root or the user's folder."""
    name, fragment = split_address(source)
    is_block = re.fullmatch(r"\^[A-Za-z0-9-]+", fragment)
    paths = name, f"{user_folder(user)}/{without_md(name)}.md", f"{name}.md"
    for path in paths if is_block or heading_fragment(fragment) == fragment else ():
        address = str(Address(path, fragment))
        with suppress(VaultError, OSError, ValueError):
            LinkFormatter(vault.root).wikilink(path)
            if vault.store.file(path).is_file() and (not is_block or vault.read(address)):
                # Not the note's title, which would keep words that are forgotten there.
                label = "|exchange" if is_block and "/conversations/" in path else ""
                return address, f"[[{address}{label}]]"
    return source, escape_inline(source)


def _add(document: Document, item: str) -> Splice:
    text, section = document.text, our_section(document.note)
    if section is None and not is_ours(document.note):
        return add_to_section(text, 0, len(text), f"## {HEADING}\n\n{item}")
    start, end = section or (0, len(text))
    last_line = text[start:end].rstrip().rpartition("\n")[2]
    return add_to_section(text, start, end, item, tight=last_line.lstrip().startswith("- "))


def _revised(
    document: Document,
    listed: Listed,
    details: Mapping[str, str | None],
    until: datetime | None = None,
) -> Iterator[Splice]:
    """Set a fact's details, and with `until`, end it."""
    text, (statement, words, indent) = document.text, layout_of(document, listed)
    if until and words and not statement.text.startswith("~~"):
        yield Splice(*words, f"~~{text[slice(*words)]}~~")
    details = {**details, UNTIL: format_time(until)} if until else details
    lead = " " * indent + "- "
    yield from set_fields(text, statement.fields, details, listed.span[1], gap="\n", lead=lead)
