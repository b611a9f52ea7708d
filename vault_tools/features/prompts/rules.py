"""A template's faults as findings. Other notes may share its folder, and are spared."""

from collections.abc import Iterator

from vault_tools.checks.rule import NoteContext
from vault_tools.core.findings import Finding
from vault_tools.core.wording import nearest
from vault_tools.documents.doctype import TYPE_PROPERTY
from vault_tools.features.prompts.directives import BrokenLinkError
from vault_tools.features.prompts.plan import Surroundings, plan_steps
from vault_tools.features.prompts.plugin import TEMPLATE
from vault_tools.features.prompts.template import read_steps


def check_template(context: NoteContext) -> Iterator[Finding]:
    declared = context.note.properties.get(TYPE_PROPERTY)
    if declared not in (None, TEMPLATE.name) or not context.text:
        return
    known = context.policy.directives
    steps = read_steps(context.text, context.note)
    directives = [directive for step in steps for directive in step.directives]
    if not declared and not any(nearest(d.name, list(known), cutoff=80) for d in directives):
        # Nothing shows this to be a template: `@phone` may as well be an entry in a to-do list.
        for line, name, _ in directives[:1]:
            hint = f"choose from {', '.join(known)}; if this is no template, write \\@{name}"
            message = f'unknown directive "@{name}"'
            finding = context.finding("invalid-template", line, message, hint=hint)
            yield finding._replace(severity="warning")
        return
    around = Surroundings(context.path, context.view, context.anchors_of, known)
    for line, error in plan_steps(steps, context.note, around, None)[1]:
        if not isinstance(error, BrokenLinkError):
            message, _, way_out = str(error).partition("; ")
            hint = " ".join(way_out.split())
            yield context.finding("invalid-template", line, message, hint=hint or None)
    for line, name, _ in (late for step in steps for late in step.late):
        if name in known:
            message = f'"@{name}" stands below the start of the prompt, so it is only text'
            hint = f"move it up under the heading, or write \\@{name}"
            yield context.finding("misplaced-directive", line, message, hint=hint)
