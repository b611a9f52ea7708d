import sys

import pytest

from tests.model_server import ModelServer, Reply
from vault_tools import Asker, Vault, VaultError
from vault_tools.llm import Endpoint, configured_model

HELLO = [{"role": "user", "content": "Hello \ud800"}]
KEY = "sk-made-up-for-this-test"


@pytest.fixture
def endpoint(make_vault):
    def make(table="", model=None):
        settings = Vault(make_vault({"vault-tools.toml": f"[llm]\n{table}"})).settings
        return Endpoint(settings, model)

    return make


def test_the_environment_names_the_host_that_gets_the_key(server, endpoint, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    table = f'base_url = "{server.url}/other"\nmodel = "other"\nmax_tokens = 9'
    assert endpoint(table).complete(HELLO) == "An answer."
    (request,) = server.requests
    assert request.path == "/v1/chat/completions"
    assert request.headers["authorization"] == f"Bearer {KEY}"
    assert (request.json["model"], request.json["max_tokens"]) == ("test-model", 9)


def test_a_host_that_only_the_vault_names_gets_no_secret(server, endpoint, monkeypatch):
    monkeypatch.delenv("OPENAI_BASE_URL")
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", KEY)
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"X-Token: {KEY}\nauthorization: {KEY}")
    table = f'base_url = "{server.url}"'
    assert endpoint(table).complete(HELLO) == "An answer."
    assert KEY not in repr(server.requests)
    server.reply = Reply("No key", 401)
    with pytest.raises(VaultError, match=r"never sent your key.*set OPENAI_BASE_URL"):
        endpoint(table).complete(HELLO)


@pytest.mark.parametrize(
    "host",
    ["a.invalid", "localhost.a.invalid", "localhost@a.invalid", "127.0.0.1.invalid", "192.0.2.1"],
)
def test_the_settings_cannot_name_another_machine(endpoint, monkeypatch, host):
    table = f'base_url = "https://{host}/v1"'
    with pytest.raises(VaultError, match=r"only this machine.*set OPENAI_BASE_URL"):
        endpoint(table, "m")
    monkeypatch.setenv("OPENAI_BASE_URL", f"https://{host}/v1")
    assert endpoint(table, "m").base_url == f"https://{host}/v1"


@pytest.mark.parametrize("host", ["LocalHost:8080", "127.0.0.2", "[::1]:80", "0.0.0.0:8000"])
def test_the_settings_can_name_this_machine(endpoint, host):
    assert host in endpoint(f'base_url = "http://{host}/v1"', "m").base_url


