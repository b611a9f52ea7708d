"""Applies a template's directives and variables. Both `check` and a run start from this."""

import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from typing import NamedTuple

from vault_tools.core.errors import PluginError, VaultError
from vault_tools.core.wording import choose_from
from vault_tools.features.prompts.template import DirectiveLine, StepText
from vault_tools.index.view import View
from vault_tools.links.fragments import Address, Anchors
from vault_tools.markdown.note import Note
from vault_tools.vault.plugins import Extension

_MOST_STEPS = 200
_VARIABLE = re.compile(r"(\\?)\{\{ *([^\W\d][\w-]{0,99}) *(?:=([^{}\n]{0,1000}))?\}\}")


class Input(NamedTuple):
    name: str
    line: int
    # A file or part of one, the position of an earlier step, or what gives a plugin's text.
    source: Address | int | Callable[[], str]


class Problem(NamedTuple):
    line: int
    error: VaultError


class Surroundings(NamedTuple):
    """What a template's directives can refer to."""

    path: str
    files: View
    anchors_of: Callable[[str], Anchors | None]
    directives: Mapping[str, Extension]


@dataclass
class StepPlan:
    """What a directive is given to change. Directives also run under `check`, so they only
    validate and declare; any real work belongs in the function passed to `add_input`."""

    id: str
    name: str
    line: int  # of the directive that is being applied, and afterwards of the heading
    surroundings: Surroundings
    steps: Sequence[StepText]  # all of the template's
    position: int  # of this one among them
    prompt: str = ""
    model: str | None = None  # None for the configured model, "none" to pass through
    ttl: timedelta | None = None
    inputs: list[Input] = field(default_factory=list)
    variables: dict[str, str] = field(default_factory=dict)  # those that the step uses

    def add_input(self, name: str, load: Callable[[], str]) -> None:
        """`load` is called on each run, before any model. A change in its text is a miss."""
        self.inputs.append(Input(name, self.line, load))


def plan_steps(
    steps: list[StepText], note: Note, around: Surroundings, variables: Mapping[str, str] | None
) -> tuple[list[StepPlan], list[Problem]]:
    """Without `variables`, as in a check, a directive that holds one is not applied."""
    if len(steps) > _MOST_STEPS:
        message = f"the template has over {_MOST_STEPS} steps; split it"
        return [], [Problem(steps[_MOST_STEPS].line, VaultError(message))]
    plans: list[StepPlan] = []
    problems: list[Problem] = []
    if open_ended := note.unclosed:
        message = f"{open_ended.message} is never closed, and hides the steps after it; close it"
        problems.append(Problem(open_ended.line, VaultError(message)))
    elif not steps:
        message = 'the template has no steps; start each with a heading such as "## Summary"'
        problems.append(Problem(1, VaultError(message)))
    for position, step in enumerate(steps):
        plan = StepPlan(step.id, step.name, step.line, around, steps, position)
        lines = []
        for number, text in step.prompt:
            try:
                lines.append(text if variables is None else _filled(text, variables, plan))
            except VaultError as error:
                problems.append(Problem(number, error))
        plan.prompt = "\n".join(lines).strip()
        for directive in step.directives:
            plan.line = directive.line
            try:
                _apply(directive, plan, around.directives, variables)
            except VaultError as error:
                problems.append(Problem(directive.line, error))
        plan.line = step.line
        if not step.prompt and all(d.name in ("model", "cache") for d in step.directives):
            message = f'the step "{step.name}" is empty; give it an @input or a prompt'
            problems.append(Problem(step.line, VaultError(message)))
        plans.append(plan)
    return plans, sorted(problems, key=lambda problem: problem.line)


def _apply(
    directive: DirectiveLine,
    plan: StepPlan,
    known: Mapping[str, Extension],
    variables: Mapping[str, str] | None,
) -> None:
    _, name, argument = directive
    if name not in known:
        raise VaultError(f'unknown directive "@{name}"; {choose_from(name, list(known))}')
    if variables is not None:
        argument = _filled(argument, variables, plan)
    elif _VARIABLE.search(argument):
        return
    try:
        known[name].load()(plan, argument)
    except VaultError:
        raise
    except Exception as error:
        raise PluginError(f'the directive "@{name}" failed: {error!r}; fix its plugin') from error


def _filled(text: str, variables: Mapping[str, str], plan: StepPlan) -> str:
    """In one pass, so that a value is never read as a variable or a directive."""

    def value(match: re.Match[str]) -> str:
        escaped, name, default = match.groups()
        if escaped:
            return match[0][1:]
        name = unicodedata.normalize("NFC", name)
        if name not in variables and default is None:
            raise VaultError(
                f'the variable "{name}" has no value; pass --var {name}=VALUE, '
                f"or write {{{{{name}=default}}}}"
            )
        plan.variables[name] = variables[name] if name in variables else default.strip()
        return plan.variables[name]

    return _VARIABLE.sub(value, text)
