"""The parts of a note that are recalled as one hit, and forgotten as one."""

from datetime import datetime
from typing import Literal, NamedTuple

Span = tuple[int, int]
Role = Literal["question", "answer", "work", "remark"]


class Message(NamedTuple):
    """One side of an exchange. `work` is how the answer was reached, and `remark` a person's."""

    role: Role
    text: str
    speaker: str = ""
    span: Span | None = None
    until: datetime | None = None


class Passage(NamedTuple):
    """The smallest part of a note that `recall` returns and `forget` erases.

    One with no text is never recalled, and is still erased.
    """

    text: str  # what it says, without the note's markup
    span: Span | None = None  # its start and end in the note's text; None for the whole note
    fragment: str = ""  # the heading or `^id` that a link reaches it by
    kind: str = "note"
    labels: str = ""  # more words that it is found by, such as a key or a topic
    at: datetime | None = None
    until: datetime | None = None  # when it expires or has ended
    thread: str = ""  # its place, a line break and its name. Exchanges of one thread are neighbours
    messages: tuple[Message, ...] = ()  # of an exchange, each ranked by itself
    files: tuple[str, ...] = ()  # attachments, which are erased with it
    title: str = ""  # of its conversation
    key: str = ""  # of a fact: a later one with the same key replaces it
    source: str = ""  # the address of what a fact was learnt from, as a link spells it
    replaced_by: str = ""  # the fragment of the fact that ended it
