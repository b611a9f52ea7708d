"""The real client in this process, with its HTTP replaced and the network disabled."""

import asyncio
import json
import sys
from urllib.parse import unquote_plus

import httpx
import pytest
import pytest_socket

from tests.support import read_files, write_files
from vault_tools import Asker, VaultError

SOURCE = "11111111-2222-3333-4444-555555555555"
COOKIE = "made-up-cookie"
QUOTA = [8, None, [["type.googleapis.com/google.rpc.UserDisplayableError", [None, [[1]]]]]]


def frame(method, payload, error=None):
    row = ["wrb.fr", method, None if error else json.dumps(payload), None, None, error]
    chunk = json.dumps([row])
    return httpx.Response(200, text=f")]}}'\n{len(chunk)}\n{chunk}\n")


class Service:
    def __init__(self):
        self.text, self.cites, self.status, self.quota = "Twelve hours [1].", True, 200, None
        self.chats, self.methods = [], []

    def __call__(self, request):
        if "GenerateFreeFormStreamed" in request.url.path:
            self.chats.append(unquote_plus(request.content.decode()))
            if self.status != 200:
                return httpx.Response(self.status, headers={"Retry-After": "0"})
            cites = [[["chunk"], [None, None, 0.9, None, None, [[[SOURCE]]]]]] * self.cites
            answer = [self.text, None, ["stream", "turn", 1], None, [[], None, None, cites, 1]]
            return frame(None, [answer, None, None, None, True])
        if method := request.url.params.get("rpcids"):
            self.methods.append(method)
            sources = [[[SOURCE], "Kiln manual", [None] * 7 + [["https://example.org/kiln"]]]]
            payloads = {"rLM1Ne": [["Pottery", sources, "nb"]], "hPTbtc": [[["their-chat"]]]}
            return frame(method, payloads.get(method, [[]]), self.quota)
        return httpx.Response(200, text='"SNlM0e":"made-up-token" "FdrFJe":"made-up-session"')


@pytest.fixture(autouse=True)
def service(httpx_mock, monkeypatch, tmp_path):
    cookies = [
        {"name": name, "value": COOKIE, "domain": ".google.com", "path": "/"}
        for name in ("SID", "HSID", "SSID", "APISID", "SAPISID", "__Secure-1PSIDTS", "OSID")
    ]
    state = json.dumps({"cookies": cookies})
    write_files(tmp_path, {"login/profiles/default/storage_state.json": state})
    monkeypatch.setenv("NOTEBOOKLM_HOME", str(tmp_path / "login"))
    service = Service()
    httpx_mock.add_callback(service, is_reusable=True, is_optional=True)
    if sys.platform == "win32":  # There an event loop wakes itself through a TCP socket.
        pytest_socket.socket_allow_hosts(["127.0.0.1"])
    else:
        pytest_socket.disable_socket(allow_unix_socket=True)
    yield service
    pytest_socket.enable_socket()


@pytest.fixture
def asker(root):
    return Asker(root, "notebooklm", notebook="nb", session="s")


def test_references_get_titles_and_a_follow_up_keeps_the_conversation(asker, service, root):
    first = asker.ask("How long should the kiln cool?")
    assert (first.answer, first.confidence) == ("Twelve hours [1].", "high")
    assert [(c.title, c.url) for c in first.citations] == [
        ("Kiln manual", "https://example.org/kiln")
    ]
    service.methods.clear()
    asker.ask("Why?", follow_up=first.note)
    assert "their-chat" in service.chats[1] and "hPTbtc" not in service.methods
    assert "J7Gthc" not in service.methods  # which deletes a conversation
    files = read_files(root)
    assert b"notebooks:\n  - nb\n" in files["answers/s/report.md"]
    assert "made-up" not in repr(files)


def test_duplicates_are_per_notebook_and_a_running_loop_is_no_obstacle(asker, service, root):
    async def ask():
        return asker.ask("How long?")

    assert asyncio.run(ask()).note == asker.ask("How long?").duplicate_of
    write_files(root, {"vault-tools.toml": '[answers]\nnotebook = "other"'})
    assert Asker(root, "notebooklm").ask("How long?").duplicate_of is None
    assert len(service.chats) == 2


def test_no_citation_is_medium_and_no_answer_is_low(asker, service):
    service.cites, service.text = False, "A day."
    assert asker.ask("one").confidence == "medium"
    service.text = "The provided sources do not contain information about this."
    assert asker.ask("two").status == "unresolved"


def test_failures_are_explained(asker, service, root, tmp_path, monkeypatch):
    service.status = 429
    with pytest.raises(VaultError, match=r"HTTP 429.*try again later"):
        asker.ask("one")
    service.status = 404
    with pytest.raises(VaultError, match="HTTP 404") as caught:
        asker.ask("one")
    assert "made-up" not in str(caught.value)
    service.quota = QUOTA
    with pytest.raises(VaultError, match="quota is used up"):
        asker.ask("one")
    monkeypatch.setenv("NOTEBOOKLM_HOME", str(tmp_path / "nobody"))
    with pytest.raises(VaultError, match=r"not logged in.*\[browser\].*notebooklm login"):
        asker.ask("one")
    with pytest.raises(VaultError, match="no notebook is named"):
        Asker(root, "notebooklm").ask("one")
    monkeypatch.setitem(sys.modules, "notebooklm", None)
    with pytest.raises(VaultError, match="needs the notebooklm extra"):
        asker.ask("one")
    assert read_files(root) == {}
