"""Research and git: commits a session's notes, and joins sessions to commits by a trailer."""

import os
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

from vault_tools.core.errors import NotFoundError, VaultError, warn
from vault_tools.core.paths import fold
from vault_tools.core.wording import one_line
from vault_tools.features.answers.archive import AnswerArchive
from vault_tools.features.answers.models import (
    Answer,
    Trace,
    TracedAnswer,
    TracedCommit,
    TracedSession,
)
from vault_tools.features.answers.notes import is_a
from vault_tools.features.answers.plugin import ANSWER, REPORT
from vault_tools.index.view import Select, View
from vault_tools.storage.git import Git, GitError
from vault_tools.storage.state import hold

TRAILER = "Research-Session"

_UNFINISHED = {
    "MERGE_HEAD": "a merge",
    "CHERRY_PICK_HEAD": "a cherry-pick",
    "REVERT_HEAD": "a revert",
    "rebase-merge": "a rebase",
    "rebase-apply": "a rebase",
}
_FORMAT = f"--format=%H%n%ct%n%s%n%(trailers:key={TRAILER},valueonly,unfold)"
_WAIT_SECONDS = 300.0


class Repository(Git):
    """Commits by the git command, since libraries' commits take in the user's staged files."""

    def listed(self, paths: Sequence[str], *options: str) -> set[str]:
        """Those of `paths` that `ls-files` lists: by default, the ones in the index."""
        return set(self.run("ls-files", "-z", *options, "--", *paths).split("\0") if paths else ())

    def commit_only(self, paths: Sequence[str], message: str) -> str | None:
        """The new commit's hash, or None if the files are committed as they are."""
        for name, work in _UNFINISHED.items():
            if (self.git_folder / name).exists():
                raise GitError(f"{work} is in progress; finish it, then commit them")
        if not paths or not self.run("status", "--porcelain", "-uall", "--", *paths):
            return None
        new = sorted(set(paths) - self.listed(paths))
        try:
            if new:
                # `--only` takes no path that the index lacks.
                self.run("add", "--intent-to-add", "--", *new)
            self.run(
                "commit", "--only", "--cleanup=whitespace", "--file=-", "--", *paths, text=message
            )
        except BaseException:
            if added := sorted(self.listed(new).intersection(new)):
                self.run("update-index", "--force-remove", "--", *added)
            raise
        return self.run("rev-parse", "HEAD").strip()

    def log(self, *arguments: str) -> list[TracedCommit]:
        options = ("-z", "--no-show-signature", "--no-notes", "--encoding=UTF-8", _FORMAT)
        commits = []
        for record in filter(None, self.run("log", *options, *arguments).split("\0")):
            name, seconds, subject, *values = record.split("\n")
            time = datetime.fromtimestamp(int(seconds or 0), datetime.now().astimezone().tzinfo)
            sessions = list(dict.fromkeys(filter(None, map(str.strip, values))))
            commits.append(TracedCommit(hash=name, time=time, subject=subject, sessions=sessions))
        return commits


def commit_session(archive: AnswerArchive, answer: Answer) -> str | None:
    """Commit the notes, and give the hash. They are safe on disk, so a refusal only warns."""
    try:
        with hold(archive.vault.store.state_file("git.lock"), _WAIT_SECONDS):
            return _commit(archive, answer)
    except VaultError as error:
        warn(f"the notes were written but not committed: {error}")
        return None


