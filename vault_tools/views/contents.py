"""What the page holds: an index that it reads at once, and a record for each file and table."""

import base64
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import chain
from typing import Any

from vault_tools.checks.engine import Checker, vault_findings
from vault_tools.core.errors import VaultError
from vault_tools.core.findings import Finding
from vault_tools.core.paths import fold, folder_of, is_note, name_of, title_of, user_of, without_md
from vault_tools.index.view import View
from vault_tools.vault.vault import Vault
from vault_tools.views.records import Library, image_type
from vault_tools.views.selection import Selection
from vault_tools.views.withholding import without

IMAGE_BUDGET, LARGEST_IMAGE = 6_000_000, 2_000_000  # bytes
# Failing a Home, the names at the top of a vault that say where to begin.
_FRONT_PAGES = (r"[\W\d]*(start here|welcome)", "index", "readme")


def contents_of(
    vault: Vault, selection: Selection, findings: list[Finding]
) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    library = Library(selection, vault.clock())
    numbers, start = library.numbers, selection.centre or _front_page(selection)
    _add_links(selection, library)
    index = {
        "files": [*_entries(selection, library)],
        **_connections(selection, numbers),
        "start": numbers.get(start or ""),
        "findings": [finding._asdict() for finding in _findings_within(vault, selection, findings)],
        "imagesLeftOut": _add_images(vault, library, start),
        "imageLimits": [IMAGE_BUDGET, LARGEST_IMAGE],
        "user": vault.scope.user if vault.scope else None,
        "whole": {"files": len(selection.whole), "findings": len(findings)},
        "withheld": {"files": len(selection.excluded), "systemPrompts": selection.system_prompts},
        "isPart": selection.centre is not None,
    }
    return index, library.records


def _front_page(selection: Selection) -> str | None:
    notes = sorted(filter(is_note, selection.graph), key=lambda path: path.count("/"))
    homes = [path for path in notes if fold(title_of(path)) == "home"]
    top = [path for path in notes if "/" not in path]
    named = (p for name in _FRONT_PAGES for p in top if re.fullmatch(name, fold(title_of(p))))
    first = next(chain(homes, named), None)
    return first or max(notes, key=lambda path: len(selection.graph.pred[path]), default=None)


def _entries(selection: Selection, library: Library) -> Iterator[dict[str, Any]]:
    titles = Counter(title_of(path) for path in selection.graph)
    for path, file in selection.graph.nodes(data=True):
        title, folder = file["title"], name_of(folder_of(path))
        entry = {
            "path": path,
            "title": f"{folder}/{title}" if folder and titles[title] > 1 else title,
            "question": library.question(path),
            "user": user_of(path),
            **library.about.get(path, {}),
            "group": file["doc_type"] or file["kind"],
            "aliases": file["aliases"],
            "tags": file["tags"],
        }
        yield {key: value for key, value in entry.items() if value}


def _add_links(selection: Selection, library: Library) -> None:
    """Each file's links and backlinks in the whole vault."""
    lines: defaultdict[tuple[str, str], set[int]] = defaultdict(set)
    numbers, records = library.numbers, library.records
    for source, target, link in selection.whole.edges(data=True):
        if link["commented"] and target in numbers:
            record = records[numbers[target]]
            record["inComments"] = record.get("inComments", 0) + 1
        elif not link["commented"] and source != target:
            lines[source, target].add(link["line"])
    for (source, target), found in lines.items():
        if source in numbers:
            records[numbers[source]].setdefault("links", []).append(target)
        if target in numbers:
            records[numbers[target]].setdefault("backlinks", []).append((source, sorted(found)))


def _add_images(vault: Vault, library: Library, start: str | None) -> list[tuple[str, str]]:
    """Those of the first note come first. Gives the ones left out, with the reasons."""
    wanted = [start] if start and image_type(start) else []
    wanted += (image for _, image in sorted(library.images, key=lambda use: use[0] != start))
    records = {path: library.records[library.numbers[path]] for path in wanted}
    room = IMAGE_BUDGET
    for path, record in records.items():
        try:
            size = vault.store.file(path).stat().st_size
            if size > LARGEST_IMAGE:
                record["problem"] = f"it is larger than {LARGEST_IMAGE / 1e6:g} MB"
            elif size > room:
                record["problem"] = f"the {IMAGE_BUDGET / 1e6:g} MB for images are used up"
            elif data := vault.store.read_bytes(path):
                url = f"data:{image_type(path)};base64,{base64.b64encode(data).decode()}"
                record.update(problem=None, image=url)
                room -= len(data)
            else:
                record["problem"] = "it is empty"
        except (OSError, VaultError):
            record["problem"] = "it cannot be read"
    return [(path, record["problem"]) for path, record in records.items() if record["problem"]]


def _connections(selection: Selection, numbers: dict[str, int]) -> dict[str, Any]:
    """The graph's edges. Missing files are numbered after the others."""
    broken = {
        (numbers[source], numbers[target]): False
        for source, target, link in selection.graph.edges(data=True)
        if not link["commented"] and source != target
    }
    missing: dict[str, tuple[int, str, str, int]] = {}
    for source, target, line, status in selection.broken:
        if status == "missing-file":
            new = len(numbers) + len(missing), title_of(target) or target, source, line
            broken[numbers[source], missing.setdefault(without_md(fold(target)), new)[0]] = True
        else:
            broken[numbers[source], numbers[target]] = True
    return {
        "edges": [[*pair, int(is_broken)] for pair, is_broken in broken.items()],
        "missing": [title for _, title, _, _ in missing.values()],
        "missingAt": [each[2:] for each in missing.values()],
    }


def _findings_within(
    vault: Vault, selection: Selection, findings: list[Finding]
) -> Iterator[Finding]:
    """The findings in the page's files, worded by a check that sees only what the page holds.

    A message or hint may quote any file or comment. One that needs those gives way to its rule's.
    """
    hidden = set(selection.view.files).difference(selection.graph)
    if selection.centre is not None:
        findings = [finding for finding in findings if finding.path in selection.graph]
    findings = [finding for finding in findings if finding.path not in hidden]
    if not findings:
        return
    view = View(selection.view.index, without(hidden, vault.scope.user if vault.scope else None))
    policy, paths = vault.policy, {finding.path for finding in findings}
    again = Checker(view, policy).report(view, paths.__contains__).findings
    again += vault_findings(view, policy, paths.__contains__)
    safe, by_place = set(again), {finding[:5]: finding for finding in again}
    for finding in findings:
        plain = finding._replace(message=policy.rules[finding.rule].summary, hint=None)
        yield finding if finding in safe else by_place.get(finding[:5], plain)
