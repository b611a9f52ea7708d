"""Reads a context template into a plan for each step. Both `check` and a run start from this."""

import re
import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from functools import cache
from itertools import islice
from typing import NamedTuple

from vault_tools.checks.rule import NoteContext
from vault_tools.core.clock import parse_duration
from vault_tools.core.errors import AmbiguousError, NotFoundError, PluginError, VaultError
from vault_tools.core.findings import Finding
from vault_tools.core.paths import fold, is_note, title_of, typed_glob
from vault_tools.core.wording import choose_from, nearest
from vault_tools.documents.doctype import declared_type
from vault_tools.index.view import Keys, View
from vault_tools.links.fragments import Address, Anchors, heading_key, span_of, split_address
from vault_tools.markdown.blocks import code_spans
from vault_tools.markdown.link_syntax import BLOCK_ID
from vault_tools.markdown.note import FIRST_HALF, Link, Note
from vault_tools.markdown.scanner import parse
from vault_tools.markdown.spans import HIDDEN, blanked, comment_spans
from vault_tools.storage.changes import Delta
from vault_tools.vault.plugins import Extension

PASS_THROUGH = "none"

_MOST_STEPS = 200
_VARIABLE = re.compile(r"(\\?)\{\{ *([^\W\d][\w-]{0,99}) *(?:=([^{}\n]{0,1000}))?\}\}")
_DIRECTIVE = re.compile(r"\s*@\s?([A-Za-z][\w-]*)\s*[:=]?(.*)")
_BLOCK_ID = re.compile(rf" \^{BLOCK_ID}$")


class DirectiveLine(NamedTuple):
    line: int
    name: str
    argument: str


class StepText(NamedTuple):
    number: int  # from 1
    name: str
    line: int
    directives: list[DirectiveLine]
    prompt: list[tuple[int, str]]  # each line with its number
    # Lines that look like directives, but stand in the prompt and outside code.
    late: list[DirectiveLine]

    @property
    def id(self) -> str:
        return f"{self.number}:{self.name}"


def read_steps(text: str, note: Note) -> list[StepText]:
    """Split a template into its steps. `%%` comments are for people, and are left out."""
    comments = list(comment_spans(text, note.body_start, html=False))
    code = list(code_spans("\n" * note.body_start + text[note.body_start :]))
    text = blanked(text, comments)
    prose = blanked(text, code)
    # Only a line that opens with `##` starts a step. Any other heading is part of a prompt.
    marks = ((h, text[text.rfind("\n", 0, h.start) + 1 : h.text_start]) for h in note.headings)
    headings = [heading for heading, mark in marks if mark.lstrip("\ufeff").strip() == "##"]
    steps: list[StepText] = []
    for heading, end in zip(headings, [h.start for h in headings[1:]] + [len(text)], strict=False):
        title = text[heading.text_start : heading.text_start + len(heading.text)]
        name = _BLOCK_ID.sub("", " ".join(title.replace(HIDDEN, "").split()))
        step = StepText(len(steps) + 1, name, heading.line, [], [], [])
        first = heading.line + text.count("\n", heading.start, heading.end)
        _fill(step, first, text[heading.end : end], prose[heading.end : end])
        steps.append(step)
    return steps


def _fill(step: StepText, first: int, text: str, prose: str) -> None:
    lines = zip(text.split("\n"), prose.split("\n"), strict=True)
    for number, (source, outside_code) in enumerate(lines, first):
        line = source.replace(HIDDEN, "").removesuffix("\r")
        if not line.strip() and (HIDDEN in source or not step.prompt):
            continue
        match = _DIRECTIVE.match(line)
        directive = match and DirectiveLine(number, match[1].lower(), match[2].strip())
        if directive and not step.prompt:
            step.directives.append(directive)
            continue
        if directive and _DIRECTIVE.match(outside_code):
            step.late.append(directive)
        step.prompt.append((number, line[1:] if outside_code.startswith("\\@") else line))


class Input(NamedTuple):
    name: str
    line: int
    # A file or part of one, the position of an earlier step, or what gives a plugin's text.
    source: Address | int | Callable[[], str]
    text: str = ""  # once a run has read it


class Surroundings(NamedTuple):
    """What a template's directives can refer to."""

    path: str
    files: View
    anchors_of: Callable[[str], Anchors | None]
    directives: Mapping[str, Extension]
    # A check runs again at each new file, so it must not go through the list of files.
    checking: bool = False


