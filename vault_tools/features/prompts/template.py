"""Splits a context template into steps, each with its directive lines and its prompt."""

import re
from typing import NamedTuple

from vault_tools.markdown.blocks import code_spans
from vault_tools.markdown.note import Note

_DIRECTIVE = re.compile(r"\s*@\s?([A-Za-z][\w-]*)\s*[:=]?(.*)")
_COMMENT = re.compile(r"%%.*?(?:%%|\Z)", re.DOTALL)
_BLOCK_ID = re.compile(r" \^[A-Za-z0-9-]+$")
# Stands in for a comment's characters until the prompt is cut out, so that offsets hold.
_BLANK = "\0"


class DirectiveLine(NamedTuple):
    line: int
    name: str
    argument: str


class StepText(NamedTuple):
    number: int  # from 1
    name: str
    line: int
    directives: list[DirectiveLine]
    prompt: list[tuple[int, str]]  # each line with its number
    # Lines that look like directives, but stand in the prompt and outside code.
    late: list[DirectiveLine]

    @property
    def id(self) -> str:
        return f"{self.number}:{self.name}"


def read_steps(text: str, note: Note) -> list[StepText]:
    """Obsidian's `%%` comments are for people, and are left out."""
    prose = _blanked(text, [(0, note.body_start)])
    prose = _blanked(prose, list(code_spans(prose.replace(_BLANK, "\n"))))
    comments = [match.span() for match in _COMMENT.finditer(prose)]
    text, prose = _blanked(text, comments), _blanked(prose, comments)
    headings = [h for h in note.headings if h.level <= 2 and text[h.start] != _BLANK]
    steps: list[StepText] = []
    for heading, end in zip(headings, [h.start for h in headings[1:]] + [len(text)], strict=False):
        if heading.level == 2:
            title = text[heading.text_start : heading.text_start + len(heading.text)]
            name = _BLOCK_ID.sub("", " ".join(title.replace(_BLANK, "").split()))
            step = StepText(len(steps) + 1, name, heading.line, [], [], [])
            first = heading.line + text.count("\n", heading.start, heading.end)
            _fill(step, first, text[heading.end : end], prose[heading.end : end])
            steps.append(step)
    return steps


def _fill(step: StepText, first: int, text: str, prose: str) -> None:
    lines = zip(text.split("\n"), prose.split("\n"), strict=True)
    for number, (source, outside_code) in enumerate(lines, first):
        line = source.replace(_BLANK, "").removesuffix("\r")
        if not line.strip() and (_BLANK in source or not step.prompt):
            continue
        match = _DIRECTIVE.match(line)
        directive = match and DirectiveLine(number, match[1].lower(), match[2].strip())
        if directive and not step.prompt:
            step.directives.append(directive)
            continue
        if directive and _DIRECTIVE.match(outside_code):
            step.late.append(directive)
        step.prompt.append((number, line[1:] if outside_code.startswith("\\@") else line))


def _blanked(text: str, spans: list[tuple[int, int]]) -> str:
    pieces, at = [], 0
    for start, end in spans:
        start = max(start, at)
        pieces += [text[at:start], "\n".join(_BLANK * len(s) for s in text[start:end].split("\n"))]
        at = max(end, at)
    return "".join(pieces) + text[at:]
