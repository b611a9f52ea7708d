import shutil
import subprocess
import sys

import pytest
from hypothesis import given, settings, strategies as st

from tests.support import PROJECT, read_files, run, run_json, symlink, write_files
from vault_tools import AgentError, Asker, Scope, Vault, VaultError
from vault_tools.markdown.front_matter import load_properties

COOLING = "How long should the kiln cool?"


def text_of(root, path):
    return (root / path).read_text(encoding="utf-8")


def findings(root):
    return run_json("check", "--vault", root, code=None)["findings"]


def test_the_help_vault_cites_internal_links_first_and_gains_no_finding(public_vault, tmp_path):
    root = shutil.copytree(public_vault("help"), tmp_path / "help")
    before = findings(root)
    answer = run_json("ask", "How do I link to a block in a note?", "--vault", root)
    first = answer["citations"][0]
    assert first["path"] == "Linking notes and files/Internal links.md"
    assert first["fragment"] == "Link to a block in a note"
    assert (answer["confidence"], answer["duplicate_of"]) == ("high", None)
    assert (root / answer["note"]).is_file()
    assert findings(root) == before


def test_an_answer_is_kept_with_its_report_and_block(studio, clock):
    asker = Asker(studio, clock=clock)
    answer = asker.ask(COOLING, goal="Fire safely")
    clock.advance(hours=1)
    block = asker.ask("Which thermocouple do I need to replace a broken one?")
    assert answer.note == "answers/2031-05-09/001 How long should the kiln cool.md"
    assert "twelve hours before you open it. See Glaze." in answer.answer
    assert [(c.path, c.fragment) for c in answer.citations] == [("Kiln.md", "Cooling")]
    assert [c.fragment for c in block.citations] == ["^thermocouple"]
    assert "Bricks" not in block.answer
    note = load_properties(text_of(studio, answer.note))
    assert (note["source"], note["created_at"]) == ("manual", "2031-05-09T12:00:00+02:00")
    assert note["relevance"] == 0.67
    assert load_properties(text_of(studio, "answers/2031-05-09/report.md")) == {
        "doc_type": "answer-session",
        "session_id": "2031-05-09",
        "goal": "Fire safely",
        "answerers": ["vault"],
        "answer_count": 2,
        "started_at": "2031-05-09T12:00:00+02:00",
        "ended_at": "2031-05-09T13:00:00+02:00",
    }
    latest = text_of(studio, "answers/latest.md")
    assert block.markdown in latest and "twelve" not in latest
    assert findings(studio) == []


def test_nothing_found_is_said_and_looked_for_again(studio):
    asker = Asker(studio)
    question = "How do I bake sourdough bread in a kiln?"
    first = asker.ask(question)
    assert (first.confidence, first.status, first.citations) == ("low", "unresolved", [])
    assert first.answer.startswith("Nothing in the vault")
    assert asker.ask(question).duplicate_of == first.note
    write_files(studio, {"Bread.md": "Bake sourdough bread at 230 degrees."})
    assert asker.ask(question).citations[0].path == "Bread.md"


def test_earlier_answers_are_never_quoted_but_a_persons_notes_beside_them_are(studio):
    write_files(studio, {"answers/Mine.md": "A long kiln should cool slowly."})
    (studio / Asker(studio).ask(COOLING).note).rename(studio / "Moved.md")
    again = Asker(studio).ask(COOLING, fresh=True)
    assert {c.path for c in again.citations} == {"Kiln.md", "answers/Mine.md"}


def test_only_the_users_own_folder_is_quoted_or_sent(studio, server):
    secrets = {f"users/{name}.md": f"The raku recipe is {name}." for name in ("al/a", "bo/b", "c")}
    write_files(studio, secrets)
    question = "What is the raku recipe?"
    assert Asker(studio).ask(question).citations == []
    own = Asker(studio, user="al").ask(question)
    assert [c.path for c in own.citations] == ["users/al/a.md"]
    assert own.note.startswith("users/al/answers/")
    assert not any(b"al/a" in data for data in read_files(studio / "answers").values())
    assert Asker(studio).ask(question).citations == []
    Asker(Vault(studio, scope=Scope(user="bo")), "llm").ask(question)
    prompt = server.requests[0].prompt
    assert "is bo/b" in prompt and "al/a" not in prompt and "is c." not in prompt
    with pytest.raises(VaultError, match="private"):
        Asker(studio, user="bo").ask("Why?", follow_up=own.note)
    with pytest.raises(VaultError, match='open for "bo" only'):
        Asker(Vault(studio, scope=Scope(user="bo")), user="al")


