"""The "Vault health" note, which shows the findings inside Obsidian."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby

from vault_tools.core.errors import ConflictError, VaultError
from vault_tools.core.findings import Finding
from vault_tools.core.paths import folder_of, is_note, name_of, require_linkable, without_md
from vault_tools.core.wording import count
from vault_tools.documents.doctype import TYPE_PROPERTY
from vault_tools.index.lookup import inside_path
from vault_tools.index.snapshot import Snapshot
from vault_tools.links.formatter import LinkFormatter
from vault_tools.markdown.escaping import escape_inline
from vault_tools.markdown.property_edits import format_properties
from vault_tools.markdown.splices import replace_marked
from vault_tools.storage.changes import Change, new_file, rewritten
from vault_tools.vault.core_plugin import HEALTH_REPORT
from vault_tools.vault.vault import Vault, has_report_type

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
            return not self._changes()
        except VaultError:
            return False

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
        if self._changes():
            self._vault.store.transact(self._changes)

    def _changes(self) -> list[Change]:
        store = self._vault.store
        file = store.read_optional(self.path)
        if file is None:
            if taken := store.names_like(folder_of(self.path), name_of(self.path)):
                raise ConflictError(f"{self.path} exists as {taken[0]}; use that or another name")
            return [new_file(self.path, self._merged(_HEAD))]
        if file.text.strip() and not has_report_type(file.text):
            raise ConflictError(
                f'{self.path} lacks the property "{TYPE_PROPERTY}: {HEALTH_REPORT.name}", so it '
                "is someone's note and is left alone; give the report another name"
            )
        text = self._merged(file.text if file.text.strip() else _HEAD)
        return [] if text == file.text else [rewritten(file, text)]

    def _merged(self, text: str) -> str:
        return replace_marked(text, _START, _END, self._body)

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
        snapshot = self._vault.snapshot()
        listed = [*errors, *warnings][:_MOST_FINDINGS]
        for severity, group in groupby(listed, lambda finding: finding.severity):
            yield f"## {severity.title()}s"
            yield "\n".join(self._item(snapshot, finding) for finding in group)
        if more := len(findings) - len(listed):
            yield f"And {more:,} more, which `vault-tools check` lists."

    def _item(self, snapshot: Snapshot, finding: Finding) -> str:
        label = f"{without_md(finding.path)}, line {finding.line}"
        place = escape_inline(label)
        # A folder, a state file or a name with `#` in it cannot be linked.
        if finding.path in snapshot.file_set and "%%" not in finding.path:
            with suppress(VaultError):
                heading = _heading_above(snapshot, finding)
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


def _heading_above(snapshot: Snapshot, finding: Finding) -> str:
    """Empty if the heading holds a comment, whose words the link would show."""
    anchors = snapshot.anchors(finding.path)
    if anchors is None:
        return ""
    address = anchors.address_around(finding.line)
    chain = anchors.heading_chain(address) or ()
    return "" if any("%%" in anchors.note.headings[at].text for at in chain) else address
