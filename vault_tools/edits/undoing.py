"""Lists the changes that a scope may know of, and chooses the one to take back."""

from collections.abc import Iterator

from vault_tools.core.errors import ConflictError, NotFoundError, VaultError
from vault_tools.edits.records import HistoryEntry
from vault_tools.storage.changes import is_trashed
from vault_tools.storage.history import Record
from vault_tools.storage.store import Store


def entry_of(record: Record) -> HistoryEntry:
    time, user, routine = record.origin
    files = [path for path in record.paths if not is_trashed(path)]
    return HistoryEntry(record.id, time, record.label, files, user, routine)


def records_by(
    store: Store, user: str | None, *, writing: bool, routine: bool = True
) -> Iterator[Record]:
    """For a scope: that user's changes of which every file is in bounds."""
    for record in store.history.records(routine=routine):
        if record.origin.user == user:
            try:
                for path in entry_of(record).files:
                    store.real_path(path, writing=writing)
            except VaultError:
                continue
            yield record


def choose(store: Store, records: Iterator[Record], wanted: str | None) -> Record:
    record = next((r for r in records if wanted in (None, r.id)), None)
    if record is None:
        raise NotFoundError(
            f'there is no change "{wanted:.40}" to undo: it was undone already, is too old, or is '
            "not yours; the history lists those that can be"
            if wanted
            else "there is no edit left to undo; a pipeline's write is undone by its id"
        )
    added = store.moved_by(record.renames).keys() - {*record.moved.values()}
    obstacle = store.history.obstacle(record) or (added and "a file was added to its folder since")
    if obstacle:
        raise ConflictError(
            f"the change {record.id} ({record.label}) was not undone, as {obstacle}; undo the "
            "later change first if it is in the history, or make the edit by hand"
        )
    return record
