"""A coding error: read from what a failed program printed, and written as the text to ask."""

import re
from typing import Annotated, Self

from pydantic import Field, StringConstraints

from vault_tools.core.errors import VaultError
from vault_tools.core.validation import Record, as_record

_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_PYTHON_FRAME = re.compile(r'\s*File "(.+)", line (\d{1,9})(?:, in .*)?')
_LIBRARY = re.compile(
    r"[/\\](?:(?:site|dist)-packages|node_modules|lib[/\\]python3[^/\\]*)[/\\]|^<"
)
# As in `at run (src/app.js:3:9)`, `at App.main(App.java:3)` and `main.c:3:9: error`.
_PLACE = re.compile(
    r"(?<![^\s(])((?:[A-Za-z]:|file:)?[^\s:()]+\.[A-Za-z]\w{0,5}):(\d{1,9})\b(?::\d+)?"
)
_NAMES_A_FAULT = re.compile(r"(?i)(?:error|exception|fatal|panic)(?:\[\w+\]| \[?\w+\]?)?:")
_LONGEST_FRAME = 2000
_CUT = "…"
_SHORTEST_USEFUL = 20


class AgentError(Record):
    """A coding error to give to `Asker.ask`. It is a record, not an exception.

    Only `message` is required. Two errors with the same message and file count as one question.
    """

    message: Annotated[str, StringConstraints(pattern=r"\S")]
    file: str | None = None
    line: int | None = Field(default=None, ge=0)
    stack_trace: str | None = None
    code_snippet: str | None = None
    attempted_fixes: list[str] = []
    technology: str | None = None

    @classmethod
    def from_traceback(cls, text: str, **fields: object) -> Self:
        """Make one from a traceback or a compiler's output. `fields` replace what is found."""
        return as_record(cls, _read_traceback(text) | fields)


def render_error(error: AgentError, goal: str | None, limit: int) -> str:
    place = f"{error.file}:{error.line}" if error.file and error.line else error.file
    parts = {
        "Error: ": error.message,
        "Goal: ": goal,
        "Technology: ": error.technology,
        "Location: ": place,
        "Code:\n": error.code_snippet,
        "Already tried:\n": "\n".join(f"- {fix}" for fix in error.attempted_fixes),
        "Stack trace:\n": error.stack_trace,
    }
    # Each part takes what it needs in this order, so the last is the first to be given up.
    lines: list[str] = []
    for label, value in parts.items():
        if not value or not (value := value.strip("\n").rstrip()):
            continue
        room = limit - sum(len(line) + 1 for line in lines) - len(label)
        if len(value) <= room:
            lines.append(label + value)
            continue
        if room >= _SHORTEST_USEFUL:
            # Python prints the innermost frame last, and other languages print it first.
            from_end = label.startswith("Stack") and "most recent call last" in value
            kept = _CUT + value[1 - room :] if from_end else value[: room - 1] + _CUT
            lines.append(label + kept)
        break
    return "\n".join(lines)


def _read_traceback(text: str) -> dict[str, object]:
    """Fields for an `AgentError`."""
    # Text that was copied from a web page has no-break spaces.
    text = _COLOUR.sub("", text).replace("\u00a0", " ").strip()
    lines = [line.rstrip() for line in re.split(r"\r\n?|\n", text)]
    if lines == [""]:
        raise VaultError("the error is empty; give a traceback or an error message")
    fields = _python(lines) or _other(lines)
    return fields | {"stack_trace": "\n".join(lines) if len(lines) > 1 else None}


def _python(lines: list[str]) -> dict[str, object] | None:
    # An exception group draws a margin.
    lines = [re.sub(r"^ +\| ", "", line.expandtabs(2)) for line in lines]
    frames = [(at, m) for at, line in enumerate(lines) if (m := _PYTHON_FRAME.fullmatch(line))]
    if not frames:
        return None
    last = frames[-1][0]
    margin = _indent(lines[last])
    after = range(last + 1, len(lines))
    start = next((at for at in after if lines[at] and _indent(lines[at]) < max(margin, 1)), None)
    if start is None:
        return None
    message = "\n".join(line for line in lines[start:] if line.strip(" +-") or not line)
    # The innermost frame of the caller's own code says more than a library's.
    at, frame = next((f for f in reversed(frames) if not _LIBRARY.search(f[1][1])), frames[-1])
    shows_code = _indent(lines[at + 1]) > _indent(lines[at])
    return {
        "message": message.strip().split("\n\n")[0],
        "file": frame[1],
        "line": int(frame[2]),
        "code_snippet": lines[at + 1].strip() if shows_code else None,
        "technology": "Python",
    }


def _other(lines: list[str]) -> dict[str, object]:
    at = next((at for at, line in enumerate(lines) if _NAMES_A_FAULT.search(line)), None)
    # Without a line that names the fault, any line may be what tells two errors apart.
    message = "\n".join(lines) if at is None else lines[at].strip()
    nearest_first = lines[at or 0 :] + lines[: at or 0]
    places = [m for line in nearest_first if (m := _PLACE.search(line[:_LONGEST_FRAME]))]
    place = next((m for m in places if not _LIBRARY.search(m[1])), next(iter(places), None))
    if place is None:
        return {"message": message}
    message = message.removeprefix(place[0] + ":").strip() or message
    return {"message": message, "file": place[1], "line": int(place[2])}


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())
