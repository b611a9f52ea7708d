"""What `memory import` costs: `python -m tests.benchmarks.importing [speed memory]`.

`speed` needs RHELM in VAULT_TOOLS_TEST_CONVERSATIONS, and compares processor times, those of
workers included. `memory` writes some gigabytes to a temporary folder. POSIX only.
"""

import json
import os
import shutil
import sqlite3
import sys
import uuid
from itertools import count, cycle, groupby, islice

from tests.benchmarks.harness import command, peak_memory, report, scratch
from tests.benchmarks.recall import data_sets
from tests.support import COMMAND

EXCHANGES = int(os.environ.get("EXCHANGES", 20_000))
MEGABYTES = int(os.environ.get("MEGABYTES", 500))


def rhelm_days():
    """Each day of each person, again and again, as a list of times, questions and answers."""
    for person in cycle(data_sets()["RHELM"]):
        for _, turns in groupby(person.turns, lambda turn: turn[1]):
            yield [(at, *texts) for at, _, texts, _ in turns]


def conversation(day):
    mapping, parent = {}, None
    for at, *texts in day:
        for role, text in zip(("user", "assistant"), texts, strict=True):
            key, content = str(uuid.uuid4()), {"content_type": "text", "parts": [text]}
            message = {"author": {"role": role}, "create_time": at.timestamp(), "content": content}
            mapping[key], parent = {"id": key, "parent": parent, "message": message}, key
    title = day[0][1][:40]
    return {"title": title, "id": str(uuid.uuid4()), "current_node": parent, "mapping": mapping}


def export_parts(days):
    for number, day in enumerate(days):
        yield ("," if number else "[") + json.dumps(conversation(day))


def transcript_lines(days, output):
    """One session. With `output`, each exchange reads a file of that many characters."""
    parent = None
    for at, question, answer in (turn for day in days for turn in day):
        call = {"type": "tool_use", "id": "t", "name": "Read", "input": {}}
        text = (answer * (output // len(answer) + 1))[:output]
        result = {"type": "tool_result", "tool_use_id": "t", "content": text}
        work = [("assistant", [call]), ("user", [result])] if output else []
        for role, content in (("user", question), *work, ("assistant", answer)):
            line = {"type": role, "uuid": str(uuid.uuid4()), "parentUuid": parent}
            line |= {"sessionId": "s", "cwd": "/kiln", "timestamp": at.isoformat()}
            yield json.dumps(line | {"message": {"role": role, "content": content}}) + "\n"
            parent = line["uuid"]


def processor_seconds(action):
    before = sum(os.times()[:4])
    action()
    return sum(os.times()[:4]) - before


def speed(folder):
    days, left = [], EXCHANGES
    for day in rhelm_days():
        days.append(day[:left])
        if (left := left - len(day)) <= 0:
            break
    export, vault = folder / "conversations.json", folder / "vault"
    export.write_text("".join(export_parts(days)) + "]")
    vault.mkdir()

    def fill():
        database = sqlite3.connect(folder / f"{next(numbers)}.sqlite")
        database.execute("CREATE VIRTUAL TABLE turns USING fts5(text, tokenize='porter unicode61')")
        texts = ([f"{question}\n{answer}"] for day in days for _, question, answer in day)
        database.executemany("INSERT INTO turns VALUES (?)", texts)
        database.commit()
        database.close()

    def memory_command(*args):
        action = command(COMMAND, "memory", *args, "--user", "me", "--vault", vault, codes=(0,))
        return processor_seconds(action)

    numbers = count()
    bare = sorted(map(processor_seconds, [fill] * 3))[1]
    imported, indexed = memory_command("import", export), memory_command("recall", "lasagna")
    report("import / filling a bare FTS5 table", imported, bare)
    report("import and first index / the same", imported + indexed, bare, 25)
    report("second import / the same", memory_command("import", export), bare)


def memory(folder):
    kinds = {
        "export": export_parts(rhelm_days()),
        "transcript with tool output": transcript_lines(rhelm_days(), 50_000),
        "transcript of talk alone": transcript_lines(rhelm_days(), 0),
    }
    for name, parts in kinds.items():
        source, vault = folder / "history", folder / "large"
        with open(source, "w", encoding="ascii") as file:
            while file.tell() < MEGABYTES * 10**6:
                file.writelines(islice(parts, 20))
            file.write("]" * (name == "export"))
        vault.mkdir()
        peak = peak_memory(COMMAND, "memory", "import", source, "--user", "me", "--vault", vault)
        written = sum(note.stat().st_size for note in vault.rglob("*.md"))
        assert written > source.stat().st_size / 10, "the import failed"
        report(f"{MEGABYTES} MB {name} / 300 MB", peak * 2**20 / 10**6, 300, 1, "MB")
        shutil.rmtree(vault)


if __name__ == "__main__":
    with scratch() as scratch_folder:
        for part in sys.argv[1:] or ["speed"]:
            {"speed": speed, "memory": memory}[part](scratch_folder)
