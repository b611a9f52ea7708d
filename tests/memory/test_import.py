"""`memory import`: what each format gives, and what a second run, a kill or a bad file does."""

import io
import json
import shutil
import sys
import zipfile
from datetime import UTC, datetime

import pytest

from tests.edits.test_crashes import Crash, intercepted
from tests.memory.histories import (
    START,
    chatgpt,
    claude_code,
    claude_message,
    codex,
    codex_turn,
    event,
    jsonl,
    node,
    said,
    text_block,
    tool_use,
)
from tests.memory.test_forget import traces
from tests.support import read_files, run, run_json
from vault_tools import Memory, Vault, VaultError
from vault_tools.features.memory.conversation_note import Item
from vault_tools.features.memory.importing import files, importer, transcripts
from vault_tools.features.memory.recording import About, record

KILN = ("Which kiln?", "Electric.", "Which cone?", "Cone six.", "How long?", "Nine hours.")
KEY = "ghp" + "_" + "a1B2" * 9


@pytest.fixture
def save(tmp_path):
    def write(content, name="history"):
        text = content if isinstance(content, str | bytes) else json.dumps(content)
        (path := tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    return write


@pytest.fixture
def load(root, save):
    def run_import(content, name="history", **options):
        path = content if hasattr(content, "is_dir") else save(content, name)
        return importer.Importer(lambda: Vault(root), "ann", **options).run([path], lambda *_: None)

    return run_import


def talk(root, thread):
    messages = Memory("ann", root).messages(thread)
    return tuple(m["content"] for m in messages if m["role"] != "tool" and m["content"])


def notes(root):
    return sorted(root.glob("users/ann/conversations/*/*.md"))


def written(root):
    assert Vault(root).check().passed(strict=True)
    return "".join(note.read_text(encoding="utf-8") for note in notes(root))


def zipped(members, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(data := io.BytesIO(), "w", method) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return data.getvalue()


def alternating(*texts):
    return [said(("user", "assistant")[n % 2], text) for n, text in enumerate(texts)]


@pytest.mark.parametrize("end", ["m3", None])
def test_chatgpt_follows_the_last_branch_without_what_was_hidden(root, load, end):
    chat = chatgpt("kiln", *KILN[:3], "Cone six.\ue200cite\ue202turn0\ue201【3†source】")
    hidden = {"is_visually_hidden_from_conversation": True}
    chat["mapping"] |= {
        "m-1": node("s", "user", "UNSAID instructions", metadata=hidden),
        "s": node(None, "system", "UNSAID prompt"),
        "old": node("m0", "assistant", "UNSAID regeneration", 1),
    }
    private = chatgpt("private", "UNSAID", "UNSAID", is_do_not_remember=True)
    result = load([chat | {"current_node": end}, private, chatgpt("empty")])
    assert result[:4] == (1, 2, 0, 2) and not result.problems
    assert talk(root, "kiln") == KILN[:4] and "UNSAID" not in written(root)
    (thread,) = Memory("ann", root).threads()
    assert (thread.title, thread.source, thread.started_at.timestamp()) == (
        "Kiln",
        "chatgpt",
        START,
    )


def test_claude_keeps_attached_text_and_the_newest_branch(root, load):
    attached = [{"file_name": "log.txt", "extracted_content": "Peak 1222 C"}]
    messages = [
        claude_message("q1", "root", "Which kiln?", attachments=attached),
        claude_message("a2", "q1", "UNSAID"),
        claude_message("a3", "q1", "Electric."),
    ]
    load({"uuid": "c", "name": "Kilns", "account": {"uuid": "UNSAID"}, "chat_messages": messages})
    text = written(root)
    assert "log.txt" in text and "Peak 1222 C" in text and "source: claude\n" in text
    assert talk(root, "c")[-1] == "Electric." and "UNSAID" not in text


@pytest.mark.parametrize("question", ["Which kiln?", ""])
@pytest.mark.parametrize("content", ["Peak 1222 C", None])
def test_a_chat_with_an_attachment_is_resumed_without_a_repeat(root, load, question, content):
    attached = [{"file_name": "log.txt", "extracted_content": content}]
    asked = claude_message("q1", "root", question, attachments=attached)
    load({"uuid": "c", "chat_messages": [asked, claude_message("a1", "q1", "Electric.")]})
    memory = Memory("ann", root)
    for count, more in enumerate([(), ("Why?", "It is even."), ("Gas?", "No.")], 1):
        said = [*zip(("user", "assistant"), more, strict=False)]
        memory.record([*memory.messages("c"), *said], thread="c")
        assert memory.threads()[0].exchanges == count


def test_an_answer_that_was_regenerated_since_is_an_exchange_of_its_own(root, load):
    asked = claude_message("q1", "root", "Which kiln?")
    for key, answer in (("a1", "Gas."), ("a2", "Electric."), ("a2", "Electric.")):
        load({"uuid": "c", "chat_messages": [asked, claude_message(key, "q1", answer)]})
    assert talk(root, "c") == ("Which kiln?", "Gas.", "Which kiln?", "Electric.")


def test_a_file_that_the_export_lacks_is_recalled_by_its_name_alone(root, load):
    question = claude_message("q1", "root", "Which kiln?", files=[{"file_name": "cone.png"}])
    load({"uuid": "c", "chat_messages": [question, claude_message("a2", "q1", "Electric.")]})
    memory = Memory("ann", root)
    assert "not imported" in written(root)
    assert memory.recall("cone") and not memory.recall("imported file")


@pytest.mark.parametrize(
    "spell",
    [
        json.dumps,
        jsonl,
        lambda chats: "\ufeff" + json.dumps(chats, indent=2).replace("\n", "\r\n"),
        lambda chats: json.dumps({"version": 2, "conversations": chats, "count": 3}),
        lambda chats: files.zstd.compress(json.dumps(chats).encode()),
        lambda chats: zipped({"part.zip": zipped({"../../a": json.dumps(chats)}), "b.png": "b"}),
    ],
)
def test_an_export_is_the_same_however_it_is_packed(root, load, monkeypatch, spell):
    monkeypatch.setattr(files, "_CHUNK", 157)
    result = load(spell([chatgpt(name, *KILN) for name in "abc"]))
    assert result[:4] == (3, 9, 0, 0) and talk(root, "c") == KILN


def test_claude_code_keeps_only_what_the_person_said(root, load):
    queued = {"type": "queued_command", "prompt": "And glaze?"}
    load(
        claude_code(
            said("user", "INJECTED caveat", isMeta=True),
            said(
                "user", "<command-name>/model</command-name><command-args>INJECTED</command-args>"
            ),
            said("user", "<local-command-stdout>INJECTED</local-command-stdout>"),
            said("user", [text_block("<ide_opened_file>INJECTED</ide_opened_file>Which kiln?")]),
            {"type": "attachment", "attachment": {"type": "hook_additional_context", "content": 1}},
            *tool_use("Skutt"),
            {"type": "attachment", "attachment": queued},
            said("assistant", "INJECTED error", isApiErrorMessage=True),
            said("assistant", [text_block("Electric.")]),
            said("user", "[Request interrupted by user] INJECTED"),
            said("user", "INJECTED summary", isCompactSummary=True),
            said("user", "INJECTED task", isSidechain=True),
            said("user", "<command-name>/fire</command-name>\n<command-args>slowly</command-args>"),
            said("assistant", "Firing."),
            said("user", "<remembered>\nINJECTED\n</remembered>\nWhat is `<remembered>`?"),
            {"type": "custom-title", "customTitle": "Kiln work"},
            {"type": "ai-title", "aiTitle": "INJECTED"},
        )
    )
    expected = "Which kiln?", "And glaze?", "Electric.", "/fire slowly", "Firing."
    assert talk(root, "s1") == (*expected, "What is `<remembered>`?")
    assert "INJECTED" not in written(root) and "**Result:** Read (t1)" in written(root)
    (thread,) = Memory("ann", root).threads()
    assert (thread.title, thread.source, thread.project) == (
        "Kiln work",
        "claude-code",
        "/work/kiln",
    )


def test_a_rewind_drops_its_turns_and_a_fork_adds_only_its_own(root, load, save):
    lines = [
        *alternating(*KILN[:2], "UNSAID", "UNSAID", "UNSAID too", "UNSAID too"),
        {"type": "system", "parentUuid": "u1"},
        *alternating(*KILN[2:4]),
    ]
    save(claude_code(*lines), "a.jsonl")
    fork = save(claude_code(*lines, *alternating(*KILN[4:]), session="s2"), "b.jsonl")
    save(claude_code(said("user", "UNSAID", isSidechain=True)), "s1/subagents/agent-1.jsonl")
    assert load(fork.parent, dry_run=True)[:4] == load(fork.parent)[:4] == (2, 3, 2, 1)
    assert (talk(root, "s1"), talk(root, "s2")) == (KILN[:4], KILN[4:])


@pytest.mark.parametrize("dialect", ["old", "new"])
def test_codex_says_each_thing_once(root, load, dialect):
    turns = [
        *codex_turn("t1", "Go on", "Done.", dialect),
        *codex_turn("t2", "UNSAID", "UNSAID", dialect),
        event("thread_rolled_back", num_turns=1),
        *codex_turn("t3", "Go on", "Done.", dialect),
    ]
    assert load(codex(*turns)).added == 2 and load(codex(*turns)).added == 0
    assert talk(root, "x1") == ("Go on", "Done.") * 2 and "INJECTED" not in written(root)
    more = codex_turn("t4", *KILN[:2], dialect)
    assert load(codex(*turns, *more, start=99, id="x2", forked_from_id="x1"))[1:3] == (1, 2)
    with pytest.raises(VaultError, match="subagent"):
        load(codex(*more, id="x3", source={"subagent": "review"}))


def test_huge_output_is_cut_but_never_within_a_secret(root, load):
    output = "a " * 4_990 + KEY + " b" * 50_000
    steps = [line for _ in range(120) for line in tool_use(output)]
    result = load(claude_code(said("user", "Read"), *steps, said("assistant", "All read.")))
    text = written(root)
    assert "[cut to 10,000 of 110,020 characters]" in text and "are left out" in text
    assert result.redacted > 90 and not traces(root, "ghp_") and len(text) < 1_100_000
    assert talk(root, "s1")[-1] == "All read."


@pytest.mark.parametrize("program", ["claude-code", "codex"])
@pytest.mark.parametrize("lag", ["none", "reply", "all"])
def test_a_hook_and_an_import_record_the_same_exchange(root, load, save, monkeypatch, program, lag):
    def transcript(count, whole=True):
        pairs = [*zip(KILN[::2], KILN[1::2], strict=True)][:count]
        if program == "codex":
            lines = [each for n, pair in enumerate(pairs) for each in codex_turn(f"t{n}", *pair)]
            return codex(*(lines if whole else lines[:-3]), id="s1")
        lines = [
            e for q, a in pairs for e in (said("user", q), *tool_use("x"), said("assistant", a))
        ]
        return claude_code(*(lines if whole else lines[:-1]))

    monkeypatch.setattr(files, "_CHUNK", 700)
    for count in (2, 3):  # The hook was set up after the first exchange.
        question, answer = KILN[2 * count - 2 : 2 * count]
        about, items = files.latest_exchanges(save(transcript(count, whole=lag == "none")))
        assert (about.thread, about.source, items[0].text) == ("s1", program, question)
        if lag == "all":
            items = [Item("user", question)]
        items += [Item("assistant", answer)] * (lag != "none")
        assert record(Vault(root), "ann", items, About("s1", source=program)).added == 1
    assert load(transcript(3))[1:3] == (1, 2) and load(transcript(3)).added == 0
    assert talk(root, "s1") == KILN


def test_a_newer_export_adds_only_what_is_new_and_edits_stay(root, load):
    load([chatgpt("kiln", *KILN[:3]), chatgpt("gone", *KILN), chatgpt("cut", *KILN[:2])])
    cut, gone, kiln = notes(root)
    gone.unlink()
    cut.write_text(cut.read_text().partition("## ")[0])
    kiln.write_text(kiln.read_text().replace("> Electric.", "> Gas."))
    kiln.rename(root / "users/ann/My kiln.md")
    newer = [chatgpt("kiln", *KILN), chatgpt("gone", *KILN), chatgpt("cut", *KILN[:2])]
    assert load(newer)[1:3] == (2, 5)
    assert talk(root, "kiln") == (KILN[0], "Gas.", *KILN[2:]) and notes(root) == [cut]
    before = read_files(root)
    assert load(newer).added == 0 and read_files(root) == before
    shutil.rmtree(root / "users/ann")
    assert load(newer).added == 7


@pytest.mark.parametrize("texts", [KILN[:4], (*KILN[:2], "Ask Zorblat", "I will.")])
def test_what_was_forgotten_stays_forgotten(root, load, texts):
    load([chatgpt("kiln", *texts, title="Zorblat's kiln")])
    Memory("ann", root).forget("zorblat")
    assert load([chatgpt("kiln", *texts, *KILN[4:], title="Zorblat's kiln")]).added == 1
    assert not traces(root) and talk(root, "kiln")[-2:] == KILN[4:]


def test_what_since_left_out_comes_later_in_its_place(root, load):
    since = datetime.fromtimestamp(START + 4 * 60, UTC)
    assert load([chatgpt("kiln", *KILN)], since=since)[1:4] == (1, 0, 2)
    assert load([chatgpt("kiln", *KILN)])[1:4] == (2, 1, 0)
    assert talk(root, "kiln") == KILN and Memory("ann", root).threads()[0].title == "Kiln"


def test_an_import_goes_on_after_a_kill(root, load, monkeypatch):
    monkeypatch.setattr(importer, "_COMMIT_CHARS", 500)
    export = [chatgpt("a", *KILN), chatgpt("b", *KILN[:2])]
    for fatal in range(0, intercepted(lambda: load(export), lambda _: None), 3):

        def kill(number, fatal=fatal):
            if number >= fatal:
                raise Crash

        shutil.rmtree(root)
        root.mkdir()
        intercepted(lambda: load(export), kill)
        assert sum(load(export)[1:3]) == 4
        assert (talk(root, "a"), talk(root, "b")) == (KILN, KILN[:2])


@pytest.mark.parametrize(
    ("bad", "named"),
    [
        ('{"title": "Bad", "id": "b", "mapping": 7}', "conversation 2 (b, Bad)"),
        ("null", "neither"),
        ('{"title": "Bad" "mapping": {"x": {"title": "inner"}}}', "not valid JSON"),
        ('{"title": ' + "[" * 100_000 + "]" * 100_000 + "}", "conversation 2"),
        ('{"title": "' + "x" * 3_000_000 + '"}', "over the limit"),
    ],
    ids=range(5),
)
def test_one_bad_conversation_is_named_and_passed_over(root, load, monkeypatch, bad, named):
    monkeypatch.setattr(files, "MAX_PART_BYTES", 2**21)
    odd = json.dumps(chatgpt("c", "Half \udc00 a pair", "BYTE", size=10**30))
    export = f"[{json.dumps(chatgpt('a', *KILN))}, {bad}, {odd}]".encode()
    result = load(export.replace(b"BYTE", b"\xff"))
    assert result[:4] == (2, 4, 0, 1) and named in result.problems[0] and written(root)


def test_a_cut_export_and_a_long_line_keep_the_rest(root, load, monkeypatch):
    result = load(json.dumps([chatgpt("a", *KILN), chatgpt("b", *KILN)])[:-40])
    assert (
        result.added == 3 and "conversation 2 cannot be read: the file ends" in result.problems[0]
    )
    for module in (files, transcripts):
        monkeypatch.setattr(module, "MAX_PART_BYTES", 1000)
    result = load(claude_code(said("user", "Hi"), *tool_use("x" * 5000), said("assistant", "Yes")))
    assert len(result.problems) == 1 and "line 3" in result.problems[0]
    assert talk(root, "s1") == ("Hi", "Yes")


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        ("", "it is not a ChatGPT"),
        ('[{"role": "user", "content": "Hi"}]', "it is not a ChatGPT"),
        ('{"type": "summary", "leafUuid": "u1"}', "no messages"),
        (zipped({"user.json": json.dumps(chatgpt("a", *KILN))}), "it is not a ChatGPT"),
        (zipped({"a.json": "[]"})[:40], "cannot be read"),
        (zipped({"a.zip": zipped({"b.zip": zipped({"c": "c"})})}), "nested"),
        (zipped({"a.json": "[]"}, zipfile.ZIP_BZIP2), "unpack it"),
        (zipped({"a.json": " " * 10**6}), "over the limit"),
    ],
    ids=range(8),
)
def test_a_file_with_nothing_known_is_refused(root, load, monkeypatch, content, reason):
    monkeypatch.setattr(files, "MAX_ZIP_BYTES", 10**5)
    with pytest.raises(VaultError, match=reason):
        load(content)
    assert not [*root.iterdir()]


