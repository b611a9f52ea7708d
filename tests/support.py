"""Helpers that tests and benchmarks share."""

import ctypes
import json
import os
import shutil
import subprocess
import sys
import sysconfig
import tarfile
from contextlib import suppress
from datetime import datetime, timedelta
from importlib.util import find_spec
from pathlib import Path

PROJECT = Path(__file__).parents[1]
DATA = PROJECT / "tests" / "data"
COMMAND = shutil.which("vault-tools", path=sysconfig.get_path("scripts"))
VAULTS_VARIABLE = "VAULT_TOOLS_TEST_VAULTS"


def write_files(root, files):
    for name, content in files.items():
        path = Path(root, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return Path(root)


def read_files(root):
    """Every file's bytes, without the state folder."""
    names = {path.relative_to(root).as_posix(): path for path in Path(root).rglob("*")}
    return {
        name: path.read_bytes()
        for name, path in sorted(names.items())
        if path.is_file() and not name.startswith(".vault-tools/")
    }


def run(*args, code=0, stdin=b"", env=None, **options):
    """Run the installed command, and require its exit code unless that is None."""
    result = subprocess.run(
        [COMMAND, *map(str, args)],
        input=stdin.encode() if isinstance(stdin, str) else stdin,
        capture_output=True,
        env={**os.environ, "VAULT_TOOLS_DEBUG": "1", **(env or {})},
        timeout=120,
        **options,
    )
    result.stdout, result.stderr = result.stdout.decode(), result.stderr.decode()
    assert "Traceback" not in result.stderr, result.stderr
    assert code in (None, result.returncode), result.stdout + result.stderr
    return result


def run_json(*args, **options):
    return json.loads(run(*args, "--format", "json", **options).stdout)


def _skip(reason):
    import pytest  # Worker processes import this module too, and should start quickly.

    pytest.skip(reason)


def try_symlink(link, target):
    """Whether it was made. Windows asks for a privilege; Wine reports success and makes nothing."""
    with suppress(OSError):
        link.symlink_to(target, target_is_directory=(link.parent / target).is_dir())
        if link.is_symlink():
            return True
    assert os.name == "nt", f"cannot make {link}"
    return False


def symlink(link, target):
    if not try_symlink(link, target):
        _skip("needs symlinks")


def require_case_renames(folder):
    """Wine reports success for a rename that changes only letter case, and does nothing."""
    (folder / "probe").touch()
    (folder / "probe").rename(folder / "PROBE")
    is_renamed = "PROBE" in os.listdir(folder)
    (folder / "PROBE").unlink()
    if not is_renamed:
        _skip("needs renames that change only letter case")


def skip_under_wine(reason):
    if os.name == "nt" and hasattr(ctypes.windll.ntdll, "wine_get_version"):
        _skip(f"Wine {reason}")


def pip_install(folder, project):
    """Into `site` in that folder, offline."""
    if not find_spec("pip"):
        _skip("needs pip")
    offline = ["--no-index", "--no-deps", "--no-build-isolation", "--disable-pip-version-check"]
    install = [sys.executable, "-m", "pip", "install", *offline, "--target", "site", project]
    subprocess.run(install, cwd=folder, check=True)


def require_git():
    if not shutil.which("git"):
        _skip("needs git")


def git(folder, *args):
    """Whatever the machine's own settings are. Skips the test where there is no git."""
    require_git()
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    result = subprocess.run(
        ["git", *identity, "-c", "commit.gpgsign=false", "-c", "gc.auto=0", *map(str, args)],
        cwd=folder,
        capture_output=True,
        encoding="utf-8",
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout.strip()


def commit_all(folder):
    """Makes `folder` a repository if it is not one, and gives the new commit's id."""
    if not (folder / ".git").exists():
        git(folder, "init", "-q")
    git(folder, "add", "-A")
    git(folder, "commit", "-q", "--allow-empty", "-m", "work")
    return git(folder, "rev-parse", "HEAD")


def unpack_public_vault(name, folder):
    """A fresh copy in `folder`, or None if the archives are not at hand."""
    archives = os.environ.get(VAULTS_VARIABLE)
    if not archives:
        return None
    with tarfile.open(Path(archives, f"{name}.tar.xz")) as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)
        archive.extractall(folder)
    return Path(folder, name)


class FakeClock:
    def __init__(self, start="2031-05-09T12:00:00+02:00"):
        self.now = datetime.fromisoformat(start)

    def __call__(self):
        return self.now

    def advance(self, **duration):
        self.now += timedelta(**duration)
