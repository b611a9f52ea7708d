"""The file operations that commits and output files are built from."""

import os
import stat
import time
from contextlib import suppress
from pathlib import Path

from vault_tools.core.errors import DocumentIOError, os_reason
from vault_tools.storage.files import digest_of, read_bytes

# Windows refuses to replace a file while a sync client or virus scanner has it open.
_RETRY_DELAYS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.4)


def write_synced(file: Path, data: bytes, like: Path | None = None) -> None:
    """Write and fsync a temporary file, with the mode and owner of `like` if that exists."""
    with open(file, "wb") as stream:
        if like is not None:
            _copy_access(like, file)
        stream.write(data)
        stream.flush()
        os.fsync(stream.fileno())


def _copy_access(model: Path, file: Path) -> None:
    # Some file systems have no modes, and only root may give a file away.
    with suppress(OSError):
        wanted = model.stat()
        file.chmod(stat.S_IMODE(wanted.st_mode))
        if hasattr(os, "chown"):
            os.chown(file, wanted.st_uid, wanted.st_gid)


def replace(source: Path, target: Path) -> None:
    for delay in _RETRY_DELAYS:
        try:
            return os.replace(source, target)
        except PermissionError:
            time.sleep(delay)
    return os.replace(source, target)


def sync_folder(folder: Path) -> None:
    """Makes a rename survive a power cut, on systems that can open a folder."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def current(file: Path) -> tuple[bytes | None, str | None]:
    """The bytes and digest of a file, or None twice if it is absent."""
    try:
        data = read_bytes(file, limit=None)
    except (FileNotFoundError, NotADirectoryError):
        return None, None
    return data, digest_of(data)


def is_taken(source: Path, destination: Path) -> bool:
    """Whether a rename would overwrite. A change of case alone finds only the source itself."""
    if not os.path.lexists(destination):
        return False
    if os.path.lexists(source) and os.path.samestat(source.lstat(), destination.lstat()):
        return is_listed(destination)
    return True


def is_listed(file: Path) -> bool:
    """Whether it exists in this very letter case."""
    return os.path.lexists(file) and file.name in os.listdir(file.parent)


def write_output(file: Path, text: str) -> None:
    data = text.encode(errors="backslashreplace")
    target = file.resolve()
    draft = target.parent / f".{target.name}.tmp"
    try:
        if file.exists() and not file.is_file():
            file.write_bytes(data)
            return
        target.parent.mkdir(parents=True, exist_ok=True)
        write_synced(draft, data, target)
        replace(draft, target)
    except OSError as error:
        with suppress(OSError):
            draft.unlink()
        raise DocumentIOError(f"cannot write {file}: {os_reason(error)}") from error
