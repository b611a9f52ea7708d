"""Writers, the watcher, `move` and `check` together, with random kills."""

import json
import os
import random
import subprocess
import sys
import time
from collections import Counter

from tests.support import COMMAND, PROJECT
from vault_tools import ResearchManager, TurnManager, Vault

SECONDS = float(os.environ.get("SOAK_SECONDS", "6"))

PRELUDE = """
import itertools, os, sys
from vault_tools import ResearchManager, TurnManager, Vault
vault = Vault(sys.argv[1])
turns = TurnManager("alice", vault)
def acknowledge(*words):
    os.write(1, (" ".join(map(str, words)) + "\\n").encode())
for n in itertools.count():
    token = f"t{os.getpid()}x{n}"
"""
WORKERS = {
    "turns": """
    number, turn = turns.create_turn(token)
    acknowledge("turn", number, token)
    turn.append_section_4({"iteration": 1, "action": token, "reasoning": ""})
    acknowledge("iteration", number, token)
""",
    "facts": """
    ResearchManager(turns.get_turn(1).turn_dir).append_evergreen(token)
    acknowledge("fact", 1, token)
""",
    "edits": """
    vault.append_section("Log 0.md", "Log", f"- {token}")
    acknowledge("line", 0, token)
""",
    "moves": """
    vault.recover()
    (old,) = vault.files("gear/*.md")
    vault.move(old, f"gear/{token}.md")
""",
    "checks": """
    vault.check()
""",
}


def test_no_acknowledged_write_is_lost(make_vault, tmp_path):
    logs = {f"Log {n}.md": "[[Kiln#Care]] [k](gear/Kiln.md)\n\n## Log\n" for n in range(12)}
    root = make_vault({**logs, "gear/Kiln.md": "# Care\n"})
    turns = TurnManager("alice", root)
    research = ResearchManager(turns.create_turn("q")[1].turn_dir)
    research.create("q", "alice", 1, "topic", "intent")
    chance, events = random.Random(10), tmp_path / "events"

    with open(tmp_path / "acknowledged", "ab") as log, open(events, "wb") as event_log:

        def start(name):
            command = [sys.executable, "-c", PRELUDE + WORKERS[name], root]
            return subprocess.Popen(command, stdout=log, cwd=PROJECT)

        def kill(name):
            assert running[name].poll() is None, f"{name} failed by itself"
            running[name].kill()
            running[name].wait()

        watcher = subprocess.Popen(
            [COMMAND, "watch", "--format", "json"], stdout=event_log, cwd=root
        )
        running = {name: start(name) for name in WORKERS}
        try:
            deadline = time.monotonic() + SECONDS
            while time.monotonic() < deadline or not os.fstat(log.fileno()).st_size:
                time.sleep(chance.uniform(0.1, 1.2))
                name = chance.choice(list(WORKERS))
                kill(name)
                running[name] = start(name)
            for name in running:
                kill(name)
            Vault(root).recover()
            for _ in range(300):
                counts = Counter(
                    json.loads(line)["event"] for line in events.read_bytes().splitlines()
                )
                if counts["ready"] and counts["finding"] == counts["resolved"]:
                    break
                time.sleep(0.1)
            assert counts["finding"] == counts["resolved"] and watcher.poll() is None
        finally:
            for process in (watcher, *running.values()):
                process.kill()
                process.wait()

    assert Vault(root).check().findings == [] and list(root.rglob(".*.tmp*")) == []
    facts = {fact.text for fact in research.read().evergreen}
    lines = set((root / "Log 0.md").read_text(encoding="utf-8").split())
    is_there = {
        "turn": lambda n, token: turns.get_turn(n).original_query == token,
        "iteration": lambda n, token: turns.get_turn(n).read(4)[0].action == token,
        "fact": lambda n, token: token in facts,
        "line": lambda n, token: token in lines,
    }
    written = [line.split() for line in (tmp_path / "acknowledged").read_text("utf-8").splitlines()]
    assert [row for row in written if not is_there[row[0]](int(row[1]), row[2])] == []
    print(Counter(row[0] for row in written))