def test_the_command_makes_a_vault_at_home_and_names_a_bad_line(root, save, home):
    path = save(claude_code(said("user", f"Which kiln? {KEY}"), "{", said("assistant", "Gas.")))
    arguments, vault = ("memory", "import", path, "--user", "ann"), home / "MemoryVault"
    assert "Would add 1 exchange" in run(*arguments, "--dry-run", cwd=root, code=1).stdout
    run("memory", "import", save("Hello", "other"), "--user", "ann", cwd=root, code=2)
    assert not vault.exists()
    result = run(*arguments, "--format", "json", cwd=root, code=1)
    counts = {"added": 1, "known": 0, "passed_over": 1, "redacted": 1}
    assert json.loads(result.stdout).items() >= counts.items()
    assert f"Made a vault at {vault}" in result.stderr and "history: line 2" in result.stderr
    assert (vault / ".obsidian").is_dir() and KEY not in written(vault) and not [*root.iterdir()]
    assert run_json(*arguments, "--no-redact", "--vault", root, code=1)["redacted"] == 0
    assert KEY in written(root)


def test_the_other_files_of_a_history_are_no_problem(load, save):
    others = {
        "shared_conversations.json": json.dumps([{"id": "a", "title": "A"}]),
        "sessions-index.json": json.dumps({"entries": [{"sessionId": "s1"}]}, indent=2),
        "chat.html": f"<script>{json.dumps(chatgpt('b', *KILN))}</script>",
        "conversations-000.json": json.dumps([chatgpt("a", *KILN)]),
    }
    assert load(zipped(others))[:4] == (1, 3, 0, 0)
    (problem,) = load(zipped(others | {"conversations-001.json": "<html>"})).problems
    assert "conversations-001.json" in problem


@pytest.mark.skipif(sys.platform != "linux", reason="file names are always Unicode elsewhere")
def test_a_title_that_the_locale_cannot_spell(root, save):
    plain = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    run("memory", "import", save(chatgpt("pâte", *KILN)), "--user=ann", "--vault", root, env=plain)
    assert Memory("ann", root).threads()[0].title == "Pâte"


def test_sessions_that_number_their_lines_alike_are_not_confused(load):
    for name in "ab":
        assert load(claude_code(*alternating(f"Pot {name}?", "Yes."), session=name)).added == 1
