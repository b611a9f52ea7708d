"""Files that a user asks for by name, such as a baseline or a graph. They may be anywhere."""

from contextlib import suppress
from pathlib import Path

from vault_tools.core.errors import DocumentIOError, os_reason
from vault_tools.storage.atomic import replace, write_synced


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
