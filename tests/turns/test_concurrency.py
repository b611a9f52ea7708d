"""Real processes, threads and kills."""

import os
import random
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support import PROJECT
from tests.turns.records import iteration
from vault_tools import TurnManager, Vault

PRELUDE = """
import os, sys
from vault_tools import TurnManager
turns, name = TurnManager("alice", sys.argv[1]), sys.argv[2]
def result(n):
    claims = [{"claim": "c", "confidence": 1, "source": "s"}]
    return {"iteration": n, "action": name, "reasoning": "r", "claims_extracted": claims}
"""


def start(root, name, code):
    command = [sys.executable, "-c", PRELUDE + code, root, str(name)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stdin=subprocess.PIPE, cwd=PROJECT)


def run_together(root, count, code):
    processes = [start(root, name, code) for name in range(count)]
    outputs = [process.communicate()[0] for process in processes]
    assert [process.returncode for process in processes] == [0] * count
    return b"".join(outputs).split()


def test_four_processes_get_400_distinct_turns(root, turns):
    code = "for n in range(100): print(turns.create_turn(f'{name}-{n}')[0])"
    assert sorted(map(int, run_together(root, 4, code))) == list(range(1, 401))
    assert len({turn["query_preview"] for turn in turns.get_turn_summaries(None)}) == 400
    assert Vault(root).check().findings == []


def test_two_processes_keep_400_iterations(root, context):
    code = "c = turns.get_turn(1)\nfor n in range(200): print(*c.append_section_4(result(n)))"
    assert len(set(run_together(root, 2, code))) == 400
    for name in "01":
        assert [r.iteration for r in context.read(4) if r.action == name] == list(range(200))


def test_threads(root, context):
    with ThreadPoolExecutor(6) as pool:
        ids = list(pool.map(lambda n: context.append_section_4(iteration(n))[0], range(60)))
        numbers = list(pool.map(lambda _: TurnManager("bob", root).create_turn("q")[0], range(30)))
    assert len(set(ids)) == len(context.read(4)) == 60
    assert sorted(numbers) == list(range(1, 31))


# Each writer is forked from one process, to spare fifty start-ups. That also shows that a
# lock which was used before a fork still works after it.
KILLED_WRITERS = """
turns.create_turn("before the forks")
for line in sys.stdin:
    if not os.fork():
        number, context = turns.create_turn("q")
        os.write(1, b"%d %d\\n" % (os.getpid(), number))
        for n in range(10**6):
            context.append_section_4(result(n))
            turns.finalize_turn(number, topic=str(n))
            os.write(1, b"%d\\n" % n)
    os.wait()
    os.write(1, b"dead\\n")
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_fifty_kills_leave_whole_documents(root, turns):
    chance = random.Random(9)
    with start(root, "w", KILLED_WRITERS) as parent:
        for _ in range(50):
            parent.stdin.write(b"\n")
            parent.stdin.flush()
            pid, number = map(int, parent.stdout.readline().split())
            time.sleep(chance.uniform(0, 0.04))
            os.kill(pid, 9)
            acknowledged = len(list(iter(parent.stdout.readline, b"dead\n")))
            written = [result.iteration for result in turns.get_turn(number).read(4)]
            assert written in (list(range(acknowledged)), list(range(acknowledged + 1)))
    Vault(root).recover()
    assert Vault(root).check().findings == []
    assert list(root.rglob("*.tmp")) == []
