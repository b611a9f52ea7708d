"""People's edits give the record that they meant, or an error from `read` and from `check`.

`HAND_EDIT_SECONDS=600` tries edits for that long, shared among the kinds of note.
"""

import os
import random
import re
import time
from itertools import takewhile

import pytest

from tests.hand_edits.notes import PATHS, Typed
from vault_tools import DocumentIOError

SECONDS = float(os.environ.get("HAND_EDIT_SECONDS", 0))
REMARK = "Zed looked at this"
ANYWHERE = [
    *(f"{REMARK}\n", f"\n{REMARK}\n\n", f"**Note:** {REMARK}\n", f"  {REMARK}\n", "\n"),
    *(f"%% {REMARK} %%\n", f"<!-- {REMARK} -->\n", f"\n> [!note] {REMARK}\n\n", f"- {REMARK}\n"),
    *(f"\n### My notes\n\n{REMARK}\n\n", "### My notes\n", f"\n## My notes\n\n{REMARK}\n\n"),
]
PLAINLY_REMARKS = [f"\n%% {REMARK}\n\n**Decision:** no %%\n", f"\n> [!note] {REMARK}\n"]
LABEL = re.compile(r"\*\*([A-Za-z -]+):\*\*")


def misspelt(chance, word):
    at = chance.randrange(len(word))
    return chance.choice([word[:at] + word[at] + word[at:], word.lower(), word.upper()])


def edit(chance, text):
    """The new text, and what may have changed: nothing, a remark that joined in, or one item."""
    head, rule, body = text.partition("\n---\n")
    lines = body.splitlines(True)
    in_fence = [sum(line.startswith("```") for line in lines[:at]) % 2 for at in range(len(lines))]

    def pick(pattern):
        fit = [at for at, line in enumerate(lines) if re.search(pattern, line) and not in_fence[at]]
        return chance.choice(fit) if fit else None

    how, effect = chance.choice("iiiiRbblltud"), "same"
    at = pick(
        {
            "i": "",
            "R": r"^\n",
            "b": LABEL.pattern,
            "l": LABEL.pattern,
            "t": r"^(##+|\| [A-Z]) ?",
        }.get(how, r"^ *- |^\| [^\n]*\d" if how == "d" else r"^ *(- |> ?[^>\s])")
    )
    if at is None:
        return edit(chance, text)
    line = lines[at]
    if how == "i":
        lines[at], effect = chance.choice(ANYWHERE) + line, "remark"
    elif how == "R":
        lines[at], effect = chance.choice(PLAINLY_REMARKS) + line, "harmless"
    elif how == "b":
        lines[at] = LABEL.sub(
            chance.choice([r"\1:", r"**\1:", r"*\1:*", r"**\1**", r"\1:**"]), line
        )
    elif how == "l":
        lines[at] = LABEL.sub(lambda label: f"**{misspelt(chance, label[1])}:**", line)
    elif how == "t" and line.startswith("#") and "SQ-" not in line:
        lines[at] = re.sub(r"[A-Za-z]{4,}", lambda word: misspelt(chance, word[0]), line, count=1)
    elif how == "u":
        lines[at] = re.sub(r"[->] ?", "", line, count=1)
    elif how == "d":
        indent, end = len(line) - len(line.lstrip()), at + 1
        while end < len(lines) and lines[end].startswith(" " * (indent + 2)):
            end += 1
        if "".join(lines[end : end + 2]).startswith("\n> [!tool-"):  # part of the call
            end = lines.index("\n", end + 1)
        lines[at:end], effect = [], "deleted"
    return head + rule + "".join(lines), effect


def without_remarks(value):
    """A remark may become part of prose, an item of a list of texts, or an empty label's value."""
    if isinstance(value, str):
        kept = re.sub(rf"(?m)^.*(?:{REMARK}|My notes).*$", "", value)
        return " ".join(kept.replace(">", " ").split()) or None
    if isinstance(value, list):
        pairs = [(item, without_remarks(item)) for item in value]
        texts = [
            (i, k, k.get("text", k.get("description", k)) if isinstance(k, dict) else k)
            for i, k in pairs
        ]
        return [kept for item, kept, text in texts if text is not None or REMARK not in str(item)]
    if isinstance(value, dict):
        return {key: without_remarks(item) for key, item in value.items()}
    return value


def losses(old, new):
    """How many items or values are gone; 99 if anything else differs."""
    if old == new:
        return 0
    if not new or new in ("Pending", "pending"):
        return 1
    if isinstance(old, dict) and isinstance(new, dict):
        # These follow from other values.
        derived = {"expires_at", "url", "tier"} if old.keys() & {"supports", "expired"} else set()
        return sum(losses(old[key], new.get(key)) for key in old.keys() - derived)
    if isinstance(old, list) and len(old) == len(new):
        return max(map(losses, old, new))
    if isinstance(old, list):
        return 1 if any(old[:at] + old[at + 1 :] == new for at in range(len(old))) else 99
    return 99


def outcome(note, intended, effect):
    try:
        record = note.read()
    except DocumentIOError as error:
        line = re.search(r":(\d+): ", str(error))
        if effect == "harmless" or not line:
            return f"refused: {error}"
        errors = note.errors()
        is_agreed = any(f.line == int(line[1]) or f.rule.startswith("section-") for f in errors)
        return None if is_agreed else f"only read refuses: {error}"
    if errors := [f for f in note.errors() if not f.rule.startswith("section-")]:
        return f"only check refuses: {errors[0]}"
    if effect == "deleted":
        return None if losses(intended, record) <= 2 else "more is gone"
    if record == intended or note.errors():
        return None
    is_same = effect == "remark" and without_remarks(record) == without_remarks(intended)
    return None if is_same else "another record"


@pytest.mark.parametrize("kind", PATHS)
def test_an_edit_is_read_as_meant_or_reported(root, kind):
    note = Typed(root, kind)
    for other in set(PATHS.values()) - {note.path}:
        (root / other).unlink()
    intended, deadline = note.read(), time.monotonic() + SECONDS / len(PATHS)
    seed, faults, tried = 0, {}, {note.text}
    while (seed := seed + 1) <= 25 or time.monotonic() < deadline:
        text, effect = edit(random.Random(seed), note.text)
        if text not in tried:
            tried.add(text)
            note.save(text)
            if fault := outcome(note, intended, effect):
                at = sum(1 for _ in takewhile(bool, map(str.__eq__, text, note.text)))
                faults[seed] = f"{seed} {fault}: {text[max(at - 30, 0) : at + 60]!r}"
    print(f"{kind}: {len(tried) - 1} edits")
    assert not faults, "\n".join(faults.values())
