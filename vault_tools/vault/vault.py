"""The public entry to a vault.

The planners, the parsers and watchdog are imported where they are used: a warm check needs none.
"""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar

from vault_tools.checks.engine import Checker, Report, vault_findings
from vault_tools.checks.rule import EXCLUDED, Policy
from vault_tools.checks.unchanged import last_report_or
from vault_tools.core.clock import Clock, system_clock
from vault_tools.core.errors import NotFoundError, SettingsError, VaultError
from vault_tools.core.paths import Audience, PathLike, fold, inside_path, typed_glob
from vault_tools.documents.doctype import DocType
from vault_tools.index.index import Index, Survey
from vault_tools.index.view import View
from vault_tools.index.workers import Progress
from vault_tools.markdown.note import Note
from vault_tools.retrieval import links
from vault_tools.retrieval.hits import Gathered, SearchHit
from vault_tools.retrieval.links import Backlink, LinkRow
from vault_tools.storage.store import Store
from vault_tools.vault.plugins import Operation, Registry, installed_plugins
from vault_tools.vault.scope import Scope, guard_of, writing_property_types
from vault_tools.vault.settings import (
    ROWS_WORKER,
    Configuration,
    Settings,
    default_root,
    scan_check_factory,
)

if TYPE_CHECKING:
    import networkx

    from vault_tools.bases.results import QueryResult
    from vault_tools.documents.document import Document
    from vault_tools.documents.edit import Edit
    from vault_tools.edits import records
    from vault_tools.edits.editor import Editor
    from vault_tools.index.text import Indexing
    from vault_tools.retrieval.content import Content

T = TypeVar("T")


