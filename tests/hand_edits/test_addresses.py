"""No id is given twice, and no reader chooses between two that collide."""

import re
import shutil
from datetime import timedelta

import pytest

from tests.hand_edits.notes import NOW, Typed
from tests.support import write_files
from tests.turns.records import PLAN, iteration
from vault_tools import Asker, DocumentIOError, Investigation, Memory, TurnManager, Vault
from vault_tools.extend import Select

CLAIM = {"statement": "It is hot", "confidence": "M", "perspective": "potter"}


def cut(file, pattern):
    text, found = re.subn(pattern, "", file.read_bytes().decode())
    assert found
    file.write_bytes(text.encode())


def test_a_turn_in_the_plain_layout_keeps_a_deleted_id_used_in_a_clone(legacy_vault):
    turn = TurnManager("bob", legacy_vault).get_turn(2)
    turn.write_section_3(PLAN)
    assert turn.append_section_4(iteration()) == ["claim-001"]
    turn.finalize()
    cut(turn.context_path, r"(?s)### Iteration.*")
    shutil.rmtree(legacy_vault / ".vault-tools")
    assert turn.append_section_4(iteration()) == ["claim-002"]


def test_a_persons_own_facts_note_keeps_a_deleted_id_used_in_a_clone(root):
    write_files(root, {"users/ann/facts.md": "# Mine\n\n- buy milk\n"})
    memory, note = Memory("ann", root), root / "users/ann/facts.md"
    used = {memory.remember(text).address for text in ("Likes tea", "Has a cat")}
    cut(note, r"- .*\^fact.*\n.*\n")
    shutil.rmtree(root / ".vault-tools")
    assert memory.remember("Plays chess").address not in used
    assert [fact.text for fact in memory.facts()] == ["Plays chess"]
    assert Vault(root).check().findings == []


@pytest.mark.parametrize("is_cloned", [False, True])
def test_an_investigation_made_anew_goes_on_counting(root, is_cloned):
    for number in (1, 2):
        made = Investigation.create(
            root, "Which kiln?", clock=lambda day=number: NOW + timedelta(day)
        )
        if is_cloned:
            shutil.rmtree(root / ".vault-tools")
        question = made.add_question("How hot?")
        receipt = made.record_source(question, "https://a.example", None, 1, [CLAIM])
        ids = question, receipt.source, *receipt.claims
        assert ids == (f"SQ-{number}", f"source-00{number}", f"claim-00{number}")
        shutil.rmtree(made.path.parent)


@pytest.mark.parametrize("lead", ["- ", "", "> "])
def test_ask_cites_neither_of_two_with_one_id(root, lead):
    text = f"{lead}The kiln costs $54 ^fact-003\n\nSo far.\n\n{lead}It is free ^FACT-003\n"
    write_files(root, {"Prices.md": text})
    answer = Asker(root).ask("kiln costs")
    assert answer.citations == [] and "$54" not in answer.answer


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("75 °C ^claim-002", "75 °C ^claim-001"),
        ("- Green tea turns", "Green tea turns"),
        ("**Perspective:** chemistry", "**Perspectve:** chemistry"),
    ],
)
def test_a_slip_in_a_shared_claim_stops_each_question_that_shows_it(root, old, new):
    note = Typed(root, "investigation")
    note.text = note.text.replace("### SQ-3", "- ![[#^claim-001]]\n\n### SQ-3")
    note.retype(old, new)
    opened = Investigation(note.file)
    for read in (opened.claims, opened.read_question):
        with pytest.raises(DocumentIOError, match=f":{note.line_of(new)}: "):
            read("SQ-2")
    assert len(opened.claims("SQ-3")) == 2


def test_every_reader_of_an_investigation_names_what_it_could_not_read(root, caplog):
    note = Typed(root, "investigation")
    note.retype("### SQ-2: How", "### How")
    opened, line = Investigation(note.file), note.line_of("### How")
    for text in (opened.resume(), opened.brief("lead"), opened.gate()[0]):
        assert f"line {line}: " in text
    with pytest.raises(DocumentIOError, match=f":{line}: "):
        opened.brief("ana")
    for read in (opened.state, opened.checkpoint_due):
        caplog.clear()
        read()
        assert f"{note.path}:{line}: " in caplog.text
    assert opened.state().problems[0].line == line


@pytest.mark.parametrize("above", ["- Parent\n", "- Parent\r\n", "- Parent\n\t- Sibling\n"])
def test_an_item_that_is_indented_by_a_tab_is_read_without_the_line_above(root, above):
    vault = Vault(write_files(root, {"List.md": f"{above}\t- Child ^child\n"}))
    (claim,), block = vault.view().claims(Select()), vault.read("List#^child")
    assert (claim.text, block.text) == ("Child", "- Child ^child")
    assert block.first_line == above.count("\n") + 1
