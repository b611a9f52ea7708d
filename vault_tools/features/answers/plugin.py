"""Registers the three kinds of note under `answers/`, the answerers, commands and settings."""

from collections.abc import Iterator
from functools import partial

from vault_tools.checks.rule import NoteContext, Rule
from vault_tools.core.findings import Finding
from vault_tools.core.lazy import lazily
from vault_tools.documents.doctype import DocType, OwnWords, PropertySpec, SectionSpec, in_quote
from vault_tools.vault.plugins import Extension, Operation, Plugin, template_file

QUESTION_HEADING, ANSWER_HEADING = "Question", "Answer"
CITATIONS_HEADING, RAW_HEADING, LIST_HEADING = "Citations", "Raw Answer", "Answers"

# In the order in which the queue serves them.
SOURCES = ("error-bridge", "manual", "auto-expansion")

_HERE = "vault_tools.features.answers"
_SETS = ("answers",)
_COMMANDS = f"{_HERE}.commands"

_WORDS = OwnWords(
    headings=r"Question|Answers?|Citations|Raw Answer|Research session(?: [\d-]+$)?|Research Result"
    "|Sources|Key Findings|Earlier in This Chain",
    labels="Query|Note|Similar question|Asked",
    settled_labels="Confidence",
    values="high|medium|low|answered|unresolved|manual|error-bridge|auto-expansion",
    other=(
        r"\((?:error-bridge|manual|auto-expansion), [\w-]+, \w+ confidence(?:, unresolved)?",
        r"\(unresolved\)|^<!-- (?:The next answer replaces|End of the latest answer).*-->",
    ),
    keys="aliases|question|goal|error_file|notebooks?|follows|similar_to|cited_versions|session_id"
    "|status|source|model",
    settled_keys="answerers?|confidence|chain|relevance|chain_turn|conversation_id|remote|revision"
    "|question_hash|answer_count",
    paths=r"users/[^/\n]+/answers/(?:[\d-]+/)?(?:\d{3,} |latest\.md|report\.md)?"
    r"|(?<=/)(?:report|latest)(?=\.md|[|#\]\\\0]|$)|(?<=/)\d{3,}(?= |%20)",
)

# The types cover no paths, since a vault may have an `answers` folder of its own.
_written_by_ask = partial(DocType, written_by="vault-tools ask", ranks_as="copy", own_words=_WORDS)

ANSWER = _written_by_ask(
    "answer",
    "A question or error, and the cited answer to it",
    properties=(
        PropertySpec("question", required=True),
        PropertySpec("session_id", required=True),
        PropertySpec("created_at", "datetime", required=True),
        PropertySpec("answerer", required=True),
        PropertySpec("source", required=True, allowed=SOURCES),
        PropertySpec("status", required=True, allowed=("answered", "unresolved")),
        PropertySpec("confidence", required=True, allowed=("high", "medium", "low")),
        PropertySpec("relevance", "number", minimum=0, maximum=1),
        PropertySpec("error_file"),
        PropertySpec("chain"),
        PropertySpec("chain_turn", "integer", minimum=1),
        PropertySpec("follows"),
        PropertySpec("similar_to"),
        PropertySpec("remote", "checkbox"),
        PropertySpec("cited_versions", "list"),
    ),
    sections=(
        SectionSpec(QUESTION_HEADING),
        SectionSpec(ANSWER_HEADING),
        SectionSpec(CITATIONS_HEADING),
        SectionSpec(RAW_HEADING, required=False),
    ),
    own_properties=("goal", "notebook", "model", "conversation_id", "question_hash", "revision"),
    is_outside_text=in_quote,
    indivisible=True,
    drop_references=lazily(f"{_HERE}.forgetting:drop_from_answer"),
)

REPORT = _written_by_ask(
    "answer-session",
    "The answers of one research session",
    properties=(
        PropertySpec("session_id", required=True),
        PropertySpec("goal"),
        PropertySpec("answerers", "list"),
        PropertySpec("notebooks", "list"),
        PropertySpec("answer_count", "integer", minimum=0),
        PropertySpec("started_at", "datetime"),
        PropertySpec("ended_at", "datetime"),
    ),
    sections=(SectionSpec(LIST_HEADING),),
    indivisible=True,
    drop_references=lazily(f"{_HERE}.forgetting:drop_from_report"),
)

LATEST = _written_by_ask(
    "latest-answer",
    "The last answer, as a block for an agent",
    inert=True,
    drop_references=lazily(f"{_HERE}.forgetting:drop_from_latest"),
)

DOC_TYPES = (ANSWER, REPORT, LATEST)

_answer_problems = lazily(f"{_HERE}.notes:answer_problems")


def _check_answer(context: NoteContext) -> Iterator[Finding]:
    if context.doc_type is ANSWER and not context.note.conflicts and context.text:
        for line, _, message in _answer_problems(context.text, context.note):
            yield context.finding("unreadable-answer", line, message)


PLUGIN = Plugin(
    "answers",
    "Questions and errors, answered with citations",
    doc_types=DOC_TYPES,
    rules=(
        Rule(
            "unreadable-answer",
            "error",
            "Part of an answer note is not understood",
            _check_answer,
            "A citation has no number or that of another, or text touches the answer's quote. "
            "Such an answer is not reused, and cannot be followed up.",
            cacheable=True,
            uses_file_list=False,
        ),
    ),
    commands=(
        Extension("ask", f"{_COMMANDS}:ask_command", "Ask a question and keep the cited answer"),
        Extension("trace", f"{_COMMANDS}:trace_command", "Join research sessions and git commits"),
    ),
    answerers=(
        Extension("vault", f"{_HERE}.answerers:quote_vault", "Quotes the vault's best passages"),
        Extension("llm", f"{_HERE}.answerers:ask_model", "Gives those passages to a model"),
        Extension("notebooklm", f"{_HERE}.answerers:ask_notebook", "Asks NotebookLM"),
    ),
    settings=(
        Extension("answers", f"{_HERE}.models:AnswerSettings"),
        Extension("llm", "vault_tools.llm:LlmSettings"),
    ),
    operations=(
        Operation("ask", f"{_HERE}.operations:ask", writes=True, calls_out=True, sets=_SETS),
    ),
    files=(template_file("Dashboards/Answers.base"),),
)
