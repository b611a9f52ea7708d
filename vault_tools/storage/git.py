"""Runs the git command. Names go after `--` or through standard input, so they stay text."""

import os
import subprocess
from collections.abc import Iterable, Mapping
from io import BytesIO
from pathlib import Path

from vault_tools.core.errors import VaultError, os_reason
from vault_tools.core.wording import one_line

# A hook that runs us sets the first ones, for its own repository. The others refuse to work
# beside `--literal-pathspecs`.
_NOT_INHERITED = (
    *("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY"),
    *("GIT_GLOB_PATHSPECS", "GIT_NOGLOB_PATHSPECS", "GIT_ICASE_PATHSPECS"),
)


class GitError(VaultError):
    """Git is missing, or a git command failed."""


class Git:
    """Runs git in `folder`, which may be anywhere in a work tree. Paths are relative to it.

    A folder outside a repository, and any command that fails, raises `GitError`.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        if not folder.is_dir():
            raise GitError(f"{folder} is not a folder; name a git repository")
        try:
            found = self.output("rev-parse", "--is-shallow-repository", "--absolute-git-dir")
        except GitError as error:
            if "not a git repository" not in str(error):
                raise
            raise GitError(f"{folder} is not in a git repository; run `git init` there") from None
        shallow, _, git_folder = found.removesuffix(b"\n").partition(b"\n")
        self.is_shallow = shallow == b"true"
        self.git_folder = Path(os.fsdecode(git_folder))

    def commit_id(self, name: str) -> str | None:
        """The full id of the commit that `name` means, or None if there is none."""
        try:
            found = self.run("rev-parse", "--verify", "--end-of-options", name).split()[-1]
            # Peeled apart, since the suffix would become part of a name such as `:/text`.
            peeled = self.run("rev-parse", "--verify", f"{found}^{{commit}}").strip()
        except GitError:
            return None
        return peeled if peeled.isalnum() else None

    def blobs(self, ids: Iterable[str]) -> dict[str, bytes]:
        """The bytes of each blob by its id, without those that the repository lacks."""
        asked = "".join(f"{each}\n" for each in set(ids)).encode()
        stream = BytesIO(self.output("cat-file", "--batch", given=asked) if asked else b"")
        found = {}
        while header := stream.readline().split():
            if header[-1].isdigit():
                found[header[0].decode()] = stream.read(int(header[-1]))
                stream.readline()
        return found

    def names(self, *arguments: str) -> list[str]:
        """Run a command that has `-z`, and give its fields, decoded as file names are."""
        return os.fsdecode(self.output(*arguments)).split("\0")[:-1]

    def run(self, *arguments: str, text: str = "") -> str:
        """Run `git *arguments` with `text` as its input, and give what it prints."""
        return self.output(*arguments, given=text.encode(errors="replace")).decode(errors="replace")

    def output(
        self, *arguments: str, given: bytes = b"", variables: Mapping[str, str] | None = None
    ) -> bytes:
        """Like `run`, in bytes. `variables` are added to the environment."""
        environment = {k: v for k, v in os.environ.items() if k not in _NOT_INHERITED}
        try:
            result = subprocess.run(
                ["git", "--literal-pathspecs", "--no-optional-locks", *arguments],
                cwd=self.folder,
                env={**environment, "LANGUAGE": "en", **(variables or {})},
                input=given,
                capture_output=True,
                check=False,
            )
        except (OSError, ValueError) as error:
            reason = os_reason(error) if isinstance(error, OSError) else error
            raise GitError(f"git could not be run ({reason}); check that it is installed") from None
        if result.returncode:
            said = one_line((result.stderr + result.stdout).decode(errors="replace"), 400)
            silent = "it gave no reason" + ("; see its hooks" if arguments[0] == "commit" else "")
            raise GitError(f"git {arguments[0]} failed: {said or silent}")
        return result.stdout


def repository_of(folder: Path) -> Path | None:
    """The top of the work tree, found without running git."""
    return next((each for each in (folder, *folder.parents) if (each / ".git").exists()), None)
