"""The half of `Vault` that writes nothing: opening it, and every question.

The parsers and watchdog are imported where they are used: a warm check needs neither.
"""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from vault_tools.checks.engine import Checker, Report, vault_findings
from vault_tools.checks.rule import EXCLUDED, Policy
from vault_tools.checks.unchanged import last_report_or
from vault_tools.core.clock import Clock, system_clock
from vault_tools.core.errors import NotFoundError, SettingsError, VaultError
from vault_tools.core.paths import (
    Audience,
    PathLike,
    fold,
    inside_path,
    is_hidden,
    is_note,
    typed_glob,
)
from vault_tools.index.index import Index, Survey
from vault_tools.index.view import View
from vault_tools.index.workers import Progress
from vault_tools.markdown.note import Note
from vault_tools.retrieval import links
from vault_tools.retrieval.hits import Gathered, SearchHit
from vault_tools.retrieval.links import Backlink, LinkRow
from vault_tools.storage.store import Store
from vault_tools.vault.plugins import Registry, installed_plugins
from vault_tools.vault.scope import Scope, guard_of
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
    from vault_tools.edits import records
    from vault_tools.index.text import Indexing
    from vault_tools.retrieval.content import Content


class ReadableVault:
    """A vault's files, index and settings, and the questions that they answer. See `Vault`."""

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
        self._is_read_only = scope is not None and scope.writable == ()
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
            checks = None if self.scope else scan_check_factory(self.index, policy)
            self.index.refresh(policy.catalog, self._progress, checks, survey)
            view = self._view_of(self.index)
            yield view, view.table(Checker, policy)

    # Reading.

    def read(self, address: PathLike) -> "Content":
        """The text of a file, `Note#Heading` or `Note#^id`, with the digest that edits take."""
        from vault_tools.retrieval.content import find_file, read_content

        self.require_folder()
        found = find_file(self.store, address, lambda: self.view(names_only=True))
        return read_content(self.store, found)

    def properties(self, note: PathLike) -> dict[str, Any]:
        """A note's properties by name. Dates are text, as in YAML 1.2."""
        from vault_tools.markdown.property_edits import properties_of

        file = self.store.read(self._note_path(note))
        return properties_of(file.text, file.path)

    def outline(self, note: PathLike) -> "records.Outline":
        """A note's headings and block ids, and the digest that edits take."""
        from vault_tools.edits.headings import outline_of

        return outline_of(self.store.read(self._note_path(note)))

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

        require_at_least(1, limit=limit)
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
        require_at_least(0, depth=depth)
        require_at_least(1, budget=budget, per_note=per_note)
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

        require_at_least(0, limit=0 if limit is None else limit)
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

    def _note_path(self, note: PathLike) -> str:
        self.require_folder()
        path, scope = os.fspath(note), self.scope
        # A path from the root needs no index, which keeps an edit cheap in a vault of any size.
        plain = is_note(path) and not (is_hidden(path) or os.path.isabs(path) or "\\" in path)
        allowed = scope is None or scope.shows(path)
        if not (plain and allowed and os.path.isfile(self.root / path)):
            path, fragment = self.view().locate(note)
            if fragment:
                raise VaultError(f'name the note alone, without "#{fragment}"')
        path = self.store.real_path(path)
        if not is_note(path):
            raise VaultError(f"{path} is not a Markdown note; name one")
        return path


def require_at_least(least: int, **numbers: object) -> None:
    for name, number in numbers.items():
        if not isinstance(number, int) or number < least:
            raise VaultError(f"{name} is {number!r}; give a whole number of {least} or more")
