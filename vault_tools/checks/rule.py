"""A rule, what it is shown of the vault, and the policy that it runs under."""

from collections.abc import Callable, Iterable, Mapping
from functools import cache, cached_property
from importlib import import_module
from typing import TYPE_CHECKING, Any, NamedTuple

from vault_tools.core.errors import DocumentIOError
from vault_tools.core.findings import Finding, Severity
from vault_tools.documents.doctype import Catalog, DocType
from vault_tools.markdown.note import Link, Note

if TYPE_CHECKING:
    from vault_tools.index.snapshot import Resolution, Snapshot
    from vault_tools.links.fragments import Anchors


class NoteContext:
    """One note under check. It records which other notes a rule looks at."""

    def __init__(self, snapshot: "Snapshot", policy: "Policy", path: str, note: Note) -> None:
        self.path = path
        self.note = note
        self.doc_type: DocType | None = policy.catalog.type_of(path, note)
        self.snapshot = snapshot
        self.policy = policy
        self.looked_at: set[str] = set()

    @cached_property
    def text(self) -> str:
        return self.text_of(self.path)

    def text_of(self, path: str) -> str:
        """Empty if the file changed since it was scanned, as the scan's spans would not fit."""
        from vault_tools.storage.files import decode, digest_of, read_bytes

        self.looked_at.add(path)
        try:
            data = read_bytes(self.snapshot.root / path)
            if digest_of(data) == self.snapshot.digests.get(path):
                return decode(data)[0]
        except (OSError, DocumentIOError):
            pass
        self.looked_at.add(UNSTABLE)
        return ""

    def note_at(self, path: str) -> Note | None:
        self.looked_at.add(path)
        return self.snapshot.note(path)

    def anchors_of(self, path: str) -> "Anchors | None":
        self.looked_at.add(path)
        return self.snapshot.anchors(path)

    def resolve(self, link: Link) -> "Resolution":
        resolution = self.snapshot.resolve(self.path, link)
        if link.fragment and resolution.target:
            self.looked_at.add(resolution.target)
        return resolution

    def finding(
        self, rule: str, line: int, message: str, *, column: int = 1, hint: str | None = None
    ) -> Finding:
        return Finding(
            rule, self.policy.rules[rule].severity, self.path, line, column, message, hint
        )


# Stand among the paths that a note's findings depend on: every note's aliases, and luck.
ALIASES, UNSTABLE = "/aliases", "/unstable"

Check = Callable[[NoteContext], Iterable[Finding]]


def on_first_use(module: str, name: str) -> Check:
    """A check whose code is not imported until a note needs it."""
    load = cache(lambda: getattr(import_module(module), name))

    def check(context: NoteContext) -> Iterable[Finding]:
        findings: Iterable[Finding] = load()(context)
        return findings

    return check


class Rule(NamedTuple):
    """Several rules may share one `check`, which then runs once.

    A `cacheable` check depends only on the file list, the settings, and what it reads through
    the methods of `NoteContext`. It is run again only when one of those changes.
    """

    name: str
    severity: Severity
    summary: str
    check: Check | None = None
    explanation: str = ""
    cacheable: bool = False


class Policy(NamedTuple):
    rules: Mapping[str, Rule]
    severities: Mapping[str, str]  # overrides: "error", "warning" or "off"
    catalog: Catalog
    directives: Mapping[str, Any]
    # Templates and excluded or ignored files: they can be linked, and have no findings.
    is_exempt: Callable[[str], bool]
    fingerprint: str
