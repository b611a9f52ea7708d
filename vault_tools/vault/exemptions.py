"""The files that have no findings: Obsidian's templates and excluded files, and ignored ones."""

import json
import re
from collections.abc import Callable, Iterable
from typing import Any

from vault_tools.core.errors import DocumentIOError
from vault_tools.core.notices import warn
from vault_tools.core.paths import fold, glob_matcher
from vault_tools.storage.files import decode

APP_SETTINGS = ".obsidian/app.json"
TEMPLATE_SETTINGS = ".obsidian/templates.json"


def exemption_test(ignore: Iterable[str], app: bytes, templates: bytes) -> Callable[[str], bool]:
    prefixes: list[str] = []
    expressions: list[re.Pattern[str]] = []
    if folder := templates_folder(templates):
        prefixes.append(fold(folder) + "/")
    filters = _setting(APP_SETTINGS, app, "userIgnoreFilters")
    for entry in filter(None, map(str.strip, map(str, filters if type(filters) is list else ()))):
        if len(entry) > 2 and entry[0] == entry[-1] == "/":
            try:
                expressions.append(re.compile(entry[1:-1], re.IGNORECASE))
            except re.error as error:
                warn(f"{APP_SETTINGS}: the filter {entry} excludes nothing here: {error}")
        else:
            prefixes.append(fold(entry))
    globs = [glob for pattern in ignore for glob in _globs(pattern)]
    if not (prefixes or expressions or globs):
        return lambda path: False
    starts, ignored = tuple(prefixes), glob_matcher(globs)
    return lambda path: (
        fold(path).startswith(starts)
        or ignored(path)
        or any(expression.search(path) for expression in expressions)
    )


def templates_folder(settings: bytes) -> str:
    folder = _setting(TEMPLATE_SETTINGS, settings, "folder")
    return folder.strip("/ ") if isinstance(folder, str) else ""


def _globs(pattern: str) -> tuple[str, str]:
    """As in `.gitignore`: a folder covers what is in it, and a bare name counts at any depth."""
    trimmed = pattern.strip().replace("\\", "/").rstrip("/")
    glob = trimmed.removeprefix("./").lstrip("/") if "/" in trimmed else f"**/{trimmed}"
    return glob, f"{glob}/**"


def _setting(path: str, data: bytes, key: str) -> Any:
    try:
        return json.loads(decode(data)[0]).get(key) if data.strip() else None
    except (ValueError, AttributeError, DocumentIOError, RecursionError) as error:
        warn(f"{path} is not a JSON object ({error}), so its {key} is not applied")
        return None
