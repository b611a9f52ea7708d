"""Each kind of typed note in a vault of its own, to edit and to read."""

import shutil
from datetime import UTC, datetime

from tests.support import DATA
from vault_tools import ContextManager, DocumentIOError, Investigation, ResearchManager, Vault
from vault_tools.features.answers.notes import read_answer
from vault_tools.features.answers.plugin import ANSWER

NOW = datetime(2026, 12, 25, 8, tzinfo=UTC)
FIRST = "users/alice/turns/turn_000001"
ANSWERED = "answers/2026-12-25/001 TimeoutError the shop did not answer within the timeout.md"
PATHS = {
    "turn": f"{FIRST}/context.md",
    "follow-up": "users/alice/turns/turn_000002/context.md",
    "guide": "users/alice/turns/turn_000003/context.md",
    "research": f"{FIRST}/research.md",
    "investigation": "investigations/brewing-green-tea/research-state.md",
    "answer": ANSWERED,
}
# A broken link is a finding, and no reason for a reader to refuse.
OF_LINKS = ("missing-file", "missing-block", "missing-heading", "dual-link-mismatch")


class Typed:
    def __init__(self, root, kind, source="format-1", path=None):
        shutil.copytree(DATA / source, root, dirs_exist_ok=True)
        self.vault, self.kind = Vault(root, clock=lambda: NOW), kind
        self.path = path or PATHS[kind]
        self.file = root / self.path
        self.text = self.file.read_bytes().decode()

    def save(self, text):
        self.file.write_bytes(text.encode())

    def retype(self, old, new):
        assert old in self.text
        self.save(self.text.replace(old, new, 1))

    def line_of(self, words):
        text = self.file.read_bytes().decode()
        return text.count("\n", 0, text.index(words)) + 1

    def errors(self):
        errors = self.vault.check().errors
        return [f for f in errors if f.path == self.path and f.rule not in OF_LINKS]

    def read(self):
        """As plain data."""
        if self.kind == "research":
            return ResearchManager(self.file.parent, vault=self.vault).read().model_dump()
        if self.kind == "answer":
            stored = read_answer(self.vault.view(), self.vault.document(self.path, ANSWER))
            return [stored.query, stored.answer, [c.model_dump() for c in stored.citations]]
        if self.kind == "investigation":
            state = Investigation(self.path, vault=self.vault).state()
            for problem in state.problems:
                raise DocumentIOError(f"{self.path}:{problem.line}: {problem.message}")
            return state.model_dump()
        turn = ContextManager(self.file.parent, vault=self.vault)
        wanted = [(0, 1), (1, 1), (2, 1), *((n, a) for n in (3, 4, 5, 6) for a in (1, 2))]
        records = {f"{n}.{attempt}": turn.read(n, attempt) for n, attempt in wanted}
        return {"query": turn.original_query} | {
            key: [r.model_dump() for r in read] if key[0] == "4" else read and read.model_dump()
            for key, read in records.items()
        }
