"""Registers answers, the three answerers and the model endpoint's settings."""

from vault_tools.features.answers.doc_types import DOC_TYPES
from vault_tools.vault.plugins import Extension, Operation, Plugin, template_file

_HERE, _CLI = "vault_tools.features.answers", "vault_tools.features.answers.commands"

_OPERATIONS = "vault_tools.features.answers.operations"

PLUGIN = Plugin(
    "answers",
    "Questions and errors, answered with citations",
    doc_types=DOC_TYPES,
    commands=(
        Extension("ask", f"{_CLI}:ask_command", "Ask a question and keep the cited answer"),
        Extension("trace", f"{_CLI}:trace_command", "Join research sessions and git commits"),
    ),
    answerers=(
        Extension("vault", f"{_HERE}.vault_answerer:answer", "Quotes the vault's best passages"),
        Extension("llm", f"{_HERE}.llm_answerer:answer", "Gives those passages to a model"),
        Extension("notebooklm", f"{_HERE}.notebooklm_answerer:answer", "Asks NotebookLM"),
    ),
    settings=(
        Extension("answers", f"{_HERE}.settings:AnswerSettings"),
        Extension("llm", "vault_tools.llm.settings:LlmSettings"),
    ),
    operations=(Operation("ask", f"{_OPERATIONS}:ask", writes=True, calls_out=True),),
    files=(template_file("Dashboards/Answers.base"),),
)
