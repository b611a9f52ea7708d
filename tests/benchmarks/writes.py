"""Phase writes against a bare write, and lookups among 50,000 turns against 50."""

import itertools
import os
import shutil

from tests.benchmarks.harness import medians, report, scratch
from tests.turns import records
from vault_tools import Memory, TurnManager, WebpageCacheManager

URL = "https://example.org/page"


def bare_write(file, data):
    with open(draft := f"{file}.tmp", "wb") as stream:
        stream.write(data)
        stream.flush()
        os.fsync(stream.fileno())
    os.replace(draft, file)


def many_turns(root, count):
    """Copies of a real turn, each linking to the one before. Every tenth has a page."""
    turns = TurnManager("alice", root)
    turns.create_turn("first")
    _, model = turns.create_turn("Which kiln?")
    model.write_section_0(records.ANALYSIS)
    model.write_section_3(records.PLAN)
    model.append_section_4(records.iteration())
    model.write_section_5(records.SYNTHESIS)
    page = WebpageCacheManager(model.turn_dir).create_cache(URL, "Page")
    text, manifest = model.content, (page / "manifest.json").read_text(encoding="utf-8")
    for number in range(3, count + 1):
        folder = model.turn_dir.with_name(f"turn_{number:06d}")
        folder.mkdir()
        copy = text.replace("turn_000001", f"turn_{number - 1:06d}")
        (folder / "context.md").write_text(copy, encoding="utf-8")
        shutil.copy(model.turn_dir / "metadata.json", folder)
        if number % 10 == 0:
            (cached := folder / "webpage_cache" / "page").mkdir(parents=True)
            (cached / "manifest.json").write_text(manifest.replace(URL, f"{URL}{number}"), "utf-8")
    return root


def phase_writes(folder):
    turns = TurnManager("alice", folder / "phases")
    state = {}

    def typical_turn():
        _, state["turn"] = turns.create_turn("Which kiln?")
        state["turn"].write_section_0(records.ANALYSIS)
        state["turn"].write_section_1(records.REFLECTION)
        state["turn"].write_section_2(records.GATHERED)
        state["turn"].write_section_3(records.PLAN)
        state["turn"].append_section_4(records.iteration())

    def read_back():
        state["bytes"] = state["turn"].context_path.read_bytes()

    def bare():
        bare_write(folder / "bare.md", state["bytes"])

    actions = {"ours": lambda: state["turn"].write_section_5(records.SYNTHESIS), "bare": bare}
    times = medians(actions, rounds=101, before={"ours": typical_turn, "bare": read_back})
    report("one phase write / bare write", times["ours"], times["bare"], 10)

    typical_turn()
    text = state["turn"].content
    head, marker, one = text.partition("### Iteration")
    copies = [(marker + one).replace("claim-001", f"claim-{n:03d}") for n in range(1, 4500)]
    state["turn"].context_path.write_text(head + "\n".join(copies), encoding="utf-8")
    assert state["turn"].context_path.stat().st_size > 1_000_000
    actions["ours"] = lambda: state["turn"].append_section_4(records.iteration())
    times = medians(actions, rounds=41, before={"bare": read_back})
    report("a further append to 1 MB / bare write", times["ours"], times["bare"], 15)


def recording(folder):
    """One exchange, in a short thread and in a long one."""
    numbers = itertools.count()

    def exchange():
        question = f"Which glaze suits pot {next(numbers)}?"
        answer = "A **celadon** does. Fire it slowly, and let the kiln cool overnight. " * 4
        return [{"role": "user", "content": question}, {"role": "assistant", "content": answer}]

    memory, threads = Memory("alice", folder / "recording"), {}
    memory.record([message for _ in range(5000) for message in exchange()], thread="long")

    def begin_short():
        threads["short"] = f"short {next(numbers)}"
        for _ in range(10):
            (threads["address"],) = memory.record(exchange(), thread=threads["short"])

    def read_back():
        threads["bytes"] = (memory.vault_root / threads["address"].partition("#")[0]).read_bytes()

    actions = {
        "short": lambda: memory.record(exchange(), thread=threads["short"]),
        "bare": lambda: bare_write(folder / "bare.md", threads["bytes"]),
        "long": lambda: memory.record(exchange(), thread="long"),
    }
    times = medians(actions, rounds=201, before={"short": begin_short, "bare": read_back})
    report("record of one exchange / bare write", times["short"], times["bare"], 5)
    report("record in a thread of 5,000 / of 10", times["long"], times["short"], 1.5)


def lookups(folder):
    """Each call is made on new objects, as a new request would make it."""
    roots = {count: many_turns(folder / str(count), count) for count in (50, 50_000)}
    last = {count: TurnManager("alice", root).create_turn("q")[1] for count, root in roots.items()}
    misses = itertools.count()
    operations = {
        "get_recent_turns(5)": lambda n: TurnManager("alice", roots[n]).get_recent_turns(5),
        "get_cache, oldest page": lambda n: WebpageCacheManager(last[n].turn_dir).get_cache(URL),
        "get_cache, miss": lambda n: WebpageCacheManager(last[n].turn_dir).get_cache(
            f"{URL}/{next(misses)}"
        ),
        "create_turn": lambda n: TurnManager("alice", roots[n]).create_turn("q"),
    }
    for name, operation in operations.items():
        times = medians({n: lambda n=n, run=operation: run(n) for n in roots}, rounds=41)
        report(f"{name}: 50,000 turns / 50", times[50_000], times[50], 2)


def main():
    with scratch() as folder:
        phase_writes(folder)
        recording(folder)
        lookups(folder)


if __name__ == "__main__":
    main()
