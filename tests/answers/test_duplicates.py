import pytest

from tests.support import write_files
from vault_tools import AgentError, Asker, Vault

LOGGING = "How do I configure logging in Django?"


@pytest.fixture
def asker(make_vault, server):
    server.reply = "Like this [1]."
    return Asker(make_vault({"Django.md": "Django logging, JSON, YAML, pickle, vitamin."}), "llm")


@pytest.mark.parametrize(
    "second",
    [
        "How can I configure logging in Django?",
        "  how do i CONFIGURE logging\tin django !! ",
        "How do I configure the logging in Django?",
    ],
)
def test_a_rewording_is_reused_and_spends_nothing(asker, server, root, second):
    first = asker.ask(LOGGING)
    again = Asker(root, "llm").ask(second)
    assert (again.duplicate_of, again.note, server.calls) == (first.note, first.note, 1)
    assert (again.answer, again.citations) == (first.answer, first.citations)


@pytest.mark.parametrize(
    ("template", "one", "other"),
    [
        ("How do I configure logging in Django {}?", "4.2", "5.2"),
        ("Is it {} to load JSON with pickle in Django?", "safe", "not safe"),
        ("How do I {} debug logging in Django?", "enable", "disable"),
        ("How do I convert {}?", "JSON to YAML", "YAML to JSON"),
        ("How do I parse JSON in {}?", "C++", "C#"),
        ("{} I turn off logging in Django projects?", "Can", "Should"),
        ("Is vitamin {} safe in large amounts?", "A", ""),
        ("What does the {} flag do in Django?", "-a", ""),
    ],
)
def test_a_look_alike_is_asked_and_mentioned(asker, server, template, one, other):
    first, second = asker.ask(template.format(one)), asker.ask(template.format(other))
    assert (second.duplicate_of, second.similar_to, server.calls) == (None, first.note, 2)
    assert "**Similar question:**" in second.markdown


def test_fresh_asks_anyway_and_is_reused_from_then_on(asker, server):
    asker.ask(LOGGING)
    fresh = asker.ask(LOGGING, fresh=True)
    assert (fresh.duplicate_of, server.calls) == (None, 2)
    assert asker.ask(LOGGING).duplicate_of == fresh.note


def test_each_answerer_has_its_own_answers(asker, root):
    asker.ask(LOGGING)
    assert Asker(root).ask(LOGGING).duplicate_of is None


def test_a_changed_or_deleted_source_is_asked_again(asker, server, root):
    write_files(root, {"Django.md": "Django logging\nis easy."})
    asker.ask(LOGGING)
    write_files(root, {"Other.md": "Unrelated.", "Django.md": "Django logging\r\nis easy."})
    assert asker.ask(LOGGING).duplicate_of
    write_files(root, {"Django.md": "Django logging is hard."})
    assert (asker.ask(LOGGING).duplicate_of, server.calls) == (None, 2)
    (root / "Django.md").unlink()
    assert asker.ask(LOGGING).status == "unresolved"


def test_a_source_that_changes_while_the_model_thinks_is_asked_again(asker, server, root):
    server.reply = lambda request: write_files(root, {"Django.md": "Django logging."}) and "So [1]."
    asker.ask(LOGGING)
    assert asker.ask(LOGGING).duplicate_of is None


def test_an_unanswered_question_is_not_sent_again(asker, server):
    server.reply = "NOT FOUND"
    first = asker.ask(LOGGING)
    assert (first.status, first.confidence) == ("unresolved", "low")
    assert (asker.ask(LOGGING).duplicate_of, server.calls) == (first.note, 1)
    assert (asker.ask(LOGGING, fresh=True).duplicate_of, server.calls) == (None, 2)


def test_a_damaged_answer_is_asked_again_with_a_warning(asker, root, caplog):
    note = root / asker.ask(LOGGING).note
    note.write_bytes(note.read_bytes().replace(b"## Answer", b"## Mine"))
    assert asker.ask(LOGGING).duplicate_of is None
    assert 'put "## Answer" back' in caplog.text


def test_errors_are_compared_by_message_and_file(asker):
    def ask(message, file, **more):
        error = AgentError(message=message, file=file, **more)
        return asker.ask(error, goal=str(more))

    first = ask("Django logging failed at 0x7f00aa11", "a.py", line=1, stack_trace="one")
    same = ask("Django logging failed at 0x7f00bb22", "a.py", line=9, attempted_fixes=["two"])
    assert same.duplicate_of == first.note
    assert ask("Django logging failed at 0x7f00aa11", "b.py").duplicate_of is None
    assert ask("Django logging broke", "a.py", line=1, stack_trace="one").duplicate_of is None


@pytest.mark.parametrize("session", [None, "one"])
def test_the_later_answer_wins_when_the_clock_goes_back(studio, clock, session):
    asker, question = Asker(studio, session=session, clock=clock), "How long must the kiln cool?"
    for days in (0, 1, -30, 1, -5):
        clock.advance(days=days)
        last = asker.ask(question, fresh=True)
        assert asker.ask(question).duplicate_of == last.note
    assert Vault(studio).check().findings == []
