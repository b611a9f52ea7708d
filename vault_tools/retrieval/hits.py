"""What `search` and `follow` return. Apart from their code, which a `check` need not load."""

from typing import Literal, NamedTuple

Reason = Literal["budget", "per-note", "depth", "missing", "attachment", "unreadable"]


class SearchHit(NamedTuple):
    """A section that a search found. `Vault.read(hit.address)` gives its whole text."""

    path: str
    heading: str | None  # None before the first heading
    line: int  # where the snippet starts, or the section's first line if only a name matched
    snippet: str
    score: float  # higher is better; comparable within one search only
    address: str  # reads the section, or the nearest one around it that a link can reach


class Piece(NamedTuple):
    """The text of one note, section or block that `follow` reached, `depth` links away."""

    address: str
    depth: int
    text: str
    tokens: int  # of the text and the address
    truncated: bool


class Omission(NamedTuple):
    """An address that `follow` left out, and why."""

    address: str
    reason: Reason


class Gathered(NamedTuple):
    """What `follow` read, nearest first, and what it left out."""

    pieces: list[Piece]
    omitted: list[Omission]

    @property
    def tokens(self) -> int:
        """The estimated tokens of all the pieces."""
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
