"""Records of research documents and captured pages."""

from datetime import datetime
from typing import Any, Literal

from pydantic import ConfigDict

from vault_tools.core.validation import Record


class Fact(Record):
    id: str | None  # the block id; a fact that a person typed may have none
    text: str
    expires_at: datetime | None = None
    expired: bool = False


class Listing(Record):
    """The findings of one call, which share a table, a block id and an expiry."""

    id: str | None
    findings: list[dict[str, Any]]
    expires_at: datetime | None = None
    expired: bool = False


class Research(Record):
    turn_number: int | None
    session_id: str | None
    query: str
    topic: str | None
    intent: str | None
    quality: float | None
    created_at: datetime | None
    expires_at: datetime | None  # the earliest of any fact or listing
    expired: bool  # whether that time has passed
    evergreen: list[Fact]
    time_sensitive: list[Fact]
    listings: list[Listing]
    linked_from: list[str]


class PageManifest(Record):
    model_config = ConfigDict(extra="allow")

    url: str
    url_slug: str
    title: str
    visited_at: datetime
    turn_number: int | None = None
    captured: dict[str, bool] = {}
    content_summary: dict[str, Any] = {}
    answerable_questions: list[str] = []


class CachedAnswer(Record):
    answer: str
    source: Literal["content_summary", "extracted_data", "page_content"]
    key: str | None  # where in the summary or data
    page: str  # the page's note, from the vault's root
    visited_at: datetime
