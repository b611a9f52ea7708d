"""CPU time for each call on a live vault, against one a tenth of its size. Linux only.

A time is the mean of several calls after a first, so it includes what threads do between calls.
Each vault is measured in processes of its own, so that neither pays to collect the other's heap.
"""

import argparse
import ctypes
import multiprocessing
import queue
import re
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from tests.benchmarks.harness import report, scratch, settle
from tests.benchmarks.turn_vault import MARKED, RARE, SHARED, TOPICS, USER, turn_vault
from tests.mcp_server.client import connect
from tests.support import write_files
from tests.turns import records
from vault_tools import Asker, Investigation, Memory, Scope, TurnManager, Vault, Watcher

# Each call needs a topic that no earlier call has used, with a user or without.
CALLS = len(TOPICS) // 2 - 1
WRITES = ("create_turn", "write_turn", "edit_section")
UNKNOWN_LINK = "watcher, after a save that names no file"  # its hint compares every name


def cpu_ms(calls, clock=time.process_time):
    """Milliseconds for each named call, which is given its number."""
    times = {}
    for name, call in calls.items():
        call(0)
        start = clock()
        for number in range(1, CALLS + 1):
            call(number)
        times[name] = (clock() - start) * 1000 / CALLS
    return times


def expect(items, count):
    assert len(items) == count, f"{len(items)} matches in place of {count}"


def server_pid():
    """The client does not tell which process it started."""
    lists = Path("/proc/self/task").glob("*/children")
    children = [pid for file in lists for pid in file.read_text().split()]
    (pid,) = (pid for pid in children if b"\0mcp\0" in Path(f"/proc/{pid}/cmdline").read_bytes())
    return int(pid)


def cpu_clock(pid):
    clock = ctypes.c_int()
    assert ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)) == 0
    return lambda: time.clock_gettime(clock.value)


def megabytes(pid, field):
    status = Path(f"/proc/{pid}/status").read_text()
    return int(re.search(rf"{field}:\s*(\d+)", status)[1]) * 1024 / 1e6


def measure_server(root, user):
    first = TurnManager(USER, root).get_next_turn_number()
    record = records.iteration().model_dump(mode="json")

    def after_a_save(call, n):
        write_files(root, {"Scratch.md": f"Draft {n}\n"})
        call(n)

    with connect(root, *(["--user", user] if user else ["--all-users"])) as agent:
        pid = server_pid()
        calls = {
            "search": lambda n: expect(agent("search", query=RARE)["items"], 10),
            "backlinks": lambda n: expect(agent("backlinks", address=SHARED)["items"], MARKED),
            "create_turn": lambda n: agent("create_turn", query="Which kiln?", user=USER),
            "write_turn": lambda n: agent(
                "write_turn", turn=first + n, user=USER, execution=record
            ),
            "edit_section": lambda n: agent(
                "edit_section", note="Log", heading="Entries", text="x"
            ),
        }
        for name in ("search", "backlinks"):
            calls[f"{name}, after a save"] = partial(after_a_save, calls[name])
        times = {f"MCP {name}": ms for name, ms in cpu_ms(calls, cpu_clock(pid)).items()}
        return times, {"resident": megabytes(pid, "VmRSS"), "peak": megabytes(pid, "VmHWM")}


def library_calls(vault, user):
    turns, topics = TurnManager(USER, vault), TOPICS[bool(user) :: 2]
    first = turns.get_next_turn_number()
    memory = Memory(USER, vault)
    asker = Asker(vault, session="measured", user=user)
    investigation = Investigation.create(vault, f"Kilns for {user or 'all'}")
    investigation.add_question("What does it cost?")

    def ask(n):
        answer = asker.ask(f"Sieve {topics[n]}?")
        assert answer.citations and not answer.duplicate_of, answer

    def record_source(n):
        claim = {"statement": f"It costs ${n}", "confidence": "M", "perspective": "maker"}
        investigation.record_source("SQ-1", f"https://maker.example/{n}", "2031", 1, [claim])

    return {
        "create_turn": lambda n: turns.create_turn("Which kiln?"),
        "write_turn": lambda n: turns.require_turn(first + n).append_section_4(records.iteration()),
        "edit_section": lambda n: vault.append_section("Log", "Entries", "x"),
        "write_note, new": lambda n: vault.write_note(f"Made {user} {n}", "a"),
        "read": lambda n: vault.read(f"Made {user} {n}"),
        "replace_text": lambda n: vault.replace_text(f"Made {user} {n}", "a", "b"),
        "delete": lambda n: vault.delete(f"Made {user} {n}"),
        "history": lambda n: vault.history(20),
        "undo": lambda n: vault.undo(),
        "record": lambda n: memory.record([("user", f"Kiln {n}, {user}?"), ("assistant", "No.")]),
        "remember": lambda n: memory.remember(f"Fires at cone {n}", key="cone"),
        "ask": ask,
        "record_source": record_source,
        "find_research, new topic": lambda n: expect(turns.find_research(topics[n]), 1),
    }


def measure_watcher(vault, user):
    events, folder = queue.Queue(), f"Drafts for {user or 'all'}"
    write_files(vault.root, {f"{folder}/Saved.md": ""})

    def save(name, link):
        """Each save breaks a new link, so that a finding tells when it has been dealt with."""
        write_files(vault.root, {f"{folder}/{name}.md": f"[[{link}]]\n"})
        while True:
            event = events.get(timeout=600)
            assert event.event != "notice", event.message
            if event.event == "finding" and link.rpartition("#")[2] in event.finding.message:
                return

    calls = {
        "watcher, after a save": lambda n: save("Saved", f"Log#Saved {n}"),
        UNKNOWN_LINK: lambda n: save("Saved", f"Nowhere {n}"),
        "watcher, after a new file": lambda n: save(f"New {n}", f"Log#New {n}"),
    }
    with Watcher(vault, events.put) as watcher:
        expect(watcher.findings, 0)
        times = cpu_ms(calls)
    for file in (vault.root / folder).iterdir():
        file.unlink()
    return times


def measure_library(root, user):
    with Vault(root, scope=Scope(user=user) if user else None, live=True) as vault:
        return cpu_ms(library_calls(vault, user)) | measure_watcher(vault, user)


def in_new_process(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", nargs=2, type=int, default=(2000, 20_000), metavar="N")
    small, large = sizes = parser.parse_args().turns
    if sys.platform != "linux":
        return print("left out: the server's CPU time and memory are read as only Linux allows")
    with scratch() as folder:
        roots = [turn_vault(folder / str(n) / "vault", size) for n, size in enumerate(sizes)]
        settle()
        # The servers go first: answers link to the shared note, which would add to its backlinks.
        served = {user: [measure_server(root, user) for root in roots] for user in (USER, None)}
        for user, ((few, _), (many, memory)) in served.items():
            few |= in_new_process(measure_library, roots[0], user)
            many |= in_new_process(measure_library, roots[1], user)
            print(f"{'with' if user else 'without'} a user, {large:,} turns / {small:,}")
            for name in many:
                report(name, many[name], few[name], None if name == UNKNOWN_LINK else 1.5, "ms")
            for name in WRITES:
                report(f"MCP {name} / library", many[f"MCP {name}"], many[name], 10, "ms")
            report("server's resident memory / limit", memory["resident"], 300, 1, "MB")
            report("server's peak memory / limit", memory["peak"], 300, unit="MB")
    return None


if __name__ == "__main__":
    main()
