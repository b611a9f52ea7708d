import os
import subprocess

import pytest

from tests.support import require_git, run, run_json, write_files
from vault_tools import Asker, VaultError

COOLING = "How long should the kiln cool?"
NOTE = "answers/s1/001 How long should the kiln cool.md"
OURS = ["answers/latest.md", NOTE, "answers/s1/report.md"]


@pytest.fixture(autouse=True)
def _own_git(monkeypatch, tmp_path):
    require_git()
    for name in [name for name in os.environ if name.startswith("GIT_")]:
        monkeypatch.delenv(name)
    write_files(tmp_path, {"gitconfig": "[user]\nname = Test\nemail = test@example.org\n"})
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path.parent))


def git(folder, *arguments):
    command = ["git", "-c", "core.quotePath=false", *arguments]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True).stdout.decode()


def committed(folder):
    return git(folder, "show", "--name-only", "--format=").splitlines()


@pytest.fixture
def repo(studio):
    """With one file staged, and changed again since."""
    git(studio, "init", "-b", "main")
    git(studio, "add", ".")
    git(studio, "commit", "-m", "Start")
    write_files(studio, {"Staged.md": "staged"})
    git(studio, "add", "Staged.md")
    write_files(studio, {"Staged.md": "changed", "answers/s1/Mine.md": "mine"})
    return studio


def test_only_our_notes_are_committed_and_trace_finds_them(repo):
    answer = run_json("ask", COOLING, "--session", "s1", "--commit", cwd=repo)
    assert committed(repo) == OURS
    assert git(repo, "status", "--short").splitlines() == ["AM Staged.md", "?? answers/s1/Mine.md"]
    assert git(repo, "log", "-1", "--format=%(trailers)").strip() == "Research-Session: s1"
    for target in (None, "s1", "HEAD", answer["commit"][:8], NOTE):
        trace = Asker(repo).trace(target)
        assert [commit.hash for commit in trace.commits] == [answer["commit"]]
        assert [found.note for found in trace.sessions[0].answers] == [NOTE]
    assert f"  {NOTE} (high)\nCommit {answer['commit'][:10]}" in run("trace", "s1", cwd=repo).stdout
    assert Asker(repo).trace("Kiln.md").sessions == []
    assert Asker(repo, session="s1").ask(COOLING, commit=True).commit is None
    for unknown in ("s", "--all", "*.md"):
        with pytest.raises(VaultError, match="is no session"):
            Asker(repo).trace(unknown)


def test_code_in_another_repository_is_traced_by_the_trailer(studio, tmp_path):
    Asker(studio, session="s10").ask("How do I sieve glaze?")
    Asker(studio, session="s1").ask(COOLING)
    trailer = run("trace", "--trailer", cwd=studio).stdout
    assert trailer == "Research-Session: s1\n"
    code = write_files(tmp_path / "code", {"old.py": "hours = 12\n"})
    git(code, "init")
    assert Asker(studio).trace("s1", repo=code).commits == []
    git(code, "add", ".")
    git(code, "commit", "-m", "Wait", "--trailer", trailer.strip())
    git(code, "mv", "old.py", "new.py")
    git(code, "commit", "-m", "Rename", "-m", "Research-Session: s1 is no trailer\n\nThe end.")
    git(code, "commit", "--allow-empty", "-m", "Other", "--trailer", "Research-Session: s10")
    for target in ("s1", "new.py", "HEAD~2"):
        trace = run_json("trace", target, "--repo", ".", "--vault", studio, cwd=code)
        assert [commit["subject"] for commit in trace["commits"]] == ["Wait"]
        assert [found["note"] for found in trace["sessions"][0]["answers"]] == [NOTE]


def test_a_first_commit_from_a_subfolder_takes_the_answers_that_it_links(studio, tmp_path):
    git(tmp_path, "init")
    git(tmp_path, "add", "gitconfig")
    first = Asker(studio, session="s1").ask(COOLING)
    second = Asker(studio, session="é 2").ask("Why?", follow_up=first.note, commit=True)
    expected = ["answers/latest.md", NOTE, second.note, "answers/é 2/report.md"]
    assert committed(tmp_path) == [f"vault/{path}" for path in expected]
    assert Asker(studio).trace("é 2").commits[0].hash == second.commit


def ignore(repo):
    write_files(repo, {".gitignore": "answers/\n"})


def merge(repo):
    git(repo, "commit", "-am", "Mine")
    git(repo, "checkout", "-b", "side", "HEAD~")
    git(repo, "merge", "--no-ff", "--no-commit", "main")


def refuse(repo):
    write_files(repo, {".git/hooks/pre-commit": "#!/bin/sh\necho Not today >&2\nexit 1\n"})
    (repo / ".git/hooks/pre-commit").chmod(0o755)


def lock(repo):
    write_files(repo, {".git/index.lock": ""})


@pytest.mark.parametrize(
    ("obstacle", "reason"),
    [(ignore, "git ignores"), (merge, "a merge is"), (refuse, "Not today"), (lock, "index.lock")],
)
def test_a_refused_commit_warns_and_leaves_the_index(repo, caplog, obstacle, reason):
    obstacle(repo)
    before = git(repo, "ls-files", "--stage"), git(repo, "rev-parse", "HEAD")
    assert Asker(repo, session="s1").ask(COOLING, commit=True).commit is None
    assert (repo / NOTE).is_file()
    assert "written but not committed" in caplog.text and reason in caplog.text
    assert (git(repo, "ls-files", "--stage"), git(repo, "rev-parse", "HEAD")) == before


def test_an_ignored_latest_note_is_left_out(repo):
    write_files(repo, {".gitignore": "latest.md\n"})
    Asker(repo, session="s1").ask(COOLING, commit=True)
    assert committed(repo) == OURS[1:]


def test_outside_a_repository_or_without_git_the_notes_are_written(studio, monkeypatch, caplog):
    result = run("ask", COOLING, "--session", "s1", "--commit", cwd=studio)
    assert "not in a git repository" in result.stderr and (studio / NOTE).is_file()
    monkeypatch.setenv("PATH", "")
    assert Asker(studio).ask("glaze", commit=True).commit is None
    assert "git could not be run" in caplog.text
