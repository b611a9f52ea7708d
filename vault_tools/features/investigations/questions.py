"""Changes to the plan: questions, their statuses, and gaps."""

from collections.abc import Iterable

from vault_tools.core.errors import VaultError
from vault_tools.features.investigations import arguments, vocabulary
from vault_tools.features.investigations import question_body as labels
from vault_tools.features.investigations.doc_types import GAPS, QUESTIONS
from vault_tools.features.investigations.notation import format_heading, format_list
from vault_tools.features.investigations.revision import Revision
from vault_tools.features.investigations.vocabulary import same_statement, same_words
from vault_tools.markdown.elements import format_field
from vault_tools.markdown.escaping import escape_inline


def plan_fields(
    owner: str | None,
    perspectives: Iterable[str] | None,
    primary_tool: str | None,
    fallback_tool: str | None,
) -> dict[str, str]:
    """Inline source for each value that is given. An empty one clears its field."""
    named = {
        labels.OWNER: owner,
        labels.PRIMARY_TOOL: primary_tool,
        labels.FALLBACK_TOOL: fallback_tool,
    }
    fields = {
        label: value and escape_inline(arguments.line(label.lower(), value))
        for label, value in named.items()
        if value is not None
    }
    if perspectives is not None:
        fields[labels.PERSPECTIVES] = format_list(arguments.lines("perspective", perspectives))
    return fields


def add_question(revision: Revision, text: str, fields: dict[str, str]) -> str:
    own_name = "" if revision.is_lead else escape_inline(revision.agent)
    owner = fields.get(labels.OWNER) or own_name
    if same_words(owner) != same_words(own_name):
        revision.require_lead("give a question to another agent")
    state = revision.state
    used = [*revision.sheet.places, *(name for s in state.sources for name in s.questions)]
    name = f"SQ-{max((int(name[3:]) for name in used), default=0) + 1}"
    values = dict.fromkeys(
        (labels.OWNER, labels.PERSPECTIVES, labels.PRIMARY_TOOL, labels.FALLBACK_TOOL), ""
    )
    values |= {**fields, labels.OWNER: owner, labels.STATUS: vocabulary.PENDING}
    body = "\n".join(f"- {format_field(label, value)}" for label, value in values.items())
    revision.add_to(QUESTIONS, f"### {name}: {format_heading(text)}\n\n{body}")
    return name


def update_question(revision: Revision, typed: str, fields: dict[str, str]) -> None:
    question = revision.own_question(typed)
    if labels.OWNER in fields:
        revision.require_lead("change a question's owner")
    revision.set_question_fields(question, fields)


def set_status(revision: Revision, typed: str, status: str, searches: list[str]) -> None:
    question = revision.own_question(typed)
    fields = {labels.STATUS: status}
    if searches:
        tried = arguments.lines("search", [*question.searches, *searches])
        fields[labels.SEARCHES] = format_list(tried)
    elif status == vocabulary.INSUFFICIENT and not question.searches:
        raise VaultError(
            f"{question.id} can be Insufficient only with the searches tried; list them"
        )
    revision.set_question_fields(question, fields)


def add_gap(revision: Revision, text: str, typed: str | None) -> None:
    if typed is not None:
        text = f"{revision.own_question(typed).id}: {text}"
    if same_statement(text) not in map(same_statement, revision.state.gaps):
        revision.add_to(GAPS, f"- {escape_inline(text)}")
