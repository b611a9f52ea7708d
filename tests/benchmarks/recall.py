"""Recall@10 on long conversations beside plain BM25, what `high` is worth, and what recall costs.

`python -m tests.benchmarks.recall [quality ask speed]`; docs/recall.md has the method. It uses the
model that VAULT_TOOLS_EMBEDDINGS names, if any.
"""

import json
import lzma
import os
import re
import sqlite3
import sys
from collections import defaultdict
from datetime import datetime, timedelta
from pathlib import Path
from statistics import mean

from tests.benchmarks.harness import report, scratch, seconds, settle
from tests.support import read_files, write_files
from vault_tools import Asker, Memory, Vault
from vault_tools.index.terms import fts_string
from vault_tools.retrieval.query import plain_query

DATA_VARIABLE = "VAULT_TOOLS_TEST_CONVERSATIONS"
USER = "user"
TURNS = int(os.environ.get("TURNS", 20_000))


def conversations():
    if not os.environ.get(DATA_VARIABLE):
        sys.exit(f"set {DATA_VARIABLE} to a file of conversations; docs/recall.md has its form")
    file = Path(os.environ[DATA_VARIABLE])
    data = file.read_bytes()
    return json.loads(lzma.decompress(data) if file.suffix == ".xz" else data)["conversations"]


def turns_of(conversation):
    """Each two utterances of a session: their time, texts and ids."""
    for session in conversation["sessions"]:
        for start in range(0, len(session["utterances"]), 2):
            pair = session["utterances"][start : start + 2]
            texts = [
                f"{u['speaker']}: {u['text']}"
                + (f" [photo: {u['caption']}]" if u.get("caption") else "")
                for u in pair
            ]
            yield datetime.fromisoformat(session["date"]), texts, [u["id"] for u in pair]


def questions_of(conversation):
    """Each question's text, category, and the number of the turn of each piece of evidence."""
    turn_of = {i: n for n, (_, _, ids) in enumerate(turns_of(conversation), 1) for i in ids}
    for each in conversation["questions"]:
        if each["evidence"] and each["category"] != "adversarial":
            yield each["question"], each["category"], [turn_of[i] for i in each["evidence"]]


def recorded(conversation, root):
    if not root.exists():
        memory = Memory(USER, root)
        for at, texts, _ in turns_of(conversation):
            roles = zip(("user", "assistant"), texts, strict=False)
            memory.record([{"role": role, "content": text} for role, text in roles], at=at)
    return root


def number_of(path):
    return int(re.search(r"turn_(\d+)", path)[1])


def plain_bm25(texts):
    """A function from a question to the numbers of ten texts: one ranked FTS5 query."""
    database = sqlite3.connect(":memory:")
    database.execute("CREATE VIRTUAL TABLE turns USING fts5(text, tokenize='porter unicode61')")
    database.executemany("INSERT INTO turns (rowid, text) VALUES (?, ?)", enumerate(texts, 1))
    database.execute("INSERT INTO turns (turns) VALUES ('optimize')")
    query = "SELECT rowid FROM turns WHERE turns MATCH ? ORDER BY rank LIMIT 10"

    def ranked(text):
        words = " OR ".join(map(fts_string, plain_query(text).words))
        return [number for (number,) in database.execute(query, (words,))]

    return ranked


def recall_at_ten(conversation, root):
    """For each question: its category, and the share of its evidence found by each method."""
    bm25 = plain_bm25("\n".join(texts) for _, texts, _ in turns_of(conversation))
    with Vault(recorded(conversation, root), live=True) as vault:
        memory = Memory(USER, vault)
        for text, category, evidence in questions_of(conversation):
            hits = (memory.recall(text), vault.search(text))
            found = (bm25(text), *([number_of(hit.path) for hit in each] for each in hits))
            yield category, [mean(turn in each for turn in evidence) for each in found]


def quality(folder):
    by_category, by_conversation = defaultdict(list), defaultdict(list)
    for number, conversation in enumerate(conversations(), 1):
        for category, shares in recall_at_ten(conversation, folder / str(number)):
            by_category[category].append(shares)
            by_conversation[f"conversation {number}"].append(shares)
    everything = [shares for rows in by_category.values() for shares in rows]
    print(f"model: {os.environ.get('VAULT_TOOLS_EMBEDDINGS') or 'none'}")
    print(f"{'recall@10':<16}{'questions':>10}{'BM25':>8}{'recall':>8}{'search':>8}")
    for name, rows in (*by_conversation.items(), *sorted(by_category.items()), ("all", everything)):
        means = "".join(f"{100 * mean(column):>8.1f}" for column in zip(*rows, strict=True))
        print(f"{name:<16}{len(rows):>10}{means}", flush=True)


def ask(folder):
    right, asked = [], 0
    for number, conversation in enumerate(conversations(), 1):
        with Vault(recorded(conversation, folder / str(number)), live=True) as vault:
            asker = Asker(vault, user=USER)
            for text, _, evidence in questions_of(conversation):
                answer, asked = asker.ask(text), asked + 1
                if answer.confidence == "high":
                    right.append(any(number_of(c.path) in evidence for c in answer.citations))
    print(f"ask: {len(right) / asked:.1%} are high, and {mean(right):.1%} of those cite evidence")


def stamped(folder, root):
    """`TURNS` turns of one user: the conversations again and again, each time a year earlier."""
    turns = [
        (at, texts, read_files(file.parent)["context.md"].decode())
        for number, each in enumerate(conversations(), 1)
        for (at, texts, _), file in zip(
            turns_of(each),
            sorted(recorded(each, folder / str(number)).rglob("context.md")),
            strict=True,
        )
    ]
    for number in range(1, TURNS + 1):
        years, position = divmod(number - 1, len(turns))
        at, texts, note = turns[position]
        note = note.replace(str(at.date()), str((at - timedelta(365 * years)).date()))
        write_files(root, {f"users/{USER}/turns/turn_{number:06d}/context.md": note})
        yield "\n".join(texts)


def speed(folder):
    bm25 = plain_bm25(stamped(folder, root := folder / "large"))
    questions = [text for each in conversations() for text, _, _ in questions_of(each)]
    settle()
    with Vault(root, live=True) as vault:
        memory = Memory(USER, vault)
        print(f"first recall of {TURNS:,} turns: {seconds(lambda: memory.recall('kiln')):.1f} s")
        times = [
            (seconds(lambda t=text: memory.recall(t)), seconds(lambda t=text: bm25(t)))
            for text in questions
        ]
    ours, bare = (1000 * mean(column) for column in zip(*times, strict=True))
    has_model = os.environ.get("VAULT_TOOLS_EMBEDDINGS")
    report("live recall / bare FTS5 query", ours, bare, None if has_model else 3, "ms")
    once, walk = (
        seconds(action)
        for action in (lambda: Memory(USER, root).recall(questions[0]), lambda: Vault(root).files())
    )
    report("recall on a new Memory / listing a new Vault", once, walk)


if __name__ == "__main__":
    parts = {"quality": quality, "speed": speed, "ask": ask}
    with scratch() as scratch_folder:
        for part in sys.argv[1:] or ["quality"]:
            parts[part](scratch_folder)
