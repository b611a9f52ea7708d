"""Answers by quoting the vault. It needs no network."""

from vault_tools.features.answers.models import Question, Reply
from vault_tools.features.answers.settings import AnswerSettings
from vault_tools.markdown.escaping import escape_inline, prefix_lines

NOTHING_FOUND = Reply(text="Nothing in the vault answers this question.", found=False, remote=False)


def answer(question: Question) -> Reply:
    passages = question.passages(question.settings.table("answers", AnswerSettings).min_relevance)
    if not passages:
        return NOTHING_FOUND
    quoted = (
        f"**[{citation.number}] {escape_inline(citation.title)}**\n\n{prefix_lines(text)}"
        for citation, text, _ in passages
    )
    return Reply(text="\n\n".join(quoted), citations=[p.citation for p in passages], remote=False)