def test_a_symlink_does_not_make_a_private_note_public(studio):
    write_files(studio, {"users/al/a.md": "The raku recipe is secret."})
    symlink(studio / "Raku.md", studio / "users/al/a.md")
    assert Asker(studio).ask("What is the raku recipe?").citations == []


def test_a_read_only_scope_is_refused_before_anything_is_sent(studio, server):
    with pytest.raises(VaultError, match="read-only"):
        Asker(Vault(studio, scope=Scope(writable=())), "llm").ask(COOLING)
    assert server.calls == 0


def test_peoples_edits_survive(studio):
    asker = Asker(studio, session="s")
    first = asker.ask(COOLING)
    for path in ("answers/latest.md", "answers/s/report.md"):
        edited = text_of(studio, path) + "\nMy remark about [[Kiln]]"
        (studio / path).write_bytes(b"\xef\xbb\xbf" + edited.replace("\n", "\r\n").encode())
    corrected = (
        text_of(studio, first.note).replace("twelve", "twenty").replace("## Answer", "## ANSWER")
    )
    (studio / first.note).write_bytes(corrected.replace("\n", "\r\n").encode("utf-16"))
    asker.ask("How do I sieve glaze?")
    again = asker.ask(COOLING)
    assert (again.answer, again.duplicate_of) == (
        first.answer.replace("twelve", "twenty"),
        first.note,
    )
    assert again.citations[0].fragment == "Cooling"
    for path in ("answers/latest.md", "answers/s/report.md"):
        data = (studio / path).read_bytes()
        assert data.startswith(b"\xef\xbb\xbf") and b"My remark about [[Kiln]]" in data
        assert data.count(b"\n") == data.count(b"\r\n")
    assert text_of(studio, "answers/latest.md").count("## Research Result") == 1
    assert "answer_count: 2" in text_of(studio, "answers/s/report.md")


def test_a_foreign_report_or_latest_note_costs_no_answer(studio, caplog):
    write_files(studio, {"answers/s/report.md": "Mine", "answers/latest.md": "Also mine"})
    answer = Asker(studio, session="s").ask(COOLING)
    assert (studio / answer.note).is_file()
    assert text_of(studio, "answers/s/report.md") == "Mine"
    assert text_of(studio, "answers/latest.md").startswith("Also mine\n\n")
    assert "report.md is not a session report" in caplog.text


def test_quoted_passages_bring_no_links_comments_or_ambiguous_headings(make_vault):
    root = make_vault(
        {
            "a/Wheel.MD": "# Old\n## Care\nDust it.\n# New\n## Care\nOil the bearing [[#Old]] "
            "![[Gone|300]] [here](../x.md) %%hush%% ![p](https://example.org/p.png) #tag",
            "C# notes.md": "Grease the spindle.".encode("utf-16"),
        }
    )
    before = findings(root)
    answer = Asker(root).ask("oil the bearing")
    assert "Oil the bearing Old Gone here  [p](https://example.org/p.png) #tag" in answer.answer
    assert answer.citations[0].fragment == "New#Care"
    assert Asker(root).ask('"grease" [spindle:]').citations[0].title == "C# notes.md"
    assert findings(root) == before


def test_a_long_section_is_cut_around_the_match(make_vault):
    filler = "Nothing of note is said in this paragraph.\n\n" * 2000
    root = make_vault({"Log.md": f"{filler}The pugmill needs grease.\n\n{filler}"})
    answer = Asker(root).ask("Does the pugmill need grease?").answer
    assert "The pugmill needs grease." in answer and len(answer) < 2000


