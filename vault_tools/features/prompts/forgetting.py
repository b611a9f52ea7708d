"""Takes what a user has forgotten out of the saved sets."""

import json
import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from vault_tools.core.paths import STATE_FOLDER
from vault_tools.storage.atomic import write_output
from vault_tools.storage.files import digest_of, read_bytes

SETS = f"{STATE_FOLDER}/resources"
_SETTINGS = ("id", "kind", "policy", "position", "viewport")


def own_sets(user: str) -> str:
    """The folder of the sets that are saved under a user's scope."""
    return f"{SETS}/{digest_of(user.encode(errors='replace'))[:16]}"


def revised_sets(
    root: Path, user: str, holds: Callable[[str], bool], is_forgotten: Callable[[str, str], bool]
) -> Iterator[tuple[str, str | None]]:
    """Each set that changes, with its new text, or with None if it goes.

    The user's own sets lose whatever `holds` is true of. Shared sets lose only the user's files,
    each of which `is_forgotten` is asked about with its path and the text that was kept of it.
    """

    def goes(resource: dict[str, Any], is_own: bool) -> bool:
        snapshot = resource.get("snapshot")
        text = f"{snapshot.get('text') if snapshot else ''}\n{resource.get('fragment') or ''}"
        said = json.dumps([value for key, value in resource.items() if key not in _SETTINGS])
        return is_forgotten(str(resource.get("path", "")), text.strip()) or (is_own and holds(said))

    for folder in (own_sets(user), SETS):
        for file in sorted((root / folder).glob("*.json")):
            path, data, is_own = f"{folder}/{file.name}", read_bytes(file, None), folder != SETS
            try:
                saved = json.loads(data)
                kept = [each for each in saved["resources"] if not goes(each, is_own)]
            except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
                if is_own and holds(data.decode(errors="replace")):
                    yield path, None
                continue
            if is_own and holds(file.stem):
                yield path, None
            elif kept != saved["resources"]:
                yield path, json.dumps(saved | {"resources": kept}, indent=1) + "\n"


def save_sets(root: Path, revised: Iterable[tuple[str, str | None]]) -> None:
    for path, text in revised:
        write_output(root / path, text) if text else os.remove(root / path)
