"""Shortens an answer or a passage to what it says first."""

import re
from collections.abc import Collection

from vault_tools.core.wording import one_line
from vault_tools.features.answers.markers import without_markers

_EMPHASIS = re.compile(r"(?<![\w`*])(\*\*?|_|==)([^\s*_](?:.*?\S)??)\1(?![\w`])")
_FINDING_CHARS = 200


def key_finding(answer: str, cited: Collection[int] = ()) -> str:
    """The first sentences, as plain text without captions, headings, code and citations."""
    prose = re.sub(r"(?m)^[> ]*(?:\*\*\[\d+\] .*|#+ .*|\[!\w+\].*)?", "", answer)
    prose = re.split(r"(?m)^(?:```|~~~)", prose, maxsplit=1)[0].strip() or prose.strip()
    line = one_line(without_markers(prose[: _FINDING_CHARS * 10], cited), _FINDING_CHARS)
    line = _EMPHASIS.sub(r"\2", line).replace("`", "").replace("\\[", "[")
    whole = re.match(r".*[.!?。](?=\s|\Z)", line)
    return whole[0] if whole and line.endswith("…") else line
