"""Two copies of one vault, and what a user does on each."""

import shutil
import subprocess

from tests.support import commit_all, git, write_files
from vault_tools import Memory, TurnManager, Vault
from vault_tools.models import SynthesisResult
from vault_tools.storage.state import cache_folder

FACTS = "users/ann/facts.md"


def turn_path(number, name="context.md"):
    return f"users/ann/turns/turn_{number:06d}/{name}"


class Machine:
    def __init__(self, root, clock):
        self.root, self.clock, self.vault = root, clock, Vault(root, clock=clock)
        self.memory, self.turns = Memory("ann", self.vault), TurnManager("ann", self.vault)

    def say(self, question, thread="t"):
        said = [{"role": "user", "content": question}, {"role": "assistant", "content": "Noted."}]
        return self.memory.record(said, thread=thread)[0]

    def turn(self, query, *, cites=(), gather=None, learns=None):
        number, turn = self.turns.create_turn(query)
        if gather:
            turn.write_section_2(self.memory.gather(gather))
        if learns:
            turn.research.create(query, "ann", number, "pots", "recall")
            turn.research.append_evergreen(learns)
        turn.write_section_5(SynthesisResult(response_preview="Done.", citations=[*cites]))
        turn.finalize()
        return turn_path(number)

    def write(self):
        """A write that has nothing to do with Ann."""
        self.vault.write_note("Log.md", f"{len(self.vault.history())} changes\n")

    def questions(self, thread="t"):
        return [m["content"] for m in self.memory.messages(thread) if m["role"] == "user"]

    def facts(self):
        return {fact.text: fact for fact in self.memory.facts()}

    def queries(self):
        return {t["turn_number"]: t["query_preview"] for t in self.turns.get_turn_summaries(None)}

    def text(self, path):
        return (self.root / path).read_text(encoding="utf-8")

    def edit(self, path, old, new):
        assert old in self.text(path)
        write_files(self.root, {path: self.text(path).replace(old, new)})

    def traces(self, word):
        """The files in the vault or its cache, but for git's own, that hold the word."""
        paths = (*self.root.rglob("*"), *cache_folder(self.vault.root).rglob("*"))
        files = (path for path in paths if path.is_file() and ".git" not in path.parts)
        return [
            p.name for p in files if word.encode() in (p.name.encode() + p.read_bytes()).lower()
        ]

    def files(self):
        paths = (p for top in self.root.glob("[!.]*") for p in (top, *top.rglob("*")))
        return {p.relative_to(self.root).as_posix(): p.read_bytes() for p in paths if p.is_file()}

    def git(self, *arguments):
        """Whether git got through."""
        command = ["git", "-c", "core.editor=true", *map(str, arguments)]
        return subprocess.run(command, cwd=self.root, capture_output=True).returncode == 0

    def pull(self, other, how="--no-rebase"):
        """Commit on both machines, pull, and say whether that went without a conflict."""
        for machine in (self, other):
            machine.git("add", "-A")
            machine.git("commit", "-qm", "work")
        return self.git("pull", "-q", how, "--no-edit", other.root, "HEAD")

    def resolve(self):
        result = self.vault.resolve()
        assert result.unresolved == {}
        assert self.vault.check().findings == []
        return result


def cloned(first):
    commit_all(first.root)
    git(first.root.parent, "clone", "-q", first.root, "second")
    second = Machine(first.root.with_name("second"), first.clock)
    for machine in (first, second):
        for setting in ("user.name test", "user.email t@example.com", "commit.gpgsign false"):
            git(machine.root, "config", *setting.split())
    return second


def copied(first):
    """As a sync service does, with the state folder."""
    shutil.copytree(first.root, first.root.with_name("second"))
    return Machine(first.root.with_name("second"), first.clock)
