"""A table's rows and cells. mistune's own rule gives up on a ragged row, which people produce."""

import re
from collections.abc import Iterator

_PIPE = re.compile(r"(?<!\\)\|")
_LINE = re.compile(r"(?! {0,3}(?:#{1,6} |>|```|\*\*[^*\n]+:\*\*))[ \t]*\S[^\n]*\n")
_LINK = re.compile(r"(?:\) \| )?\[\[.*?\]\]")


def split_row(row: str) -> list[str]:
    return _PIPE.split(re.sub(r"\A\||(?<!\\)\|\Z", "", row.strip()))


def rows_at(source: str, position: int, columns: int) -> Iterator[str]:
    """Each row with its line break, up to a line that is no row."""
    lines = []
    while line := _LINE.match(source, position):
        lines.append(line[0])
        position = line.end()
    at = 0
    while at < len(lines):
        pipes = len(_PIPE.findall(_LINK.sub("", lines[at])))
        if not _opens(lines[at]) and pipes < max(columns - 1, 1):
            return
        end = at + 1
        if _opens(lines[at]) and not _closes(lines[at]):
            # The plain layout wrote line breaks and pipes into cells as they were.
            for later in range(end, len(lines)):
                if _opens(lines[later]):
                    break
                if _closes(lines[later]):
                    end = later + 1
                    break
        yield "".join(lines[at:end])
        at = end


def _opens(line: str) -> bool:
    return line.lstrip().startswith("|")


def _closes(line: str) -> bool:
    return line.rstrip().endswith("|")
