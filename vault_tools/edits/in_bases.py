"""Lets the bases of a vault follow an edit."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import TYPE_CHECKING

from vault_tools.core.errors import warn
from vault_tools.core.paths import fold, is_note, name_of, title_of, without_md
from vault_tools.edits.relinking import Relinker, StaleScanError
from vault_tools.index.view import View
from vault_tools.storage.changes import Rename

if TYPE_CHECKING:
    from vault_tools.bases.references import Rewriter


def rewrite_bases(
    relinker: Relinker, names: Iterable[str], rewriter_for: "Callable[[str], Rewriter]"
) -> int:
    """Gives the number of places. Only a base that mentions one of `names` is parsed."""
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
    """Gives the number of places in bases that were rewritten."""

    def rewriter_for(path: str) -> "Rewriter":
        from vault_tools.bases.references import following_move

        return following_move(partial(_new_link, relinker, path), route.follow)

    paths = (*route, *relinker.moved)
    return rewrite_bases(relinker, map(title_of, paths), rewriter_for)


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
