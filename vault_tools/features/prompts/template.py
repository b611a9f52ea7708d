"""Splits a context template into steps, each with its directive lines and its prompt."""

import re
from typing import NamedTuple

from vault_tools.markdown.blocks import code_spans
from vault_tools.markdown.note import Heading, Note
from vault_tools.markdown.spans import HIDDEN, blanked, comment_spans

_DIRECTIVE = re.compile(r"\s*@\s?([A-Za-z][\w-]*)\s*[:=]?(.*)")
_BLOCK_ID = re.compile(r" \^[A-Za-z0-9-]+$")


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
    comments = list(comment_spans(text, note.body_start, html=False))
    code = list(code_spans("\n" * note.body_start + text[note.body_start :]))
    text = blanked(text, comments)
    prose = blanked(text, code)
    headings = [heading for heading in note.headings if _starts_step(text, heading)]
    steps: list[StepText] = []
    for heading, end in zip(headings, [h.start for h in headings[1:]] + [len(text)], strict=False):
        title = text[heading.text_start : heading.text_start + len(heading.text)]
        name = _BLOCK_ID.sub("", " ".join(title.replace(HIDDEN, "").split()))
        step = StepText(len(steps) + 1, name, heading.line, [], [], [])
        first = heading.line + text.count("\n", heading.start, heading.end)
        _fill(step, first, text[heading.end : end], prose[heading.end : end])
        steps.append(step)
    return steps


def _starts_step(text: str, heading: Heading) -> bool:
    """Only a line that opens with `##`. Any other heading is part of a prompt."""
    line_start = text.rfind("\n", 0, heading.start) + 1
    return text[line_start : heading.text_start].lstrip("\ufeff").strip() == "##"


def _fill(step: StepText, first: int, text: str, prose: str) -> None:
    lines = zip(text.split("\n"), prose.split("\n"), strict=True)
    for number, (source, outside_code) in enumerate(lines, first):
        line = source.replace(HIDDEN, "").removesuffix("\r")
        if not line.strip() and (HIDDEN in source or not step.prompt):
            continue
        match = _DIRECTIVE.match(line)
        directive = match and DirectiveLine(number, match[1].lower(), match[2].strip())
        if directive and not step.prompt:
            step.directives.append(directive)
            continue
        if directive and _DIRECTIVE.match(outside_code):
            step.late.append(directive)
        step.prompt.append((number, line[1:] if outside_code.startswith("\\@") else line))
