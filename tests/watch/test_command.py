import os
import random
import shutil
import signal
import subprocess
import sys
import time

import pytest

from tests.support import COMMAND, git, read_files, run, skip_under_wine, write_files

KEEPS_OLD_NAMES = "gives the events in a renamed folder its old name"

both_ways = pytest.mark.parametrize("options", [(), ("--poll",)], ids=["events", "poll"])


def when_closed(change, *arguments):
    """While the watcher reads a file, Windows refuses its move, or puts off its deletion."""
    for _ in range(40 if sys.platform == "win32" else 0):
        try:
            return change(*arguments)
        except OSError:
            time.sleep(0.05)
    return change(*arguments)


def brief(events):
    return [(event["event"], event.get("rule"), event.get("path")) for event in events]


@both_ways
def test_a_change_reports_and_clears_the_links_that_it_affects(make_vault, watch, options):
    root = make_vault({"A.md": "[[Kiln#Repairs]] [[Clay]]", "Kiln.md": "## Repairs\n"})
    watcher = watch(root, *options)
    assert watcher.seen == [
        {
            "event": "finding",
            "rule": "missing-file",
            "severity": "error",
            "path": "A.md",
            "line": 1,
            "column": 18,
            "message": 'no file "Clay"',
            "hint": None,
        },
        {"event": "ready"},
    ]
    write_files(root, {"Kiln.md": "No headings.\n"})
    assert brief([watcher.next()]) == [("finding", "missing-heading", "A.md")]
    write_files(root, {"Clay.md": ""})
    assert brief([watcher.next()]) == [("resolved", "missing-file", "A.md")]
    assert set(os.listdir(root)) == {"A.md", "Kiln.md", "Clay.md"}


def test_a_finding_that_moves_is_not_announced_again_but_a_second_one_is(make_vault, watch):
    root = make_vault({"A.md": "[[Gone]]\n"})
    watcher = watch(root)
    write_files(root, {"A.md": "\n\n[[Gone]]\n"})
    assert watcher.catch_up() == []
    write_files(root, {"A.md": "[[Gone]]\n\n[[Gone]]\n"})
    assert [(e["event"], e["line"]) for e in watcher.catch_up()] == [("finding", 1)]
    write_files(root, {"A.md": "[[Gone]]\n"})
    assert [(e["event"], e["line"]) for e in watcher.catch_up()] == [("resolved", 3)]


def test_an_atomic_save_is_one_change_and_no_deletion(make_vault, watch):
    root = make_vault({"A.md": "", "B.md": "[[A]]"})
    watcher = watch(root)
    write_files(root, {"A.tmp": "[[Gone]]"})
    os.replace(root / "A.tmp", root / "A.md")
    assert brief(watcher.catch_up()) == [("finding", "missing-file", "A.md")]


def test_a_renamed_folder_is_reported_under_its_new_path(make_vault, watch):
    skip_under_wine(KEEPS_OLD_NAMES)
    root = make_vault({"wet/A.md": ""})
    watcher = watch(root)
    (root / "wet").rename(root / "dry")
    assert watcher.catch_up() == []
    write_files(root, {"dry/A.md": "[[Gone]]"})
    assert brief([watcher.next(timeout=8)]) == [("finding", "missing-file", "dry/A.md")]


def test_settings_apply_at_once_and_bad_ones_leave_the_last_good(make_vault, watch):
    root = make_vault({"A.md": "[[Gone]]"})
    watcher = watch(root)
    write_files(root, {"vault-tools.toml": '[severity]\nmissing-file = "warning"\n'})
    watcher.expect("resolved", severity="error")
    watcher.expect("finding", severity="warning")
    write_files(root, {"vault-tools.toml": "[severity\n"})
    assert "vault-tools.toml is not valid TOML" in watcher.expect("notice")["message"]
    write_files(root, {"B.md": "[[Lost]]"})
    assert [(e["event"], e["severity"]) for e in watcher.catch_up()] == [("finding", "warning")]
    write_files(root, {"vault-tools.toml": 'ignore = ["B.md"]\n'})
    assert watcher.expect("notice")["message"] == "all is in order again"
    assert len(watcher.require_equal_to_check()) == 1
    write_files(root, {".obsidian/app.json": '{"userIgnoreFilters": ["A.md"]}'})
    watcher.expect("resolved", timeout=8, path="A.md")


