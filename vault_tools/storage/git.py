"""Runs the git command. Names go after `--` or through standard input, so they stay text."""

import os
import subprocess
from collections.abc import Iterable, Mapping
from functools import cached_property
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
        self._named = _named_repository(folder)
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

    @cached_property
    def prefix(self) -> str:
        """The folder's path from the top of the work tree, which ends in `/` unless it is empty."""
        return os.fsdecode(self.output("rev-parse", "--show-prefix").removesuffix(b"\n"))

    @cached_property
    def is_partial(self) -> bool:
        """Whether this clone fetches files only as they are needed."""
        settings = self.run("config", "--list", "--name-only").split()
        return any(name.endswith((".promisor", ".partialclone")) for name in settings)

    def fetch(self, ids: Iterable[str]) -> None:
        """Have a partial clone get these blobs in one go, as git does before it packs them."""
        if (asked := "".join(f"{each}\n" for each in ids)) and self.is_partial:
            self.output("pack-objects", "--stdout", "--window=0", "-q", given=asked.encode())

    def contents(self, paths: Mapping[str, str]) -> dict[str, bytes]:
        """Like `blobs`, given each one's path, and decoded by a filter such as git-crypt's."""
        found = self.blobs(paths)
        asked = b"".join(os.fsencode(path) + b"\0" for path in {paths[each] for each in found})
        command = ("check-attr", "-z", "--stdin", "filter", "working-tree-encoding")
        fields = os.fsdecode(self.output(*command, given=asked) if asked else b"").split("\0")
        values = zip(fields[::3], fields[2::3], strict=False)
        filtered = {path for path, value in values if value not in ("unspecified", "unset")}
        # One by one, since with --batch git gives the size from before the filter.
        for each in [each for each in found if paths[each] in filtered]:
            found[each] = self.output(
                "cat-file", "--filters", f"--path={self.prefix}{paths[each]}", each
            )
        return found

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
                env={**environment, **self._named, "LANGUAGE": "en", **(variables or {})},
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
    named = _named_repository(folder)
    return Path(named["GIT_WORK_TREE"]) if named else _nearest_repository(folder)


def _nearest_repository(folder: Path) -> Path | None:
    return next((each for each in (folder, *folder.parents) if (each / ".git").exists()), None)


def _named_repository(folder: Path) -> dict[str, str]:
    """`GIT_DIR` and `GIT_WORK_TREE`, if that work tree is the innermost one around `folder`."""
    names = ("GIT_DIR", "GIT_WORK_TREE")
    if not all(map(os.environ.get, names)):
        return {}
    named = {name: os.path.realpath(os.environ[name]) for name in names}
    top, nearest = Path(named["GIT_WORK_TREE"]), _nearest_repository(folder := folder.resolve())
    return named if folder.is_relative_to(top) and not (nearest and top in nearest.parents) else {}
