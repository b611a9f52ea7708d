"""The public entry to a vault."""

import os
import re
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from vault_tools.checks.engine import Checker, Report
from vault_tools.checks.rule import Policy
from vault_tools.core.clock import Clock, system_clock
from vault_tools.core.errors import (
    ConflictError,
    NotFoundError,
    SettingsError,
    VaultError,
    os_reason,
    warn,
)
from vault_tools.core.paths import (
    SETTINGS_FILE,
    PathLike,
    fold,
    folder_of,
    is_hidden,
    is_note,
    name_of,
    portable_name,
    require_linkable,
    typed_glob,
    visible_to,
    without_md,
)
from vault_tools.core.wording import choose_from
from vault_tools.documents.doctype import TYPE_PROPERTY, Catalog
from vault_tools.documents.structure import document_findings, refuse_new_errors
from vault_tools.index.index import Index
from vault_tools.index.lookup import Address, inside_path, locate
from vault_tools.index.snapshot import Snapshot
from vault_tools.index.workers import Progress
from vault_tools.retrieval import links
from vault_tools.retrieval.hits import Gathered, SearchHit
from vault_tools.retrieval.links import Backlink, LinkRow
from vault_tools.storage.changes import Change, Step, new_file
from vault_tools.storage.files import TextFile, digest_of, open_regular, read_bytes
from vault_tools.storage.journal import JOURNAL
from vault_tools.storage.store import Store
from vault_tools.vault.core_plugin import HEALTH_REPORT
from vault_tools.vault.plugins import Operation, Registry, installed_plugins
from vault_tools.vault.scope import Scope
from vault_tools.vault.settings import (
    APP_SETTINGS,
    TEMPLATE_SETTINGS,
    Settings,
    default_root,
    exemption_test,
    parse_settings,
)

if TYPE_CHECKING:
    import networkx

    from vault_tools.checks.engine import Report
    from vault_tools.edits.drafts import Revision
    from vault_tools.edits.records import EditResult, FixResult, MoveResult, Outline
    from vault_tools.edits.relinking import Site
    from vault_tools.markdown.note import Note

CONFIGURATION_FILES = (SETTINGS_FILE, APP_SETTINGS, TEMPLATE_SETTINGS)