@dataclass
class StepPlan:
    """One step of a template, as its directives shape it before it runs.

    Directives also run under `check`, so they only validate and declare. Any real work belongs in
    the function passed to `add_input`.
    """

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
        """Give the step an input, which `load` reads on each run. New text is a cache miss."""
        self.inputs.append(Input(name, self.line, load))


def plan_steps(
    steps: list[StepText], note: Note, around: Surroundings, variables: Mapping[str, str] | None
) -> tuple[list[StepPlan], list[tuple[int, VaultError]]]:
    """Plan each step, and list the faults with their lines.

    Without `variables`, as in a check, a directive that holds one is not applied.
    """
    if len(steps) > _MOST_STEPS:
        message = f"the template has over {_MOST_STEPS} steps; split it"
        return [], [(steps[_MOST_STEPS].line, VaultError(message))]
    plans: list[StepPlan] = []
    problems: list[tuple[int, VaultError]] = []
    if open_ended := note.unclosed:
        message = f"{open_ended.message} is never closed, and hides the steps after it; close it"
        problems.append((open_ended.line, VaultError(message)))
    elif not steps:
        message = 'the template has no steps; start each with a heading such as "## Summary"'
        problems.append((1, VaultError(message)))
    for position, step in enumerate(steps):
        plan = StepPlan(step.id, step.name, step.line, around, steps, position)
        lines = []
        for number, text in step.prompt:
            try:
                lines.append(text if variables is None else _filled(text, variables, plan))
            except VaultError as error:
                problems.append((number, error))
        plan.prompt = "\n".join(lines).strip()
        for directive in step.directives:
            plan.line = directive.line
            try:
                _apply(directive, plan, variables)
            except VaultError as error:
                problems.append((directive.line, error))
        plan.line = step.line
        if not step.prompt and all(d.name in ("model", "cache") for d in step.directives):
            message = f'the step "{step.name}" is empty; give it an @input or a prompt'
            problems.append((step.line, VaultError(message)))
        plans.append(plan)
    return plans, sorted(problems, key=lambda problem: problem[0])


def _apply(directive: DirectiveLine, plan: StepPlan, variables: Mapping[str, str] | None) -> None:
    known = plan.surroundings.directives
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
    """Fill in variables, in one pass, so that a value is never read as one or as a directive."""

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


class _BrokenLinkError(NotFoundError):
    """An input that is a broken link, which the link rules report by themselves."""


def cache_directive(step: StepPlan, argument: str) -> None:
    if step.ttl is not None:
        raise VaultError("the step has more than one @cache; keep one")
    step.ttl = parse_duration(_unquoted(argument))


def model_directive(step: StepPlan, argument: str) -> None:
    if step.model is not None:
        raise VaultError("the step has more than one @model; keep one")
    name = _unquoted(argument)
    if len(name.split()) != 1:
        raise VaultError("@model needs one name; write @model NAME, or @model none")
    step.model = PASS_THROUGH if name.lower() == PASS_THROUGH else name


def input_directive(step: StepPlan, argument: str) -> None:
    around, name = step.surroundings, _unquoted(argument)
    if not name:
        raise VaultError("@input names nothing; give a [[link]], a path, a glob or an earlier step")
    sources: list[Address | int]
    if links := _links_in(name):
        sources = [_linked(step, around, link) for link in links]
    elif (earlier := _step_named(step, name)) is not None:
        sources = [earlier]
    elif re.search(r"[*?]", name.partition("#")[0]) and not around.files.has(name):
        sources = [*map(Address, _fitting(around, name))]
        if not sources:
            raise NotFoundError(
                f'no file fits the input "{name}"; a glob starts at the vault\'s root, '
                "and only ** enters subfolders"
            )
    else:
        sources = [_typed(step, around, name)]
    for source in sources:
        label = f"step {step.steps[source].id}" if isinstance(source, int) else str(source)
        step.inputs.append(Input(label, step.line, source))


def _unquoted(argument: str) -> str:
    quoted = len(argument) > 1 and argument[0] + argument[-1] in ('""', "''", "``", "“”")
    return argument[1:-1].strip() if quoted else argument


def _links_in(argument: str) -> list[Link]:
    links = parse(argument).links if "[" in argument else ()
    ends = [0, *(link.end for link in links)]
    starts = [*(link.start for link in links), len(argument)]
    between = "".join(argument[end:start] for end, start in zip(ends, starts, strict=True))
    if links and re.search(r"\w", between):
        raise VaultError("@input has words beside its links; move them down into the prompt")
    return [link for link in links if link.dual != FIRST_HALF]


