"""The three built-in directives. Each takes the step's plan and the rest of its line."""

import re

from vault_tools.core.clock import parse_duration
from vault_tools.core.errors import AmbiguousError, NotFoundError, VaultError
from vault_tools.core.paths import fold, is_note, typed_glob
from vault_tools.features.prompts.plan import Input, StepPlan, Surroundings
from vault_tools.links.fragments import Address, heading_key, span_of
from vault_tools.markdown.note import FIRST_HALF, Link
from vault_tools.markdown.scanner import parse

PASS_THROUGH = "none"


class BrokenLinkError(NotFoundError):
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
        sources = [*map(Address, _matching(around, name))]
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
    target = around.files.resolver.resolve(link.path, around.path)
    if target is None:
        raise BrokenLinkError(f'the input "{link.path}" does not exist; correct the link')
    if target == around.path and link.fragment:
        if (earlier := _step_named(step, link.fragment)) is not None:
            return earlier
        _refuse_later_step(step, link.fragment)
    address = Address(target, link.fragment)
    try:
        return _with_its_part(around, address)
    except NotFoundError as error:
        raise BrokenLinkError(str(error)) from None


def _typed(step: StepPlan, around: Surroundings, name: str) -> Address:
    try:
        address = around.files.locate(name.replace("\\", "/"), lambda path: True)
    except NotFoundError:
        _refuse_later_step(step, name)
        folder = fold(name).strip("/")
        if any(fold(path).startswith(folder + "/") for path in around.files.files):
            raise VaultError(f'"{name}" is a folder; write {name.strip("/")}/*.md') from None
        raise
    return _with_its_part(around, address)


def _with_its_part(around: Surroundings, address: Address) -> Address:
    if address.fragment and not is_note(address.path):
        raise VaultError(f"{address.path} is no note, so it has no headings; leave out the #")
    if address.fragment and (anchors := around.anchors_of(address.path)):
        span_of(anchors, address)
    return address


def _matching(around: Surroundings, pattern: str) -> list[str]:
    if found := list(filter(typed_glob(pattern), around.files.files)):
        return found
    raise NotFoundError(
        f'no file fits the input "{pattern}"; a glob starts at the vault\'s root, '
        "and only ** enters subfolders"
    )


def _positions(step: StepPlan, name: str) -> list[int]:
    key = heading_key(name)
    by_id = [
        i for i, other in enumerate(step.steps) if ":" in name and heading_key(other.id) == key
    ]
    return by_id or [i for i, other in enumerate(step.steps) if heading_key(other.name) == key]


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
