"""`vault-tools watch` in a subprocess, as a program that reads its JSON lines sees it."""

import json
import subprocess
import time
from collections import Counter
from queue import Empty, SimpleQueue
from threading import Thread

from tests.support import COMMAND, run_json

PATIENCE = 60


def eventually(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)


def _key(finding):
    return tuple(finding[name] for name in ("rule", "severity", "path", "message"))


class WatchProcess:
    def __init__(self, root, *options):
        self.root = root
        self.process = subprocess.Popen(
            [COMMAND, "watch", "--vault", str(root), "--format", "json", *options],
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )
        self.seen = []
        self.open_findings = Counter()
        self._lines = SimpleQueue()
        self._reader = Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self):
        for line in self.process.stdout:
            self._lines.put(line)
        self._lines.put(b"")

    def next(self, timeout=PATIENCE):
        try:
            line = self._lines.get(timeout=timeout)
        except Empty:
            raise AssertionError(f"no event; the last were {self.seen[-5:]}") from None
        assert line, self.process.stderr.read().decode()
        event = json.loads(line)
        self.seen.append(event)
        if event["event"] in ("finding", "resolved"):
            self.open_findings[_key(event)] += 1 if event["event"] == "finding" else -1
            assert self.open_findings[_key(event)] >= 0, f"never announced: {event}"
        return event

    def expect(self, event, timeout=PATIENCE, **keys):
        """Skips events until one fits."""
        while True:
            found = self.next(timeout)
            if {"event": event, **keys}.items() <= found.items():
                return found

    def catch_up(self):
        """The events before a fresh broken link is announced and cleared again."""
        start = len(self.seen)
        marker = self.root / "marker.md"
        marker.write_text("[[No such marker]]", "utf-8")
        self.expect("finding", path="marker.md")
        marker.unlink()
        self.expect("resolved", path="marker.md")
        return [event for event in self.seen[start:] if event.get("path") != "marker.md"]

    def require_equal_to_check(self):
        fresh = run_json("check", "--no-cache", "--vault", self.root, code=None)["findings"]
        self.catch_up()
        assert +self.open_findings == Counter(map(_key, fresh))
        return fresh

    def close(self):
        self.process.kill()
        self.process.wait()
        self._reader.join()
        self.process.stdout.close()
        self.process.stderr.close()