def _commit(archive: AnswerArchive, answer: Answer) -> str | None:
    repository = Repository(archive.vault.root)
    archive.refresh()
    view = archive.view
    # Git knows a file by the case that it has on disk, and at the far end of a symlink.
    written = answer.note, archive.report_of(answer.session), archive.latest
    note, report, latest = (_as_spelt(view, path) for path in written)
    # Answers that were never committed go too, or the committed links to them would be broken.
    reached = [note, report]
    for path in reached:  # It grows on the way.
        reached += [other for other in archive.answers_from(path) if other not in reached]
    real = archive.vault.store.real_path
    rewritten = [real(path) for path in (report, latest) if view.has(path)]
    files = [*map(real, reached)]
    paths = sorted(set(files) - repository.listed(files) | set(rewritten))
    # `check-ignore` refuses `--literal-pathspecs`.
    ignored = set(paths) & repository.listed(paths, "--others", "--ignored", "--exclude-standard")
    if real(note) in ignored:
        raise GitError(f"git ignores {note}; take it out of .gitignore to commit answers")
    if ignored:
        warn(f"left out of the commit, as ignored by git: {', '.join(sorted(ignored))}")
    # Every user can read the log.
    topic = one_line(answer.question, 60) if archive.user is None else "a question"
    subject = "".join(filter(str.isprintable, f"Record research on {topic}"))
    message = f"{subject}\n\n{TRAILER}: {answer.session}\n"
    return repository.commit_only([path for path in paths if path not in ignored], message)


def _as_spelt(view: View, path: str) -> str:
    beside = [] if view.has(path) else view.find(Select(under=path.rpartition("/")[0]))
    return next((other for other, _ in beside if fold(other) == fold(path)), path)


def latest_session(archive: AnswerArchive) -> str | None:
    ends = [
        (ended.timestamp(), (archive.vault.root / path).stat().st_mtime_ns, session)
        for path, properties in archive.notes(REPORT).items()
        if (ended := properties.time("ended_at")) and (session := properties.text("session_id"))
    ]
    return max(ends)[2] if ends else None


def trace_session(archive: AnswerArchive, repository: Repository, session: str) -> Trace:
    research = _research(archive, session)
    tagged = repository.log("--exclude=refs/stash", "--all", "-i", f"--grep={TRAILER}")
    commits = [commit for commit in tagged if session in commit.sessions]
    if not (commits or research.report or research.answers):
        raise NotFoundError(
            f'"{session}" is no session of the vault, and no session, file or commit of '
            f"{repository.folder}; check the name, or name the code's repository with --repo"
        )
    return Trace(sessions=[research], commits=commits)


def trace_target(archive: AnswerArchive, repository: Repository, target: str) -> Trace:
    """`target` is tried as a session of the vault, a commit, a file, and a session of the log."""
    session = archive.vault.store.spelling_of(archive.folder, target)
    if _research(archive, session).report:
        return trace_session(archive, repository, session)
    if commit := repository.commit_id(target):
        return _behind(archive, repository.log("-1", commit, "--"), [])
    file = Path(os.path.abspath(repository.folder / target))
    in_vault = file.is_relative_to(archive.vault.root)
    path = file.relative_to(archive.vault.root).as_posix() if in_vault else ""
    if archive.vault.scope and in_vault:
        archive.vault.store.real_path(path)
    follow = () if (repository.folder / target).is_dir() else ("--follow",)
    commits = repository.log(*follow, "--", target) if repository.commit_id("HEAD") else []
    if not (commits or os.path.lexists(file)):
        return trace_session(archive, repository, target)
    is_ours = is_a(archive.view, path, ANSWER) or is_a(archive.view, path, REPORT)
    own = [archive.properties(path).text("session_id") or ""] if is_ours else []
    return _behind(archive, [commit for commit in commits if commit.sessions], own)


def _behind(archive: AnswerArchive, commits: list[TracedCommit], own: list[str]) -> Trace:
    names = dict.fromkeys((*own, *(name for commit in commits for name in commit.sessions)))
    return Trace(sessions=[_research(archive, name) for name in names], commits=commits)


def _research(archive: AnswerArchive, session: str) -> TracedSession:
    reports, asked = (
        [path for path, found in archive.notes(kind).items() if found.text("session_id") == session]
        for kind in (REPORT, ANSWER)
    )
    # The report also lists the answers that were reused from other sessions.
    listed = (path for report in reports for path in archive.answers_from(report))
    answers = []
    for path in dict.fromkeys((*listed, *asked)):
        said = {key: archive.properties(path).text(key) or "" for key in ("question", "confidence")}
        answers.append(TracedAnswer(note=path, **said))
    report = next(iter(reports), None)
    goal = report and archive.properties(report).text("goal")
    return TracedSession(session=session, report=report, goal=goal or None, answers=answers)