class Workspace:
    def __init__(
        self,
        path: str | os.PathLike[str] | None = None,
        *,
        clock: Clock = system_clock,
        use_cache: bool = True,
        scope: Scope | None = None,
        progress: Progress | None = None,
        on_bad_settings: Callable[[SettingsError], None] | None = None,
    ) -> None:
        """With `on_bad_settings`, the last good settings stay in force after a bad edit."""
        self.store = Store(default_root() if path is None else path, self._guard if scope else None)
        self.root: Path = self.store.root
        self.clock = clock
        self.scope = scope
        self.use_cache = use_cache
        self._progress = progress
        self._on_bad_settings = on_bad_settings
        self._configured: tuple[list[bytes], Settings, Policy] | None = None

    def __fspath__(self) -> str:
        return str(self.root)

    @property
    def plugins(self) -> Registry:
        return installed_plugins()

    @property
    def settings(self) -> Settings:
        """As the file is now."""
        return self._configuration()[1]

    @property
    def policy(self) -> Policy:
        return self._configuration()[2]

    @cached_property
    def _index(self) -> Index:
        return Index(self.root, use_cache=self.use_cache)

    def operations(self) -> "list[tuple[Operation, Callable[..., Any]]]":
        """Each operation that the scope allows, with its function for one new connection."""
        from vault_tools.vault.tools import bound_operations

        read_only = self.scope is not None and self.scope.writable == ()
        offered = [o for o in self.plugins.operations.values() if not (o.writes and read_only)]
        return list(bound_operations(self, offered))

    def tools(self) -> list[Callable[..., Any]]:
        """What the MCP server offers, as typed and documented functions within this scope."""
        from vault_tools.vault.tools import validated

        return [validated(function) for _, function in self.operations()]

    def require_folder(self) -> None:
        if not os.path.isdir(self.root):
            raise VaultError(
                f"there is no vault at {self.root}; name an existing folder, "
                "or make one with `vault-tools init`"
            )

    def snapshot(self) -> Snapshot:
        """The whole vault as it is now, whatever the scope."""
        self.require_folder()
        return self._index.refresh(self.policy.catalog.view, self._progress)

    def shown_snapshot(self) -> Snapshot:
        """What a scope hides does not exist here, so no message or hint can draw on it."""
        snapshot = self.snapshot()
        return (
            snapshot.restricted(lambda path: self.shows(snapshot, path)) if self.scope else snapshot
        )

    def shows(self, snapshot: Snapshot, path: str) -> bool:
        """Whether results may mention this file."""
        if self.scope is None:
            return True
        if not self.scope.shows(path) or path in snapshot.outside or self._names_others(path):
            return False
        # A symlink can give another user's note a second name.
        try:
            return not os.path.islink(f"{self.root}/{path}") or bool(self.store.real_path(path))
        except VaultError:
            return False

    def files(self, glob: str = "**") -> list[str]:
        """The paths that fit a glob, in which `*` stays in one folder and `**` does not."""
        snapshot, fits = self.snapshot(), typed_glob(glob)
        return [path for path in snapshot.files if fits(path) and self.shows(snapshot, path)]

    def locate(self, snapshot: Snapshot, address: str | os.PathLike[str]) -> Address:
        return locate(snapshot, address, lambda path: self.shows(snapshot, path))

    def _guard(self, path: str, writing: bool) -> None:
        assert self.scope is not None
        self.scope.guard(path, writing)
        if self._names_others(path):
            raise VaultError("that note is out of bounds: it reports on every user's notes")

    def _names_others(self, path: str) -> bool:
        for_one_user = self.scope is not None and self.scope.user is not None
        return for_one_user and is_note(path) and is_health_report(f"{self.root}/{path}")

    def _configuration(self) -> tuple[list[bytes], Settings, Policy]:
        last = self._configured
        try:
            sources = [self._read_configuration(name) for name in CONFIGURATION_FILES]
            if last and last[0] == sources:
                return last
            settings = parse_settings(sources[0], self.plugins)
        except SettingsError as error:
            if last is None or self._on_bad_settings is None:
                raise
            self._on_bad_settings(error)
            return last
        self._configured = sources, settings, _policy(settings, self.plugins, sources)
        return self._configured

    def _read_configuration(self, name: str) -> bytes:
        try:
            return read_bytes(self.root / name)
        except (FileNotFoundError, NotADirectoryError):
            return b""
        except OSError as error:
            raise SettingsError(f"cannot read {name}: {os_reason(error)}") from error


def _policy(settings: Settings, plugins: Registry, sources: list[bytes]) -> Policy:
    # Addresses of functions differ from run to run, and say nothing about behaviour.
    identity = re.sub(r" at 0x\w+", "", ascii((sources, plugins.plugins)))
    return Policy(
        rules=plugins.rules,
        severities=settings.severity,
        catalog=Catalog((*settings.types, *plugins.doc_types.values())),
        directives=plugins.directives,
        is_exempt=exemption_test(settings.ignore, *sources[1:]),
        fingerprint=digest_of(identity.encode()),
    )


class Checking(Workspace):
    @cached_property
    def _checker(self) -> Checker:
        # A scope's findings are not the whole vault's, so they stay out of the shared cache.
        return Checker(None if self.scope else self._index.cache)

    def check(self, paths: Iterable[PathLike] | PathLike = ()) -> Report:
        """Findings for the whole vault, or for the files and folders in `paths`."""
        self.plugins.require_complete()
        snapshot = self.shown_snapshot()
        given = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
        return self._checker.check(snapshot, self.policy, self._within(given))

    def links(self, note: PathLike | None = None) -> list[LinkRow]:
        """The internal links of one note or of all, in document order."""
        snapshot = self.shown_snapshot()
        sources = list(snapshot.digests) if note is None else [self.locate(snapshot, note).path]
        return links.link_rows(snapshot, sources)

    def backlinks(self, address: PathLike) -> list[Backlink]:
        """The links to `Note`, `Note#Heading` or `Note#^id`."""
        snapshot = self.shown_snapshot()
        target = self.locate(snapshot, address)
        return links.backlinks(snapshot, self.store, target)

    def orphans(self) -> list[str]:
        """Notes and attachments that no other file links to."""
        return links.orphans(self.shown_snapshot(), self.policy)

    def deadends(self) -> list[str]:
        """Notes with no link that reaches another file."""
        return links.deadends(self.shown_snapshot(), self.policy)

    def graph(self) -> "networkx.MultiDiGraph[str]":
        """Files as nodes, and one edge for each link that reaches a file."""
        from vault_tools.retrieval.links import link_graph

        return link_graph(self.shown_snapshot(), self.policy.catalog)

    def _within(self, given: list[PathLike]) -> Callable[[str], bool]:
        prefixes = []
        for path in given:
            if os.path.realpath(self.root / path) == str(self.root):
                return lambda path: True
            inside = inside_path(self.root, path)
            # Refused before it is looked for, so that the error does not tell whether it exists.
            if self.scope and not self.scope.shows(self.store.real_path(inside) + "/"):
                raise NotFoundError(f"{os.fspath(path)} is out of bounds; check another path")
            if not os.path.lexists(self.root / inside):
                raise NotFoundError(f"{os.fspath(path)} does not exist in the vault at {self.root}")
            prefixes.append(fold(inside) + "/")
        starts = tuple(prefixes)
        return lambda path: not starts or (fold(path) + "/").startswith(starts)


