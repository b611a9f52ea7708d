"""Commits a session's notes, and nothing else."""

from vault_tools.core.errors import VaultError, warn
from vault_tools.core.paths import fold
from vault_tools.core.wording import one_line
from vault_tools.features.answers.doc_types import ANSWER
from vault_tools.features.answers.git import TRAILER, GitError, Repository
from vault_tools.features.answers.models import Answer
from vault_tools.features.answers.note_values import linked_from
from vault_tools.features.answers.shelf import Shelf
from vault_tools.storage.state import hold

_WAIT_SECONDS = 300.0


def commit_session(shelf: Shelf, answer: Answer) -> str | None:
    """The commit's hash. The notes are safe on disk by now, so a refusal is only a warning."""
    try:
        with hold(shelf.vault.store.state_file("git.lock"), _WAIT_SECONDS):
            return _commit(shelf, answer)
    except VaultError as error:
        warn(f"the notes were written but not committed: {error}")
        return None


def _commit(shelf: Shelf, answer: Answer) -> str | None:
    repository = Repository(shelf.vault.root)
    view = shelf.vault.view()
    # Git knows a file by the case that it has on disk, and at the far end of a symlink.
    spelt = {fold(path): path for path in view.files}
    note, report, latest = (
        path if view.has(path) else spelt.get(fold(path), path)
        for path in (answer.note, shelf.report_of(answer.session), shelf.latest)
    )
    # Answers that were never committed go too, or the committed links to them would be broken.
    reached = dict.fromkeys((note, report))
    waiting = list(reached)
    while waiting:
        for path in linked_from(view, waiting.pop()):
            if path not in reached and shelf.is_a(view, path, ANSWER):
                reached[path] = None
                waiting.append(path)
    real = shelf.vault.store.real_path
    rewritten = [real(path) for path in (report, latest) if view.has(path)]
    paths = list(dict.fromkeys((*repository.untracked([*map(real, reached)]), *rewritten)))
    ignored = repository.ignored(paths)
    if real(note) in ignored:
        raise GitError(f"git ignores {note}; take it out of .gitignore to commit answers")
    if ignored:
        warn(f"left out of the commit, as ignored by git: {', '.join(ignored)}")
    # Every user can read the log.
    topic = one_line(answer.question, 60) if shelf.user is None else "a question"
    subject = "".join(filter(str.isprintable, f"Record research on {topic}"))
    message = f"{subject}\n\n{TRAILER}: {answer.session}\n"
    return repository.commit_only([path for path in paths if path not in ignored], message)
