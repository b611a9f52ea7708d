import pytest

from tests.model_server import ModelServer, Reply
from tests.support import read_files, run, write_files
from vault_tools import AgentError, Asker, Vault, VaultError

COOLING = "How long should the kiln cool?"


def test_only_citations_that_exist_are_kept_beside_the_raw_answer(studio, server):
    raw = "Twelve hours [1]. Or never [9]. See [[Invented]], `a [9]` and rows[8][9]."
    server.reply = raw
    answer = Asker(studio, "llm").ask(COOLING)
    assert answer.answer == raw.replace("[[Invented]]", "Invented")
    assert [(c.number, c.path, c.fragment) for c in answer.citations] == [(1, "Kiln.md", "Cooling")]
    assert answer.confidence == "high"
    assert f"## Raw Answer\n\n```text\n{raw}\n```" in (studio / answer.note).read_text("utf-8")
    prompt = server.requests[0].prompt
    assert COOLING in prompt and "[1] Kiln > Cooling\n```text\nLet the kiln cool" in prompt


@pytest.mark.parametrize(
    ("reply", "confidence"),
    [("A day.", "medium"), ("Set hours[1] to 12.", "medium"), ("Twelve hours[1].", "high")],
)
def test_confidence_follows_the_citations(studio, server, reply, confidence):
    server.reply = reply
    assert Asker(studio, "llm").ask(COOLING).confidence == confidence


def test_with_no_passage_the_model_is_not_called(studio, server):
    assert (Asker(studio, "llm").ask("What is sourdough?").confidence, server.calls) == ("low", 0)


@pytest.mark.parametrize(
    ("reply", "message", "calls"),
    [
        (Reply("Bad key", 401), "401 .*check OPENAI_API_KEY", 1),
        (Reply("Slow down", 429), "429 .*rate limit", 2),
        (Reply("Oops", 500), "500 .*try again later", 2),
        (Reply("Late", delay=30), "did not answer in 0.3 s", 2),
        (Reply("Twelve ho", finish_reason="length"), "cut the answer off", 1),
        (Reply("Twelve", missing_bytes=9), "broke off", 2),
        (Reply(None), "empty answer", 1),
    ],
)
def test_a_failed_call_is_explained_and_nothing_is_kept(studio, server, reply, message, calls):
    timeout = 0.3 if reply.delay else 60
    write_files(studio, {"vault-tools.toml": f"[llm]\nretries = 1\ntimeout = {timeout}"})
    before = read_files(studio)
    server.reply = reply
    with pytest.raises(VaultError, match=message):
        Asker(studio, "llm").ask(COOLING)
    assert (read_files(studio), server.calls) == (before, calls)


def test_the_command_says_when_there_is_no_server(studio):
    result = run("ask", COOLING, "--answerer", "llm", "--vault", studio, code=2)
    assert "no model server is configured" in result.stderr


def test_no_key_enters_the_vault(studio, monkeypatch):
    key = "sk-made-up-for-this-test"
    monkeypatch.setenv("OPENAI_API_KEY", key)
    with ModelServer(f"You sent {key} [1]") as server:
        server.use(monkeypatch)
        error = AgentError(message=f"KeyError: {key} cone", attempted_fixes=[key], stack_trace=key)
        assert Asker(studio, "llm").ask(error, goal=key).answer == "You sent [key] [1]"
    assert key not in repr(read_files(studio))


@pytest.mark.parametrize("mark", "![")
def test_a_very_long_line_of_marks_is_kept(studio, server, mark):
    server.reply = mark * 300_000
    assert Asker(studio, "llm").ask(COOLING).answer == server.reply


@pytest.mark.parametrize(
    "reply",
    [
        "The shape is [1, 3, 224, 224] and values lie in [0, 255].",
        "Scale to the range [0, 1]. Pass axes=[0, 2]. Retry on [500-599].",
        "Pass axes=[1] or axes = [1], call squeeze([1]) and use strides of [1, 1].",
    ],
)
def test_numbers_in_brackets_are_kept_and_cite_nothing(studio, server, reply):
    server.reply = reply
    answer = Asker(studio, "llm").ask(COOLING)
    assert (answer.answer, answer.citations, answer.confidence) == (reply, [], "medium")
    assert reply in (studio / answer.note).with_name("report.md").read_text("utf-8")


def test_a_follow_up_is_sent_the_data_without_the_citations(studio, server):
    server.reply = "Keep it in [0, 255] [1]."
    first = Asker(studio, "llm").ask(COOLING)
    second = Asker(studio, "llm").ask("And the kiln door?", follow_up=first)
    assert "Keep it in [0, 255]." in server.requests[1].prompt
    assert (second.chain, second.chain_turn) == (first.chain, 2)
    with pytest.raises(VaultError, match="follow_up is 3"):
        Asker(studio).ask("Why?", follow_up=3)


@pytest.mark.parametrize(
    "code", ["np.array([[1, 2], [3, 4]])", "[[1, 2]]", 'df[["a"]]', "x[[1]]", "calls[0](x)"]
)
def test_code_that_looks_like_a_link_is_kept_escaped(studio, server, code):
    server.reply = f"Use {code} as in ([[Glaze]])."
    escaped = code.replace("[", "\\[")
    assert Asker(studio, "llm").ask(COOLING).answer == f"Use {escaped} as in (Glaze)."
    assert Vault(studio).check().findings == []


@pytest.mark.parametrize(
    ("reply", "status"),
    [
        ("Not found in the passages.", "unresolved"),
        ("**Not found.**", "unresolved"),
        ("I'm sorry, the passages do not contain that information.", "unresolved"),
        ("Not found errors mean that Python could not find the file.", "answered"),
    ],
)
def test_a_refusal_in_other_words_is_unresolved(studio, server, reply, status):
    server.reply = reply
    assert Asker(studio, "llm").ask(COOLING).status == status


@pytest.mark.parametrize(("opening", "closing"), [("%%", "%%"), ("<!--", "-->")])
def test_a_comment_across_a_heading_is_not_sent(make_vault, server, opening, closing):
    text = f"# Sea\n\n{opening}\nsecret\n\n## Secret\nsecret narwhal\n{closing}\n\nA narwhal.\n"
    root = make_vault({"Sea.md": text, "Ice.md": "## Ice %%secret%%\n\nNarwhal food.\n"})
    answer = Asker(root).ask("narwhal")
    Asker(root, "llm").ask("narwhal")
    assert {(c.path, c.fragment) for c in answer.citations} == {("Sea.md", "Sea"), ("Ice.md", None)}
    assert "A narwhal." in answer.answer
    assert "secret" not in (answer.markdown + server.requests[0].prompt).lower()
