"""Context templates as a document type, with their rules, directives and commands."""

from collections.abc import Iterable

from vault_tools.checks.rule import NoteContext, Rule
from vault_tools.core.findings import Finding
from vault_tools.core.lazy import lazily
from vault_tools.documents.doctype import DocType
from vault_tools.vault.plugins import Extension, Operation, Plugin, template_file

_HERE = "vault_tools.features.prompts"
_READER = f"{_HERE}.template"
_template_problems = lazily(f"{_READER}:check_template")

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
    return _template_problems(context) if context.doc_type is TEMPLATE else ()


_COMMANDS = f"{_HERE}.commands"
_WORKING_SET = f"{_HERE}.operations:WorkingSet"
_SETS = ("prompts",)

PLUGIN = Plugin(
    "prompts",
    "Live resources, and context templates with cached steps",
    doc_types=(TEMPLATE,),
    rules=(
        Rule(
            "invalid-template",
            "error",
            "A context template has a bad duration, an unknown directive or a missing input",
            _check,
            "A note in Contexts/ is checked if it has doc_type: context-template or uses a "
            "directive. If its only directives are unknown ones, this is a warning.",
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
    ),
    commands=(
        Extension("read", f"{_COMMANDS}:read_command", "Print one page of a note or file"),
        Extension(
            "context", f"{_COMMANDS}:context_command", "Run context templates; manage their cache"
        ),
    ),
    directives=(
        Extension("input", f"{_READER}:input_directive", "A link, path, glob or earlier step"),
        Extension("model", f"{_READER}:model_directive", "A model's name, or none"),
        Extension("cache", f"{_READER}:cache_directive", "How long to reuse the output"),
    ),
    operations=(
        Operation("run_template", f"{_WORKING_SET}.run_template", calls_out=True, sets=_SETS),
        Operation("load_resource", f"{_WORKING_SET}.load_resource", sets=_SETS),
        Operation("unload_resource", f"{_WORKING_SET}.unload_resource", sets=_SETS),
        Operation("read_resources", f"{_WORKING_SET}.read_resources", sets=_SETS),
    ),
    files=(template_file("Contexts/Overview.md"),),
)
