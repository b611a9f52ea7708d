"""Spreads a big scan, or other work, over every core.

A worker is a fork where that is safe, and otherwise a plain subprocess; `multiprocessing` would
import the caller's main script again. A worker that fails only hands its work back.
"""

import gc
import marshal
import os
import sys
import time
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from threading import Thread
from typing import IO, Any, NamedTuple

from vault_tools.core.lazy import lazily
from vault_tools.index.scans import Job, Scan, ScanCheck, ScanCheckFactory, scan_files

Progress = Callable[[int, int], None]

_BATCH = 32
# Batches that a worker has in hand, so that it never waits for its next one.
_AHEAD = 3
# Starting a worker costs about as much as scanning this many notes, or bytes of long ones.
_JOBS_PER_WORKER, _BYTES_PER_WORKER = 500, 2_000_000
_WORKER = "import sys; sys.path[:] = sys.argv[2:]; import vault_tools.index.workers as w; w.serve()"


class _Worker(NamedTuple):
    orders: IO[bytes]
    results: IO[bytes]
    wait: Callable[[], object]
    briefing: Any = None  # what it must be told first


class _Work:
    """A batch is named by the position of its first job."""

    def __init__(self, root: str, jobs: list[Job], packed: bool) -> None:
        self.packed = packed
        self.root = root
        self.jobs = jobs
        self.batches = range(0, len(jobs), _BATCH)
        self.waiting = deque(self.batches)
        self.results: dict[str, Scan] = {}
        self.check: ScanCheck | None = None
        self.deliver: Callable[[str, Scan], None] | None = None
        self.arrived: deque[str] = deque()  # and not yet delivered

    def take(self) -> int | None:
        try:
            return self.waiting.popleft()
        except IndexError:
            return None

    def scan(self, batch: int, packed: bool) -> list[Scan]:
        return scan_files(self.root, self.jobs[batch : batch + _BATCH], packed, self.check)

    def finish(self, batch: int, scans: Iterable[Scan]) -> None:
        paths = [path for path, _ in self.jobs[batch : batch + _BATCH]]
        self.results.update(dict(zip(paths, scans, strict=True)))
        self.arrived.extend(paths if self.deliver else ())

    def do_here(self, progress: Progress | None) -> None:
        while self.arrived or self.waiting:
            if self.deliver and self.arrived:
                self.deliver(path := self.arrived.popleft(), self.results[path])
                self.results[path] = Scan("", b"", "")
            elif (batch := self.take()) is not None:
                self.finish(batch, self.scan(batch, self.packed))
            if progress:
                progress(len(self.results) - len(self.arrived), len(self.jobs))


def scan_all(
    root: str,
    jobs: list[Job],
    progress: Progress | None,
    *,
    packed: bool,
    checks: ScanCheckFactory | None = None,
    files: Collection[str] = (),
    size: int = 0,
    deliver: Callable[[str, Scan], None] | None = None,
) -> dict[str, Scan]:
    """`deliver` gets each scan in this thread instead, unless there is too little to share."""
    work = _Work(root, jobs, packed)
    work.deliver = deliver
    # Confirming a known digest is far cheaper than parsing.
    load = sum(0.2 if known else 1 for _, known in jobs)
    helpers = min(_cores(), int(max(load / _JOBS_PER_WORKER, size / _BYTES_PER_WORKER))) - 1
    if helpers > 0:
        paths = sorted(files)
        work.check = checks and checks.here(paths)
        briefing = jobs, checks and (checks.target, paths, checks.token)
        start = partial(_fork, work) if _may_fork() else partial(_spawn, root, briefing)
        feeders = []
        with suppress(OSError):
            for _ in range(helpers):
                feeders.append(Thread(target=_feed, args=(work, start())))
        for feeder in feeders:
            feeder.start()
        try:
            work.do_here(progress)
        finally:
            work.waiting.clear()
            for feeder in feeders:
                feeder.join()
        work.waiting.extend(at for at in work.batches if jobs[at][0] not in work.results)
    elif deliver:
        return {}
    work.do_here(progress)
    if progress and jobs:
        progress(len(jobs), len(jobs))
    return work.results


