"""Plans the repairs that have one right answer."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from vault_tools.checks.evidence import GitEvidence
from vault_tools.checks.link_rules import joined, notes_with_alias
from vault_tools.checks.rule import IN_TEMPLATES, Policy
from vault_tools.core.errors import VaultError, warn
from vault_tools.core.findings import Finding
from vault_tools.core.paths import fold, is_note
from vault_tools.core.wording import choose_from
from vault_tools.edits.link_text import Rewrite, Style, path_to, rewritten_raw
from vault_tools.edits.records import Fix, FixResult
from vault_tools.edits.relinking import Relinker, StaleScanError, all_links
from vault_tools.links.formatter import relative_path
from vault_tools.links.resolver import lookup_path
from vault_tools.markdown.note import FIRST_HALF, SECOND_HALF, Link

_SLIPS = {
    "unquoted-link": "a link in a property needs quotes",
    "space-in-link": "a bare space ends the destination",
    "dual-link-not-relative": "GitHub reads the path from the note's folder",
}
_BROKEN = ("missing-file", "missing-heading", "missing-block", "broken-reference")
_RULES = (*_BROKEN, "table-pipe", *_SLIPS)
_BY_TWIN = "the other half of the dual link leads there"
_BY_ALIAS = "only this note has that alias"
_BY_FOLDERS = "only this file has that name within the folders written"
_BY_SLUG = "it is GitHub's slug of that heading"
_BY_PIPE = "a bare pipe ends the table cell"
# The name by which a caller chooses a reason, and how that reason starts.
_REASONS = {
    "git": "git shows",
    "alias": _BY_ALIAS,
    "folders": _BY_FOLDERS,
    "slug": _BY_SLUG,
    "dual-link": _BY_TWIN,
    "table-pipe": _BY_PIPE,
    **_SLIPS,
}
# A web address that lacks its scheme is no path, whatever its last part is called.
_WEB_ADDRESS = re.compile(r"\w+://|www\.|[\w.-]+\.(?:com|org|net|io|dev|md|edu|gov)/")


def chosen_reasons(only: Iterable[str] | str) -> tuple[str, ...]:
    """How each of the named reasons starts. Naming none chooses all."""
    given = [only] if isinstance(only, str) else only
    names = [name.strip().lower() for each in given for name in str(each).split(",")]
    for name in set(names) - _REASONS.keys():
        raise VaultError(f'"{name}" is no reason for a repair; {choose_from(name, _REASONS)}')
    return tuple(_REASONS[name] for name in names or _REASONS)


def plan_fixes(
    relinker: Relinker,
    findings: Iterable[Finding],
    evidence: GitEvidence,
    policy: Policy,
    chosen: tuple[str, ...],
) -> FixResult:
    """Only what `check` reports is repaired, so exemptions and silencing comments hold."""
    reported: defaultdict[str, dict[tuple[int, int], str]] = defaultdict(dict)
    for finding in findings:
        if finding.rule in _RULES:
            reported[finding.path][finding.line, finding.column] = finding.rule
    fixes = []
    for path, rules in reported.items():
        found = [
            (link, rewrite, "; ".join(dict.fromkeys(reasons)))
            for link, rewrite, reasons in _repairs(relinker, evidence, path, rules)
            if all(reason.startswith(chosen) for reason in reasons)
            and not _leads_into_templates(relinker, policy, path, link, rewrite, reasons)
        ]
        repairs = {link: rewrite for link, rewrite, _ in found}
        if repairs and _is_safe(relinker, path, repairs):
            for link, rewrite, reason in found:
                relinker.rewrite(path, link, rewrite)
                place, old, new = (link.line, link.column), link.raw, rewritten_raw(link, rewrite)
                if link.kind == "canvas" and rewrite.fragment is not None:
                    old, new = f"{old}#{link.fragment}", f"{new}#{rewrite.fragment}"
                fixes.append(Fix(rules[place], path, *place, old, new, reason))
    return FixResult(fixes, [*relinker.draft()])


def _leads_into_templates(
    relinker: Relinker, policy: Policy, path: str, link: Link, new: Rewrite, reasons: list[str]
) -> bool:
    """A link to a note that became a template may as well mean a note that is made from it."""
    if new.path is None or reasons[0] in (_BY_TWIN, *_SLIPS.values()):
        return False
    target = relinker.view.resolver.resolve(lookup_path(link._replace(path=new.path)), path)
    if target and policy.passes_over(target) == IN_TEMPLATES != policy.passes_over(path):
        warn(f"{path}:{link.line} is not fixed: {reasons[0]}, but {target} is a template")
        return True
    return False


def _repairs(
    relinker: Relinker, evidence: GitEvidence, path: str, rules: dict[tuple[int, int], str]
) -> Iterator[tuple[Link, Rewrite, list[str]]]:
    links = all_links(relinker.view.note(path))
    for position, link in enumerate(links):
        rule = rules.get((link.line, link.column))
        if rule in _SLIPS:
            if mended := _mended(relinker, path, link, rule):
                yield link, mended, [_SLIPS[rule]]
        elif rule:
            step = {FIRST_HALF: 1, SECOND_HALF: -1}.get(link.dual)
            other_half = links[position + step] if step else None
            rewrite, reasons = _repair(relinker, evidence, path, link, other_half)
            if rule == "table-pipe":
                rewrite = rewrite._replace(escapes_pipes=True)
                reasons.append(_BY_PIPE)
            if reasons:
                yield link, rewrite, reasons


def _mended(relinker: Relinker, source: str, link: Link, rule: str) -> Rewrite | None:
    """Only into a link that works, as a broken one would turn a warning into an error."""
    targets = relinker.view.resolver.best(lookup_path(link), source)
    if len(targets) != 1 or not relinker.shows(targets[0]):
        return None
    if rule == "dual-link-not-relative":
        return Rewrite(relative_path(source, targets[0]))
    return Rewrite(mends_slip=True) if relinker.view.resolve(source, link).status == "ok" else None


def _repair(
    relinker: Relinker, evidence: GitEvidence, source: str, link: Link, other_half: Link | None
) -> tuple[Rewrite, list[str]]:
    """With the reasons, of which there are none if nothing is certain."""
    view = relinker.view
    rewrite, reasons = Rewrite(), []
    twins = view.resolver.best(lookup_path(other_half), source) if other_half else ()
    targets = view.resolver.best(lookup_path(link), source)
    if not targets:
        meant = dict.fromkeys(twins, _BY_TWIN) or _meant(relinker, evidence, source, link)
        targets, reasons = tuple(meant), list(meant.values())
        if len(targets) == 1:
            by_alias = reasons == [_BY_ALIAS]
            if by_alias and targets[0] == source:  # It means a note that is yet to be written.
                return Rewrite(), []
            style = Style(
                literal=link.kind == "markdown",
                full="/" in link.path and not by_alias,
                extension=is_note(link.path) or link.kind != "wikilink",
            )
            shape = link._replace(path="") if by_alias else link
            path = path_to(shape, style, source, targets[0], view.resolver)
            shows_alias = by_alias and link.label is None and not (link.embed or link.is_bare)
            rewrite = Rewrite(path, added_label=link.path if shows_alias else None)
    if len(targets) != 1 or not relinker.shows(targets[0]):
        return Rewrite(), []
    anchors = view.anchors(targets[0])
    if anchors is None or anchors.status(link.fragment) == "ok":
        return rewrite, reasons
    twin_fragment = other_half.fragment if other_half and twins == targets else ""
    if twin_fragment and anchors.status(twin_fragment) == "ok":
        return rewrite._replace(fragment=twin_fragment), [*reasons, _BY_TWIN]
    if len(slugged := anchors.headings_with_slug(link.fragment)) == 1:
        position = [heading.text for heading in anchors.note.headings].index(slugged[0])
        reason = _BY_SLUG
    elif (renamed := evidence.heading(targets[0], link.fragment, view)) is not None:
        position, reason = renamed, "git shows that the heading was renamed"
    else:
        return rewrite, reasons
    if fragment := anchors.address_of(position):
        return rewrite._replace(fragment=fragment), [*reasons, reason]
    return rewrite, reasons


def _meant(relinker: Relinker, evidence: GitEvidence, source: str, link: Link) -> dict[str, str]:
    """The files that a broken link may mean, each with the reason. A mere namesake is none."""
    view = relinker.view
    # A link to a real file beyond the vault's edge works elsewhere, and means that file.
    if _WEB_ADDRESS.match(link.path) or os.path.isfile(view.root / joined(source, link.path)):
        return {}
    aliased = notes_with_alias(view, link) if link.kind != "canvas" else []
    meant = dict.fromkeys(aliased, _BY_ALIAS)
    if moved := evidence.files(source, link, view):
        return meant | moved
    written = [name for name in fold(link.path).split("/")[:-1] if name.strip(".")]
    for path in view.resolver.named_like(link.path) if written else ():
        folders = iter(fold(path).split("/")[:-1])
        if all(name in folders for name in written):
            meant[path] = _BY_FOLDERS
    return meant


def _is_safe(relinker: Relinker, path: str, repairs: dict[Link, Rewrite]) -> bool:
    """One note that cannot be repaired does not hold up the others."""
    try:
        relinker.store.real_path(path, writing=True)
        revision = relinker.revise(path, repairs)
        relinker.edit.require_harmless(revision)
        for old, new in zip(all_links(revision.before), all_links(revision.after), strict=True):
            if old in repairs and repairs[old].path not in (None, new.path):
                raise VaultError(f"no link can spell {repairs[old].path}; rename that file")
    except StaleScanError:
        raise
    except VaultError as error:
        warn(f"{path} is not fixed: {error}")
        return False
    return True