def test_questions_at_once_are_all_kept(studio):
    # Each waits for the word once it has started up, or they would seldom overlap.
    script = (
        "import sys; from vault_tools import Asker; asker = Asker(sys.argv[1], session='s')\n"
        "print(flush=True); input()\n"
        "for n in range(4): print(asker.ask(f'kiln cooling {sys.argv[2]}{n}').note)"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    askers = [subprocess.Popen([sys.executable, "-c", script, studio, n], **pipes) for n in "123"]
    for asker in askers:
        asker.stdout.readline()
    for asker in askers:
        print(file=asker.stdin, flush=True)
    notes = [note for asker in askers for note in asker.communicate(timeout=100)[0].splitlines()]
    assert sorted(int(note[10:13]) for note in notes) == list(range(1, 13))
    assert "answer_count: 12" in text_of(studio, "answers/s/report.md")


def test_a_long_chain_gives_key_findings_and_the_latest_answer(studio, server):
    server.reply = lambda request: f"Finding {server.calls} [1]. " + "Detail" * 50 + " end."
    asker, answers = Asker(studio, "llm"), []
    for question in (COOLING, "Why?", "Why?", "And then?", "Really?", "Is that all?"):
        answers.append(asker.ask(question, follow_up=answers[-1].note if answers else None))
    assert [answer.chain_turn for answer in answers] == [1, 2, 3, 4, 5, 6]
    assert len({answer.chain for answer in answers}) == 1
    assert answers[4].markdown.count(" end.") == 5
    assert answers[5].markdown.count(" end.") == 1
    assert f"### Key Findings\n\n- {COOLING}: Finding 1.\n- Why?: Finding 2." in answers[5].markdown
    assert [request.prompt.count(" end.") for request in server.requests] == [0, 1, 2, 3, 4, 0]
    assert asker.ask("why", follow_up=answers[0].note).duplicate_of == answers[1].note
    assert asker.ask("How do I sieve glaze?").chain != answers[0].chain
    assert findings(studio) == []


PIECES = ["[[", "]]", "Gone", "](", ")", "[", "![", "\n", "\n## Answer\n", "```", "%%", " ^id"]
PIECES += ["---\n", "#tag", "|", "<%", "\r", "\0", "> ", "[1]", "[9]", "$$", "<!--", " ", "é", "\\"]
awkward = st.lists(st.sampled_from(PIECES), max_size=10).map("".join)


def test_outside_text_stays_text(studio, server):
    @settings(max_examples=30)
    @given(awkward, awkward)
    def ask(question, reply):
        shutil.rmtree(studio / "answers", ignore_errors=True)
        server.reply = reply + "."
        asker = Asker(studio, "llm")
        first = asker.ask(f"{question} kiln", goal=question)
        again = asker.ask(f"{question} kiln")
        assert (again.duplicate_of, again.markdown) == (first.note, first.markdown)
        assert list(Vault(studio).check().findings) == []
        assert not any(note.tags for _, note in Vault(studio).view().notes())

    ask()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "either a question or --error"),
        ([" "], "the question is empty"),
        (["x" * 10_001], "over the limit of 10,000"),
        (["q", "--session", "../up"], "cannot be a session"),
        (["q", "--user", ""], "cannot be a user"),
        (["q", "--answerer", "lm"], "is not an answerer"),
        (["q", "--follow-up", "Kiln"], "Kiln.md is not an answer"),
        (["--error", "-"], "the error is empty"),
    ],
    ids=range(8),
)
def test_bad_input_is_refused_and_writes_nothing(studio, arguments, message):
    before = read_files(studio)
    assert message in run("ask", *arguments, "--vault", studio, code=2).stderr
    assert read_files(studio) == before


def test_the_dashboard_shows_properties_that_are_written(studio):
    answer = Asker(studio, session="s").ask(AgentError(message="KeyError: 'cone'"), goal="Fire")
    written = load_properties(text_of(studio, answer.note))
    written |= load_properties(text_of(studio, "answers/s/report.md"))
    base = load_properties(
        f"---\n{text_of(PROJECT, 'vault_template/Dashboards/Answers.base')}---\n"
    )
    shown = {name for view in base["views"] for name in view["order"]}
    assert shown - written.keys() == {"file.name"}