@contextmanager
def meanwhile(work: Callable[[], str]) -> Iterator[Callable[[], str]]:
    """Start work in a fork where that is safe, which saves a quarter of a large page's time.

    Gives a function that waits for the result, or does the work here if no fork has done it.
    """

    def wait() -> str:
        sent = results.read()
        return sent[:-1].decode() if sent.endswith(b"\0") else work()

    (results, to_results), child = _pipe(), 0
    with to_results, suppress(OSError):
        if sys.platform == "linux" and _may_fork() and not (child := os.fork()):
            try:
                results.close()
                to_results.write(work().encode(errors="replace") + b"\0")
                to_results.flush()
            finally:
                os._exit(0)  # Never back into the caller's program.
    try:
        yield wait
    finally:
        results.close()
        if child:
            with suppress(ChildProcessError):  # The caller may have the system reap its children.
                os.waitpid(child, 0)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _may_fork() -> bool:
    """A lock that another thread holds would stay locked in the fork. macOS is never safe."""
    with suppress(OSError):
        return sys.platform == "linux" and len(os.listdir("/proc/self/task")) == 1
    return False


def _fork(work: _Work) -> _Worker:
    assert sys.platform != "win32"
    (orders, to_orders), (results, to_results) = _pipe(), _pipe()
    with orders, to_results:
        if child := os.fork():
            return _Worker(to_orders, results, partial(os.waitpid, child, 0))
        try:
            to_orders.close()
            results.close()
            _answer(orders, to_results, work)
        finally:
            os._exit(0)  # Never back into the caller's program.


def _pipe() -> tuple[IO[bytes], IO[bytes]]:
    reading, writing = os.pipe()
    return open(reading, "rb"), open(writing, "wb")


def _spawn(root: str, briefing: Any) -> _Worker:
    from subprocess import DEVNULL, PIPE, Popen

    if not sys.executable or getattr(sys, "frozen", False):
        raise OSError("there is no Python to start")
    # `-P` and the filter keep the working folder, which may be a stranger's vault, off the path.
    package_parent = os.path.dirname(os.path.dirname(os.path.dirname(__file__)))
    paths = [*(path for path in sys.path if path not in ("", ".", os.getcwd())), package_parent]
    command = [sys.executable, "-P", "-c", _WORKER, root, *paths]
    process = Popen(command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL)
    assert process.stdin and process.stdout
    return _Worker(process.stdin, process.stdout, process.wait, briefing)


def _feed(work: _Work, worker: _Worker) -> None:
    """After the briefing only batch numbers are sent, so a full pipe can never block both ends."""
    sent: deque[int] = deque()
    with suppress(OSError, EOFError, ValueError, TypeError), worker.orders, worker.results:
        if worker.briefing:
            _send(worker.orders, worker.briefing)
        while True:
            while work.waiting and len(work.arrived) > _AHEAD * _BATCH:
                time.sleep(0.01)
            # Towards the end, what it held would be left for it to do alone.
            ahead = min(_AHEAD, 1 + len(work.waiting) // _AHEAD)
            while len(sent) < ahead and (batch := work.take()) is not None:
                sent.append(batch)
                _send(worker.orders, batch)
            if not sent:
                break
            work.finish(sent.popleft(), map(Scan._make, _receive(worker.results)))
    # A process takes a while to give its memory back, and nothing depends on that.
    Thread(target=_reap, args=(worker,)).start()


def _reap(worker: _Worker) -> None:
    with suppress(OSError):
        worker.wait()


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
    jobs, checks = _receive(sys.stdin.buffer)
    work = _Work(sys.argv[1], jobs, packed=True)
    if checks:
        work.check = lazily(checks[0])(work.root, *checks[1:])
    _answer(sys.stdin.buffer, sys.stdout.buffer, work)
    # The parent is waiting, and there is nothing to tidy.
    os._exit(0)


def _answer(orders: IO[bytes], results: IO[bytes], work: _Work) -> None:
    gc.disable()
    with suppress(EOFError):
        while True:
            _send(results, [*map(tuple, work.scan(_receive(orders), packed=True))])
