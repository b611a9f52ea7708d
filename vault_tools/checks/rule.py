"""A rule, what it is shown of the vault, and the policy that it runs under."""

from collections.abc import Callable, Collection, Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from vault_tools.core.findings import Finding, Severity
from vault_tools.core.paths import fold, is_base, is_scanned, title_of, without_md
from vault_tools.documents.doctype import Catalog, DocType
from vault_tools.markdown.note import Link, Note

if TYPE_CHECKING:  # Every command loads this module, and `--help` needs no index.
    from vault_tools.index.view import Resolution, View
    from vault_tools.links.fragments import Anchors


class NoteContext:
    """What a rule's check is given: one note's `path`, parsed `note`, `text` and `doc_type`.

    Read other notes through its methods, so that the rule runs again when they change.
    """

    def __init__(self, snapshot: "View", policy: "Policy", path: str, note: Note) -> None:
        self.path = path
        self.note = note
        self.doc_type: DocType | None = policy.catalog.type_of(path, note)
        # For rules that record what they look at themselves.
        self.unrecorded = snapshot
        self.policy = policy
        self.looked_at: set[str] = set()

    @property
    def view(self) -> "View":
        """The whole vault. A rule that uses it runs again whenever a file comes or goes."""
        self.looked_at.add(FILES)
        return self.unrecorded

    @cached_property
    def text(self) -> str:
        """The text of the note under check."""
        return self.text_of(self.path)

    def text_of(self, path: str) -> str:
        """Another note's text. Empty if it is absent, or has changed since it was scanned."""
        self.looked_at.add(path)
        known = self.unrecorded.digest(path)
        if known is None:
            return ""
        text, _, digest = self.unrecorded.read(path) or ("", None, None)
        if digest == known:
            return text
        self.looked_at.add(UNSTABLE)
        return ""

    def note_at(self, path: str) -> Note | None:
        """Another note, parsed. None if there is no readable note at `path`."""
        self.looked_at.add(path)
        return self.unrecorded.note(path)

    def anchors_of(self, path: str) -> "Anchors | None":
        """The headings and blocks that a link can reach in the note at `path`."""
        self.looked_at.add(path)
        return self.unrecorded.anchors(path)

    def resolve(self, link: Link) -> "Resolution":
        """Where a link of this note leads: its `target` path or None, and its `status`."""
        resolution = self.unrecorded.resolve(self.path, link)
        if link not in self._own_links:
            self.looked_at.add(FILES)
        if link.fragment and resolution.target:
            self.looked_at.add(resolution.target)
        return resolution

    @cached_property
    def _own_links(self) -> set[Link]:
        return set(self.note.links)

    def finding(
        self, rule: str, line: int, message: str, *, column: int = 1, hint: str | None = None
    ) -> Finding:
        """A finding of the named rule in this note. Keep line numbers out of `message`."""
        return Finding(
            rule, self.policy.rules[rule].severity, self.path, line, column, message, hint
        )


# These stand among the paths that a note's findings depend on: the list of files, the set of their
# names, luck, and as prefixes, the files of one name and the notes with one alias.
FILES, TITLES, UNSTABLE, NAME, ALIAS = "/files", "/titles", "/unstable", "/name/", "/alias/"
HEADING = "/heading/"  # the prefix for the notes with one heading


def name_trace(path: str) -> str:
    return NAME + without_md(fold(title_of(path)))


def heading_trace(text: str) -> str:
    return HEADING + text[:1].lower() + text[1:]


def traces_of(view: "View", path: str, came_or_went: Collection[str]) -> list[str]:
    """What a note will have looked at, if a change to this file matters to it."""
    from vault_tools.index.view import alias_keys

    traces = [path, *(ALIAS + str(alias) for alias in alias_keys(view, path))]
    if note := view.note(path):
        traces += (heading_trace(heading.text) for heading in note.headings)
    return [*traces, name_trace(path)] if path in came_or_went else traces


Check = Callable[[NoteContext], Iterable[Finding]]


class Rule(NamedTuple):
    """A rule of `check`: `check(context)` gets each note's `NoteContext`, and yields findings.

    Several rules may share one `check`, which then runs once. A `cacheable` one depends only on the
    file list, the settings and what it reads through the context, and runs again only when one of
    those changes. Without `uses_file_list`, a new or removed file counts only for the notes that it
    can matter to. `vault-tools rules` prints `summary` and `explanation`.
    """

    name: str
    severity: Severity
    summary: str
    check: Check | None = None
    explanation: str = ""
    cacheable: bool = False
    uses_file_list: bool = True


RESOLVE = "run `vault-tools resolve`"  # for a conflict in a note that a program writes
IN_TEMPLATES, EXCLUDED = "in the templates folder", "excluded in Obsidian"


class Policy(NamedTuple):
    """Everything besides the notes that decides a vault's findings."""

    rules: Mapping[str, Rule]
    severities: Mapping[str, str]  # overrides: "error", "warning" or "off"
    catalog: Catalog
    directives: Mapping[str, Any]
    # Tests for templates and excluded or ignored files, by the reason that a summary gives.
    exemptions: Mapping[str, Callable[[str], bool]]
    fingerprint: str
    is_ignored_target: Callable[[str], bool]
    markers: Mapping[str, str]  # the marker file of each plugin's recovery, and what work it marks

    def is_exempt(self, path: str) -> bool:
        """Such a file can be linked, and is no orphan."""
        return bool(self.exemptions) and any(covers(path) for covers in self.exemptions.values())

    def passes_over(self, path: str) -> str | None:
        """Why a file is not checked, if it is not. A base among the templates is not one."""
        for reason, covers in self.exemptions.items():
            if covers(path) and not (reason == IN_TEMPLATES and is_base(path)):
                return reason
        return None

    def reasons_to_pass_over(self, view: "View", path: str) -> list[str]:
        """The same for `View.keyed`, and only for the files that would else be checked."""
        return [reason] if (reason := self.passes_over(path)) and is_scanned(path) else []

    def checking_templates(self, named: Iterable[str]) -> "Policy":
        """A policy that does not pass over those of these files and folders that are templates."""
        covers = self.exemptions.get(IN_TEMPLATES, lambda _: False)
        if not (starts := tuple(fold(path) + "/" for path in named if covers(path + "/"))):
            return self
        others = {IN_TEMPLATES: lambda p: covers(p) and not (fold(p) + "/").startswith(starts)}
        return self._replace(exemptions={**self.exemptions, **others})

    def __hash__(self) -> int:
        return hash(self.fingerprint)
