"""What `search` and `follow` return. Apart from their code, which a `check` need not load."""

from typing import Literal, NamedTuple

Reason = Literal["budget", "per-note", "depth", "missing", "attachment", "unreadable"]


class SearchHit(NamedTuple):
    path: str
    heading: str | None  # None before the first heading
    line: int  # where the snippet starts, or the section's first line if only a name matched
    snippet: str
    score: float  # higher is better; comparable within one search only
    address: str  # reads the section, or the nearest one around it that a link can reach


class Piece(NamedTuple):
    address: str
    depth: int  # how many links away from the start
    text: str
    tokens: int  # of the text and the address
    truncated: bool


class Omission(NamedTuple):
    address: str
    reason: Reason


class Gathered(NamedTuple):
    pieces: list[Piece]
    omitted: list[Omission]

    @property
    def tokens(self) -> int:
        return sum(piece.tokens for piece in self.pieces)

    @property
    def text(self) -> str:
        """The pieces under their addresses, then what was left out."""
        parts = [
            caption(piece.address, piece.truncated) + piece.text.rstrip() for piece in self.pieces
        ]
        if self.omitted:
            lines = (f"{address} ({reason})" for address, reason in self.omitted)
            parts.append(caption("Left out", False) + "\n".join(lines))
        return "\n\n".join(parts) + "\n"


def caption(address: str, truncated: bool) -> str:
    return f"==> {address}{' (cut short)' if truncated else ''} <==\n"
