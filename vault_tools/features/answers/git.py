"""Runs the git command. Libraries were tried, and their commits took in the user's staged files."""

import os
import subprocess
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

from vault_tools.core.errors import VaultError, os_reason
from vault_tools.core.wording import one_line
from vault_tools.features.answers.models import TracedCommit

TRAILER = "Research-Session"

# A hook that runs us sets the first ones, for its own repository. The others refuse to work
# beside `--literal-pathspecs`.
_NOT_INHERITED = (
    *("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY"),
    *("GIT_GLOB_PATHSPECS", "GIT_NOGLOB_PATHSPECS", "GIT_ICASE_PATHSPECS"),
)
_UNFINISHED = {
    "MERGE_HEAD": "a merge",
    "CHERRY_PICK_HEAD": "a cherry-pick",
    "REVERT_HEAD": "a revert",
    "rebase-merge": "a rebase",
    "rebase-apply": "a rebase",
}
_FORMAT = f"--format=%H%n%ct%n%s%n%(trailers:key={TRAILER},valueonly,unfold)"


class GitError(VaultError):
    """Git is missing, or refused."""


class Repository:
    """Paths are relative to `folder`, which may be anywhere in the work tree."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        if not folder.is_dir():
            raise GitError(f"{folder} is not a folder; name a git repository")
        try:
            self._git_folder = Path(self._run("rev-parse", "--absolute-git-dir").rstrip("\n"))
        except GitError as error:
            if "not a git repository" not in str(error):
                raise
            raise GitError(f"{folder} is not in a git repository; run `git init` there") from None

    def untracked(self, paths: Sequence[str]) -> list[str]:
        known = self._listed(paths, "--cached")
        return [path for path in paths if path not in known]

    def ignored(self, paths: Sequence[str]) -> list[str]:
        # `check-ignore` refuses `--literal-pathspecs`.
        hidden = self._listed(paths, "--others", "--ignored", "--exclude-standard")
        return [path for path in paths if path in hidden]

    def commit_only(self, paths: Sequence[str], message: str) -> str | None:
        """The new commit's hash, or None if the files are committed as they are."""
        for name, work in _UNFINISHED.items():
            if (self._git_folder / name).exists():
                raise GitError(f"{work} is in progress; finish it, then commit them")
        if not paths or not self._run("status", "--porcelain", "-uall", "--", *paths):
            return None
        new = self.untracked(paths)
        try:
            if new:
                # `--only` takes no path that the index lacks.
                self._run("add", "--intent-to-add", "--", *new)
            self._run(
                "commit", "--only", "--cleanup=whitespace", "--file=-", "--", *paths, text=message
            )
        except BaseException:
            if added := sorted(set(new) - set(self.untracked(new))):
                self._run("update-index", "--force-remove", "--", *added)
            raise
        return self._run("rev-parse", "HEAD").strip()

    def commit_named(self, name: str) -> TracedCommit | None:
        try:
            found = self._run("rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}")
        except GitError:
            return None
        return next(iter(self._log("-1", found.split()[-1], "--")), None)

    def commits_of_file(self, path: str) -> list[TracedCommit]:
        if self.commit_named("HEAD") is None:
            return []
        follow = () if (self.folder / path).is_dir() else ("--follow",)
        return self._log(*follow, "--", path)

    def commits_of_session(self, session: str) -> list[TracedCommit]:
        found = self._log("--exclude=refs/stash", "--all", "-i", f"--grep={TRAILER}")
        return [commit for commit in found if session in commit.sessions]

    def _log(self, *arguments: str) -> list[TracedCommit]:
        options = ("-z", "--no-show-signature", "--no-notes", "--encoding=UTF-8", _FORMAT)
        commits = []
        for record in filter(None, self._run("log", *options, *arguments).split("\0")):
            name, seconds, subject, *values = record.split("\n")
            time = datetime.fromtimestamp(int(seconds or 0), datetime.now().astimezone().tzinfo)
            sessions = list(dict.fromkeys(filter(None, map(str.strip, values))))
            commits.append(TracedCommit(hash=name, time=time, subject=subject, sessions=sessions))
        return commits

    def _listed(self, paths: Sequence[str], *options: str) -> set[str]:
        return set(self._run("ls-files", "-z", *options, "--", *paths).split("\0") if paths else ())

    def _run(self, *arguments: str, text: str = "") -> str:
        environment = {k: v for k, v in os.environ.items() if k not in _NOT_INHERITED}
        try:
            result = subprocess.run(
                ["git", "--literal-pathspecs", "--no-optional-locks", *arguments],
                cwd=self.folder,
                env=environment | {"LANGUAGE": "en"},
                input=text.encode(errors="replace"),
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
        return result.stdout.decode(errors="replace")
