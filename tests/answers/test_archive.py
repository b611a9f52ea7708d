"""What may be quoted, and where answers go."""

import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

from tests.support import symlink
from vault_tools import AgentError, Asker, Vault

HEALTH = "---\ndoc_type: vault-health\n---\n- users/bob/Biopsy results, line 1\n"


def test_the_health_note_and_templates_are_not_quoted(make_vault):
    root = make_vault(
        {
            "Health.md": HEALTH,
            ".obsidian/templates.json": '{"folder": "Forms"}',
            "Forms/Visit.md": "Biopsy results: {{date}}\n",
            "Guide.md": "Biopsy results take a week.\n",
        }
    )
    for user in (None, "alice"):
        citations = Asker(root, user=user).ask("biopsy results").citations
        assert [citation.path for citation in citations] == ["Guide.md"]


def test_a_search_for_one_user_leaves_out_the_health_note(make_vault):
    vault = Vault(make_vault({"Health.md": HEALTH}))
    assert [len(vault.search("biopsy", user=user)) for user in (None, "alice")] == [1, 0]


def test_a_session_keeps_its_first_spelling(studio):
    Asker(studio, session="Firing").ask("kiln")
    later = Asker(studio, session="firing")
    assert later.ask("glaze").note == "answers/Firing/002 glaze.md"
    assert later.trailer() == "Research-Session: Firing"


def test_case_counts_where_a_program_reads_it(studio):
    asker = Asker(studio)
    errors = [AgentError(message=f"KeyError: '{key}'") for key in ("Cone", "cone", "Cone")]
    first, other, again = map(asker.ask, errors)
    assert (other.duplicate_of, again.duplicate_of) == (None, first.note)
    asker.ask("What does cp -R do?")
    assert asker.ask("What does cp -r do?").duplicate_of is None
    assert asker.ask("what does CP -R do").duplicate_of


def test_a_deleted_answers_number_is_not_given_again(studio):
    asker = Asker(studio, session="s")
    (studio / asker.ask("kiln").note).unlink()
    assert asker.ask("glaze").note == "answers/s/002 glaze.md"


def test_properties_count_in_any_letter_case(studio):
    asker = Asker(studio, session="s")
    first = asker.ask("kiln")
    for file in (studio / first.note, studio / "answers/s/report.md"):
        text = file.read_text("utf-8").replace("doc_type: answer", "doc_type: Answer")
        file.write_text(text.replace("\nanswerer:", "\nAnswerer:"), "utf-8")
    assert asker.ask("kiln").duplicate_of == first.note
    asker.ask("glaze")
    assert "answer_count: 2" in (studio / "answers/s/report.md").read_text("utf-8")


def test_a_symlink_does_not_make_a_private_note_quotable(make_vault):
    root = make_vault({"users/bob/Notes/Biopsy.md": "Biopsy results are in.\n"})
    symlink(root / "Shared", root / "users/bob/Notes")
    symlink(root / "Copy.md", root / "users/bob/Notes/Biopsy.md")
    cited = [bool(Asker(root, user=u).ask("biopsy").citations) for u in (None, "alice", "bob")]
    assert cited == [False, False, True]


def test_a_passage_loses_its_block_ids_but_its_code_does_not(make_vault):
    root = make_vault({"Kiln.md": "Fire it. ^hot\n\n- slowly ^pace\n\n```\nmask ^bits\n```\n"})
    answer = Asker(root).ask("kiln").answer
    assert ("^bits" in answer, "hot" in answer, "pace" in answer) == (True, False, False)


def dice(*texts):
    one, other = (Counter(pairwise(t)) for t in (t.replace(" ", "") for t in texts))
    return 2 * (one & other).total() / (one.total() + other.total())


def test_a_live_vault_finds_the_look_alike_that_comparing_all_would(studio):
    chance, stored, found = random.Random(5), {}, 0
    words = ["kiln", "cone", "cocoa", "banana", "slip"]
    with Vault(studio, live=True) as vault:
        for turn in range(40):
            question = " ".join(chance.choices(words, k=chance.randint(3, 6)))
            if question in stored.values():
                continue
            best = max(((dice(question, q), note) for note, q in stored.items()), default=(0, None))
            answer = Asker(vault, session=f"s{turn}").ask(question)
            assert answer.similar_to == (best[1] if best[0] >= 0.85 else None)
            found += bool(answer.similar_to)
            stored[answer.note] = question
            if turn % 7 == 0:
                (studio / (gone := chance.choice(sorted(stored)))).unlink()
                del stored[gone]
    assert found >= 3


def test_threads_share_one_asker(studio):
    with Vault(studio, live=True) as vault, ThreadPoolExecutor(4) as pool:
        ask = Asker(vault, session="s").ask
        answers = list(pool.map(ask, [f"kiln cool hours {n}" for n in range(8)]))
        assert sorted(answer.note[10:13] for answer in answers) == [f"00{n + 1}" for n in range(8)]
        assert all(answer.citations for answer in answers) and not vault.check().findings
    assert "answer_count: 8" in (studio / "answers/s/report.md").read_text("utf-8")