class Searching(Workspace):
    def search(
        self,
        query: str,
        *,
        limit: int = 10,
        user: str | None = None,
        keep: Callable[[str], bool] | None = None,
    ) -> list[SearchHit]:
        """The sections that best fit words, "phrases", `tag:`, `path:` and `[property:value]`.

        `user` leaves out other users' folders and the watcher's report, and `keep` the paths for
        which it is false. Both apply before the limit.
        """
        from vault_tools.retrieval.query import parse_query
        from vault_tools.retrieval.search import search

        _require_at_least(1, limit=limit)
        if not isinstance(query, str):
            raise VaultError(f"the query is {query!r:.60}; give text")
        parsed = parse_query(query)
        snapshot, policy = self.snapshot(), self.policy

        def names_every_user(path: str) -> bool:
            note = snapshot.note(path)
            return note is not None and policy.catalog.type_of(path, note) is HEALTH_REPORT

        def wanted(path: str) -> bool:
            return (
                self.shows(snapshot, path)
                and visible_to(path, user)
                and (keep is None or keep(path))
                and self._leads_within_bounds(path, user)
                and (user is None or not names_every_user(path))
            )

        return search(snapshot, policy, parsed, limit=limit, keep=wanted, use_cache=self.use_cache)

    def follow(
        self,
        address: str | os.PathLike[str],
        depth: int = 2,
        budget: int = 8000,
        per_note: int = 2000,
    ) -> Gathered:
        """`Note`, `Note#Heading` or `Note#^id` and what it links to, nearest first.

        `budget` and `per_note` are in estimated tokens.
        """
        from vault_tools.retrieval.follow import Follower

        if not isinstance(address, str | os.PathLike):
            raise VaultError(f"the address is {address!r:.60}; give a note's name or path")
        _require_at_least(0, depth=depth)
        _require_at_least(1, budget=budget, per_note=per_note)
        snapshot = self.snapshot()
        shows = partial(self.shows, snapshot)
        follower = Follower(snapshot, self.store, self.policy.catalog.view, shows)
        return follower.gather(self.locate(snapshot, address), depth, budget, per_note)

    def _leads_within_bounds(self, path: str, user: str | None) -> bool:
        """A symlink can give another user's note a second name."""
        if user is None and self.scope is None:
            return True
        try:
            return visible_to(self.store.real_path(path), user)
        except VaultError:
            return False


def _require_at_least(least: int, **numbers: object) -> None:
    for name, number in numbers.items():
        if not isinstance(number, int) or number < least:
            raise VaultError(f"{name} is {number!r}; give a whole number of {least} or more")


