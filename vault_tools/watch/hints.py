"""The system's file events, as settled batches of paths that may have changed."""

import errno
import logging
import os
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue

from watchdog import events
from watchdog.observers import Observer
from watchdog.observers.api import BaseObserver

from vault_tools.core.errors import os_reason
from vault_tools.core.paths import folder_of, is_canvas, is_hidden, is_note
from vault_tools.storage.journal import CONFLICTS, JOURNAL
from vault_tools.vault.vault import CONFIGURATION_FILES

# A batch is settled after this much quiet, or this long after it began if writes never pause.
SETTLE_SECONDS = 0.08
_LONGEST_BATCH_SECONDS = 1.0
# On Windows a wait does not end on Ctrl-C.
_LONGEST_WAIT_SECONDS = 0.5

# Stands in a batch when no path is known.
ANYTHING = ""

# Opening and closing are left out, since our own reads would wake us.
_EVENTS: list[type[events.FileSystemEvent]] = [
    events.FileCreatedEvent,
    events.FileModifiedEvent,
    events.FileAttribEvent,
    events.FileMovedEvent,
    events.FileDeletedEvent,
    events.DirCreatedEvent,
    events.DirAttribEvent,
    events.DirMovedEvent,
    events.DirDeletedEvent,
    events.EventsLostEvent,
]
_OTHER_INPUTS = {*CONFIGURATION_FILES, *map(folder_of, CONFIGURATION_FILES), JOURNAL}
_INOTIFY_LOG = "watchdog.observers.inotify"
_LIMITS = {errno.ENOSPC: "max_user_watches", errno.EMFILE: "max_user_instances"}


class Hints(events.FileSystemEventHandler):
    def __init__(self, root: Path) -> None:
        self._root = root
        self._prefix = os.path.join(root, "")
        self._paths: SimpleQueue[str] = SimpleQueue()
        self._observer: BaseObserver | None = None
        self._folder_id: tuple[int, int] | None = None
        self._failure: str | None = None
        self._limit_listener = _LimitListener(self._fail)

    def open(self) -> None:
        logging.getLogger(_INOTIFY_LOG).addHandler(self._limit_listener)
        self._folder_id = _folder_id(self._root)
        self._observer = Observer()
        try:
            self._observer.schedule(self, str(self._root), recursive=True, event_filter=_EVENTS)
            self._observer.start()
        except OSError as error:
            self._fail(error)

    def close(self) -> None:
        observer, self._observer = self._observer, None
        if observer:
            observer.stop()
            if observer.is_alive():
                observer.join()
        logging.getLogger(_INOTIFY_LOG).removeHandler(self._limit_listener)

    def failure(self) -> str | None:
        """Why events no longer cover the vault, if they do not."""
        if self._failure or self._observer is None:
            return self._failure
        alive = all(emitter.is_alive() for emitter in self._observer.emitters)
        if not alive or _folder_id(self._root) != self._folder_id:
            return "the vault's folder was moved, removed or replaced"
        return None

    def wake(self) -> None:
        self._paths.put(ANYTHING)

    def batch(self, timeout: float) -> set[str]:
        """Empty if nothing happened within `timeout`."""
        paths: set[str] = set()
        deadline = time.monotonic() + timeout
        while not paths and (left := deadline - time.monotonic()) > 0:
            with suppress(Empty):
                paths.add(self._paths.get(timeout=min(left, _LONGEST_WAIT_SECONDS)))
        deadline = time.monotonic() + _LONGEST_BATCH_SECONDS
        with suppress(Empty):
            while paths and time.monotonic() < deadline:
                paths.add(self._paths.get(timeout=SETTLE_SECONDS))
        return paths

    def on_any_event(self, event: events.FileSystemEvent) -> None:
        for full in filter(None, (event.src_path, event.dest_path)):
            path = os.fsdecode(full).removeprefix(self._prefix).replace(os.sep, "/")
            if isinstance(event, events.EventsLostEvent) or Path(path) == self._root:
                self.wake()
            elif _matters(path, only_content=isinstance(event, events.FileModifiedEvent)):
                self._paths.put(path)

    def _fail(self, error: OSError) -> None:
        limit = _LIMITS.get(error.errno or 0) if "inotify" in str(error) else None
        way_out = f" (the sysctl fs.inotify.{limit} raises it)" if limit else ""
        self._failure = os_reason(error) + way_out
        self.wake()


class _LimitListener(logging.Handler):
    """Once it is running, watchdog only logs a folder that it could not watch."""

    def __init__(self, fail: Callable[[OSError], None]) -> None:
        super().__init__(logging.WARNING)
        self._fail = fail

    def emit(self, record: logging.LogRecord) -> None:
        for detail in (*(record.args or ()), *(record.exc_info or ())):
            if isinstance(detail, OSError):
                self._fail(detail)


def _matters(path: str, *, only_content: bool) -> bool:
    if path in _OTHER_INPUTS or path.startswith(CONFLICTS):
        return True
    return not is_hidden(path) and (not only_content or is_note(path) or is_canvas(path))


def _folder_id(folder: Path) -> tuple[int, int] | None:
    try:
        status = folder.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino
