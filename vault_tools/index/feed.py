"""The system's file events, as the paths that may have changed since they were last asked for."""

import errno
import logging
import os
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from threading import Event, Lock, Thread
from time import monotonic

from watchdog import events
from watchdog.observers import Observer
from watchdog.observers.api import BaseObserver

from vault_tools.core.errors import os_reason, warn
from vault_tools.core.paths import STATE_FOLDER, fold, is_hidden
from vault_tools.storage.walk import is_within

# Opening and reading are left out, since our own reads would wake us.
_EVENTS: list[type[events.FileSystemEvent]] = [
    events.FileCreatedEvent,
    events.FileModifiedEvent,
    events.FileClosedEvent,  # all that a write through a memory map gives
    events.FileAttribEvent,
    events.FileMovedEvent,
    events.FileDeletedEvent,
    events.DirCreatedEvent,
    events.DirAttribEvent,
    events.DirMovedEvent,
    events.DirDeletedEvent,
    events.EventsLostEvent,
]
_CONTENT_EVENTS = (events.FileModifiedEvent, events.FileClosedEvent)
_INOTIFY_LOG = "watchdog.observers.inotify"
_LIMITS = {errno.ENOSPC: "max_user_watches", errno.EMFILE: "max_user_instances"}
# Other machines write to these without a word to this one.
_SHARED_FILE_SYSTEMS = re.compile(
    r"nfs\d?|cifs|smb\w*|9p|drvfs|virtiofs|vboxsf|fuse(\..*)?|ceph|afs|lustre|gpfs|gfs2|ocfs2"
)
_SHORT_NAME = re.compile(r"(^|/)[^/]{1,6}~\d{1,6}(\.[^/.]{1,3})?(/|$)")
_COOKIE_SECONDS = 3.0
_STOP_SECONDS = 3.0
_WINDOWS_BATCH_SECONDS = 0.01
_MOST_TIMEOUTS = 3
# macOS drops events under load, and watchdog does not say so.
_MACOS_WALK_SECONDS = 10.0
# Past this many, a walk is no slower than a look at each.
_MOST_DIRTY = 20_000

# Is given a path, or "" for "anything", and whether only that file's content changed.
Listener = Callable[[str, bool], None]


class Feed(events.FileSystemEventHandler):
    """Events come late but in order. So `dirty` makes a cookie file and waits for its event: by
    then, those of every write that ended earlier have come."""

    def __init__(self, root: Path, *, read_only: bool) -> None:
        self.listener: Listener | None = None
        # Why events have stopped for good, if they have. A listener tells its own user.
        self.failure: str | None = None
        self._root = root
        self._read_only = read_only
        self._prefix = os.path.join(root, "")
        self._observer: BaseObserver | None = None
        self._owner: tuple[int, tuple[int, int] | None] | None = None
        self._limit_listener = _LimitListener(self._fail_with)
        self._lock = Lock()
        self._dirty: set[str] | None = None
        self._watches_in_doubt = False
        self._cookie, self._cookie_seen = "", Event()
        self._timeouts = 0
        self._walked_at = monotonic()
        self._has_warned = False
        self._shared_mount = _shared_mount(root)

    def dirty(self) -> set[str] | None:
        """The files and folders to look at, or None for all. One caller at a time."""
        self._supervise()
        is_synced = self._observer is not None and self._sync()
        with self._lock:
            dirty, self._dirty = self._dirty, set()
        if self._watches_in_doubt or self.failure:
            self._supervise()
            return None
        if sys.platform == "darwin" and monotonic() - self._walked_at > _MACOS_WALK_SECONDS:
            self._walked_at = monotonic()
            return None
        return dirty if is_synced and dirty is not None and _are_plain(dirty) else None

    def distrust(self, reason: str) -> None:
        if not self._has_warned:
            self._has_warned = True
            warn(f"{reason}, so each call walks the vault at {self._root}")

    def close(self) -> None:
        observer, self._observer = self._observer, None
        # The threads of a parent process are not ours to stop.
        if observer and self._owner and self._owner[0] == os.getpid():
            # On Windows, a stop that falls between two of watchdog's reads lasts until the next
            # file event, which may never come.
            stopping = Thread(target=_stop, args=(observer,), daemon=True)
            stopping.start()
            stopping.join(_STOP_SECONDS)
        logging.getLogger(_INOTIFY_LOG).removeHandler(self._limit_listener)

    def _supervise(self) -> None:
        self._require_same_folder()
        owner = os.getpid(), _folder_id(self._root)
        if self.failure:
            return self.close()
        observer = self._observer
        is_alive = observer and all(e.is_alive() for e in (observer, *observer.emitters))
        if is_alive and owner == self._owner and not self._watches_in_doubt:
            return None
        self.close()
        self._owner, self._dirty, self._watches_in_doubt = owner, None, False
        logging.getLogger(_INOTIFY_LOG).addHandler(self._limit_listener)
        self._observer = _new_observer()
        try:
            self._observer.schedule(self, str(self._root), recursive=True, event_filter=_EVENTS)
            self._observer.start()
        except OSError as error:
            self._fail_with(error)
            self.close()
        return None

    def _require_same_folder(self) -> None:
        if self._owner and self._owner[1] != _folder_id(self._root):
            self._fail("the vault's folder was moved, removed or replaced")

    def _sync(self) -> bool:
        if self._shared_mount:
            self.distrust(f"{self._shared_mount} may be changed by other machines")
            return False
        has_state = os.path.isdir(self._root / STATE_FOLDER)
        if self._read_only and not has_state:
            self.distrust(f"a read-only scope writes no cookie file outside {STATE_FOLDER}")
            return False
        # A vault that is only read gains no folder.
        name = f"{STATE_FOLDER}{'/' if has_state else '-'}cookie-{os.urandom(8).hex()}"
        cookie = self._root / name
        with self._lock:
            self._cookie = name
            self._cookie_seen.clear()
        try:
            cookie.touch(exist_ok=False)
        except OSError as error:
            self.distrust(f"no cookie file can be written ({os_reason(error)})")
            return False
        try:
            seen = self._watches_in_doubt or self._cookie_seen.wait(_COOKIE_SECONDS)
        finally:
            with suppress(OSError):
                cookie.unlink()
        self._timeouts = 0 if seen else self._timeouts + 1
        self._watches_in_doubt |= not seen
        if self._timeouts >= _MOST_TIMEOUTS:
            self._fail("file events do not arrive")
        return seen

    def on_any_event(self, event: events.FileSystemEvent) -> None:
        for full in filter(None, (event.src_path, event.dest_path)):
            path = os.fsdecode(full).removeprefix(self._prefix).replace(os.sep, "/")
            if isinstance(event, events.EventsLostEvent) or Path(path) == self._root:
                path = ""
                self._doubt_watches()
                self._require_same_folder()
            elif not is_hidden(path):
                # inotify watches each folder apart. One that is moved or replaced while its
                # events wait their turn can lose its watch in silence, so all are laid anew.
                is_gone = isinstance(event, events.DirMovedEvent | events.DirDeletedEvent)
                if is_gone and sys.platform == "linux":
                    self._doubt_watches()
            with self._lock:
                if path == self._cookie:
                    self._cookie_seen.set()
                elif self._dirty is not None and not is_hidden(path):
                    self._dirty.add(path)
                    if len(self._dirty) > _MOST_DIRTY:
                        self._dirty = None
            if self.listener:
                self.listener(path, isinstance(event, _CONTENT_EVENTS))

    def _doubt_watches(self) -> None:
        self._watches_in_doubt = True
        self._cookie_seen.set()

    def _fail_with(self, error: OSError) -> None:
        limit = _LIMITS.get(error.errno or 0) if "inotify" in str(error) else None
        way_out = f" (the sysctl fs.inotify.{limit} raises it)" if limit else ""
        self._fail(os_reason(error) + way_out)

    def _fail(self, reason: str) -> None:
        if not self.failure:
            self.failure = reason
            self._cookie_seen.set()
            if self.listener:
                self.listener("", False)
            else:
                self.distrust(reason)