class Vault:
    """An Obsidian vault, to read, search, check and edit. Each call sees the files as they are.

    Name a note by its path, or by a name that only one file has. Each edit is one commit, which
    `undo` takes back. With `dry_run`, an edit writes nothing and its result has a `diff`. Given the
    `digest` from `read` or `outline`, it raises `ConflictError` if the note has changed since.
    """

    def __init__(
        self,
        path: str | os.PathLike[str] | None = None,
        *,
        clock: Clock = system_clock,
        use_cache: bool = True,
        scope: Scope | None = None,
        progress: Progress | None = None,
        on_bad_settings: Callable[[SettingsError], None] | None = None,
        live: bool = False,
    ) -> None:
        """Open the vault at `path`. Nothing is read until it is needed.

        The default is `VAULT_TOOLS_VAULT`, else the nearest folder upward with `.obsidian` or
        `vault-tools.toml`, else the current folder. `scope` limits what may be read and written. A
        `live` vault follows file events instead of walking the folder at each call; close it.
        `progress(done, total)` is called during a scan. If the settings become invalid,
        `on_bad_settings` gets the error, and the last good ones stay in force.
        """
        root = os.path.realpath(default_root() if path is None else path)
        self.root = Path(root)
        self.store = Store(root, guard_of(scope, root) if scope else None)
        self.store.recover_more = lambda root: installed_plugins().recover(root)
        self.store.catch_up = lambda root: installed_plugins().catch_up(root)
        self.clock = clock
        self.scope = scope
        self.use_cache = use_cache
        self._progress = progress
        self._model = os.environ.get("VAULT_TOOLS_EMBEDDINGS", "").strip()
        self._configuration = Configuration(self.root, on_bad_settings)
        self._scans: dict[str, Note] = {}
        self.index = Index(self.root, use_cache=use_cache)
        if live:
            from vault_tools.index.feed import Feed

            self.index.feed = Feed(self.root, read_only=self._is_read_only)

    def __fspath__(self) -> str:
        return str(self.root)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Stop following file events. Later calls still work, and walk the vault."""
        self.index.close()

    @property
    def live(self) -> bool:
        """Whether the vault follows file events."""
        return self.index.feed is not None

    @property
    def plugins(self) -> Registry:
        """All that the installed plugins add."""
        return installed_plugins()

    @property
    def settings(self) -> Settings:
        """The contents of `vault-tools.toml` now. `.table(name, model)` gives a plugin's part."""
        return self._configuration()[0]

    @property
    def policy(self) -> Policy:
        """The rules, note types and exemptions that the present settings give."""
        return self._configuration()[1]

    @property
    def indexing(self) -> "Indexing":
        """How text is indexed for search. Only the environment names a model, never the vault."""
        from vault_tools.index.text import Indexing

        settings, policy = self._configuration()
        return Indexing(
            policy.fingerprint, settings.language, self._model, self._progress, ROWS_WORKER
        )

    def require_folder(self) -> None:
        """Raise `VaultError` unless the vault's folder exists."""
        if not os.path.isdir(self.root):
            raise VaultError(
                f"there is no vault at {self.root}; name an existing folder, "
                "or make one with `vault-tools init`"
            )

    # What features build on.

    def view(self, *, names_only: bool = False) -> View:
        """Bring the index up to date, and give a `View` of the files that the scope shows.

        `names_only` is quicker, and serves a caller that needs paths but no notes.
        """
        self.require_folder()
        index = self.index
        # Only its scan tells the watcher's report, which a user must not even see listed.
        if names_only and not (self.live or (self.scope and self.scope.user is not None)):
            index = Index(self.root, use_cache=False, scans=False)
            index.refresh(index.catalog)
        else:
            with index.lock:
                index.refresh(self.policy.catalog, self._progress)
        return self._view_of(index)

    def _view_of(self, index: Index) -> View:
        return View(index, Audience(self.scope.user) if self.scope else None)

    @contextmanager
    def reading(self) -> Iterator[View]:
        """Hold a `View` that no other thread changes meanwhile. Do not write while holding it."""
        with self.index.lock:
            yield self.view()

    @contextmanager
    def checking(self, survey: Survey | None = None) -> Iterator[tuple[View, Checker]]:
        """Hold a view as `reading` does, together with the checker that has its findings."""
        self.plugins.require_complete()
        self.require_folder()
        with self.index.lock:
            policy = self.policy
            checks = None if self.scope else scan_check_factory(self.root, policy)
            self.index.refresh(policy.catalog, self._progress, checks, survey)
            view = self._view_of(self.index)
            yield view, view.table(Checker, policy)

    def document(self, path: str, doc_type: DocType) -> "Document | None":
        """Read the note at `path` as this type, without the index. None if it is absent."""
        return self._editor.new_edit().open_optional(path, doc_type)

    def edit(
        self,
        plan: "Callable[[Edit], T]",
        label: str,
        *,
        recorded: bool = True,
        keep_links: bool = False,
        routine: bool = True,
    ) -> T:
        """Run `plan(edit)` under the vault's lock, commit its drafts as one, and give its result.

        If a person saves one of the files in between, `plan` is run again. `label` names the change
        in the history, unless it is not `recorded`. A `routine` change is undone only by its id.
        `keep_links` spells out the links that a new note would otherwise capture.
        """
        editor = self._editor
        plan = editor.keeping_links(plan) if keep_links else plan
        return editor.commit(plan, label, recorded=recorded, routine=routine)

    def operations(
        self, sets: Iterable[str] | str | None = None, *, all_users: bool = False
    ) -> list[tuple[Operation, Callable[..., Any]]]:
        """Like `tools`, but each function is unvalidated and paired with its `Operation`."""
        from vault_tools.vault.tools import bound_operations

        chosen = self.plugins.operations_in(sets)
        offered = [each for each in chosen if not (each.writes and self._is_read_only)]
        return list(bound_operations(self, offered, all_users))

    # Reading.

    def tools(
        self, sets: Iterable[str] | str | None = None, *, all_users: bool = False
    ) -> list[Callable[..., Any]]:
        """The MCP server's tools as typed, documented functions, bound to this vault's scope.

        `sets` chooses them as `mcp --tools` does, and `all_users` is `mcp --all-users`.
        """
        from vault_tools.vault.tools import validated

        return [validated(function) for _, function in self.operations(sets, all_users=all_users)]

    def read(self, address: PathLike) -> "Content":
        """The text of a file, `Note#Heading` or `Note#^id`, with the digest that edits take."""
        from vault_tools.retrieval.content import find_file, read_content

        self.require_folder()
        found = find_file(self.store, address, lambda: self.view(names_only=True))
        return read_content(self.store, found)

    def properties(self, note: PathLike) -> dict[str, Any]:
        """A note's properties by name. Dates are text, as in YAML 1.2."""
        from vault_tools.markdown.property_edits import properties_of

        file = self.store.read(self._editor.note_path(note))
        return properties_of(file.text, file.path)

    def files(self, glob: str = "**") -> list[str]:
        """The paths that fit a glob, in which `*` stays in one folder and `**` does not."""
        return [*filter(typed_glob(glob), self.view().files)]

    def check(self, paths: Iterable[PathLike] | PathLike = (), since: str | None = None) -> Report:
        """Find broken links and invalid notes, in the whole vault or in the given files and
        folders.

        `since` names a git commit, and leaves out the findings that it had too. Templates are
        checked only where a path names them or their folder.
        """
        given = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
        self.plugins.require_complete()
        self.require_folder()
        is_first = not (self.live or self.index.generation)
        if not is_first or since is not None or self.scope or self._within(given):
            return self._check(given, since)[0]
        with self.index.lock:
            return last_report_or(partial(self._check, [], None), self.index, self.policy)

    def _check(
        self, given: list[PathLike], since: str | None = None, survey: Survey | None = None
    ) -> tuple[Report, Policy | None]:
        with self.checking(survey) as (view, checker):
            wanted = self._within(given)
            named = [inside_path(self.root, path) for path in given] if wanted else []
            policy = checker.policy.checking_templates(named)
            report = checker.report(view, wanted, policy)
            found = report.findings + vault_findings(view, checker.policy, wanted)
            if since is not None:
                from vault_tools.checks.since import new_since

                found = new_since(since, found, view, checker, policy, self._view_of)
            return report.narrowed(found), checker.policy if checker.is_lasting else None

    def links(self, note: PathLike | None = None) -> list[LinkRow]:
        """The internal links of one note or of all, in document order."""
        with self.reading() as view:
            return links.link_rows(view, view.files if note is None else [view.locate(note).path])

    def backlinks(self, address: PathLike) -> list[Backlink]:
        """The links to `Note`, `Note#Heading` or `Note#^id`."""
        with self.reading() as view:
            return links.backlinks(view, self.store, view.locate(address))

    def orphans(self) -> list[str]:
        """Notes and attachments that no other file links to."""
        with self.reading() as view:
            return links.orphans(view, self.policy)

    def deadends(self) -> list[str]:
        """Notes with no link that reaches another file."""
        with self.reading() as view:
            return links.deadends(view, self.policy)

    def graph(self) -> "networkx.MultiDiGraph[str]":
        """Files as nodes, and one edge for each link that reaches a file."""
        with self.reading() as view:
            return links.link_graph(view)

    def search(
        self,
        query: str,
        *,
        limit: int = 10,
        user: str | None = None,
        keep: Callable[[str], bool] | None = None,
        syntax: str = "plain",
        include_excluded: bool = False,
    ) -> list[SearchHit]:
        """Find the sections that best fit words, "phrases", `tag:`, `path:` and `[name:value]`.

        `user` leaves out other users' folders and the watcher's report, and `keep` the paths for
        which it is false. Both apply before the limit. With `syntax="obsidian"`, the query is read
        as the app reads it. Obsidian's excluded files are left out unless asked for.
        """
        from vault_tools.retrieval.query import parse_query
        from vault_tools.retrieval.search import search, search_files

        _require_at_least(1, limit=limit)
        if not isinstance(query, str):
            raise VaultError(f"the query is {query!r:.60}; give text")
        if syntax not in ("plain", "obsidian"):
            raise VaultError(f"the syntax is {syntax!r:.60}; choose from obsidian, plain")
        is_excluded = None if include_excluded else self.policy.exemptions.get(EXCLUDED)

        def wanted(path: str) -> bool:
            return not (is_excluded and is_excluded(path)) and (keep is None or keep(path))

        with self.reading() as view:
            view = view if user is None else view.narrowed(Audience(user))
            indexing, now = self.indexing, self.clock()
            if syntax == "obsidian":
                return search_files(view, indexing, query, now, limit=limit, keep=wanted)
            parsed = parse_query(query, indexing.language)
            found = search(view, indexing, parsed, now, limit=limit, keep=wanted)
        return [hit for hit, _ in found]

    def follow(
        self,
        address: str | os.PathLike[str],
        depth: int = 2,
        budget: int = 8000,
        per_note: int = 2000,
    ) -> Gathered:
        """Gather the text of `Note`, `Note#Heading` or `Note#^id` and of what it links to.

        Nearest comes first, up to `depth` links away. `budget` and `per_note` are estimated tokens.
        """
        from vault_tools.retrieval.follow import Follower

        if not isinstance(address, str | os.PathLike):
            raise VaultError(f"the address is {address!r:.60}; give a note's name or path")
        _require_at_least(0, depth=depth)
        _require_at_least(1, budget=budget, per_note=per_note)
        with self.reading() as view:
            return Follower(view, self.store).gather(view.locate(address), depth, budget, per_note)

    def query(
        self,
        base: PathLike | None = None,
        *,
        where: Iterable[str] | str = (),
        select: Iterable[str] | str = (),
        sort: Iterable[str] | str = (),
        group_by: str | None = None,
        limit: int | None = None,
        this: PathLike | None = None,
    ) -> "QueryResult":
        """Run a Bases query: `Name.base#View`, a note's `base` block, or else one over all notes.

        `where` narrows the view, and the other expressions replace what it says. A `sort` or
        `group_by` may end in `:desc`. `this` is the note that the base is seen from.
        """
        from vault_tools.bases.query import Request, expressions, run_query

        _require_at_least(0, limit=0 if limit is None else limit)
        where, select, sort = map(expressions, (where, select, sort))
        with self.reading() as view:
            seen_from = None if this is None else view.locate(this).path
            request = Request(where, select, sort, expressions(group_by), limit, seen_from)
            return run_query(view, self.clock(), base, request)

    def tag_counts(self) -> "list[records.TagCount]":
        """Each tag with its counts, the commonest first."""
        from vault_tools.edits.vocabulary import count_tags

        with self.reading() as view:
            return count_tags(view)

    def property_counts(self) -> "list[records.PropertyCount]":
        """Each property's name with its count and the types of its values, the commonest first."""
        from vault_tools.edits.vocabulary import count_properties

        with self.reading() as view:
            return count_properties(view, self.policy.is_exempt)

    # Writing.

    def create_note(self, path: str, text: str) -> str:
        """Write a new note, adding `.md` if need be, and give its path. Never overwrites."""
        return self._editor.create(path, text).path

    def new_note(self, doc_type: str, name: str) -> str:
        """Make a valid note of a type, in the type's folder unless `name` has one."""
        from vault_tools.documents.templates import typed_note

        return self.create_note(*typed_note(self.policy.catalog, doc_type, name, self.clock()))

    def move(self, old: PathLike, new: PathLike, *, dry_run: bool = False) -> "records.MoveResult":
        """Move a note, attachment or folder. `new` is from the root; `folder/` means into it."""
        return self._editor.move(os.fspath(old), os.fspath(new), dry_run)

    def rename_heading(
        self, note: PathLike, old: str, new: str, *, dry_run: bool = False
    ) -> "records.EditResult":
        """Rename a heading, and rewrite the links to it. `old` may be `Parent#Heading`."""
        from vault_tools.edits.renames import plan_heading_rename

        path = self._editor.note_to_edit(note, dry_run)
        plan = partial(plan_heading_rename, path=path, old=old, new=new)
        return self._editor.relink(plan, "rename heading", dry_run)

    def rename_block(
        self, note: PathLike, old: str, new: str, *, dry_run: bool = False
    ) -> "records.EditResult":
        """Rename a block id, and rewrite the links to it."""
        from vault_tools.edits.renames import plan_block_rename

        path = self._editor.note_to_edit(note, dry_run)
        plan = partial(plan_block_rename, path=path, old=old, new=new)
        return self._editor.relink(plan, "rename block", dry_run)

    def rename_tag(self, old: str, new: str, *, dry_run: bool = False) -> "records.RenameResult":
        """Rename a tag and those under it, and list what still has the old name."""
        from vault_tools.edits.vocabulary import plan_tag_rename

        plan = partial(plan_tag_rename, old=old, new=new)
        return self._editor.relink(plan, "rename tag", dry_run)

    def rename_property(
        self, old: str, new: str, *, dry_run: bool = False
    ) -> "records.RenameResult":
        """Rename a key in notes, bases and `types.json`. Refused if a note has both names."""
        from vault_tools.edits.vocabulary import plan_property_rename

        plan = partial(plan_property_rename, old=old, new=new)
        with writing_property_types():
            return self._editor.relink(plan, "rename property", dry_run)

    def fix(
        self,
        paths: Iterable[PathLike] | PathLike = (),
        *,
        dry_run: bool = False,
        only: Iterable[str] | str = (),
    ) -> "records.FixResult":
        """Repair the broken links that have one right answer, in the whole vault or in `paths`.

        `only` limits the repairs to some reasons, such as "git" for git's renames.
        """
        from vault_tools.checks.evidence import GitEvidence
        from vault_tools.edits.fixes import chosen_reasons, plan_fixes

        reasons, policy = chosen_reasons(only), self.policy
        given = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
        # Git is asked now, and little is left for the check that runs under the lock.
        evidence = GitEvidence(self._view_of(self.index), self._check(given)[0].findings)
        return self._editor.relink(
            lambda context: plan_fixes(
                context, self.check(given).findings, evidence, policy, reasons
            ),
            "fix",
            dry_run,
        )

    def outline(self, note: PathLike) -> "records.Outline":
        """A note's headings and block ids, and the digest that edits take."""
        from vault_tools.edits.headings import outline_of
        from vault_tools.markdown.scanner import parse

        file = self.store.read(self._editor.note_path(note))
        return outline_of(file, parse(file.text))

    def append_section(
        self,
        note: PathLike,
        heading: str,
        text: str,
        *,
        digest: str | None = None,
        dry_run: bool = False,
        above_subsections: bool = False,
    ) -> "records.EditResult":
        """Add Markdown at the end of a section: after its subsections, unless `above_subsections`.

        `heading` is its text, or `Parent#Heading` or `line:7` if several have that text.
        """
        from vault_tools.edits.sections import appended

        options = heading, text, self._editor.linked_fragments, above_subsections
        return self._editor.revise(
            note, lambda f, n: appended(f, n, *options), "append to section", digest, dry_run
        )

    def replace_section(
        self,
        note: PathLike,
        heading: str,
        text: str,
        *,
        digest: str | None = None,
        dry_run: bool = False,
    ) -> "records.EditResult":
        """Replace what stands under a heading, subsections included, with Markdown."""
        from vault_tools.edits.sections import replaced

        change = partial(replaced, heading=heading, body=text, linked=self._editor.linked_fragments)
        return self._editor.revise(note, change, "replace section", digest, dry_run)

    def set_property(
        self,
        note: PathLike,
        key: str,
        value: object,
        *,
        digest: str | None = None,
        dry_run: bool = False,
        as_text: bool = False,
    ) -> "records.EditResult":
        """Set one property of a note, and leave every other line as it is.

        Text is converted to the type that the property already has, unless `as_text`.
        """
        from vault_tools.edits.properties import with_property

        change = partial(with_property, key=key, value=value, root=self.root, as_text=as_text)
        return self._editor.revise(note, change, "set property", digest, dry_run)

    def remove_property(
        self, note: PathLike, key: str, *, digest: str | None = None, dry_run: bool = False
    ) -> "records.EditResult":
        """Remove one property from a note. If the note lacks it, nothing changes."""
        from vault_tools.edits.properties import without_property

        change = partial(without_property, key=key)
        return self._editor.revise(note, change, "remove property", digest, dry_run)

    def write_note(
        self, path: PathLike, text: str, *, digest: str | None = None, dry_run: bool = False
    ) -> "records.WriteResult":
        """Replace a whole note, or create it if no note has that name."""
        return self._written(lambda: self._editor.write(path, text, digest, dry_run), dry_run)

    def replace_text(
        self,
        note: PathLike,
        old: str,
        new: str,
        *,
        digest: str | None = None,
        dry_run: bool = False,
    ) -> "records.WriteResult":
        """Replace the one exact match of `old` in a note. None, or several, is an error."""
        from vault_tools.edits.text import with_replacement

        change = partial(with_replacement, old=old, new=new)
        revise = partial(self._editor.revise, note, change, "replace text", digest, dry_run)
        return self._written(revise, dry_run)

    def insert_text(
        self,
        note: PathLike,
        line: int | str,
        text: str,
        *,
        digest: str | None = None,
        dry_run: bool = False,
    ) -> "records.WriteResult":
        """Insert whole lines so that they start at `line`: a number, "start" (of the body) or
        "end".
        """
        from vault_tools.edits.text import with_insertion

        change = partial(with_insertion, line=line, addition=text)
        revise = partial(self._editor.revise, note, change, "insert text", digest, dry_run)
        return self._written(revise, dry_run)

    def delete(
        self,
        path: PathLike,
        force: bool = False,
        *,
        digest: str | None = None,
        dry_run: bool = False,
    ) -> "records.DeleteResult":
        """Move a file or folder under `.trash/`. While anything links to it, that needs `force`."""
        from vault_tools.vault.receipts import with_findings

        delete = partial(self._editor.delete, path, force, digest, dry_run)
        return with_findings(self, delete, dry_run)

    def history(self, limit: int | None = None) -> "list[records.HistoryEntry]":
        """The changes that have not been undone, newest first."""
        if limit is not None:
            _require_at_least(1, limit=limit)
        with writing_property_types():
            return self._editor.history(limit)

    def undo(self, change: str | None = None, *, dry_run: bool = False) -> "records.UndoResult":
        """Take back the latest edit that still stands, or the change with that id."""
        from vault_tools.vault.receipts import with_findings

        with writing_property_types():
            return with_findings(self, lambda: self._editor.undo(change, dry_run), dry_run)

    def resolve(self, *, dry_run: bool = False) -> "records.ResolveResult":
        """Merge git's conflicts and sync services' conflict copies, in notes that programs write.

        Both sides are kept, but for what either forgot. What it cannot mend is in `unresolved`.
        """
        from vault_tools.edits.resolving import resolve

        return resolve(self._editor, self.plugins.catch_up, dry_run)

    def recover(self) -> bool:
        """Finish a change that a crash interrupted. True if there was one."""
        self.require_folder()
        with self.store.locked() as recovered:
            return recovered

    def _written(
        self, change: "Callable[[], records.EditResult]", dry_run: bool
    ) -> "records.WriteResult":
        from vault_tools.edits.records import WriteResult
        from vault_tools.vault.receipts import with_findings

        def write() -> WriteResult:
            path, changed, _, digest, diff = change()
            return WriteResult(path, changed, digest, [], 0, diff)

        return with_findings(self, write, dry_run)

    @property
    def _is_read_only(self) -> bool:
        return self.scope is not None and self.scope.writable == ()

    def _within(self, given: list[PathLike]) -> Callable[[str], bool] | None:
        """None stands for the whole vault."""
        prefixes = []
        for path in given:
            if os.path.realpath(self.root / path) == str(self.root):
                return None
            inside = inside_path(self.root, path)
            # Refused before it is looked for, so that the error does not tell whether it exists.
            if self.scope and not self.scope.shows(self.store.real_path(inside) + "/"):
                raise NotFoundError(f"{os.fspath(path)} is out of bounds; check another path")
            if not os.path.lexists(self.root / inside):
                raise NotFoundError(f"{os.fspath(path)} does not exist in the vault at {self.root}")
            prefixes.append(fold(inside) + "/")
        starts = tuple(prefixes)
        return (lambda path: (fold(path) + "/").startswith(starts)) if starts else None

    @property
    def _editor(self) -> "Editor":
        from vault_tools.edits.editor import Editor

        return Editor(self, self._scans)


def as_vault(root: str | os.PathLike[str] | None, clock: Clock | None = None) -> Vault:
    """The `Vault` for a path. A given `Vault` keeps its scope, index and, by default, clock."""
    if not isinstance(root, Vault):
        return Vault(root, clock=clock or system_clock)
    if clock is not None:
        from copy import copy

        root = copy(root)
        root.clock = clock
    return root


def _require_at_least(least: int, **numbers: object) -> None:
    for name, number in numbers.items():
        if not isinstance(number, int) or number < least:
            raise VaultError(f"{name} is {number!r}; give a whole number of {least} or more")
