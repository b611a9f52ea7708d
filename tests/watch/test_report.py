from tests.support import read_files, write_files
from tests.watch.process import eventually
from vault_tools import Vault, Watcher

NOTES = {
    "Home.md": "[[Vault health]]\n",
    "Kiln.md": "## Repairs\n",
    "pots/Jug.md": "# Jug\n## Care: dry\n[[Kiln#Repair]]\n## Log\n## Log\na ^x\n\nb ^x\n",
}


def text_of(file):
    return file.read_text(encoding="utf-8") if file.exists() else ""


def test_the_report_links_each_place_and_changes_no_result(make_vault):
    root = make_vault(NOTES)
    before = read_files(root)
    events = []
    with Watcher(root, events.append, report="Vault health") as watcher:
        assert text_of(root / "Vault health.md") == (
            "---\ndoc_type: vault-health\n---\n\n# Vault health\n\n"
            "%% vault-tools watch rewrites from here %%\n\n"
            "> [!failure] 1 error, 1 warning\n\n"
            "## Errors\n\n"
            '- [[pots/Jug#Care dry|pots/Jug, line 3]]: "Kiln" has no heading "Repair" '
            "(`missing-heading`)\n"
            "    - did you mean `[[Kiln#Repairs]]`?\n\n"
            "## Warnings\n\n"
            '- [[pots/Jug#Jug|pots/Jug, line 8]]: the block id "&#94;x" is used more than once '
            "(`duplicate-block-id`)\n"
            "    - links can reach only one; it is also on line 6\n\n"
            "%% vault-tools watch rewrites up to here %%\n"
        )
    assert [event.event for event in events] == ["finding", "finding", "ready"]
    assert Vault(root).check().findings == watcher.findings
    assert Vault(root).orphans() == ["Home.md", "pots/Jug.md"]
    assert read_files(root).items() - before.items() == {
        ("Vault health.md", (root / "Vault health.md").read_bytes())
    }


def test_it_is_written_only_when_it_changes_and_comes_back_when_deleted(make_vault, watch):
    root = make_vault({"A.md": ""})
    report = root / "meta" / "Health.md"
    with Watcher(root, report="meta/Health.md"):
        assert "[!success] No findings" in text_of(report)
    written = report.stat()
    watcher = watch(root, "--report", "meta/Health")
    assert (report.stat().st_mtime_ns, report.stat().st_ino) == (
        written.st_mtime_ns,
        written.st_ino,
    )
    write_files(root, {"A.md": "[[Gone]]"})
    watcher.expect("finding")
    assert "[[A|A, line 1]]" in text_of(report)
    report.unlink()
    eventually(lambda: "[[A|A, line 1]]" in text_of(report))
    write_files(root, {"vault-tools.toml": "ignore = 1"})
    watcher.expect("notice")
    assert "last good settings" in text_of(report)


def test_settings_that_go_bad_during_a_pass_are_in_the_report_by_their_notice(root, monkeypatch):
    check, reports = Vault.check, []

    def check_then_spoil(vault):
        report = check(vault)
        if report.findings:
            write_files(root, {"vault-tools.toml": "ignore = 1"})
        return report

    def on_event(event):
        if event.event == "notice":
            reports.append(text_of(root / "Health.md"))

    monkeypatch.setattr(Vault, "check", check_then_spoil)
    with Watcher(root, on_event, report="Health"):
        write_files(root, {"A.md": "[[Gone]]"})
        eventually(lambda: reports)
    assert "last good settings" in reports[0]


def test_what_a_person_writes_survives(make_vault):
    root = make_vault({"A.md": ""})
    report = root / "Health.md"
    events = []
    with Watcher(root, events.append, report="Health") as watcher:
        mine = text_of(report).replace("---\n", "---\npinned: true\n", 1) + "\nAsk about it.\n"
        write_files(root, {"Health.md": mine.replace("\n", "\r\n"), "A.md": "[[Gone]]"})
        eventually(lambda: watcher.findings)
        data = report.read_bytes()
        assert data.startswith(b"---\r\npinned: true\r\n") and data.endswith(b"Ask about it.\r\n")
        assert b"Gone" in data and data.count(b"\n") == data.count(b"\r\n")

        write_files(root, {"Health.md": "Now a note of mine.\n", "A.md": ""})
        eventually(lambda: not watcher.findings)
    assert text_of(report) == "Now a note of mine.\n"
    assert any("left alone" in (event.message or "") for event in events)


def test_text_from_notes_stays_text(make_vault):
    root = make_vault({"C# notes.md": "[[<img src=x> $=1$]] [[A#`$= dv`]]", "A.md": ""})
    with Watcher(root, report="Health"):
        text = text_of(root / "Health.md")
    assert "- C# notes, line 1" in text
    assert "<img" not in text and "`$=" not in text
