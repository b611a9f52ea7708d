"""Plans a deletion, which is a move into Obsidian's `.trash/` under the same path."""

import os
import posixpath
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from vault_tools.core.errors import VaultError
from vault_tools.core.paths import is_hidden
from vault_tools.core.wording import count
from vault_tools.edits.moves import find_source, require_movable
from vault_tools.edits.records import DeleteResult
from vault_tools.edits.relinking import MOST_SHOWN, Relinker
from vault_tools.storage.changes import TRASH, Rename


def plan_deletion(relinker: Relinker, name: str, force: bool) -> DeleteResult:
    source, store = find_source(relinker, name)[0], relinker.store
    store.real_path(source, writing=True)
    if os.path.islink(store.root / TRASH):
        raise VaultError(f"{TRASH} is a symlink, so nothing is put there; make it a folder")
    routes = [*_routes(store.root, source, _folder_for(store.root, source), set())]
    trashed = store.moved_by(routes)
    require_movable(relinker, trashed, arriving=False)
    if not force:
        _refuse_if_linked(relinker, source, trashed)
    for route in routes:
        relinker.edit.move(*route)
    return DeleteResult(source, trashed, [], 0)


def remove_emptied(folder: Path) -> None:
    """What is left of a folder whose files joined one of its name in the trash."""
    for inner, _, _ in os.walk(folder, topdown=False):
        with suppress(OSError):
            os.rmdir(inner)


def _refuse_if_linked(relinker: Relinker, source: str, going: dict[str, str]) -> None:
    view = relinker.view
    sources = {other for path in going for other in view.may_link_to(path)} - going.keys()
    linking = [
        (path, link)
        for path in sorted(sources)
        if (note := view.note(path))
        for link in sorted(note.links + note.references, key=lambda link: link.start)
        if view.resolve(path, link).target in going
    ]
    if not linking:
        return
    shown = [(path, link) for path, link in linking if relinker.shows(path)]
    rows = [f"  {path}:{link.line}:{link.column}: {link.raw}" for path, link in shown]
    if len(rows) > MOST_SHOWN:
        rows[MOST_SHOWN:] = [f"  and {count(len(rows) - MOST_SHOWN, 'other')}"]
    if len(shown) < len(linking):
        rows.append("  links in notes that are out of bounds here")
    raise VaultError(
        f"not deleted, as links lead to {source}; change these first, or use force:\n"
        + "\n".join(rows)
    )


def _is_folder(file: Path) -> bool:
    return file.is_dir() and not file.is_symlink()


def _spellings(folder: str, name: str) -> Iterator[str]:
    stem, extension = posixpath.splitext(name)
    yield f"{folder}/{name}"
    yield from (f"{folder}/{stem} ({number}){extension}" for number in range(2, 2**31))


def _folder_for(root: Path, source: str) -> str:
    """A file in the trash may have the name of one of the folders."""
    folder = TRASH
    for name in source.split("/")[:-1]:
        paths = _spellings(folder, name)
        folder = next(p for p in paths if _is_folder(root / p) or not os.path.lexists(root / p))
    return folder


def _routes(root: Path, source: str, folder: str, taken: set[str]) -> Iterator[Rename]:
    """A folder joins its namesake, so that all that came from one place is found in one place."""
    name = posixpath.basename(source)
    merges = _is_folder(root / source) and _is_folder(root / folder / name)
    inside = sorted(os.listdir(root / source)) if merges else []
    if inside and not any(map(is_hidden, inside)):
        for each in inside:
            yield from _routes(root, f"{source}/{each}", f"{folder}/{name}", taken)
        return
    paths = _spellings(folder, name)
    free = next(p for p in paths if p.lower() not in taken and not os.path.lexists(root / p))
    taken.add(free.lower())
    yield Rename(source, free)
