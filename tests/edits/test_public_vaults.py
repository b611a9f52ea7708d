import os
import random
import re
import shutil
from collections import Counter

import pytest

from tests.support import read_files
from vault_tools import Vault
from vault_tools.core.paths import folder_of, is_note, name_of, title_of
from vault_tools.edits.sections import appended, replaced
from vault_tools.markdown.property_edits import remove_property, set_properties
from vault_tools.markdown.scanner import parse
from vault_tools.storage.files import TextFile, decode

# A hundred moves in `hub` take minutes, so they, and edits of its every note, are on request.
VAULTS = ["help", "hub"] if os.environ.get("THOROUGH_MOVES") else ["help"]


@pytest.fixture(params=VAULTS)
def vault(request, public_vault, tmp_path):
    return Vault(shutil.copytree(public_vault(request.param), tmp_path / request.param))


def reached(vault):
    rows = {}
    for row in vault.links():
        rows.setdefault(row.source, []).append((row.target, row.status))
    return rows


def random_move(chance, files, number):
    folders = sorted({folder_of(path) for path in files} - {""})
    notes = [path for path in files if is_note(path)]
    pool = [notes, [path for path in files if not is_note(path)], folders][number % 3]
    while True:
        old = chance.choice(pool)
        extension = "" if pool is folders else os.path.splitext(old)[1]
        name = chance.choice([name_of(old), f"Fresh (é) {number}{extension}"])
        if pool is notes and chance.random() < 0.4:
            name = name_of(chance.choice(notes))  # To capture links.
        new = f"{chance.choice(['', f'new {number}', *chance.sample(folders, 2)])}/{name}"
        new = new.lstrip("/")
        taken = new.lower() in {path.lower() for path in (*files, *folders)}
        if not taken and not new.startswith(old + "/") and not set(new) & set('#^[]|?:"*'):
            return old, new


def test_random_moves_keep_every_link(vault):
    chance = random.Random(5)
    before = reached(vault)
    for number in range(100):
        old, new = random_move(chance, vault.view().files, number)
        moved = vault.move(old if vault.view().has(old) else old + "/", new).moved
        expected = {
            moved.get(source, source): [(moved.get(t, t), status) for t, status in rows]
            for source, rows in before.items()
        }
        before = reached(vault)
        assert before == expected, (old, new)


def test_renaming_and_back_restores_the_bytes(vault):
    rows = vault.links()
    spelt_otherwise = {r.target for r in rows if r.target and title_of(r.target) not in r.raw}
    counts = Counter(row.target for row in rows if row.target and is_note(row.target))
    note = next(path for path, _ in counts.most_common() if path not in spelt_otherwise)
    before = read_files(vault.root)
    there = vault.move(note, f"{folder_of(note)}/A fresh name".lstrip("/"))
    assert there.links >= 10
    vault.move(there.destination, note)
    assert read_files(vault.root) == before


def test_setting_and_removing_a_property_restores_every_byte(public_vault):
    texts = [path.read_bytes().decode() for path in public_vault("hub").rglob("*.md")]
    valid = [text for text in texts if not parse(text).invalid_properties]
    assert len(valid) > 6000
    for text in valid:
        changed = set_properties(text, {"fresh key": "a: b"}, "N.md")
        assert changed != text
        assert remove_property(changed, "fresh key", "N.md") == text


@pytest.mark.parametrize("name", ["help", "hub", "kepano", "tasks"])
def test_edits_of_the_last_section_keep_the_rest(public_vault, name):
    edited = 0
    stride = 1 if name in VAULTS or name != "hub" else 20
    for path in sorted(public_vault(name).rglob("*.md"))[::stride]:
        text, encoding = decode(path.read_bytes())
        note = parse(text)
        if not note.headings or note.unclosed:
            continue
        file, last = TextFile(path.name, text, "", encoding), note.headings[-1]
        arguments = file, note, f"line:{last.line}", "Fresh words.", lambda _: []
        added, new = appended(*arguments), replaced(*arguments)
        assert added.text.replace("Fresh words.", "").split() == text.split(), path
        assert [k.raw for k in added.after.links] == [k.raw for k in note.links], path
        assert added.after.footnotes == note.footnotes, path
        above = [link.raw for link in note.links if link.start < last.end]
        assert [link.raw for link in new.after.links][: len(above)] == above, path
        assert new.text.startswith(text[: last.end]) and "Fresh words." in new.text, path
        used = {label for label in note.footnotes if f"[^{label}]" in text[: last.end]}
        assert used <= set(new.after.footnotes), path
        for line, label in re.findall(r"(?m)^(\[([^\[\]\n]+)\]: \S+)", text[last.end :]):
            assert line in new.text or f"[{label}]" not in text[: last.end], path
        edited += 1
    assert edited
