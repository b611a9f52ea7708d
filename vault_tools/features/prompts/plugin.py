"""Context templates as a document type, with their rules, directives and commands."""

from collections.abc import Iterable

from vault_tools.checks.rule import NoteContext, Rule
from vault_tools.core.findings import Finding
from vault_tools.documents.doctype import DocType
from vault_tools.vault.plugins import Extension, Operation, Plugin, template_file

_STARTER = """\
%% Each "##" section is a step: directive lines, then a prompt. Add lines such as
"@input Notes/*.md" or "@cache 10m", and remove "@model none" to have a model answer. %%

## Brief

@model none

Today's topic is {{topic=anything}}."""

TEMPLATE = DocType(
    "context-template",
    "Steps that prepare context for a prompt",
    paths=("Contexts/**",),
    folder="Contexts",
    starter_text=_STARTER,
    placeholder="{{",
)


def _check(context: NoteContext) -> Iterable[Finding]:
    if context.doc_type is not TEMPLATE:
        return ()
    from vault_tools.features.prompts.template import check_template

    return check_template(context)


_RULES = (
    Rule(
        "invalid-template",
        "error",
        "A context template has a bad duration, an unknown directive or a missing input",
        _check,
        "A note in Contexts/ is checked if it has doc_type: context-template or uses a directive. "
        "If its only directives are unknown ones, this is a warning.",
        cacheable=True,
        uses_file_list=False,
    ),
    Rule(
        "misplaced-directive",
        "warning",
        "A directive stands below the start of its step's prompt",
        _check,
        "There it is sent to the model as text. Directives go directly under the heading.",
        cacheable=True,
        uses_file_list=False,
    ),
)

_DIRECTIVES = (
    ("input", "A link, path, glob or earlier step"),
    ("model", "A model's name, or none"),
    ("cache", "How long to reuse the output"),
)

_OPERATIONS = "vault_tools.features.prompts.operations"

_SETS = ("prompts",)

PLUGIN = Plugin(
    "prompts",
    "Live resources, and context templates with cached steps",
    doc_types=(TEMPLATE,),
    rules=_RULES,
    commands=(
        Extension(
            "read",
            "vault_tools.features.prompts.commands:read_command",
            "Print one page of a note or file",
        ),
        Extension(
            "context",
            "vault_tools.features.prompts.commands:context_command",
            "Run context templates; manage their cache",
        ),
    ),
    directives=tuple(
        Extension(name, f"vault_tools.features.prompts.template:{name}_directive", summary)
        for name, summary in _DIRECTIVES
    ),
    operations=(
        Operation(
            "run_template", f"{_OPERATIONS}:WorkingSet.run_template", calls_out=True, sets=_SETS
        ),
        Operation("load_resource", f"{_OPERATIONS}:WorkingSet.load_resource", sets=_SETS),
        Operation("unload_resource", f"{_OPERATIONS}:WorkingSet.unload_resource", sets=_SETS),
        Operation("read_resources", f"{_OPERATIONS}:WorkingSet.read_resources", sets=_SETS),
    ),
    files=(template_file("Contexts/Overview.md"),),
)
