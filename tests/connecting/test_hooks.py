"""The commands that `connect` wrote, run as each client runs them."""

import json
import os
import subprocess
import time
from pathlib import Path

import filelock
import pytest

from tests.support import read_files, run, run_json, write_files
from vault_tools import Memory, Vault
from vault_tools.features.memory.connecting import EVENTS
from vault_tools.features.memory.connecting.connect import settings_of
from vault_tools.features.memory.conversation_note import Item
from vault_tools.features.memory.recording import About, record

ASKED, ANSWER = "Which port does the kiln service use?", "The kiln service listens on 7431.\n"
TOKEN = "ghp_" + "a1B2c3D4e5F6" * 3


class Chat:
    """Plays a client: it runs the hooks in its settings, and writes Claude Code's transcript."""

    def __init__(self, client, folder, session):
        self.client, self.folder, self.session = client, folder, session
        self.transcript, self.lines = folder / f"{session}.jsonl", 0
        folder.mkdir(exist_ok=True)

    def fire(self, number, **fields):
        event = EVENTS[self.client][number]
        (group,) = json.loads(settings_of(self.client, False)[-1].read_bytes())["hooks"][event]
        (hook,) = group["hooks"]
        command = [hook["command"], *hook["args"]] if "args" in hook else hook["command"]
        if os.name == "nt" and self.client == "gemini":
            if not subprocess.check_output(["powershell", "-NoProfile", "-Command", "1"]):
                pytest.skip("Wine's PowerShell runs nothing")
            command = ["powershell", "-NoProfile", "-Command", command]
        common = {"session_id": self.session, "cwd": str(self.folder), "hook_event_name": event}
        done = subprocess.run(
            command,
            shell=isinstance(command, str),
            input=json.dumps(common | {"transcript_path": str(self.transcript)} | fields).encode(),
            capture_output=True,
            cwd=self.folder,
            check=True,
        )
        if not done.stdout:
            return ""
        output = json.loads(done.stdout)["hookSpecificOutput"]
        assert output["hookEventName"] == event and len(output["additionalContext"]) < 10_000
        return output["additionalContext"]

    def ask(self, prompt):
        return self.fire(1, prompt=prompt)

    def stop(self, reply, prompt=None):
        fields = {"prompt": prompt, "prompt_response": reply}
        fields = fields if self.client == "gemini" else {"last_assistant_message": reply}
        assert self.fire(2, **fields) == ""

    def write(self, role, content):
        self.lines += 1
        line = {
            "type": role,
            "uuid": f"{self.session}-{self.lines}",
            "parentUuid": f"{self.session}-{self.lines - 1}",
            "sessionId": self.session,
            "cwd": str(self.folder),
            "timestamp": f"2026-08-01T09:{self.lines:02}:00Z",
            "message": {"role": role, "content": content},
        }
        with self.transcript.open("a") as file:
            print(json.dumps(line), file=file)


@pytest.fixture
def root(tmp_path):
    (folder := tmp_path / "Jo's vault & é").mkdir()
    return folder


@pytest.fixture
def chat(root, tmp_path):
    def start(session="one", client="claude-code", project="kilns"):
        if not settings_of(client, False)[-1].exists():
            run("connect", client, "--user", "me", "--vault", root)
        return Chat(client, tmp_path / project, session)

    return start


def said(root, thread="one"):
    return [each["content"] for each in Memory("me", root).messages(thread) if each["content"]]


def import_transcript(root, chat):
    run("memory", "import", chat.transcript, "--user", "me", "--vault", root)


def keep(root, thread, project, *texts):
    items = [Item(role, text) for role, text in zip(("user", "assistant"), texts, strict=True)]
    record(Vault(root), "me", items, About(thread, project=project and str(project)))


def eventually(holds):
    deadline = time.monotonic() + 60
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.2)


@pytest.mark.parametrize("client", EVENTS)
def test_what_is_said_in_one_chat_is_recalled_in_the_next(client, chat, root):
    Memory("me", root).remember("Prefers tabs")
    first, second = chat("one", client), chat("two", client)
    given = first.fire(0)
    assert "Prefers tabs" in given
    prompt = f"<hook_context>{given}</hook_context>\n\n{ASKED}" if client == "gemini" else ASKED
    assert first.ask(prompt) == ""
    first.stop(ANSWER, prompt)
    first.stop(ANSWER, prompt)
    assert [text.strip() for text in said(root)] == [ASKED, ANSWER.strip()]
    assert "7431" in second.fire(0)
    assert "7431" in second.ask("Can you remind me which port we chose for the kiln service?")
    assert second.ask("Write a haiku about a service dog in autumn rain") == ""
    status = run_json("connect", client, "--status")
    assert EVENTS[client][1] in status["last_success"] and status["last_failure"] is None
    assert [(t.source, t.project) for t in Memory("me", root).threads()] == [
        (client, str(first.folder))
    ]


