"""Steps' outputs, shared by every process that uses one vault."""

import json
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any, NamedTuple

from vault_tools.core.clock import describe_duration
from vault_tools.core.errors import DocumentIOError, warn
from vault_tools.storage.files import digest_of
from vault_tools.storage.state import cache_folder, hold, use_database

_DATABASE_SECONDS = 30.0
# How long to wait for another process's model call before making our own.
_CALL_SECONDS = 900.0
# Of one step and user. Each set of values for its variables has an entry.
_MOST_ENTRIES = 1000
_SCHEMA = """CREATE TABLE IF NOT EXISTS steps (
    template BLOB, step BLOB, content TEXT, created TEXT, ttl INTEGER, template_sha256 TEXT,
    basis TEXT, checksum TEXT, owner TEXT, variant TEXT,
    PRIMARY KEY (template, step, owner, variant))"""
_COLUMNS = "template, step, content, created, ttl, template_sha256, basis, checksum"
_OF_STEP = "template = ? AND step = ? AND owner = ?"
_DROP_OUTDATED = f"""DELETE FROM steps WHERE {_OF_STEP} AND (template_sha256 != ?
    OR (julianday(?) - julianday(created)) * 86400 NOT BETWEEN 0 AND ttl)"""
_DROP_OLDEST = f"""DELETE FROM steps WHERE rowid IN (
    SELECT rowid FROM steps WHERE {_OF_STEP} ORDER BY rowid DESC LIMIT -1 OFFSET ?)"""


class Basis(NamedTuple):
    """Everything that an output came from. All but `model` and `backend` are digests."""

    template: str
    model: str
    variables: dict[str, str]
    inputs: dict[str, str]
    prompt: str
    backend: str

    @property
    def variant(self) -> str:
        return digest_of(json.dumps(self.variables, sort_keys=True).encode())


class Entry(NamedTuple):
    template: str
    step: str
    content: str
    created: datetime
    ttl: timedelta
    basis: Basis

    def miss(self, basis: Basis, ttl: timedelta, now: datetime) -> str | None:
        """Why this cannot be used, if it cannot. It names only what the asker has given."""
        old = self.basis
        if old.template != basis.template:
            return "the template changed"
        for kind, before, after in (
            ("variable", old.variables, basis.variables),
            ("input", old.inputs, basis.inputs),
        ):
            if changed := [name for name in after if before.get(name) != after[name]]:
                return f"the {kind} {changed[0]} changed"
        if old.inputs != basis.inputs:
            return "an input is gone"
        for part in ("model", "backend", "prompt"):
            if getattr(old, part) != getattr(basis, part):
                return f"the {part} changed"
        if now < self.created:
            return "the clock went back"
        if now - self.created >= ttl:
            return f"expired: made {describe_duration(now - self.created)} ago"
        return None


class StepCache:
    """Keeps steps' outputs, each scoped user's apart. With no user, all are listed and removed."""

    def __init__(self, root: Path, user: str | None = None) -> None:
        self._folder = cache_folder(root)
        self._file = self._folder / "steps.sqlite"
        self.owner = "" if user is None else digest_of(_key(user))

    def get(self, template: str, step: str, basis: Basis) -> Entry | None:
        """The entry for these variables, or else the last one made, which explains the miss."""
        query = (
            f"SELECT {_COLUMNS} FROM steps WHERE rowid = (SELECT rowid FROM steps "
            f"WHERE {_OF_STEP} ORDER BY variant = ? DESC, rowid DESC LIMIT 1)"
        )
        keys = _key(template), _key(step), self.owner, basis.variant
        rows = self._execute((query, keys), only_warn=True)
        return _entry(*rows[0]) if rows else None

    def put(self, entry: Entry) -> None:
        """Store an output. It is already paid for, so a cache that fails only warns."""
        template, step, content, created, ttl, basis = entry
        keys, now = (_key(template), _key(step), self.owner), created.isoformat()
        made = *keys[:2], content, now, int(ttl.total_seconds()), basis.template
        known_by = json.dumps(basis[1:]), digest_of(content.encode()), self.owner, basis.variant
        self._execute(
            (_DROP_OUTDATED, (*keys, basis.template, now)),
            ("INSERT OR REPLACE INTO steps VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", made + known_by),
            (_DROP_OLDEST, (*keys, _MOST_ENTRIES)),
            only_warn=True,
        )

    def entries(self) -> list[Entry]:
        query = (
            f"SELECT {_COLUMNS} FROM steps WHERE ? IN ('', owner) "
            "ORDER BY template, CAST(step AS INTEGER), rowid"
        )
        rows = self._execute((query, [self.owner])) if self._file.exists() else []
        return [entry for row in rows if (entry := _entry(*row))]

    def remove(self, template: str) -> None:
        query = "DELETE FROM steps WHERE template = ? AND ? IN ('', owner)"
        self._execute((query, (_key(template), self.owner)))

    @contextmanager
    def making(self, template: str, step: str, basis: Basis) -> Iterator[None]:
        """Held across a model call, so that a second process waits for that call's output."""
        # Lock files are never removed, so entries share 4,096 of them.
        name = digest_of(_key(f"{template}\0{step}\0{self.owner} {basis.variant}"))[:3]
        with ExitStack() as stack:
            # Without the lock, the worst that happens is a second call.
            with suppress(DocumentIOError, OSError):
                stack.enter_context(hold(self._lock_file(f"step-{name}"), _CALL_SECONDS))
            yield

    def _lock_file(self, name: str) -> Path:
        self._folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        return self._folder / f"{name}.lock"

    def _execute(self, *statements: tuple[str, Sequence[object]], only_warn: bool = False) -> Any:
        """Run statements as one transaction, and give the rows of the last."""

        def run(database: sqlite3.Connection) -> list[Any]:
            database.execute(_SCHEMA)
            return [database.execute(*statement).fetchall() for statement in statements][-1]

        try:
            # Two processes that both found it corrupt would each delete the other's new one.
            with hold(self._lock_file("steps"), _DATABASE_SECONDS):
                return use_database(self._file, run, _DATABASE_SECONDS)
        except (OSError, sqlite3.Error, DocumentIOError) as error:
            problem = (
                f"the step cache in {self._folder} cannot be used ({error}); "
                "set VAULT_TOOLS_CACHE to a folder that can be written"
            )
            if not only_warn:
                raise DocumentIOError(problem) from error
            warn(problem)
            return []


def _key(name: str) -> bytes:
    """A name as bytes, since a file's need not be valid Unicode."""
    return name.encode(errors="surrogatepass")


def _entry(*row: Any) -> Entry | None:
    """The entry in a row, or None if SQLite reads it without complaint but it is damaged."""
    template, step, content, created, ttl, template_digest, sources, checksum = row
    with suppress(ValueError, TypeError, AttributeError, OverflowError):
        model, variables, inputs, prompt, backend = json.loads(sources)
        basis = Basis(template_digest, model, dict(variables), dict(inputs), prompt, backend)
        template, step = (key.decode(errors="surrogatepass") for key in (template, step))
        made = datetime.fromisoformat(created).astimezone()
        if digest_of(content.encode()) == checksum:
            return Entry(template, step, content, made, timedelta(seconds=ttl), basis)
    return None