def test_git_checkout(make_vault, watch):
    root = make_vault({f"old/{n}.md": f"[[{n + 1}#Top]]\n# Top\n" for n in range(30)})

    git(root, "init", "-b", "first")
    git(root, "add", ".")
    git(root, "commit", "-m", "First")
    git(root, "checkout", "-b", "second")
    shutil.rmtree(root / "old")
    write_files(root, {f"new/deep/{n}.md": f"[[{n + 1}#Top]]\n" for n in range(20)})
    git(root, "add", ".")
    git(root, "commit", "-m", "Second")
    watcher = watch(root)
    for branch, expected in (("first", 1), ("second", 20)):
        git(root, "checkout", branch)
        assert len(watcher.require_equal_to_check()) == expected


@both_ways
def test_random_edits_moves_and_deletions_end_as_a_fresh_check(root, watch, options):
    if "--poll" not in options:
        skip_under_wine(KEEPS_OLD_NAMES)
    rng = random.Random(4)
    watcher = watch(root, *options)

    def name():
        return f"{rng.choice(['', 'a/', 'b/', 'a/c/'])}n{rng.randrange(12)}"

    def replace_b_with_a():
        shutil.rmtree(root / "b", ignore_errors=True)
        (root / "a").rename(root / "b")

    for step in range(240):
        notes = sorted(root.rglob("*.md"))
        action = rng.random()
        if action < 0.6 or not notes:
            links = " ".join(f"[[{name()}{rng.choice(['', '#H', '#^b'])}]]" for _ in range(3))
            text = rng.choice(["# H\n", "text ^b\n\n", "---\na: [\n---\n", ""]) + links
            write_files(root, {f"{name()}.md": text})
        elif action < 0.78:
            target = root / f"{name()}.md"
            target.parent.mkdir(parents=True, exist_ok=True)
            when_closed(rng.choice(notes).replace, target)
        elif action < 0.94:
            when_closed(rng.choice(notes).unlink)
        elif (root / "a").exists():
            when_closed(replace_b_with_a)
        if step % 80 == 79:
            assert watcher.require_equal_to_check()


def test_a_burst_of_20000_writes_that_overflows_the_event_queue(make_vault, watch):
    root = make_vault({f"n{n}.md": "" for n in range(400)})
    watcher = watch(root)

    def burst(numbers):
        for n in numbers:
            (root / f"n{n % 400}.md").write_text(f"[[n{n % 499}]] {n}", "utf-8")

    def send(name):
        if sys.platform != "win32":  # There the burst meets a running watcher.
            watcher.process.send_signal(getattr(signal, name))

    burst(range(2_000))
    # While the watcher stands still, the kernel has more events than it keeps.
    send("SIGSTOP")
    burst(range(2_000, 20_000))
    write_files(root, {"late/Last.md": "[[Gone]]"})
    send("SIGCONT")
    watcher.expect("finding", path="late/Last.md")
    assert len(watcher.require_equal_to_check()) > 10


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_text_output_and_a_clean_end(make_vault, stop):
    root = make_vault({"A.md": "[[Gone]]"})
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8"}
    with subprocess.Popen([COMMAND, "watch", root], **pipes) as process:
        try:
            finding = 'A.md:1:1: error missing-file: no file "Gone"\n'
            assert process.stdout.readline() == finding
            assert "1 finding. Ctrl-C stops." in process.stdout.readline()
            write_files(root, {"Gone.md": ""})
            assert process.stdout.readline() == "resolved " + finding
        finally:
            process.send_signal(stop)
        assert process.communicate(timeout=30) == ("", "")
    assert process.returncode == 0


def test_what_keeps_it_from_starting(make_vault):
    root = make_vault({"Mine.md": "My own words.\n"})
    before = read_files(root)
    assert "there is no vault" in run("watch", "--vault", root / "nowhere", code=2).stderr
    assert "left alone" in run("watch", root, "--report", "Mine", code=2).stderr
    assert "mine.md" in run("watch", root, "--report", "mine", code=2).stderr
    assert "outside the vault" in run("watch", root, "--report", "../Health", code=2).stderr
    assert read_files(root) == before
    write_files(root, {"vault-tools.toml": "ignor = []"})
    assert 'did you mean "ignore"' in run("watch", root, "--report", "Health", code=2).stderr
    assert not (root / "Health.md").exists()


def test_deleting_a_section_of_a_turn_and_restoring_it(tmp_path, watch):
    run("demo", tmp_path / "demo")
    path = "users/alice/turns/turn_000001/context.md"
    turn = tmp_path / "demo" / path
    whole = turn.read_bytes()
    watcher = watch(tmp_path / "demo")
    turn.write_bytes(whole.replace(b"## 0. User Query\n", b""))
    finding = watcher.expect("finding", rule="section-missing", path=path)
    assert "0. User Query" in finding["message"]
    turn.write_bytes(whole)
    watcher.expect("resolved", rule="section-missing", path=path)
    assert watcher.require_equal_to_check() == []
