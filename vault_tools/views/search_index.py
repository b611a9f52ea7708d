"""The page's search index: the sections of the notes as our analyser reads them.

Each stem becomes one character, so that the page finds a word or a phrase with `indexOf`.
"""

import re
from itertools import chain, count
from typing import Any

from vault_tools.core.paths import is_note
from vault_tools.index.sections import WEIGHTS, SearchSection, sections_of
from vault_tools.index.terms import STOP_WORDS, UNSPACED, common_words, stems
from vault_tools.markdown.front_matter import find_block
from vault_tools.markdown.note import Note
from vault_tools.markdown.yaml_spans import scalars
from vault_tools.views.selection import Selection
from vault_tools.views.withholding import NO_PROMPT

# Our own remark, the dots of a comment, and a comment in the form `[//]: # (text)`.
_NOT_SHOWN = re.compile(rf"{re.escape(NO_PROMPT)}|%%[.\s]*%%|\]: (?:#|<>) .*")
_TIME = re.compile(r"\d\d:\d\d\b")
# Splitting at ASCII's punctuation first leaves far fewer pieces for SQLite to stem.
_SPACES = bytes(b if b > 127 or chr(b).isalnum() else 32 for b in range(256))


def search_index(selection: Selection, language: str) -> dict[str, Any]:
    view, rows, columns = selection.view, [], list[bytes]()
    for number, path in enumerate(selection.graph):
        text, note, _ = (is_note(path) and view.read(path)) or ("", None, "")
        doc_type = view.doc_type(path)
        is_copy = int(doc_type is not None and doc_type.ranks_as == "copy")
        sections = [*sections_of(path, text, note)] if note else []
        if note and doc_type and doc_type.ranks_as == "turn" and not doc_type.indivisible:
            sections = _exchanges(sections, note)
        for section in sections:
            head = "#" in section.properties and find_block(text)
            if head and note and not note.invalid_properties:  # It may hold a comment of YAML's.
                values = (s.value for s in scalars(text[slice(*head[:2])]) if not s.is_key)
                section = section._replace(properties=" ".join(values))
            rows.append((number, section.line, is_copy))
            section = section._replace(body=_NOT_SHOWN.sub(" ", section.body))
            texts = section.columns(language)[: len(WEIGHTS)]
            columns += (each.encode().translate(_SPACES) for each in texts)
    pieces = dict.fromkeys(b" ".join(columns).split(), "")
    letters = map(chr, chain(range(0x100, 0xD800), count(0x10000)))
    terms: dict[str, str] = {}
    for piece, stemmed in zip(pieces, stems(map(bytes.decode, pieces)), strict=True):
        for term in stemmed.split():
            pieces[piece] += terms.get(term) or terms.setdefault(term, next(letters))
    return {
        "rows": rows,
        "columns": " ".join("".join(map(pieces.__getitem__, each.split())) for each in columns),
        "terms": " ".join(terms),
        "letters": "".join(terms.values()),
        "weights": WEIGHTS,
        "stopWords": sorted(STOP_WORDS),
        "commonWords": sorted(common_words(language)),
        "unspaced": UNSPACED,
        "language": language,
    }


def _exchanges(sections: list[SearchSection], note: Note) -> list[SearchSection]:
    """A conversation's sections, without the headings and title that only repeat a question."""
    rows = [s._replace(names="", properties="", context="") for s in sections]
    title, thread = (str(note.properties.get(key) or "") for key in ("title", "thread"))
    is_own = title.rstrip("…") not in " ".join(rows[0].body.split())
    rows[0] = rows[0]._replace(names=title * is_own, properties=thread)
    return [s._replace(heading=None) if _TIME.match(s.heading or "") else s for s in rows]
