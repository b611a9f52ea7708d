"""Where one user's answers are kept, and which notes they may be drawn from."""

from collections.abc import Iterator
from typing import Any

from vault_tools.core.errors import VaultError
from vault_tools.core.paths import USERS_FOLDER, fold, name_problem, user_of
from vault_tools.documents.doctype import TYPE_PROPERTY, DocType
from vault_tools.features.answers.doc_types import DOC_TYPES, FOLDER, LATEST_FILE, REPORT_FILE
from vault_tools.features.answers.note_values import properties_at
from vault_tools.index.view import View
from vault_tools.vault.vault import Vault

_OWN_TYPES = tuple(doc_type.name for doc_type in DOC_TYPES)


def require_folder_name(kind: str, name: str) -> str:
    problem = name_problem(name) if isinstance(name, str) else "it is not text"
    if not problem and fold(name) == LATEST_FILE:
        problem = "the latest answer has that name"
    if problem:
        raise VaultError(
            f"{name!r} cannot be a {kind}, which names a folder: {problem}; "
            "use letters, digits and hyphens"
        )
    return name


class Shelf:
    """A user's answers quote that user's notes, so they are kept in that user's folder."""

    def __init__(self, vault: Vault, user: str | None) -> None:
        scoped = vault.scope.user if vault.scope else None
        if scoped is not None and user not in (None, scoped):
            raise VaultError(f'this vault is open for "{scoped}" only; leave the user out')
        self.vault = vault
        self.user = scoped if user is None else require_folder_name("user", user)
        self.folder = FOLDER if self.user is None else f"{USERS_FOLDER}/{self.user}/{FOLDER}"
        self.latest = f"{self.folder}/{LATEST_FILE}"

    def spelling_of(self, session: str) -> str:
        """As its folder has it, since many file systems cannot tell `Firing` from `firing`."""
        return self.vault.store.spelling_of(self.folder, session)

    def report_of(self, session: str) -> str:
        return f"{self.folder}/{session}/{REPORT_FILE}"

    def may_read(self, view: View, path: str) -> bool:
        if not view.shows(path) or self._is_private(path):
            return False
        # A symlink can give a private note a second name.
        try:
            return not self._is_private(self.vault.store.real_path(path))
        except VaultError:
            return False

    def may_quote(self, view: View, path: str) -> bool:
        """Not our own notes, nor a template, nor a report that names every user's files."""
        note, policy = view.note(path), self.vault.policy
        if note is None or policy.is_exempt(path):
            return False
        doc_type = policy.catalog.type_of(path, note)
        if doc_type and (doc_type.inert or doc_type.name in _OWN_TYPES):
            return False
        is_latest = fold(path) in (fold(self.latest), f"{FOLDER}/{LATEST_FILE}")
        return not is_latest and self.may_read(view, path)

    def notes(self, view: View, doc_type: DocType) -> Iterator[tuple[str, dict[str, Any]]]:
        """Each with its properties. Some file systems ignore the case of `answers`."""
        prefix = fold(self.folder) + "/"
        for path in filter(view.digest, view.files):
            if fold(path).startswith(prefix) and self.is_a(view, path, doc_type):
                yield path, properties_at(view, path)

    def is_a(self, view: View, path: str, doc_type: DocType) -> bool:
        declared = properties_at(view, path).get(TYPE_PROPERTY)
        return declared == doc_type.name and self.may_read(view, path)

    def _is_private(self, path: str) -> bool:
        is_own = self.user is not None and user_of(path) == self.user
        return fold(path).startswith(USERS_FOLDER + "/") and not is_own
