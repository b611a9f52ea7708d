"""A research document as a `Research` record."""

import re
from datetime import datetime, timedelta
from typing import Any

from vault_tools.core.clock import parse_time
from vault_tools.documents.document import Loaded
from vault_tools.documents.statements import EXPIRES, list_items, read_claim
from vault_tools.features.turns.doc_types import (
    EVERGREEN,
    LINKED_FROM,
    METADATA,
    RESEARCH,
    TIME_SENSITIVE,
)
from vault_tools.features.turns.listings import read_findings
from vault_tools.features.turns.metadata import score_property, text_property
from vault_tools.features.turns.research_models import Fact, Listing, Research
from vault_tools.features.turns.sources import link_target
from vault_tools.features.turns.values import maybe
from vault_tools.markdown.elements import (
    Element,
    Fence,
    Field,
    Paragraph,
    Table,
    label_key,
    read_elements,
    split_fields,
)
from vault_tools.markdown.escaping import unescape_inline

PLACEHOLDER = "(To be populated by research tool)"
# For time-sensitive data that a person typed in, when the note has no other expiry.
_UNDATED_LIFETIME = timedelta(hours=6)


def read_research(loaded: Loaded, exported: dict[str, Any], now: datetime) -> Research:
    """`exported` is `research.json`, which tells which of two copies of a label was edited."""
    spans = {RESEARCH.sections[s.rank].heading: s for s in reversed(loaded.sections())}

    def elements(heading: str) -> list[Element]:
        return read_elements(loaded.body(spans[heading])) if heading in spans else []

    first = min((section.heading.start for section in spans.values()), default=len(loaded.text))
    head = read_elements(loaded.text[loaded.note.body_start : first])
    shown = _fields([*head, *elements(METADATA)])
    properties = loaded.note.properties

    def label(key: str, convert: Any) -> Any:
        in_properties = convert(properties.get(key))
        in_body = maybe(score_property if key == "quality" else str, shown.get(key))
        edited_in_body = key in shown and key in exported and in_properties == exported[key]
        return in_body if key not in properties or edited_in_body else in_properties

    created = parse_time(properties.get("created_at") or shown.get("created"))
    # The plain layout has one expiry for the whole note, with a remark after it.
    default_expiry = parse_time(shown.get("expires", "").partition(" ")[0]) or (
        created and created + _UNDATED_LIFETIME
    )
    timed = elements(TIME_SENSITIVE)
    facts, listings = _facts(timed, default_expiry, now), _listings(timed, default_expiry, now)
    expiries = [fact.expires_at for fact in facts] + [listing.expires_at for listing in listings]
    earliest = min(filter(None, expiries), default=None)
    cited = spans.get(LINKED_FROM)
    links = [k for k in loaded.note.links if cited and cited.heading.end <= k.start < cited.end]
    number = str(properties.get("turn_number") or shown.get("turn"))
    return Research(
        turn_number=int(number) if number.isdecimal() else None,
        session_id=text_property(properties.get("session_id")) or shown.get("session"),
        query=shown.get("query") or next((e.text for e in head if isinstance(e, Fence)), ""),
        topic=label("topic", text_property),
        intent=label("intent", text_property),
        quality=label("quality", score_property),
        created_at=created,
        **_expiry(earliest, now),
        evergreen=_facts(elements(EVERGREEN), None, now),
        time_sensitive=facts,
        listings=listings,
        linked_from=list(dict.fromkeys(link_target(link, loaded.path) for link in links)),
    )


def _fields(elements: list[Element]) -> dict[str, str]:
    listed = [field for item in list_items(elements) for field in split_fields(item.text)]
    fields = [field for field in (*elements, *listed) if isinstance(field, Field)]
    return {label_key(field.label): unescape_inline(field.value) for field in reversed(fields)}


def _expiry(expires_at: datetime | None, now: datetime) -> dict[str, Any]:
    return {"expires_at": expires_at, "expired": expires_at is not None and expires_at <= now}


def _facts(elements: list[Element], default: datetime | None, now: datetime) -> list[Fact]:
    facts = []
    for element in elements:
        if isinstance(element, Paragraph):
            text = element.text.removeprefix(PLACEHOLDER).strip()
            if text and not re.fullmatch(r"\*[^*]*\*|\^[\w-]+", text):
                facts.append(Fact(id=None, text=unescape_inline(text), **_expiry(default, now)))
        for claim in map(read_claim, list_items([element])):
            expiry = _expiry(claim.expires_at or default, now)
            facts.append(Fact(id=claim.id, text=unescape_inline(claim.text), **expiry))
    return facts


def _listings(elements: list[Element], default: datetime | None, now: datetime) -> list[Listing]:
    listings = []
    for before, element, after in zip(
        [None, *elements], elements, [*elements[1:], None], strict=False
    ):
        if isinstance(element, Table):
            dated = isinstance(before, Field) and label_key(before.label) == label_key(EXPIRES)
            own = parse_time(before.value) if dated and isinstance(before, Field) else None
            marker = isinstance(after, Paragraph) and re.fullmatch(r"\^([\w-]+)", after.text)
            listings.append(
                Listing(
                    id=marker[1] if marker else element.block_id,
                    findings=read_findings(element),
                    **_expiry(own or default, now),
                )
            )
    return listings
