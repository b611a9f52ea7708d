"""JSON files that stand beside a note, for other programs."""

import json
import re
from typing import Any

from vault_tools.core.errors import DocumentIOError, VaultError
from vault_tools.storage.changes import Change
from vault_tools.storage.store import Store


def to_json(value: object, indent: int | None = None) -> str:
    """Readable JSON that UTF-8 can hold."""
    try:
        text = json.dumps(value, ensure_ascii=False, indent=indent, allow_nan=False)
    except (TypeError, ValueError, RecursionError) as error:
        raise VaultError(
            f"the data cannot be stored as JSON ({error}); "
            "give text, finite numbers, booleans, lists and dicts"
        ) from None
    return re.sub(r"[\ud800-\udfff]", lambda match: f"\\u{ord(match[0]):04x}", text)


def json_change(store: Store, path: str, value: object) -> Change:
    return store.overwriting(path, (to_json(value, indent=2) + "\n").encode())


def read_json(store: Store, path: str) -> Any:
    """None if the file is absent."""
    file = store.read_optional(path)
    try:
        return None if file is None else json.loads(file.text)
    except (ValueError, RecursionError) as error:
        raise DocumentIOError(f"{path} is not valid JSON ({error}); fix or delete it") from None


def read_export(store: Store, path: str) -> dict[str, Any]:
    """An export is rewritten from its note, so a damaged one counts as empty."""
    try:
        value = read_json(store, path)
    except DocumentIOError:
        return {}
    return value if isinstance(value, dict) else {}
