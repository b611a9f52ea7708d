"""Spreads a big scan over every core.

Workers are plain subprocesses. `multiprocessing` would either fork, or import the caller's main
script again. A worker that fails only hands its work back.
"""

import gc
import marshal
import os
import sys
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import IO, Any

from vault_tools.index.entries import Job, Scan, scan_files

Progress = Callable[[int, int], None]

_BATCH = 64
# Starting a worker costs about as much as scanning this many notes.
_JOBS_PER_WORKER = 500
_WORKER = "import sys; sys.path[:] = sys.argv[2:]; import vault_tools.index.workers as w; w.serve()"


def scan_all(root: str, jobs: list[Job], progress: Progress | None) -> dict[str, Scan]:
    batches = deque(jobs[start : start + _BATCH] for start in range(0, len(jobs), _BATCH))
    results: dict[str, Scan] = {}

    def work() -> None:
        while batch := _take(batches):
            results.update(zip((path for path, _ in batch), scan_files(root, batch), strict=True))
            if progress:
                progress(len(results), len(jobs))

    # Confirming a known digest is far cheaper than parsing.
    load = sum(0.2 if known else 1 for _, known in jobs)
    helpers = min(_cores(), int(load // _JOBS_PER_WORKER)) - 1
    if helpers > 0 and sys.executable and not getattr(sys, "frozen", False):
        from threading import Thread

        feeders = [Thread(target=_feed, args=(root, batches, results)) for _ in range(helpers)]
        for feeder in feeders:
            feeder.start()
        try:
            work()
        except BaseException:
            batches.clear()
            raise
        finally:
            for feeder in feeders:
                feeder.join()
    work()
    if progress and jobs:
        progress(len(jobs), len(jobs))
    return results


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _take(batches: deque[list[Job]]) -> list[Job]:
    try:
        return batches.popleft()
    except IndexError:
        return []


def _feed(root: str, batches: deque[list[Job]], results: dict[str, Scan]) -> None:
    from subprocess import DEVNULL, PIPE, Popen

    # `-P` and the filter keep the working folder, which may be a stranger's vault, off the path.
    package_parent = os.path.dirname(os.path.dirname(os.path.dirname(__file__)))
    paths = [*(path for path in sys.path if path not in ("", ".", os.getcwd())), package_parent]
    command = [sys.executable, "-P", "-c", _WORKER, root, *paths]
    sent: deque[list[Job]] = deque()
    with (
        suppress(OSError, EOFError, ValueError),
        Popen(command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL) as worker,
    ):
        assert worker.stdin and worker.stdout
        _receive(worker.stdout)
        while batch := _take(batches):
            sent.append(batch)
            _send(worker.stdin, batch)
            scans = map(Scan._make, _receive(worker.stdout))
            results.update(zip((path for path, _ in sent.popleft()), scans, strict=True))
    batches.extend(sent)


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
    _send(sys.stdout.buffer, "ready")
    while True:
        try:
            batch = _receive(sys.stdin.buffer)
        except EOFError:
            os._exit(0)
        _send(sys.stdout.buffer, [tuple(scan) for scan in scan_files(sys.argv[1], batch)])