def test_only_facts_and_this_projects_conversations_are_added(chat, root, tmp_path):
    (tmp_path / "kilns/.git").mkdir(parents=True)
    keep(root, "here", tmp_path / "kilns", ASKED, ANSWER)
    keep(root, "other", tmp_path / "kilns-2", ASKED, "private")
    keep(root, "above", tmp_path, ASKED, "private")
    keep(root, "personal", None, ASKED, "private")
    note = f"---\nproject: {tmp_path / 'kilns'}\nlast_at: 2040-01-01\n---\n{ASKED} private"
    write_files(root, {"users/me/Diary.md": note, "Shared.md": note})
    Memory("ann", root).remember("The kiln service port is private")
    here = chat(project="kilns/src")
    for given in (here.fire(0), here.ask(ASKED)):
        assert "7431" in given and "private" not in given
    assert chat(project="elsewhere").ask(ASKED) == ""


def test_a_conversation_of_several_notes_is_one_of_the_three_latest(chat, root, tmp_path):
    keep(root, "short", tmp_path / "kilns", ASKED, ANSWER)
    for number in range(4):
        keep(root, "long", tmp_path / "kilns", f"Part {number}?", "clay " * 13_000)
    given = chat().fire(0)
    assert "7431" in given and given.count("last done") == 2 and "Part 3?" in given


STEPS = [
    ("user", ASKED),
    ("assistant", [{"type": "text", "text": "Checking."}]),
    ("assistant", [{"type": "tool_use", "id": "t", "name": "Read", "input": {}}]),
    ("user", [{"type": "tool_result", "tool_use_id": "t", "content": "port=7431"}]),
    ("assistant", [{"type": "text", "text": ANSWER}]),
]


@pytest.mark.parametrize("is_first", [True, False])
@pytest.mark.parametrize("written", [0, 2, 4, 5])
def test_a_reply_is_kept_once_however_far_the_transcript_lags(written, is_first, chat, root):
    one = chat()
    if not is_first:
        one.write("user", ASKED)
        one.write("assistant", "Ask me later.")
        one.stop("Ask me later.")
    one.ask(ASKED)
    for step in STEPS[:written]:
        one.write(*step)
    one.stop(ANSWER)
    assert said(root)[-1] == ANSWER
    for step in STEPS[written:]:
        one.write(*step)
    one.stop(ANSWER)
    import_transcript(root, one)
    assert "".join(said(root)).count(ANSWER) == 1
    assert said(root).count(ASKED) == Memory("me", root).threads()[0].exchanges == 2 - is_first


@pytest.mark.parametrize("is_absent", [True, False])
def test_an_imported_reply_is_not_recorded_again(is_absent, chat, root):
    one = chat()
    for step in [("user", "Hello"), ("assistant", "Hi."), *STEPS]:
        one.write(*step)
    import_transcript(root, one)
    before = read_files(root)
    if is_absent:
        one.transcript.unlink()
    one.ask(ASKED)
    one.stop(ANSWER)
    assert read_files(root) == before


def test_a_busy_vault_is_not_waited_for_and_gets_the_reply_later(chat, root):
    one = chat()
    with filelock.FileLock(Vault(root).store.state_file("lock")):
        one.ask(ASKED)
        one.stop(ANSWER)
        assert "waits" in run_json("connect", "claude-code", "--status")["last_failure"]
    eventually(lambda: said(root) == [ASKED, ANSWER])


def test_a_reply_outlasts_a_missing_vault_and_no_secret_is_written(chat, root, home):
    one, cache = chat(), Path(os.environ["VAULT_TOOLS_CACHE"])
    root.rmdir()
    one.ask(f"Use {TOKEN}")
    one.stop(f"Used {TOKEN}")
    assert not root.exists()
    assert TOKEN.encode() not in b"".join((read_files(cache) | read_files(home)).values())
    root.mkdir()
    assert "Used [redacted" in chat("two").fire(0)


def test_forget_reaches_a_prompt_that_got_no_reply(chat, root):
    chat().ask("My diagnosis is Zanzibarosis")
    Memory("me", root).forget("Zanzibarosis")
    assert b"Zanzibarosis" not in b"".join(read_files(os.environ["VAULT_TOOLS_CACHE"]).values())


def test_a_large_first_index_is_built_in_the_background(chat, root, tmp_path):
    write_files(root, {f"{n}.md": "filler " * 100_000 for n in range(3)})
    keep(root, "old", tmp_path / "kilns", ASKED, ANSWER)
    one = chat()
    assert one.ask(ASKED) == ""
    eventually(lambda: "7431" in one.ask(ASKED))


@pytest.mark.parametrize("words", [[], ["vim"], ["codex", "--user"], ["codex", "--new-flag"]])
def test_a_usage_error_does_not_block_the_prompt(words):
    assert run("hook", *words).stdout == ""


@pytest.mark.parametrize("given", [b"", b"\xff[]", b"{}"])
def test_bad_input_goes_to_the_log(given, root):
    assert run("hook", "codex", "--user", "me", "--vault", root, stdin=given).stdout == ""
    assert run_json("connect", "codex", "--status")["last_failure"]