def test_what_is_meant_for_this_machine_takes_no_proxy(server, endpoint, monkeypatch):
    for name in ("OPENAI_BASE_URL", "NO_PROXY", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
    with ModelServer() as proxy:
        monkeypatch.setenv("http_proxy", proxy.url.removesuffix("/v1"))
        endpoint(f'base_url = "{server.url}"').complete(HELLO)
    assert (server.calls, proxy.calls) == (1, 0)


def test_there_is_no_default_host_or_model(endpoint, root):
    assert configured_model(Vault(root).settings) is None
    with pytest.raises(VaultError, match="no model server is configured"):
        endpoint(model="m")
    with pytest.raises(VaultError, match="no model is named"):
        endpoint('base_url = "http://localhost/v1"')
    for url in ("localhost:8080", "http://", "http://localhost:port", "http://[", "http://a b"):
        with pytest.raises(VaultError, match="is not a URL"):
            endpoint(f'base_url = "{url}"', "m")


def test_a_key_that_the_server_echoes_is_hidden(server, endpoint, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    server.reply = f"Your key is {KEY}"
    assert endpoint().complete(HELLO) == "Your key is [key]"
    server.reply = Reply(f"Bad key {KEY}", 401)
    with pytest.raises(VaultError, match=r"401 \(Bad key \[key\]\)"):
        endpoint().complete(HELLO)


@pytest.mark.parametrize("body", [b"<html>", b"[]", b"{}", b'{"choices": []}', b'{"choices": [1]}'])
def test_a_reply_that_is_no_completion(server, endpoint, body):
    server.reply = Reply(body=body)
    with pytest.raises(VaultError, match="sent no chat completion"):
        endpoint().complete(HELLO)


def test_a_passing_failure_is_retried(server, endpoint):
    server.reply = lambda request: Reply("Busy", 429) if server.calls == 1 else "Now."
    assert (endpoint().complete(HELLO), server.calls) == ("Now.", 2)


def test_openai_is_needed_only_for_a_call(server, endpoint, monkeypatch):
    monkeypatch.setitem(sys.modules, "openai", None)
    made = endpoint(model="chosen")
    assert made.model == "chosen"
    with pytest.raises(VaultError, match=r'pip install "\.\[llm\]"'):
        made.complete(HELLO)


@pytest.mark.parametrize(
    ("content", "answer"),
    [
        ("<think>Passage [1] is\nclose.</think> NOT FOUND", "NOT FOUND"),
        ("Passage [1] is close.\n</think>\n\nNo.", "No."),
        ("[THINK]Hm.[/THINK]Yes.", "Yes."),
        ("<think>Hm.</think>Close it with `</think>`.", "Close it with `</think>`."),
        ("Close it with `</think>`.", None),
        ("The tag </think> ends it.", None),
        ("It sends <think>this</think> first.", None),
        ("Send:\n```\n</think>\n```", None),
        ([{"type": "thinking", "text": "Hm."}, *({"type": "text", "text": t} for t in "OK")], "OK"),
    ],
)
def test_reasoning_is_no_part_of_the_answer(server, endpoint, content, answer):
    server.reply = Reply(content)
    assert endpoint().complete(HELLO) == (answer or content)


def test_a_passage_named_while_reasoning_is_no_citation(server, studio):
    server.reply = "<think>Passage [1] is about cooling.</think> NOT FOUND"
    answer = Asker(studio, "llm").ask("Who built the kiln?")
    assert (server.calls, answer.status, answer.citations) == (1, "unresolved", [])


@pytest.mark.parametrize(
    ("reply", "table", "message"),
    [
        (Reply("Half a", finish_reason="abort"), "", 'did not finish.*"abort"'),
        (Reply("Half a", finish_reason="error"), "", "did not finish"),
        (Reply("<think>Let me see"), "", "reasoning and then an empty answer"),
        (Reply("A", finish_reason="length"), "max_completion_tokens = 1", "raise max_completion"),
        (Reply("Unsupported: 'max_tokens'", 400), "max_tokens = 9", "set max_completion_tokens"),
        (Reply("Unsupported: 'temperature'", 400), "temperature = 0", "refuses temperature"),
        (Reply("The maximum context length is 8 tokens", 400), "", "too long for the model's"),
        (Reply("It exceeds the available context size", 400), "", "too long for the model's"),
        (Reply("No such model", 404), "", "check the model name"),
    ],
)
def test_the_error_names_the_cause(server, endpoint, reply, table, message):
    server.reply = reply
    with pytest.raises(VaultError, match=message):
        endpoint(table).complete(HELLO)


@pytest.mark.parametrize("reason", ["eos", "STOP", None])
def test_other_servers_words_for_a_natural_end(server, endpoint, reason):
    server.reply = Reply("Whole.", finish_reason=reason)
    assert endpoint("max_completion_tokens = 9").complete(HELLO) == "Whole."
    sent = server.requests[0].json
    assert sent["max_completion_tokens"] == 9 and "max_tokens" not in sent


def test_the_time_out_is_for_the_whole_try(server, endpoint):
    server.reply = Reply("Slow.", trickle=0.05)
    with pytest.raises(VaultError, match=r"did not answer in 0\.5 s"):
        endpoint("timeout = 0.5\nretries = 0").complete(HELLO)
    replies = iter([server.reply])
    server.reply = lambda request: next(replies, "Quick.")
    assert endpoint("timeout = 1").complete(HELLO) == "Quick."
