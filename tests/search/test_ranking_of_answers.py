"""How stored answers and their evidence rank, and when an answer stops being reused."""

from datetime import UTC, datetime, timedelta

from tests.support import write_files
from vault_tools import Asker, Memory, TurnManager, Vault

NOW = datetime(2031, 5, 9, 12, tzinfo=UTC)


def cited(answer):
    return [citation.fragment or citation.path for citation in answer.citations]


def test_a_turn_is_found_by_its_text_and_by_an_alias_that_a_person_added(root):
    turn = TurnManager("ann", root).create_turn("Which kettle is quietest?")[1]
    vault = Vault(root)
    assert [hit.heading for hit in vault.search("quietest kettle")] == ["0. User Query"]
    vault.set_property(turn.context_path, "aliases", ["Teapot hunt"])
    assert len(vault.search("teapot")) == 1


def test_evidence_outranks_the_answer_that_quotes_it(root):
    write_files(root, {"Log.md": "We swept up. Then Bo replaced the thermocouple, and went home."})
    question = "Who replaced the thermocouple?"
    answer = Asker(root).ask(question)
    paths = [hit.path for hit in Vault(root).search(question)]
    assert paths[0] == "Log.md" and answer.note in paths


def test_a_question_is_asked_again_when_a_better_passage_exists(root):
    write_files(root, {"Ann.md": "Ann lives in Lisbon."})
    asker = Asker(root, user="ann")
    first = asker.ask("Where does Ann live?")
    Memory("ann", root).remember("Likes tea")
    assert asker.ask("Where does Ann live?").duplicate_of == first.note
    Memory("ann", root).remember("Ann has moved, and lives in Porto")
    second = asker.ask("Where does Ann live?")
    assert second.duplicate_of is None and "Porto" in second.answer
    assert asker.ask("Where does Ann live?").duplicate_of == second.note


def test_what_has_ended_is_not_quoted_and_takes_its_answer_along(root):
    now = [NOW]
    vault = Vault(root, clock=lambda: now[0])
    memory, asker = Memory("ann", vault), Asker(vault, user="ann")
    memory.remember("The kettle price is $9", key="price")
    memory.remember("The kettle price is $10", key="price", ttl="1h")
    memory.remember("The kettle price is $20", ttl="1h")
    last = memory.remember("The kettle price is $30", ttl="1d")
    now[0] += timedelta(hours=2)
    answer = asker.ask("What is the kettle price?")
    assert (cited(answer), answer.answer.count("$")) == ([last.address.partition("#")[2]], 1)
    now[0] += timedelta(1)
    assert asker.ask("What is the kettle price?").status == "unresolved"


def test_quotes_only_rank_and_a_weak_passage_is_not_high(root):
    notes = {f"Glaze {n}.md": "Glaze chemistry is hard." for n in range(3)}
    write_files(root, notes | {"Books.md": "Bo wrote on the basics of glaze chemistry."})
    answer = Asker(root).ask('Who wrote "Glaze Chemistry Basics"?')
    assert (cited(answer)[0], answer.confidence) == ("Books.md", "high")
    answer = Asker(root).ask("Is glaze chemistry toxic?")
    assert answer.citations and answer.confidence == "medium"
