"""Names that stand outside links: those in bases follow an edit, and the rest are listed."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import TYPE_CHECKING

from vault_tools.core.errors import warn
from vault_tools.core.paths import fold, folder_of, is_note, name_of, title_of, without_md
from vault_tools.edits.records import LeftBehind
from vault_tools.edits.relinking import Relinker, StaleScanError
from vault_tools.index.mentions import PathMention, mentions_in_vault
from vault_tools.index.view import View
from vault_tools.storage.changes import Rename

if TYPE_CHECKING:
    from vault_tools.bases.references import Rewriter


def rewrite_bases(
    relinker: Relinker, names: Iterable[str], rewriter_for: "Callable[[str], Rewriter]"
) -> int:
    """Rewrite the bases that mention one of `names`, and give the number of places."""
    view, words, places = relinker.context.view, {_letters(name) for name in names}, 0
    for path in sorted(view.keyed(_may_hold_base, True)):
        text, _, digest = view.read(path) or ("", None, None)
        if digest != view.digest(path):
            raise StaleScanError("a base keeps changing; try again when it is at rest")
        letters = _letters(text)
        if not ("\\" in text or any(word in letters for word in words)):
            continue
        from vault_tools.bases.references import rewrite

        splices, has_unread_parts = rewrite(path, text, rewriter_for(path))
        if has_unread_parts and relinker.context.shows(path):
            warn(f"what cannot be parsed in {path} stays as it is; run `vault-tools check`")
        relinker.splice(path, splices)
        places += len(splices)
    return places


def _letters(text: str) -> str:
    """Without what YAML may double or fold."""
    return "".join(fold(text).replace("'", "").split())


def _may_hold_base(view: View, path: str) -> tuple[bool, ...]:
    note = view.note(path)
    return (True,) if note and note.may_hold_base else ()


def follow_move(relinker: Relinker, route: Rename) -> int:
    """Let the bases follow a move, and give the number of places rewritten."""

    def rewriter_for(path: str) -> "Rewriter":
        from vault_tools.bases.references import following_move

        return following_move(partial(_new_link, relinker, path), route.follow)

    return rewrite_bases(relinker, map(title_of, (*route, *relinker.moved)), rewriter_for)


def _new_link(relinker: Relinker, source: str, written: str) -> str:
    before, after = relinker.context.view.resolver, relinker.resolver
    if (old := before.resolve(written, source)) is None:
        return written
    target, source = relinker.path_after(old), relinker.path_after(source)
    # The name is resolved from each row, so a new namesake anywhere could take it.
    is_as_clear = len(after.candidates(written)) <= len(before.candidates(written))
    if is_as_clear and after.resolve(written, source) == target:
        return written
    spelt = str if is_note(written) else without_md
    short = [] if "/" in written else [spelt(name_of(target))]
    clear = (name for name in (*short, spelt(target)) if after.candidates(name) == [target])
    return next(clear, target)


def left_behind(relinker: Relinker, route: Rename) -> list[LeftBehind]:
    """What a move cannot rewrite: each names an old path, and no longer reaches its file."""
    context, moved = relinker.context, relinker.moved
    folders = {} if route.source in moved else {fold(route.source): route.source}
    for folder in moved:
        while len(folder := folder_of(folder)) > len(route.source):
            folders[fold(folder)] = folder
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


def _lost_file(relinker: Relinker, before: PathMention, after: PathMention) -> str | None:
    if (old := before.file(relinker.context.view.resolver)) is None:
        return None
    is_kept = after.file(relinker.resolver) == (new := relinker.path_after(old))
    # What was an exact path may be read as nothing else.
    return None if is_kept and (_is_exact(after, new) or not _is_exact(before, old)) else old


def _is_exact(mention: PathMention, target: str) -> bool:
    return not {fold(target), without_md(fold(target))}.isdisjoint(mention.places())
