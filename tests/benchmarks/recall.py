"""Recall@10 on two public sets beside plain BM25, what `high` is worth, and what recall costs.

`python -m tests.benchmarks.recall [quality ask speed facts]`; docs/recall.md has the method. It
uses the model that VAULT_TOOLS_EMBEDDINGS names, if any.
"""

import json
import lzma
import os
import shutil
import sqlite3
import sys
from collections import defaultdict
from datetime import datetime, timedelta
from itertools import count, groupby, islice
from pathlib import Path
from statistics import mean
from typing import NamedTuple

from tests.benchmarks.harness import command, medians, report, scratch, seconds, settle
from tests.support import COMMAND, write_files
from vault_tools import Asker, Memory, Vault
from vault_tools.index.terms import fts_string
from vault_tools.retrieval.query import plain_query

DATA_VARIABLE = "VAULT_TOOLS_TEST_CONVERSATIONS"
USER = "user"
DOCUMENTS = f"users/{USER}/Documents/"
TURNS = int(os.environ.get("TURNS", 20_000))


class Person(NamedTuple):
    turns: list  # of a time, a thread, the texts, and the ids that evidence names
    notes: dict
    questions: list  # of a text, a category, the evidence, and when it is asked


def data_sets():
    """The people of each set in the files that the variable names, or in that folder."""
    if not os.environ.get(DATA_VARIABLE):
        sys.exit(f"set {DATA_VARIABLE} to the data; docs/recall.md has its form")
    found = {}
    for place in map(Path, os.environ[DATA_VARIABLE].split(os.pathsep)):
        for file in sorted(place.glob("*.json*")) if place.is_dir() else [place]:
            data = file.read_bytes()
            data = json.loads(lzma.decompress(data) if file.suffix == ".xz" else data)
            if "people" in data:
                found["RHELM"] = [*map(_with_assistant, data["people"])]
            elif "conversations" in data:
                found["LoCoMo"] = [*map(_two_friends, data["conversations"])]
    return found


def _with_assistant(person):
    turns = [
        (datetime.fromisoformat(t["at"]), t["at"][:10], [t["user"], t["assistant"]], [t["id"]])
        for t in person["turns"]
    ]
    questions = [
        (q["question"], q["type"], q["evidence"], datetime.fromisoformat(f"{q['asked']}T20:00"))
        for q in person["questions"]
    ]
    return Person(turns, person["notes"], questions)


def _two_friends(conversation):
    questions = [
        (q["question"], q["category"], q["evidence"], datetime.now())
        for q in conversation["questions"]
        if q["evidence"] and q["category"] != "adversarial"
    ]
    return Person([*turns_of(conversation)], {}, questions)


def turns_of(conversation):
    """Each two utterances of a session: their time, thread, texts and ids."""
    for session in conversation["sessions"]:
        for start in range(0, len(session["utterances"]), 2):
            pair = session["utterances"][start : start + 2]
            texts = [
                f"{u['speaker']}: {u['text']}"
                + (f" [photo: {u['caption']}]" if u.get("caption") else "")
                for u in pair
            ]
            yield datetime.fromisoformat(session["date"]), None, texts, [u["id"] for u in pair]


def messages(texts):
    return [{"role": r, "content": t} for r, t in zip(("user", "assistant"), texts, strict=False)]


def recorded(person, root):
    """Make the person's vault. Gives the address of each id of evidence."""
    memory, addresses = Memory(USER, root), {name: DOCUMENTS + name for name in person.notes}
    for at, thread, texts, ids in person.turns:
        addresses |= dict.fromkeys(ids, memory.record(messages(texts), at=at, thread=thread)[0])
    write_files(root, {DOCUMENTS + name: text for name, text in person.notes.items()})
    return addresses


def plain_bm25(texts, file=":memory:"):
    """A function from a question to the positions of ten texts: one ranked FTS5 query."""
    database = sqlite3.connect(file)
    database.execute("CREATE VIRTUAL TABLE turns USING fts5(text, tokenize='porter unicode61')")
    with database:
        database.executemany("INSERT INTO turns (rowid, text) VALUES (?, ?)", enumerate(texts))
    query = "SELECT rowid FROM turns WHERE turns MATCH ? ORDER BY rank LIMIT 10"

    def ranked(text):
        words = " OR ".join(map(fts_string, plain_query(text).words))
        return [position for (position,) in database.execute(query, (words,))]

    return ranked


def recall_at_ten(person, root, addresses=None):
    """For each question: its category, and the share of its evidence that BM25 and we find."""
    addresses, now = addresses or recorded(person, root), [None]
    listed = [(addresses[ids[0]], "\n".join(texts)) for *_, texts, ids in person.turns]
    listed += [(addresses[name], text) for name, text in person.notes.items()]
    bm25 = plain_bm25(text for _, text in listed)
    with Vault(root, live=True, clock=lambda: now[0]) as vault:
        memory = Memory(USER, vault)
        for text, category, evidence, now[0] in person.questions:
            ours = [h.address if h.kind == "turn" else h.path for h in memory.recall(text)]
            found = [listed[position][0] for position in bm25(text)], ours
            yield category, [mean(addresses.get(e) in each for e in evidence) for each in found]


