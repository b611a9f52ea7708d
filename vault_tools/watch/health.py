"""The "Vault health" note, which shows the findings inside Obsidian."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby

from vault_tools.core.errors import ConflictError, VaultError
from vault_tools.core.findings import Finding
from vault_tools.core.paths import (
    folder_of,
    inside_path,
    is_note,
    name_of,
    require_linkable,
    without_md,
)
from vault_tools.core.wording import count
from vault_tools.documents.doctype import HEALTH_REPORT, TYPE_PROPERTY, declared_type
from vault_tools.documents.document import Document
from vault_tools.documents.edit import Edit
from vault_tools.documents.erasure import Erasure, entries_at
from vault_tools.index.view import View
from vault_tools.links.formatter import LinkFormatter
from vault_tools.markdown.escaping import escape_inline
from vault_tools.markdown.property_edits import format_properties
from vault_tools.markdown.splices import replace_marked
from vault_tools.vault.vault import Vault

_START = "%% vault-tools watch rewrites from here %%"
_END = "%% vault-tools watch rewrites up to here %%"
_HEAD = format_properties({TYPE_PROPERTY: HEALTH_REPORT.name}) + "\n# Vault health\n"
# Obsidian is slow to show a longer note.
_MOST_FINDINGS = 1000


class HealthReport:
    """What a person adds above or below our part of the note stays."""

    def __init__(self, vault: Vault, note: str | os.PathLike[str]) -> None:
        path = inside_path(vault.root, note)
        self.path = path if is_note(path) else path + ".md"
        require_linkable(self.path)
        self._vault = vault
        self._links = LinkFormatter(vault.root)
        self._body = "Checking…"

    def is_current(self) -> bool:
        try:
            document = self._open()
        except VaultError:
            return False
        return document is not None and document.text == self._merged(document.text)

    def ensure_exists(self) -> None:
        """Called ahead of a check, so that links to the report are never found broken."""
        self._vault.require_folder()
        if not self._vault.store.exists(self.path):
            self._write()

    def update(self, findings: list[Finding], problems: list[str]) -> None:
        self._body = "\n\n".join(self._parts(findings, problems))
        self._write()

    def _write(self) -> None:
        # Asked first without the lock, which most passes then never take.
        if not self.is_current():
            self._vault.edit(self._plan, "health report", recorded=False)

    def _plan(self, edit: Edit) -> None:
        if document := self._open():
            edit.replace(document, self._merged(document.text))
        elif taken := edit.store.names_like(folder_of(self.path), name_of(self.path)):
            raise ConflictError(f"{self.path} exists as {taken[0]}; use that or another name")
        else:
            edit.create(self.path, self._merged(""), HEALTH_REPORT)

    def _open(self) -> Document | None:
        document = self._vault.document(self.path, HEALTH_REPORT)
        declared = document and declared_type(document.note.properties)
        if document and document.text.strip() and declared != HEALTH_REPORT.name:
            raise ConflictError(
                f'{self.path} lacks the property "{TYPE_PROPERTY}: {HEALTH_REPORT.name}", so it '
                "is someone's note and is left alone; give the report another name"
            )
        return document

    def _merged(self, text: str) -> str:
        return replace_marked(text if text.strip() else _HEAD, _START, _END, self._body)

    def _parts(self, findings: list[Finding], problems: list[str]) -> Iterator[str]:
        for problem in problems:
            yield f"> [!bug] The watcher needs attention\n> {escape_inline(problem)}"
        if not findings:
            yield "> [!success] No findings"
            return
        errors = [finding for finding in findings if finding.severity == "error"]
        warnings = [finding for finding in findings if finding.severity != "error"]
        counts = f"{count(len(errors), 'error')}, {count(len(warnings), 'warning')}"
        yield f"> [!{'failure' if errors else 'warning'}] {counts}"
        view = self._vault.view()
        listed = [*errors, *warnings][:_MOST_FINDINGS]
        for severity, group in groupby(listed, lambda finding: finding.severity):
            yield f"## {severity.title()}s"
            yield "\n".join(self._item(view, finding) for finding in group)
        if more := len(findings) - len(listed):
            yield f"And {more:,} more, which `vault-tools check` lists."

    def _item(self, view: View, finding: Finding) -> str:
        label = f"{without_md(finding.path)}, line {finding.line}"
        place = escape_inline(label)
        # A folder, a state file or a name with `#` in it cannot be linked.
        if view.has(finding.path) and "%%" not in finding.path:
            with suppress(VaultError):
                heading = _heading_above(view, finding)
                place = self._links.wikilink(finding.path, label, fragment=heading)
        item = f"- {place}: {_inert(finding.message)} (`{finding.rule}`)"
        return f"{item}\n    - {_inert(finding.hint)}" if finding.hint else item


def _inert(text: str) -> str:
    """A link in a hint is meant to be copied, so it stands as code."""
    parts = re.split(r"(!?\[\[[^\[\]`<\x00-\x1f\ud800-\udfff]+\]\])", text)
    if len(parts) == 1:
        return escape_inline(text)
    return " ".join(
        f"`{part}`" if position % 2 else escape_inline(part.strip())
        for position, part in enumerate(parts)
        if part.strip()
    ).replace("` ?", "`?")


def _heading_above(view: View, finding: Finding) -> str:
    """Empty if the heading holds a comment, whose words the link would show."""
    anchors = view.anchors(finding.path)
    if anchors is None:
        return ""
    address = anchors.address_around(finding.line)
    chain = anchors.heading_chain(address) or ()
    return "" if any("%%" in anchors.note.headings[at].text for at in chain) else address


def drop_references(erasure: Erasure, report: Document) -> None:
    """Cut the findings about the user's files that go or change. The watcher lists them anew."""
    touched, links = erasure.removed | erasure.shortened, report.note.links
    starts = [link.start for link in links if erasure.target(report, link) in touched]
    erasure.cut(report, entries_at(report.text, starts))
