import json
import os
import subprocess
import sys
import tracemalloc

import pytest

from tests.support import read_files, run, run_json
from vault_tools import (
    AmbiguousError,
    NotFoundError,
    Position,
    RefreshPolicy,
    Resource,
    ResourceManager,
    Scope,
    TextViewport,
    Vault,
    VaultError,
)

KILN = "# Kiln\n\nHot. ^heat\n\n## Care\n\nSweep it.\n\n## Log\n\nFired.\n"


@pytest.fixture
def manager(make_vault):
    return ResourceManager(make_vault({"gear/Kiln.md": KILN, "Clay.md": "wet\n"}))


def test_a_live_resource_shows_an_edit_even_with_the_same_size_and_time(manager, root):
    clay = manager.load_file("Clay")
    assert clay.render() == (
        "Resource: Clay.md\n"
        "Status: live | Size: 4 bytes | Shown: lines 1-1, characters 0-4 | No further page\n"
        "```\nwet\n```"
    )
    before = (root / "Clay.md").stat()
    (root / "Clay.md").write_bytes(b"dry\n")
    os.utime(root / "Clay.md", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert clay.view().text == "dry\n"


def test_a_snapshot_keeps_its_text_and_says_that_it_is_stale(manager, root):
    clay = manager.load_file("Clay", policy=RefreshPolicy.SNAPSHOT)
    assert clay.view().status == "snapshot"
    (root / "Clay.md").write_bytes(b"dry\n")
    assert "stale" in clay.render() and clay.view().text == "wet\n"
    assert manager.load_file("Clay.md") is clay
    assert (clay.view().status, clay.view().text) == ("snapshot", "dry\n")
    (root / "Clay.md").unlink()
    assert (clay.view().status, clay.view().text) == ("stale", "dry\n")


def test_a_narrowed_snapshot_ignores_edits_elsewhere(manager, root):
    care = manager.load_file("Kiln#care", "snapshot")
    assert (care.view().text, care.view().first_line) == ("## Care\n\nSweep it.\n\n", 5)
    (root / "gear/Kiln.md").write_bytes(KILN.replace("Fired", "Cold").encode())
    assert not care.stale
    assert manager.load_file("[[Kiln#^heat]]").view().text == "Hot. ^heat"


def test_a_file_without_text_renders_as_a_statement(manager, make_vault, root):
    make_vault({"jug.png": b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + b"x" * 500})
    clay, jug = manager.load_file("Clay"), manager.load_file("jug.png")
    (root / "Clay.md").unlink()
    assert clay.render().endswith("Status: deleted\nClay.md has been deleted or moved.")
    assert "jug.png is a binary file" in jug.render()
    assert 'has no heading "Gone"' in manager.load_file("Kiln#Gone").render()
    manager.unload("Clay")
    assert clay not in manager and jug in manager


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_named_pipe_does_not_block(manager, root):
    clay = manager.load_file("Clay")
    (root / "Clay.md").unlink()
    os.mkfifo(root / "Clay.md")
    assert "not a regular file" in clay.render()


def test_loading_opens_no_file_and_serialises_as_metadata(manager, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(os, "open", lambda *args: pytest.fail(f"opened {args[0]}"))
        kiln = manager.load_file("Kiln#Care", "snapshot")
    assert "Sweep" in kiln.render()
    fields = json.loads(json.dumps(kiln.to_dict()))
    assert (fields["id"], fields["policy"]) == ("file:gear/Kiln.md#Care", "snapshot")
    assert "Sweep" not in str(fields) + repr(kiln)


def test_loading_again_updates_in_place(manager):
    kiln = manager.load_file("Kiln", position=Position.SYSTEM_INSTRUCTIONS)
    clay = manager.load_file("Clay")
    assert manager.load_file("gear/Kiln.md", policy="SNAPSHOT") is kiln
    assert list(manager) == [kiln, clay]
    assert (kiln.policy, kiln.position) == (RefreshPolicy.SNAPSHOT, Position.SYSTEM_INSTRUCTIONS)
    manager.unload("Kiln")
    with pytest.raises(NotFoundError, match="not loaded"):
        manager.unload(kiln)
    with pytest.raises(VaultError, match='did you mean "snapshot"'):
        manager.load_file("Clay", "snapshoot")


def test_bad_addresses_are_refused(manager, make_vault, root):
    make_vault({"a/Pot.md": "", "b/Pot.md": "", ".obsidian/app.json": "{}", "../out.md": "x"})
    with pytest.raises(AmbiguousError):
        manager.load_file("Pot")
    for address in ("Kilm", "../out.md", root.parent / "out.md", ".obsidian/app.json", "", "a\0"):
        with pytest.raises(VaultError):
            manager.load_file(address)
    assert len(manager) == 0


def test_the_fence_is_longer_than_any_inside(make_vault):
    manager = ResourceManager(make_vault({"A.md": "````\ncode\n````"}))
    assert manager.load_file("A").render().endswith("\n`````\n````\ncode\n````\n`````")


@pytest.mark.parametrize("repeats", [1, 150_000], ids=["small", "streamed"])
@pytest.mark.parametrize("codec", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_encodings_and_line_endings_read_alike(make_vault, codec, repeats):
    text = "café au lait, x\n" * repeats + "thé"
    manager = ResourceManager(make_vault({"Thé 🍵.MD": text.replace("\n", "\r\n").encode(codec)}))
    view = manager.read("thé 🍵", TextViewport(tail=2))
    assert (view.text, view.last_line) == ("café au lait, x\nthé", repeats + 1)
    assert manager.read("Thé 🍵.MD", TextViewport(start=len(text) - 3)).text == "thé"


def test_a_page_of_a_large_file_does_not_load_it(make_vault):
    manager = ResourceManager(make_vault({"big.log": b"0123456789" * 4_000_000}))
    tracemalloc.start()
    view = manager.read("big.log", TextViewport(start=39_999_990, page_size=4))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (view.text, view.next_start) == ("0123", 39_999_994)
    assert peak < 8_000_000
    assert "too large to hold" in manager.load_file("big.log", "snapshot").render()


def test_assemble_puts_each_resource_in_its_position(manager):
    kiln = manager.load_file("Kiln", position=Position.SYSTEM_INSTRUCTIONS)
    clay = manager.load_file("Clay")
    messages = manager.assemble("Be brief.", "Why?")
    assert messages == [
        {"role": "system", "content": f"Be brief.\n\n{kiln.render()}"},
        {"role": "user", "content": f"{clay.render()}\n\nWhy?"},
    ]
    assert messages.cut == ()


def test_a_budget_is_kept_and_cuts_are_reported(manager, make_vault):
    make_vault({"Long.md": "many words 窑炉\n" * 900})
    for name in ("Long", "Clay", "Kiln"):
        manager.load_file(name)
    for budget in range(5, 700, 23):
        messages = manager.assemble("Be brief.", "Why?", budget)
        assert messages.tokens <= budget and messages[-1]["content"].endswith("Why?")
        assert messages.cut[0].name == "Long.md"
    (cut,), text = messages.cut, messages[-1]["content"]
    assert not cut.omitted and f"Next page: start {cut.next_start}\n" in text
    assert "Fired." in text and "Cut to fit the token budget: Long.md" in text
    assert messages.tokens > budget * 0.9
    assert all(cut.omitted for cut in manager.assemble("", "Why?", 20).cut)
    with pytest.raises(VaultError, match="over the budget"):
        manager.assemble("Be brief.", "Why?", 2)


def test_another_process_opens_a_saved_set_with_its_snapshots(manager, root):
    manager.load_file("Clay", "snapshot", "system_instructions")
    manager.load_file("Kiln#Log", viewport=TextViewport(line_numbers=True))
    manager.add_text("hint", "Go slowly.")
    manager.save("Studio work")
    (root / "Clay.md").write_bytes(b"dry\n")
    code = (
        "import json, sys, vault_tools\n"
        "print(json.dumps(vault_tools.ResourceManager.open(sys.argv[1], 'studio work').assemble()))"
    )
    system, user = json.loads(subprocess.check_output([sys.executable, "-c", code, root]))
    assert "stale" in system["content"] and "wet" in system["content"]
    assert "11: Fired." in user["content"] and "Go slowly." in user["content"]


def test_saved_sets_fail_clearly_and_are_private_to_a_user(manager, root):
    manager.save("mine")
    with pytest.raises(NotFoundError, match="there are none"):
        ResourceManager.open(Vault(root, scope=Scope(user="bob")), "mine")
    with pytest.raises(VaultError, match="cannot name a set"):
        manager.save("../x")
    (root / ".vault-tools/resources/mine.json").write_text("[1", "utf-8")
    with pytest.raises(VaultError, match="damaged"):
        ResourceManager.open(root, "mine")


def test_a_new_kind_needs_only_read(manager, root):
    class Weather(Resource):
        kind, report = "weather", "rain"

        def read(self):
            return Weather.report

    manager.add(Weather("today", policy="snapshot"))
    manager.save("out")
    Weather.report = "sun"
    (opened,) = ResourceManager.open(root, "out")
    assert (type(opened), opened.view().status, opened.view().text) == (Weather, "stale", "rain")


def test_the_read_command(manager, root):
    before = read_files(root)
    shown = run("read", "Kiln#Care", "--grep", "it", "--line-numbers", cwd=root).stdout
    assert shown.startswith("Resource: gear/Kiln.md#Care\n") and "```\n7: Sweep it.\n```" in shown
    page = run_json("read", "Kiln", "--start", 2, "--size", 4, cwd=root)
    assert (page["text"], page["next_start"]) == ("Kiln", 6)
    assert 'no heading "Gone"' in run("read", "Kiln#Gone", cwd=root, code=2).stderr
    assert "regular expression" in run("read", "Kiln", "--grep", "[", cwd=root, code=2).stderr
    assert read_files(root) == before and not (root / ".vault-tools").exists()
