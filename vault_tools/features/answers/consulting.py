"""Puts one question to an answerer, and charges its budget."""

from functools import partial

from vault_tools.core.errors import PluginError, VaultError
from vault_tools.core.validation import as_record
from vault_tools.features.answers.agent_block import earlier_turns
from vault_tools.features.answers.budget import Budget
from vault_tools.features.answers.history import Request
from vault_tools.features.answers.models import Answerer, Question, Reply
from vault_tools.features.answers.passages import find_passages
from vault_tools.features.answers.settings import AnswerSettings
from vault_tools.features.answers.shelf import Shelf
from vault_tools.llm.endpoint import without_key

# Far past any real answer, and well within what one note can hold twice, escaped.
_MAX_REPLY_CHARS = 1_000_000


def consult(shelf: Shelf, request: Request, settings: AnswerSettings) -> Reply:
    limits = settings.budget_of(request.answerer)
    if limits is None:
        return _call(shelf, request, settings)
    budget = Budget(shelf.vault, request.answerer, limits)
    budget.spend(request.source)
    try:
        reply = _call(shelf, request, settings)
    except VaultError:
        budget.give_back()
        raise
    if not reply.remote:
        budget.give_back()
    return reply


def _call(shelf: Shelf, request: Request, settings: AnswerSettings) -> Reply:
    name = request.answerer
    answerer: Answerer = shelf.vault.plugins.answerers[name].load()
    conversations = [
        turn.text("conversation_id")
        for turn in request.chain
        if (turn.text("answerer"), turn.text("notebook") or None) == (name, request.notebook)
    ]
    # The first and the last question give a follow-up its subject.
    context = [turn.text("question") for turn in request.chain[-1:] + request.chain[:1]]
    question = Question(
        text=request.query,
        history=tuple(earlier_turns(request.chain, settings.chain_turns)),
        conversation_id=next(filter(None, reversed(conversations)), None),
        notebook=request.notebook,
        settings=shelf.vault.settings,
        passages=partial(
            find_passages,
            shelf,
            request.question,
            " ".join([*context, request.goal or ""] if request.is_error else context),
            settings,
        ),
    )
    try:
        returned = answerer(question)
    except VaultError:
        raise
    except Exception as error:
        raise PluginError(
            without_key(f'the answerer "{name}" failed: {error!r}; report it to its makers')
        ) from error
    if not isinstance(returned, Reply | dict):
        raise PluginError(f'the answerer "{name}" must return a Reply, not {returned!r:.60}')
    reply = as_record(Reply, returned)
    if len(reply.text) > _MAX_REPLY_CHARS:
        raise VaultError(
            f'the answer from "{name}" is over the limit of {_MAX_REPLY_CHARS:,} characters; '
            "ask a narrower question"
        )
    citations = [c.model_copy(update={"excerpt": without_key(c.excerpt)}) for c in reply.citations]
    found = reply.found and bool(reply.text.strip())
    return reply.model_copy(
        update={"text": without_key(reply.text), "citations": citations, "found": found}
    )