def quality(folder):
    print(f"model: {os.environ.get('VAULT_TOOLS_EMBEDDINGS') or 'none'}")
    for name, people in data_sets().items():
        by_category, by_person = defaultdict(list), defaultdict(list)
        for number, person in enumerate(people, 1):
            for category, shares in recall_at_ten(person, folder / f"{name}{number}"):
                by_category[category].append(shares)
                by_person[f"vault {number}"].append(shares)
        everything = [shares for rows in by_category.values() for shares in rows]
        print(f"{name + ', recall@10':<20}{'questions':>10}{'BM25':>8}{'recall':>8}")
        for label, rows in (*by_person.items(), *sorted(by_category.items()), ("all", everything)):
            means = "".join(f"{100 * mean(column):>8.1f}" for column in zip(*rows, strict=True))
            print(f"{label:<20}{len(rows):>10}{means}", flush=True)


def ask(folder):
    right, asked = [], 0
    for number, person in enumerate(data_sets()["LoCoMo"]):
        addresses = recorded(person, root := folder / f"ask{number}")
        with Vault(root, live=True) as vault:
            asker = Asker(vault, user=USER)
            for text, _, evidence, _ in person.questions:
                answer, asked = asker.ask(text), asked + 1
                if answer.confidence == "high":
                    cited = {f"{each.path}#{each.fragment}" for each in answer.citations}
                    right.append(any(addresses[each] in cited for each in evidence))
    print(f"ask: {len(right) / asked:.1%} are high, and {mean(right):.1%} of those cite evidence")


def many_turns(people):
    """`TURNS` exchanges of one user: everyone's again and again, each a year earlier."""
    laps = enumerate(person for _ in count() for person in people)
    turns = ((at - timedelta(365 * n), texts) for n, each in laps for at, _, texts, _ in each.turns)
    return [*islice(turns, TURNS)]


def speed(folder):
    people, root = data_sets()["RHELM"], Path(os.environ.get("LARGE_VAULT") or folder / "large")
    turns = many_turns(people)
    if not root.exists():
        memory = Memory(USER, root, redact=False)
        for _, sitting in groupby(turns, lambda turn: turn[0].date()):
            times, texts = zip(*sitting, strict=True)
            memory.record([m for each in texts for m in messages(each)], at=times[0])
    questions = [text for each in people for text, *_ in each.questions][::10]
    texts, bare = ["\n".join(texts) for _, texts in turns], []
    settle()

    def recall(question):
        return command(COMMAND, "memory", "recall", "--user", USER, question, cwd=root, codes=(0,))

    def fill():
        bare.append(plain_bm25(texts, folder / f"bare{len(bare)}.sqlite"))

    def drop_caches():
        shutil.rmtree(os.environ["VAULT_TOOLS_CACHE"], ignore_errors=True)

    times = medians({"first": recall("kiln"), "fill": fill}, 1, {"first": drop_caches})
    has_model = os.environ.get("VAULT_TOOLS_EMBEDDINGS")
    report("first index / filling a bare FTS5 table", *times.values(), None if has_model else 8)
    times = [
        (seconds(recall(text)), seconds(command(COMMAND, "--help"))) for text in questions[::4]
    ]
    ours, base = map(mean, zip(*times, strict=True))
    report("`memory recall` / `--help`", ours, base, None if has_model else 5)
    with Vault(root, live=True) as vault:
        memory = Memory(USER, vault)
        memory.recall("kiln")
        times = [
            (seconds(lambda t=text: memory.recall(t)), seconds(lambda t=text: bare[0](t)))
            for text in questions
        ]
    ours, base = (1000 * mean(column) for column in zip(*times, strict=True))
    report("live recall / bare FTS5 query", ours, base, None if has_model else 3, "ms")


def facts(folder):
    def remember_and_recall(size):
        lines = (
            f"- Pot {n} has glaze {n} ^fact-{n:03d}\n  - **Key:** pot {n}\n" for n in range(size)
        )
        text = "---\ndoc_type: facts\n---\n\n# Facts\n\n" + "".join(lines)
        root = write_files(folder / f"facts{size}", {f"users/{USER}/facts.md": text})
        with Vault(root, live=True) as vault:
            memory, numbers = Memory(USER, vault), count()

            def action():
                memory.remember(f"The kiln is at step {next(numbers)}", key="kiln")
                assert memory.recall("kiln")

            action()
            return 1000 * medians({size: action}, 9)[size]

    report(
        "remember and recall: 3,000 facts / 300", *map(remember_and_recall, (3000, 300)), unit="ms"
    )


if __name__ == "__main__":
    parts = {"quality": quality, "speed": speed, "ask": ask, "facts": facts}
    with scratch() as scratch_folder:
        for part in sys.argv[1:] or ["quality"]:
            parts[part](scratch_folder)
