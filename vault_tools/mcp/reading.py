"""Tools that find and read."""

from typing import Annotated, NamedTuple

from pydantic import Field

from vault_tools.core.findings import Finding
from vault_tools.core.paging import Paged, page_of
from vault_tools.edits.records import OutlineBlock, OutlineHeading
from vault_tools.features.prompts.manager import ResourceManager
from vault_tools.features.prompts.viewport import TextViewport
from vault_tools.features.prompts.views import ResourceView
from vault_tools.mcp.toolset import (
    Address,
    Grep,
    Limit,
    NoteName,
    Offset,
    Start,
    Tail,
    Tokens,
    Toolset,
    tool,
)
from vault_tools.retrieval.hits import Omission, Piece, SearchHit
from vault_tools.retrieval.link_lists import Backlink

_MOST_OMISSIONS = 50


class OutlinePage(NamedTuple):
    path: str
    digest: str
    headings: Paged[OutlineHeading]
    blocks: Paged[OutlineBlock]


class Followed(NamedTuple):
    pieces: list[Piece]
    omitted: Paged[Omission]


class CheckPage(NamedTuple):
    notes: int
    links: int
    errors: int
    warnings: int
    findings: Paged[Finding]


class ReadingTools(Toolset):
    @tool()
    def search(self, query: str, limit: Limit = 10, offset: Offset = 0) -> Paged[SearchHit]:
        """Find the sections that best fit a question or words, best first. The query may hold
        "quoted phrases" and the filters tag:name, path:folder and [property:value]. To read a hit,
        give its address to read_note."""
        hits = self.vault.search(query, limit=offset + limit + 1)
        return page_of(hits, offset, limit, whole=False)

    @tool()
    def list_files(self, glob: str = "**", limit: Limit = 100, offset: Offset = 0) -> Paged[str]:
        """List the paths that fit a glob, such as Projects/*.md. Only ** enters subfolders."""
        return page_of(self.vault.files(glob), offset, limit)

    @tool()
    def read_note(
        self,
        address: Address,
        start: Start = 0,
        size: Annotated[int, Field(ge=1, le=100_000, description="In characters")] = 16_384,
        grep: Grep = None,
        tail: Tail = None,
        line_numbers: bool = False,
    ) -> ResourceView:
        """Read one page of a note, a section, a block or any text file. If next_start is not
        null, there is more. Pass the digest to an edit, so that it cannot undo a person's."""
        # Lines are not wrapped, since an agent may write back what it read.
        viewport = TextViewport(start, size, None, grep=grep, tail=tail, line_numbers=line_numbers)
        return ResourceManager(self.vault).read(address, viewport)

    @tool()
    def outline(self, note: NoteName, limit: Limit = 200, offset: Offset = 0) -> OutlinePage:
        """List a note's headings and block ids with their lines. Use it to choose a part of a
        long note to read, edit or link to."""
        path, digest, headings, blocks = self.vault.outline(note)
        pages = page_of(headings, offset, limit), page_of(blocks, offset, limit)
        return OutlinePage(path, digest, *pages)

    @tool()
    def backlinks(self, address: Address, limit: Limit = 50, offset: Offset = 0) -> Paged[Backlink]:
        """List the links to a note, heading or block, each with the line that it stands in."""
        return page_of(self.vault.backlinks(address), offset, limit)

    @tool()
    def follow(
        self,
        address: Address,
        depth: Annotated[int, Field(ge=0, le=10, description="How many links away to go")] = 2,
        budget: Tokens = 8000,
        per_note: Tokens = 2000,
        offset: Annotated[Offset, Field(description="next_offset of the omitted list")] = 0,
    ) -> Followed:
        """Read a note and what it links to in one call, nearest first, within a token budget.
        What was left out is listed with the reason; read it with read_note."""
        pieces, omitted = self.vault.follow(address, depth, budget, per_note)
        return Followed(pieces, page_of(omitted, offset, _MOST_OMISSIONS))

    @tool()
    def check(
        self,
        paths: Annotated[list[str] | None, Field(description="Files or folders")] = None,
        limit: Limit = 50,
        offset: Offset = 0,
    ) -> CheckPage:
        """Report broken links and invalid notes, in the whole vault or in some paths. A hint
        often gives the repair."""
        report = self.vault.check(paths or ())
        counts = report.notes, report.links, len(report.errors), len(report.warnings)
        return CheckPage(*counts, page_of(report.findings, offset, limit))
