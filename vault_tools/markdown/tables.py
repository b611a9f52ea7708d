"""A table's rows and cells. mistune's own rule gives up on a ragged row, which people produce."""

import re
from collections.abc import Iterator

_PIPE = re.compile(r"(?<!\\)\|")
_LINE = r"(?! {0,3}(?:#{1,6} |>|```|\*\*[^*\n]+:\*\*))[ \t]*\S.*\n"
_OPENS, _CLOSES = r"[ \t]*\|", r".*\|[^\S\n]*\n"
# The plain layout wrote line breaks and pipes into cells as they were.
_BROKEN_ROW = rf"(?={_OPENS})(?!{_CLOSES})(?:{_LINE}(?!{_OPENS}))+?(?={_CLOSES}){_LINE}"
_ROW = re.compile(f"{_BROKEN_ROW}|{_LINE}")
_LINK = re.compile(r"(?:\) \| )?\[\[.*?\]\]")


def split_row(row: str) -> list[str]:
    return _PIPE.split(re.sub(r"\A\||(?<!\\)\|\Z", "", row.strip()))


def rows_at(source: str, position: int, columns: int) -> Iterator[str]:
    """Each row with its line break, up to a line that is no row."""
    while row := _ROW.match(source, position):
        pipes = len(_PIPE.findall(_LINK.sub("", row[0])))
        if not re.match(_OPENS, row[0]) and pipes < max(columns - 1, 1):
            return
        yield row[0]
        position = row.end()