class Creating(Workspace):
    def create_note(self, path: str, text: str) -> str:
        """Write a new note, adding `.md` if need be, and give its path. Never overwrites."""
        from vault_tools.markdown.scanner import parse

        self.require_folder()
        path = inside_path(self.root, path)
        path = path if is_note(path) else path + ".md"
        require_linkable(path)
        note = parse(text)
        refuse_new_errors(
            (), document_findings(path, note, self.policy.catalog.type_of(path, note))
        )

        def plan() -> list[Change]:
            if taken := self.store.names_like(folder_of(path), name_of(path)):
                raise ConflictError(f"{path} already exists as {taken[0]}; choose another name")
            return [new_file(path, text)]

        self.store.real_path(path, writing=True)
        self.store.transact(plan)
        return path

    def new_note(self, doc_type: str, name: str) -> str:
        """Make a valid note of a type, in the type's folder unless `name` has one."""
        from vault_tools.documents.templates import new_note_text

        types = self.policy.catalog.by_name
        if doc_type not in types:
            choices = [name for name, kind in types.items() if not kind.written_by]
            raise VaultError(f'there is no type "{doc_type}"; {choose_from(doc_type, choices)}')
        kind = types[doc_type]
        if kind.written_by:
            raise VaultError(f"notes of type {doc_type} are made by {kind.written_by}; use that")
        title = without_md(name_of(name)).strip()
        if not title:
            raise VaultError("the note needs a name")
        file_name = portable_name(title, max_length=200)
        text = new_note_text(kind, title, self.clock(), keep_title=file_name != title)
        folder = folder_of(name) or kind.folder
        return self.create_note(f"{folder}/{file_name}.md" if folder else f"{file_name}.md", text)


R = TypeVar("R", "EditResult", "FixResult", "MoveResult")

_SCANS = 5


