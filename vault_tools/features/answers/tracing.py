"""From a session to its commits, and from a commit or file to the research behind it."""

import os
from pathlib import Path

from vault_tools.core.clock import parse_time
from vault_tools.core.errors import NotFoundError
from vault_tools.features.answers.doc_types import ANSWER, REPORT
from vault_tools.features.answers.git import Repository
from vault_tools.features.answers.models import Trace, TracedAnswer, TracedCommit, TracedSession
from vault_tools.features.answers.note_values import linked_from, properties_at, text_of
from vault_tools.features.answers.shelf import Shelf
from vault_tools.index.view import View


def latest_session(shelf: Shelf) -> str | None:
    ends = [
        (ended.timestamp(), (shelf.vault.root / path).stat().st_mtime_ns, session)
        for path, properties in shelf.notes(shelf.vault.view(), REPORT)
        if (ended := parse_time(properties.get("ended_at")))
        and (session := text_of(properties, "session_id"))
    ]
    return max(ends)[2] if ends else None


def trace_session(shelf: Shelf, repository: Repository, session: str) -> Trace:
    research = _research(shelf, shelf.vault.view(), session)
    commits = repository.commits_of_session(session)
    if not (commits or research.report or research.answers):
        raise NotFoundError(
            f'"{session}" is no session of the vault, and no session, file or commit of '
            f"{repository.folder}; check the name, or name the code's repository with --repo"
        )
    return Trace(sessions=[research], commits=commits)


def trace_target(shelf: Shelf, repository: Repository, target: str) -> Trace:
    """`target` is tried as a session of the vault, a commit, a file, and a session of the log."""
    view = shelf.vault.view()
    if _research(shelf, view, session := shelf.spelling_of(target)).report:
        return trace_session(shelf, repository, session)
    if commit := repository.commit_named(target):
        return _behind(shelf, view, [commit], [])
    file = Path(os.path.abspath(repository.folder / target))
    in_vault = file.is_relative_to(shelf.vault.root)
    path = file.relative_to(shelf.vault.root).as_posix() if in_vault else ""
    if shelf.vault.scope and in_vault:
        shelf.vault.store.real_path(path)
    commits = repository.commits_of_file(target)
    if not (commits or os.path.lexists(file)):
        return trace_session(shelf, repository, target)
    is_ours = shelf.is_a(view, path, ANSWER) or shelf.is_a(view, path, REPORT)
    own = [text_of(properties_at(view, path), "session_id")] if is_ours else []
    return _behind(shelf, view, [commit for commit in commits if commit.sessions], own)


def _behind(shelf: Shelf, view: View, commits: list[TracedCommit], own: list[str]) -> Trace:
    names = dict.fromkeys((*own, *(name for commit in commits for name in commit.sessions)))
    return Trace(sessions=[_research(shelf, view, name) for name in names], commits=commits)


def _research(shelf: Shelf, view: View, session: str) -> TracedSession:
    reports, asked = (
        [path for path, found in shelf.notes(view, kind) if text_of(found, "session_id") == session]
        for kind in (REPORT, ANSWER)
    )
    # The report also lists the answers that were reused from other sessions.
    listed = (path for report in reports for path in linked_from(view, report))
    answers = [
        TracedAnswer(
            note=path,
            question=text_of(properties_at(view, path), "question"),
            confidence=text_of(properties_at(view, path), "confidence"),
        )
        for path in dict.fromkeys((*listed, *asked))
        if shelf.is_a(view, path, ANSWER)
    ]
    report = next(iter(reports), None)
    goal = text_of(properties_at(view, report), "goal") if report else ""
    return TracedSession(session=session, report=report, goal=goal or None, answers=answers)
