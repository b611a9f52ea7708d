"""Whether a reply says, in English, that the source holds no answer."""

import re

NOT_FOUND = "NOT FOUND"

_UNABLE = r"(?:unable to|cannot|could not|couldn['’]t|can['’]t)"
_REFUSAL = re.compile(
    # "Not found errors mean…" is an answer.
    rf"\A\W*(?:(?-i:{NOT_FOUND})|(?:(?:the )?answer (?:is |was )?)?not found(?! *\w| *['’\"`] *\w))"
    r"|\bnot (?:found|mentioned|covered|stated) in\b[^.\n]{0,30}\b(?:passages?|sources?|context)\b"
    r"|\b(?:sources?|documents?|passages?)\b[^.\n]{0,40}\b(?:do(?:es)? not|do(?:es)?n['’]t) "
    r"(?:contain|mention|cover|include|provide|hold|say)|\bno (?:information|mention)\b"
    rf"|\b{_UNABLE} answer|\bI\b[^.\n]{{0,20}}\b{_UNABLE} find",
    re.IGNORECASE,
)


def is_refusal(text: str) -> bool:
    """Sources have no flag for this, so their opening words are all there is to go by."""
    return _REFUSAL.search(text[:200]) is not None
