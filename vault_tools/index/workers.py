"""Spreads a big scan over every core.

Workers are plain subprocesses. `multiprocessing` would either fork, or import the caller's main
script again. A worker that fails only hands its work back.
"""

import gc
import marshal
import os
import sys
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from importlib import import_module
from threading import Thread
from typing import IO, TYPE_CHECKING, Any

from vault_tools.index.scans import Job, Judge, Judging, Scan, scan_files

if TYPE_CHECKING:
    from subprocess import Popen

Progress = Callable[[int, int], None]

_BATCH = 32
# Batches that a worker has in hand, so that it never waits for its next one.
_AHEAD = 3
# Starting a worker costs about as much as scanning this many notes.
_JOBS_PER_WORKER = 500
_WORKER = "import sys; sys.path[:] = sys.argv[2:]; import vault_tools.index.workers as w; w.serve()"


class _Work:
    """A batch is named by the position of its first job."""

    def __init__(self, root: str, jobs: list[Job], packed: bool) -> None:
        self.packed = packed
        self.root = root
        self.jobs = jobs
        self.waiting = deque(range(0, len(jobs), _BATCH))
        self.results: dict[str, Scan] = {}
        self.judge: Judge | None = None
        self.judging: tuple[str, list[str], str] | None = None  # for the workers

    def take(self) -> int | None:
        try:
            return self.waiting.popleft()
        except IndexError:
            return None

    def finish(self, batch: int, scans: Iterable[Scan]) -> None:
        paths = (path for path, _ in self.jobs[batch : batch + _BATCH])
        self.results.update(dict(zip(paths, scans, strict=True)))

    def do_here(self, progress: Progress | None) -> None:
        while (batch := self.take()) is not None:
            jobs = self.jobs[batch : batch + _BATCH]
            self.finish(batch, scan_files(self.root, jobs, self.packed, self.judge))
            if progress:
                progress(len(self.results), len(self.jobs))


def scan_all(
    root: str,
    jobs: list[Job],
    progress: Progress | None,
    *,
    packed: bool,
    judging: Judging | None = None,
    files: Collection[str] = (),
) -> dict[str, Scan]:
    work = _Work(root, jobs, packed)
    # Confirming a known digest is far cheaper than parsing.
    load = sum(0.2 if known else 1 for _, known in jobs)
    helpers = min(_cores(), int(load // _JOBS_PER_WORKER)) - 1
    if helpers > 0 and sys.executable and not getattr(sys, "frozen", False):
        feeders = [Thread(target=_feed, args=(work, w)) for w in _start(root, helpers)]
        paths = sorted(files)
        work.judging = judging and (judging.target, paths, judging.token)
        for feeder in feeders:
            feeder.start()
        try:
            work.judge = judging and judging.here(paths)
            work.do_here(progress)
        finally:
            work.waiting.clear()
            for feeder in feeders:
                feeder.join()
        work.waiting.extend(
            n for n in range(0, len(jobs), _BATCH) if jobs[n][0] not in work.results
        )
    work.do_here(progress)
    if progress and jobs:
        progress(len(jobs), len(jobs))
    return work.results


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _start(root: str, count: int) -> "Iterator[Popen[bytes]]":
    from subprocess import DEVNULL, PIPE, Popen

    # `-P` and the filter keep the working folder, which may be a stranger's vault, off the path.
    package_parent = os.path.dirname(os.path.dirname(os.path.dirname(__file__)))
    with suppress(OSError):
        paths = [*(path for path in sys.path if path not in ("", ".", os.getcwd())), package_parent]
        command = [sys.executable, "-P", "-c", _WORKER, root, *paths]
        for _ in range(count):
            yield Popen(command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL)


def _feed(work: _Work, worker: "Popen[bytes]") -> None:
    """After the job list only batch numbers are sent, so a full pipe can never block both ends."""
    sent: deque[int] = deque()
    with suppress(OSError, EOFError, ValueError, TypeError), worker:
        assert worker.stdin and worker.stdout
        _send(worker.stdin, (work.jobs, work.judging))
        while True:
            while len(sent) < _AHEAD and (batch := work.take()) is not None:
                sent.append(batch)
                _send(worker.stdin, batch)
            if not sent:
                return
            work.finish(sent.popleft(), [Scan(*scan) for scan in _receive(worker.stdout)])


def _send(stream: IO[bytes], value: Any) -> None:
    data = marshal.dumps(value)
    stream.write(len(data).to_bytes(8) + data)
    stream.flush()


def _receive(stream: IO[bytes]) -> Any:
    size = int.from_bytes(stream.read(8))
    if size > 2**40:
        raise ValueError("the worker printed something else")
    return marshal.loads(stream.read(size))


def serve() -> None:
    gc.disable()
    jobs, judging = _receive(sys.stdin.buffer)
    judge = None
    if judging:
        module, _, name = judging[0].partition(":")
        judge = getattr(import_module(module), name)(sys.argv[1], *judging[1:])
    with suppress(EOFError):
        while True:
            batch = _receive(sys.stdin.buffer)
            scans = scan_files(sys.argv[1], jobs[batch : batch + _BATCH], True, judge)
            _send(sys.stdout.buffer, [tuple(scan) for scan in scans])
    # The parent is waiting, and there is nothing to tidy.
    os._exit(0)