class _LimitListener(logging.Handler):
    """Once it is running, watchdog only logs a folder that it could not watch."""

    def __init__(self, fail: Callable[[OSError], None]) -> None:
        super().__init__(logging.WARNING)
        self._fail = fail

    def emit(self, record: logging.LogRecord) -> None:
        for detail in (*(record.args or ()), *(record.exc_info or ())):
            if isinstance(detail, OSError):
                self._fail(detail)


def _new_observer() -> BaseObserver:
    if sys.platform == "win32":
        from watchdog.observers import read_directory_changes, winapi

        # By default it gathers events for a second, which each call would wait for its cookie,
        # and reports our own reads.
        return read_directory_changes.WindowsApiObserver(
            timeout=_WINDOWS_BATCH_SECONDS,
            notify_filter=winapi.WATCHDOG_FILE_NOTIFY_FLAGS
            & ~winapi.FILE_NOTIFY_CHANGE_LAST_ACCESS,
        )
    return Observer()


def _stop(observer: BaseObserver) -> None:
    observer.stop()
    if observer.is_alive():
        observer.join()


def _are_plain(paths: set[str]) -> bool:
    """Where case is ignored, a file answers to its old name too; on Windows, to a short one."""
    has_short_name = sys.platform == "win32" and any(map(_SHORT_NAME.search, paths))
    return not has_short_name and len(set(map(fold, paths))) == len(paths)


def _folder_id(folder: Path) -> tuple[int, int] | None:
    try:
        status = folder.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino


def _shared_mount(root: Path) -> str | None:
    """The network drive that holds the vault or a part of it, if any does."""
    try:
        rows = [line.split() for line in Path("/proc/self/mounts").read_bytes().splitlines()]
    except OSError:
        # Windows resolves a mapped drive to its share, and macOS mounts shares in one place.
        return str(root) if str(root).startswith(("\\\\", "/Volumes/")) else None
    kinds = {
        os.fsdecode(re.sub(rb"\\(\d{3})", lambda m: bytes([int(m[1], 8)]), row[1])): row[2]
        for row in rows
    }
    holder = max((point for point in kinds if is_within(str(root), point)), key=len, default="")
    points = (point for point in kinds if point == holder or is_within(point, str(root)))
    return next((p for p in points if _SHARED_FILE_SYSTEMS.fullmatch(os.fsdecode(kinds[p]))), None)
