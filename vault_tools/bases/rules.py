"""What `check` says of bases, and of the links to their views."""

import os
from collections.abc import Iterator

from vault_tools.bases.definition import EXPRESSIONS, Source, read_base, roles, sources_in
from vault_tools.bases.model import Base
from vault_tools.checks.link_rules import nearest_file
from vault_tools.checks.rule import FILES, UNSTABLE, NoteContext, name_trace
from vault_tools.core.findings import Finding
from vault_tools.core.paths import fold, folder_of, is_base, name_of, title_of
from vault_tools.core.wording import choose_from, nearest
from vault_tools.markdown.front_matter import InvalidYaml
from vault_tools.markdown.note import Link, Locator
from vault_tools.markdown.yaml_spans import visible_spans

# The rule, an offset, the message and a hint.
_Fault = tuple[str, int, str, str | None]


def check_bases(context: NoteContext) -> Iterator[Finding]:
    for link in context.note.links:
        if link.fragment and is_base(link.path) and not link.commented:
            yield from _check_view(context, link)
    if context.note.may_hold_base:
        locate = Locator(context.text)
        for source in sources_in(context.path, context.text):
            for rule, offset, message, hint in _faults(context, source):
                line, column = locate(source.start + offset)
                yield context.finding(rule, line, message, column=column, hint=hint)


def _check_view(context: NoteContext, link: Link) -> Iterator[Finding]:
    target = context.resolve(link).target
    if not (target and is_base(target) and context.note_at(target)):
        return
    try:
        base = read_base(sources_in(target, context.text_of(target))[0])
    except InvalidYaml:
        return  # The base has its own finding.
    if base.view(link.fragment) is None:
        message = f'"{name_of(target)}" has no view "{link.fragment}"'
        hint = choose_from(link.fragment, [view.name for view in base.views if view.name])
        yield context.finding("missing-view", link.line, message, column=link.column, hint=hint)


def _faults(context: NoteContext, source: Source) -> Iterator[_Fault]:
    from vault_tools.bases.query import SUMMARIES  # A link to a view needs no evaluator.
    from vault_tools.bases.syntax import split_id

    try:
        base = read_base(source)
    except InvalidYaml as error:
        at = min(error.offset, len(source.yaml.rstrip()))
        yield "invalid-base", at, f"the base cannot be read: {error}", "it shows no rows"
        return
    for role, scalar in roles(source):
        space, name = split_id(scalar.value)
        if role in EXPRESSIONS:
            spans = visible_spans(source.yaml, scalar)
            end = max((last for _, last in spans.values()), default=scalar.end)
            for rule, offset, message, hint in _in_expression(context, base, scalar.value):
                yield rule, spans[offset][0] if offset in spans else end, message, hint
        elif role == "column" and space == "formula" and name not in base.formulas:
            hint = choose_from(name, base.formulas)
            yield "unknown-formula", scalar.start, f'no formula "{name}"', hint
        elif role == "summary" and not (name in base.summaries or name.title() in SUMMARIES):
            hint = choose_from(name, SUMMARIES | base.summaries)
            yield "unknown-formula", scalar.start, f'no summary "{name}"', hint


def _in_expression(context: NoteContext, base: Base, expression: str) -> Iterator[_Fault]:
    from vault_tools.bases.evaluate import mistakes
    from vault_tools.bases.references import destination_span
    from vault_tools.bases.syntax import ExpressionError, parse

    try:
        tree = parse(expression)
    except ExpressionError as error:
        yield "invalid-base", error.offset, error.reason, error.hint
        return
    for rule, node, message, hint in mistakes(tree, base.formulas):
        yield rule, node.start, message, hint
    for node in tree.walk():
        if node.kind == "call" and node.value == "link" and node.parts:
            text = node.parts[0].text or ""
            if span := destination_span(text):
                yield from _missing_file(context, text[slice(*span)], node.start)
        elif node.kind == "method" and node.value == "inFolder" and node.parts[1:]:
            yield from _missing_folder(context, (node.parts[1].text or "").strip("/"), node.start)


def _missing_file(context: NoteContext, name: str, offset: int) -> Iterator[_Fault]:
    context.looked_at.add(name_trace(name))
    if context.unrecorded.resolver.resolve(name, context.path) is None:
        near = nearest_file(context, name)
        hint = near and f'did you mean link("{title_of(near)}")?'
        yield "base-missing-target", offset, f'no file "{name}"', hint


def _missing_folder(context: NoteContext, folder: str, offset: int) -> Iterator[_Fault]:
    context.looked_at.add(FILES)
    view = context.unrecorded
    inside = (view.index.files[at] for at in view.index.files.range_of(folder + "/"))
    if not folder or any(map(view.shows, inside)):
        return
    context.looked_at.add(UNSTABLE)  # An empty folder comes and goes with no change to any file.
    folders = {fold(each): each for each in map(folder_of, view.files) if each}
    is_empty_folder = view.shows(folder + "/") and os.path.isdir(view.root / folder)
    if fold(folder) in folders or not is_empty_folder:
        near = nearest(fold(folder), sorted(folders))
        hint = f'did you mean "{folders[near]}"?' if near else "give its path from the vault's root"
        yield "base-missing-target", offset, f'no folder "{folder}"', hint