class Editing(Workspace):
    """Each edit is one commit. With `dry_run`, nothing is written and the result has a diff."""

    if TYPE_CHECKING:

        def check(self, paths: Iterable[PathLike] | PathLike = ()) -> Report: ...

    def move(self, old: PathLike, new: PathLike, *, dry_run: bool = False) -> "MoveResult":
        """Move a note, attachment or folder. `new` is from the root; `folder/` means into it."""
        from vault_tools.edits.moves import plan_move

        return self._relink(lambda site: plan_move(site, os.fspath(old), os.fspath(new)), dry_run)

    def rename_heading(
        self, note: PathLike, old: str, new: str, *, dry_run: bool = False
    ) -> "EditResult":
        """Rename a heading, and rewrite the links to it."""
        from vault_tools.edits.renames import plan_heading_rename

        path = self._note_to_edit(note, dry_run)
        return self._relink(lambda site: plan_heading_rename(site, path, old, new), dry_run)

    def rename_block(
        self, note: PathLike, old: str, new: str, *, dry_run: bool = False
    ) -> "EditResult":
        """Rename a block id, and rewrite the links to it."""
        from vault_tools.edits.renames import plan_block_rename

        path = self._note_to_edit(note, dry_run)
        return self._relink(lambda site: plan_block_rename(site, path, old, new), dry_run)

    def fix(
        self, paths: Iterable[PathLike] | PathLike = (), *, dry_run: bool = False
    ) -> "FixResult":
        """Repair the findings that have one right answer, in the whole vault or in `paths`."""
        from vault_tools.edits.fixes import plan_fixes

        given = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
        if not dry_run:
            self.check(given)  # Leaves little for the check that runs under the lock.
        return self._relink(lambda site: plan_fixes(site, self.check(given).findings), dry_run)

    def outline(self, note: PathLike) -> "Outline":
        """A note's headings and block ids, and the digest that edits take."""
        from vault_tools.edits.headings import outline_of
        from vault_tools.markdown.scanner import parse

        file = self.store.read(self._note_path(note))
        return outline_of(file, parse(file.text))

    def append_section(
        self,
        note: PathLike,
        heading: str,
        text: str,
        *,
        digest: str | None = None,
        dry_run: bool = False,
    ) -> "EditResult":
        """Add Markdown at the end of a section."""
        from vault_tools.edits.sections import appended

        return self._revise(note, lambda f, n: appended(f, n, heading, text), digest, dry_run)

    def replace_section(
        self,
        note: PathLike,
        heading: str,
        text: str,
        *,
        digest: str | None = None,
        dry_run: bool = False,
    ) -> "EditResult":
        """Replace what stands under a heading, subsections included."""
        from vault_tools.edits.sections import replaced

        return self._revise(note, lambda f, n: replaced(f, n, heading, text), digest, dry_run)

    def set_property(
        self,
        note: PathLike,
        key: str,
        value: object,
        *,
        digest: str | None = None,
        dry_run: bool = False,
    ) -> "EditResult":
        """Change that key's lines only, or add them at the end of the block."""
        from vault_tools.edits.properties import with_property

        return self._revise(note, lambda f, n: with_property(f, n, key, value), digest, dry_run)

    def remove_property(
        self, note: PathLike, key: str, *, digest: str | None = None, dry_run: bool = False
    ) -> "EditResult":
        """A key that the note lacks changes nothing."""
        from vault_tools.edits.properties import without_property

        return self._revise(note, lambda f, n: without_property(f, n, key), digest, dry_run)

    def recover(self) -> bool:
        """Finish a change that a crash interrupted. True if there was one."""
        self.require_folder()
        with self.store.locked() as recovered:
            return recovered

    def _note_path(self, note: PathLike) -> str:
        self.require_folder()
        path = os.fspath(note)
        # A path from the root needs no index, which keeps an edit cheap in a vault of any size.
        plain = is_note(path) and not (is_hidden(path) or os.path.isabs(path) or "\\" in path)
        allowed = self.scope is None or self.scope.shows(path)
        if not (plain and allowed and os.path.isfile(self.root / path)):
            path, fragment = self.locate(self.snapshot(), note)
            if fragment:
                raise VaultError(f'name the note alone, without "#{fragment}"')
        path = self.store.real_path(path)
        if not is_note(path):
            raise VaultError(f"{path} is not a Markdown note; name one")
        return path

    def _note_to_edit(self, note: PathLike, dry_run: bool) -> str:
        # The interrupted change may be the very move that gives the note its name.
        if not dry_run and os.path.exists(self.root / JOURNAL):
            self.recover()
        return self.store.real_path(self._note_path(note), writing=True)

    def _revise(
        self,
        note: PathLike,
        edit: "Callable[[TextFile, Note], Revision]",
        digest: str | None,
        dry_run: bool,
    ) -> "EditResult":
        from vault_tools.edits.drafts import plan_revision

        path, catalog = self._note_to_edit(note, dry_run), self.policy.catalog
        return self._run(
            lambda: plan_revision(self.store.read(path), edit, digest, catalog), dry_run
        )

    def _relink(self, plan: "Callable[[Site], tuple[Sequence[Step], R]]", dry_run: bool) -> R:
        from vault_tools.edits.relinking import Site, StaleScanError

        def on_fresh_scan() -> tuple[Sequence[Step], R]:
            snapshot = self.snapshot()
            return plan(
                Site(snapshot, self.store, self.policy.catalog, partial(self.shows, snapshot))
            )

        self.require_folder()
        if not dry_run and self._index.is_cold():
            self.snapshot()  # A first scan is too slow to make under the lock.
        for _ in range(_SCANS):
            try:
                return self._run(on_fresh_scan, dry_run)
            except StaleScanError as error:
                reason = str(error)
        raise ConflictError(reason)

    def _run(self, plan: Callable[[], tuple[Sequence[Step], R]], dry_run: bool) -> R:
        if dry_run:
            from vault_tools.storage.diff import unified_diff

            if os.path.exists(self.root / JOURNAL):
                warn("an interrupted change is pending, and a real run would finish it first")
            steps, result = plan()
            return result._replace(diff=unified_diff(self.store, steps))
        return self.store.transact_returning(plan)


_PROPERTY_BYTES = 8192


def has_report_type(text: str) -> bool:
    from vault_tools.markdown.front_matter import load_properties

    return load_properties(text).get(TYPE_PROPERTY) == HEALTH_REPORT.name


def is_health_report(file: str) -> bool:
    """Reads only the head of the file, so that it can be asked of every note."""
    try:
        with open_regular(file) as stream:
            head = stream.read(_PROPERTY_BYTES)
    except OSError:
        return False
    return HEALTH_REPORT.name.encode() in head and has_report_type(head.decode(errors="replace"))


class Vault(Checking, Searching, Creating, Editing):
    """An Obsidian vault. Each call sees the files as they are at that moment.

    Without a path: `VAULT_TOOLS_VAULT`, else the nearest folder upward with `.obsidian` or
    `vault-tools.toml`, else the current folder. Writers take a `Vault` wherever they take a root.
    """


def as_vault(root: str | os.PathLike[str] | None, clock: Clock | None = None) -> Vault:
    """A `Vault` that is passed to a writer keeps its scope, and its clock by default."""
    if not isinstance(root, Vault):
        return Vault(root, clock=clock or system_clock)
    return root if clock is None else Vault(root.root, clock=clock, scope=root.scope)
