"""Records one source and its claims."""

import datetime
import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from vault_tools.core.errors import VaultError
from vault_tools.core.validation import as_record
from vault_tools.core.wording import count
from vault_tools.documents.statements import format_claim
from vault_tools.features.investigations import arguments, question_body
from vault_tools.features.investigations.doc_types import SOURCE_LOG
from vault_tools.features.investigations.models import SourceClaim, SourceReceipt, SubQuestion
from vault_tools.features.investigations.notation import format_url, own_link, typed_question_ids
from vault_tools.features.investigations.revision import Revision
from vault_tools.features.investigations.settings import InvestigationSettings
from vault_tools.features.investigations.sites import host_of
from vault_tools.features.investigations.vocabulary import (
    CONFIDENCE,
    INVESTIGATING,
    PENDING,
    TIER,
    same_statement,
    same_words,
)
from vault_tools.markdown.escaping import escape_inline

_USUAL_CLAIMS = range(3, 11)
_MAX_URL_CHARS = 8000


class Reading(NamedTuple):
    """A source and what was taken from it, checked."""

    url: str
    date: str
    tier: int
    claims: list[SourceClaim]
    page: str | None = None
    page_link: str | None = None


def checked_reading(
    url: object, date: object, tier: object, claims: object, settings: InvestigationSettings
) -> Reading:
    address = arguments.prose("url", url, _MAX_URL_CHARS)
    if not re.fullmatch(r"[A-Za-z][\w+.-]*://\S+", address) or not host_of(address):
        raise VaultError(f"{address!r:.80} is not a URL; give one such as https://example.com/page")
    if isinstance(claims, str | bytes) or not isinstance(claims, Iterable):
        raise VaultError(
            "the claims must be a list of records with statement, confidence and perspective; "
            + arguments.TO_THE_PAGE_CACHE
        )
    given = [claims] if isinstance(claims, SourceClaim | Mapping) else claims
    checked = [_checked_claim(as_record(SourceClaim, claim), settings) for claim in given]
    size = sum(len(claim.statement) for claim in checked)
    if size > settings.max_source_chars:
        raise VaultError(
            f"the claims have {size:,} characters, over the limit of "
            f"{settings.max_source_chars:,} for one source; {arguments.TO_THE_PAGE_CACHE}"
        )
    if isinstance(date, datetime.date):
        date = date.isoformat()[:10]
    written = arguments.line("date", str(date) if isinstance(date, int) else date) if date else ""
    return Reading(address, written, TIER.require(tier), checked)


def _checked_claim(claim: SourceClaim, settings: InvestigationSettings) -> SourceClaim:
    claim.statement = arguments.prose("statement", claim.statement, settings.max_claim_chars)
    claim.confidence = CONFIDENCE.require(claim.confidence)
    claim.perspective = arguments.line("perspective", claim.perspective)
    return claim


def record_source(revision: Revision, typed: list[str], reading: Reading) -> SourceReceipt:
    named = [name for text in typed for name in typed_question_ids(text) or [text]]
    questions = {question.id: question for question in map(revision.own_question, named)}
    if not questions:
        raise VaultError("a source needs a question; give an id such as SQ-1")
    advice: list[str] = []
    source = _log_source(revision, reading, [*questions], advice)
    ids = _add_claims(revision, reading, source, questions, advice)
    for question in questions.values():
        # A status with a remark after it is someone's wording, and stays.
        written = revision.sheet.bodies[question.id].fields.get("status") or PENDING
        if same_words(written) == same_words(PENDING):
            revision.set_question_fields(question, {question_body.STATUS: INVESTIGATING})
    distinct = [*dict.fromkeys(ids)]
    if len(distinct) not in _USUAL_CLAIMS:
        remedy = "look for more" if len(distinct) < _USUAL_CLAIMS[0] else "keep to the main ones"
        advice.append(
            f"{count(len(distinct), 'claim')} from this source, where {_USUAL_CLAIMS[0]} to "
            f"{_USUAL_CLAIMS[-1]} is usual; {remedy}"
        )
    if revision.has_changes:
        revision.log(
            "Source", f"{source} for {', '.join(questions)}: {', '.join(distinct) or 'none'}"
        )
    return SourceReceipt(source=source, claims=ids, page=reading.page, advice=advice)


def _log_source(
    revision: Revision, reading: Reading, questions: list[str], advice: list[str]
) -> str:
    known = revision.sheet.source_at(reading.url)
    if known is None or known.id is None or known.id not in revision.sheet.blocks:
        name = next(revision.new_ids("source"))
        details = {
            "Date": escape_inline(reading.date) or None,
            "Tier": TIER.show(reading.tier),
            "Questions": ", ".join(questions),
            "Captured page": reading.page_link,
        }
        revision.add_to(SOURCE_LOG, format_claim(name, format_url(reading.url), details))
        return name
    if known.tier not in (None, reading.tier):
        advice.append(f"{known.id} is in the Source Log as tier {known.tier}, which stays")
    changes = {}
    if set(questions) - set(known.questions):
        changes["Questions"] = ", ".join(dict.fromkeys([*known.questions, *questions]))
    if reading.page_link and not known.page:
        changes["Captured page"] = reading.page_link
    revision.set_details(known.id, changes)
    return known.id


def _add_claims(
    revision: Revision,
    reading: Reading,
    source: str,
    questions: dict[str, SubQuestion],
    advice: list[str],
) -> list[str]:
    sheet, fresh_ids = revision.sheet, revision.new_ids("claim")
    stored = {
        same_statement(c.statement): name for name, c in sheet.claims.items() if c.source == source
    }
    listed = {name: {claim.id for claim in q.claims} for name, q in questions.items()}
    additions: dict[str, list[str]] = {name: [] for name in questions}
    ids = []
    for claim in reading.claims:
        targets = [sheet.question(claim.question).id] if claim.question else [*questions]
        if targets[0] not in questions:
            raise VaultError(f"a claim is for {targets[0]}; name that among the source's questions")
        name = stored.get(same_statement(claim.statement))
        if name is None:
            name = stored[same_statement(claim.statement)] = next(fresh_ids)
            supported = sheet.claim(claim.supports).id if claim.supports else None
            details = {
                "Confidence": claim.confidence,
                "Perspective": escape_inline(claim.perspective),
                "Source": own_link(source, host_of(reading.url)),
                "Supports": supported and own_link(supported),
            }
            additions[targets[0]].append(
                format_claim(name, escape_inline(claim.statement), details)
            )
            listed[targets[0]].add(name)
        elif name in sheet.claims:
            advice.append(f"{name} was already recorded from this source, and stays as it is")
        for target in targets:
            if name not in listed[target]:
                listed[target].add(name)
                additions[target].append(f"- ![[#^{name}]]")
        ids.append(name)
    for target, items in additions.items():
        if items:
            revision.add_claims(questions[target], items)
    return ids


def set_confidence(revision: Revision, typed: str, confidence: str) -> None:
    claim = revision.sheet.claim(typed)
    revision.own_question(claim.question)
    revision.set_details(claim.id, {"Confidence": confidence})
