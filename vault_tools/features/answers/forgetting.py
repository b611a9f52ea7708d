"""How answers and the notes that list them follow a `forget`."""

import re

from vault_tools.documents.document import Document
from vault_tools.documents.erasure import Erasure
from vault_tools.features.answers.plugin import ANSWER
from vault_tools.markdown.property_edits import remove_property, set_properties

_LATEST_BLOCK = re.compile(r"(?ms)^<!-- The next answer replaces.*?^<!-- End of the latest.*?$\n?")


def drop_from_answer(erasure: Erasure, answer: Document) -> None:
    """An answer is made of what it cites, and so goes with any of that."""
    dead, text = erasure.dead_links(answer), answer.text
    # With no text to look for, any citation of more than a block may quote what was cut.
    cited = (link for link in answer.note.links if not link.fragment.startswith("^"))
    may_quote = [link for link in cited if erasure.target(answer, link) in erasure.shortened]
    may_quote += (k for k in answer.note.links if erasure.target(answer, k) in erasure.moves)
    if any(not link.property for link in (dead if erasure.is_by_text else dead + may_quote)):
        return erasure.remove(answer.path)
    for link in dead:
        if link.property in ("follows", "similar_to"):
            text = remove_property(text, link.property, answer.path)
    erasure.replace(answer, text)
    return None


def drop_from_report(erasure: Erasure, report: Document) -> None:
    """Take the answers that go off a session's list."""
    cut = erasure.cut_entries(report, report.note.body_start, len(report.text))
    text = cut.text
    if cut.note.invalid_properties:
        return
    if text != report.text:
        listed = {erasure.target(cut, link) for link in cut.note.links}
        count = sum(erasure.type_of(path) is ANSWER for path in listed if path)
        text = set_properties(text, {"answer_count": count}, cut.path)
    if erasure.holds(cut, str(cut.note.properties.get("goal", ""))):
        text = remove_property(text, "goal", cut.path)
    erasure.replace(cut, text)


def drop_from_latest(erasure: Erasure, latest: Document) -> None:
    """Cut the block if any answer goes: it quotes the earlier ones of its chain, with no link."""
    block = _LATEST_BLOCK.search(latest.text)
    if block is None or not latest.path.startswith(f"{erasure.folder}/"):
        return
    is_stale = any(erasure.type_of(path) is ANSWER for path in erasure.removed)
    is_dead = any(block.start() < link.start < block.end() for link in erasure.dead_links(latest))
    if is_stale or is_dead or erasure.holds(latest, block[0]):
        latest = erasure.cut(latest, [block.span()])
        if not latest.text[latest.note.body_start :].strip():
            erasure.remove(latest.path)
