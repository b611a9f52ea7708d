"""Finds what a move cannot rewrite, and so leaves pointing at the old place."""

from collections.abc import Iterator

from vault_tools.core.paths import fold, name_of, without_md
from vault_tools.edits.records import LeftBehind
from vault_tools.edits.relinking import Relinker
from vault_tools.index.mentions import PathMention, mentions_in_vault
from vault_tools.storage.changes import Rename


def left_behind(relinker: Relinker, route: Rename) -> list[LeftBehind]:
    """Each one names the old path of its file or folder, and no longer reaches it."""
    context, moved = relinker.context, relinker.moved
    folders = {fold(folder): folder for folder in _folders(route, relinker)}
    names = {without_md(fold(name_of(path))) for path in (*moved, *folders)}
    found = []
    for mention in mentions_in_vault(context.view):
        name = without_md(fold(name_of(mention.name.rstrip("/"))))
        if name not in names and mention.path not in moved:
            continue
        after = mention._replace(path=relinker.path_after(mention.path))
        target = _lost_file(relinker, mention, after)
        for old, new in zip(mention.places(), after.places(), strict=True):
            is_folder = old in folders and (mention.is_path or "/" in mention.name)
            if is_folder and new != fold(route.follow(folders[old])):
                target = folders[old]
        is_shown = mention.kind in ("bookmark", "setting") or context.shows(mention.path)
        if target and is_shown and (target in folders.values() or context.shows(target)):
            place = after.path, mention.line
            found.append(LeftBehind(mention.kind, *place, mention.text, route.follow(target)))
    return [*dict.fromkeys(found)]


def _folders(route: Rename, relinker: Relinker) -> Iterator[str]:
    if route.source not in relinker.moved:
        yield route.source
        for path in relinker.moved:
            while len(path := path.rpartition("/")[0]) > len(route.source):
                yield path


def _lost_file(relinker: Relinker, before: PathMention, after: PathMention) -> str | None:
    old = before.file(relinker.context.view.resolver)
    if old is None:
        return None
    is_kept = after.file(relinker.resolver) == (new := relinker.path_after(old))
    # What was an exact path may be read as nothing else.
    if is_kept and _is_exact(before, old):
        is_kept = _is_exact(after, new)
    return None if is_kept else old


def _is_exact(mention: PathMention, target: str) -> bool:
    return not {fold(target), without_md(fold(target))}.isdisjoint(mention.places())
