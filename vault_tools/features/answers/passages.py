"""Finds the passages of a vault that fit a question, each with the address that cites it."""

import re
from bisect import bisect_right
from functools import partial
from itertools import islice

from vault_tools.core.paths import title_of
from vault_tools.features.answers.key_findings import key_finding
from vault_tools.features.answers.models import Citation, Passage
from vault_tools.features.answers.prose import without_links
from vault_tools.features.answers.relevance import relevances, telling_words
from vault_tools.features.answers.settings import AnswerSettings
from vault_tools.features.answers.shelf import Shelf
from vault_tools.index.view import View
from vault_tools.links.fragments import Anchors
from vault_tools.markdown.escaping import unescape_inline
from vault_tools.markdown.note import Note
from vault_tools.markdown.spans import HIDDEN, Code, comment_spans, sub_outside_code
from vault_tools.markdown.splices import Splice, apply_splices
from vault_tools.retrieval.hits import SearchHit

_CANDIDATES = 20
_MOST_BLOCKS = 500
_BLOCK_ID = re.compile(r"(?m)(?:^| )\^[A-Za-z0-9-]+[ \t]*$")


def find_passages(
    shelf: Shelf, question: str, context: str, settings: AnswerSettings, least: float
) -> list[Passage]:
    """`context`, such as the question before, helps the search but is not required of a passage."""
    every_word = telling_words(f"{question[:2000]} {context}")
    words = [word for word in telling_words(question) if word in every_word] or every_word
    if not words:
        return []
    view = shelf.vault.view()
    keep = partial(shelf.may_quote, view)
    hits = shelf.vault.search(
        " ".join(every_word), limit=_CANDIDATES + settings.passages, keep=keep
    )
    shown = {path: _shown_text(shelf, view, path) for path in {hit.path for hit in hits}}
    found: list[tuple[float, Citation, str]] = []
    for hit in hits:
        cut = _cut(view, shown[hit.path], hit, words, settings.passage_chars)
        # Two hits lead to one passage if a heading is empty, or in a comment.
        if cut and all(cut != earlier[1:] for earlier in found):
            found.append((hit.score, *cut))
    titles = [citation.title for _, citation, _ in found]
    overall = relevances(words, [f"{citation.title}\n{text}" for _, citation, text in found])
    # A section whose heading repeats the question is about it; others only mention it.
    weights = [a + b for a, b in zip(overall, relevances(words, titles), strict=True)]
    ranked = sorted(range(len(found)), key=lambda at: -found[at][0] * weights[at])
    fitting = (at for at in ranked if overall[at] >= least)
    return [
        Passage(found[at][1].model_copy(update={"number": number}), found[at][2], overall[at])
        for number, at in enumerate(islice(fitting, settings.passages), 1)
    ]


def _shown_text(shelf: Shelf, view: View, path: str) -> str | None:
    """The whole note with its comments masked, since one may reach across headings."""
    file, note = shelf.vault.store.read_optional(path), view.note(path)
    # A note that is being edited at this moment no longer fits its offsets.
    if file is None or note is None or file.digest != view.digest(path):
        return None
    comments = comment_spans(file.text, note.body_start, html=True)
    return apply_splices(file.text, (Splice(a, b, HIDDEN * (b - a)) for a, b in comments))


def _cut(
    view: View, text: str | None, hit: SearchHit, words: list[str], limit: int
) -> tuple[Citation, str] | None:
    anchors = view.anchors(hit.path)
    if text is None or anchors is None:
        return None
    whole = anchors.note
    note = whole._replace(headings=tuple(h for h in whole.headings if text[h.start] != HIDDEN))
    position = bisect_right([heading.line for heading in note.headings], hit.line) - 1
    start, end = _body(note, position)
    while not text[start:end].replace(HIDDEN, "").strip() and position + 1 < len(note.headings):
        position += 1
        start, end = _body(note, position)
    title, fragment = title_of(hit.path), None
    if position >= 0:
        heading = note.headings[position]
        name = _readable(text[heading.text_start : heading.text_start + len(heading.text)])
        title += "" if name == title else f" > {unescape_inline(name)}"
        fragment = _shown_address(anchors, text, whole.headings.index(heading))
    body = _readable(text[start:end])
    blocks = [
        (block.id, _readable(text[block.start : block.end]))
        for block in islice((b for b in note.blocks if start <= b.start < end), _MOST_BLOCKS)
        if not block.commented and anchors.block(block.id) == block
    ]
    of_title, of_all, *of_blocks = relevances(
        words, [title, f"{title}\n{body}", *(f"{title}\n{block}" for _, block in blocks)]
    )
    # A block is the sharper citation when the match is in it and nowhere else.
    if of_all > of_title and of_all in of_blocks:
        block_id, body = blocks[of_blocks.index(of_all)]
        fragment = f"^{block_id}"
    body = _window(body, [] if of_title == of_all else words, limit)
    excerpt = key_finding(body)
    citation = Citation(number=0, title=title, path=hit.path, fragment=fragment, excerpt=excerpt)
    return (citation, body) if body else None


def _body(note: Note, position: int) -> tuple[int, int]:
    """From a heading to the next of any level. Position -1 is the text before the first."""
    start = note.headings[position].end if position >= 0 else note.body_start
    following = note.headings[position + 1 : position + 2]
    return start, following[0].start if following else note.length


def _shown_address(anchors: Anchors, text: str, position: int) -> str | None:
    """None if the address would spell out the words of a comment."""
    address = anchors.address_of(position)
    named = (anchors.note.headings[at] for at in anchors.heading_chain(address or "") or ())
    return None if any(HIDDEN in text[h.start : h.end] for h in named) else address


def _readable(masked: str) -> str:
    """As reading view shows it: without comments, block ids and the targets of links."""
    text = masked.replace(HIDDEN, "").replace("\r\n", "\n")
    text = sub_outside_code(_BLOCK_ID, lambda match: "", text)
    return without_links(text).strip("\n").rstrip()


def _window(body: str, words: list[str], limit: int) -> str:
    """The run of paragraphs, within the limit, that holds most of the words."""
    if len(body) <= limit:
        return body
    code = Code(body)
    starts = [0]
    for gap in re.finditer(r"\n\n+|\s", body):
        length = gap.end() - starts[-1]
        in_code = gap.start() in code
        is_break = len(gap[0]) > 1 or (gap[0] == "\n" and length > limit // 2)
        if (is_break and not in_code and length > limit // 8) or length > limit * 3 // 4:
            starts.append(gap.end())
    scores = relevances(words, [body[start : start + limit * 3 // 4] for start in starts])
    start = starts[scores.index(max(scores))]
    window, lead = body[start : start + limit], "…\n\n" if start else ""
    if start + limit >= len(body):
        return lead + window
    ends = (window.rfind(gap, limit * 3 // 4) for gap in ("\n\n", "\n", " "))
    return lead + window[: next((end for end in ends if end > 0), limit)].rstrip() + "\n\n…"