def _linked(step: StepPlan, around: Surroundings, link: Link) -> Address | int:
    target = around.files.resolve(around.path, link).target
    if target is None:
        raise _BrokenLinkError(f'the input "{link.path}" does not exist; correct the link')
    if target == around.path and link.fragment:
        if (earlier := _step_named(step, link.fragment)) is not None:
            return earlier
        _refuse_later_step(step, link.fragment)
    try:
        return _with_its_part(around, Address(target, link.fragment))
    except NotFoundError as error:
        raise _BrokenLinkError(str(error)) from None


def _typed(step: StepPlan, around: Surroundings, name: str) -> Address:
    try:
        address = _located(around, name.replace("\\", "/"))
    except NotFoundError:
        _refuse_later_step(step, name)
        if "#" not in name and _fitting(around, f"{name.strip('/')}/**"):
            raise VaultError(f'"{name}" is a folder; write {name.strip("/")}/*.md') from None
        raise
    return _with_its_part(around, address)


def _with_its_part(around: Surroundings, address: Address) -> Address:
    if address.fragment and not is_note(address.path):
        raise VaultError(f"{address.path} is no note, so it has no headings; leave out the #")
    if address.fragment and (anchors := around.anchors_of(address.path)):
        span_of(anchors, address)
    return address


def _fitting(around: Surroundings, glob: str) -> list[str]:
    """The files that fit a glob. A check needs only one of them."""
    if around.checking:
        return [*islice(around.files.keyed(_fit_keys(glob), glob), 1)]
    return [*filter(typed_glob(glob), around.files.files)]


def _located(around: Surroundings, name: str) -> Address:
    if not around.checking or around.files.has(name):
        return around.files.locate(name)
    miss = around.files.table(_Miss, name)
    if not miss.message:
        try:
            return around.files.locate(name)
        except NotFoundError as error:
            miss.message = str(error)
    raise NotFoundError(miss.message)


@cache
def _fit_keys(glob: str) -> Keys:
    """For `View.keyed`, which keeps the files that fit a glob as they come and go."""
    fits = typed_glob(glob)
    return lambda view, path: [glob] if fits(path) else []


class _Miss:
    """A table of why no file has a name. The hint in that took a look at every other name."""

    def __init__(self, view: View, name: str) -> None:
        self._title = fold(title_of(split_address(name)[0].rstrip("/")))
        self.message = ""

    def apply(self, view: View, delta: Delta) -> None:
        titles = [fold(title_of(path)) for path in delta.added | delta.removed]
        if self.message and nearest(self._title, titles):
            self.message = ""


def _positions(step: StepPlan, name: str) -> list[int]:
    key, steps = heading_key(name), [*enumerate(step.steps)]
    by_id = [at for at, other in steps if ":" in name and heading_key(other.id) == key]
    return by_id or [at for at, other in steps if heading_key(other.name) == key]


def _step_named(step: StepPlan, name: str) -> int | None:
    # Headings are compared without punctuation, by which "Notes/*" would equal "Notes".
    earlier = [
        position
        for position in _positions(step, name)
        if position < step.position
        and all(mark in step.steps[position].name for mark in "*/#" if mark in name)
    ]
    if len(earlier) > 1:
        ids = [step.steps[position].id for position in earlier]
        raise AmbiguousError(f'"{name}" fits several steps; give one of these ids:', ids)
    return earlier[0] if earlier else None


def _refuse_later_step(step: StepPlan, name: str) -> None:
    if any(position >= step.position for position in _positions(step, name)):
        raise VaultError(f'the step "{name}" has not run by then; an input must be an earlier step')


def check_template(context: NoteContext) -> Iterator[Finding]:
    """Find the faults of a template. Other notes may share the folder, and are spared."""
    declared = declared_type(context.note.properties)
    if not context.doc_type or declared not in ("", context.doc_type.name) or not context.text:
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
    around = Surroundings(context.path, context.view, context.anchors_of, known, checking=True)
    for line, error in plan_steps(steps, context.note, around, None)[1]:
        if not isinstance(error, _BrokenLinkError):
            message, _, way_out = str(error).partition("; ")
            hint = " ".join(way_out.split())
            yield context.finding("invalid-template", line, message, hint=hint or None)
    for line, name, _ in (late for step in steps for late in step.late):
        if name in known:
            message = f'"@{name}" stands below the start of the prompt, so it is only text'
            hint = f"move it up under the heading, or write \\@{name}"
            yield context.finding("misplaced-directive", line, message, hint=hint)
