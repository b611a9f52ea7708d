"""Plans the move of a note, attachment or folder, and keeps links from a file that is new."""

import os
import posixpath
from collections.abc import Iterable

from vault_tools.checks.link_rules import joined
from vault_tools.core.errors import AmbiguousError, ConflictError, VaultError, warn
from vault_tools.core.paths import (
    fold,
    folder_of,
    inside_path,
    is_canvas,
    is_hidden,
    is_note,
    name_of,
    require_linkable,
    user_of,
    without_md,
)
from vault_tools.edits.link_text import Rewrite, is_relative, path_to, style_of
from vault_tools.edits.mentions import changed_views, follow_move
from vault_tools.edits.records import EditResult, MoveResult
from vault_tools.edits.relinking import OutOfScopeError, Relinker, all_links
from vault_tools.links.formatter import relative_path
from vault_tools.links.resolver import lookup_path
from vault_tools.markdown.note import Link
from vault_tools.storage.changes import Change, Rename
from vault_tools.storage.files import digest_of


def plan_move(relinker: Relinker, old: str, new: str) -> MoveResult:
    route = find_route(relinker, old, new)
    moved = {old: new for old in relinker.view.files if (new := route.follow(old)) != old}
    require_movable(relinker, moved, arriving=True)
    _refuse_broken_symlinks(relinker, route)
    exposure = _exposure(relinker, route, moved)
    relinker.expect(moved)
    folder_name = name_of(route.source) if route.source not in moved else None

    def may_shift(source: str, link: Link) -> bool:
        return source in moved or (folder_name is not None and folder_name in link.path)

    _keep_targets(relinker, route, relinker.links_named_like([*moved, *moved.values()], may_shift))
    left = follow_move(relinker, route)
    digests = relinker.draft()
    relinker.edit.move(*route)
    relinker.warn_of_unreadable()
    _warn_of_new_types(relinker, moved)
    if exposure:
        warn(exposure)
    digest = digests.get(route.source) or relinker.view.digest(route.source)
    changed = sorted(map(route.follow, digests))
    result = MoveResult(*route, moved, changed, relinker.links + relinker.places, digest)
    return result._replace(left_behind=left, changed_views=changed_views(relinker))


def _exposure(relinker: Relinker, route: Rename, moved: dict[str, str]) -> str | None:
    """A warning if files leave a user's folder. A scope may share only one plain file so."""
    leaving = [old for old, new in moved.items() if user_of(old) not in (None, user_of(new))]
    if not leaving:
        return None
    said = f"the folder of the user {user_of(leaving[0])}, where other users cannot read it"
    if relinker.scoped and (route.source not in moved or relinker.view.doc_type(route.source)):
        raise VaultError(
            f"not done, as it would take {route.source} out of {said}; keep it in that folder"
        )
    return f"this takes {route.source} out of {said}"


def plan_creation(relinker: Relinker, path: str, text: str) -> EditResult:
    if taken := relinker.store.names_like(folder_of(path), name_of(path)):
        raise ConflictError(
            f"{path} already exists as {taken[0]}, and is never overwritten; "
            "to change that note, use edit_section or set_property"
        )
    relinker.edit.create_note(path, text)
    changed = keep_links_from_new_files(relinker)
    return EditResult(path, [path, *changed], relinker.links, digest_of(text.encode()))


def keep_links_from_new_files(relinker: Relinker) -> list[str]:
    """Spell out each link that a drafted file would capture, and give the files that changes."""
    view, steps = relinker.view, relinker.edit.steps
    drafted = {step.path: step.expected for step in steps if isinstance(step, Change)}
    added = [path for path, old in drafted.items() if old is None and not is_hidden(path)]
    sources = {source for path in added for source in view.may_link_to(path)} - drafted.keys()
    titles = set(map(_title, added))
    to_namesakes = [
        (source, link)
        for source in sorted(sources)
        for link in all_links(view.note(source))
        if _title(link.path) in titles and view.resolve(source, link).target
    ]
    if to_namesakes:
        relinker.expect({}, added)
        _keep_targets(relinker, Rename("", ""), to_namesakes)
    return sorted(relinker.draft())


def _title(path: str) -> str:
    return without_md(without_md(fold(name_of(path))))


def _keep_targets(relinker: Relinker, route: Rename, links: Iterable[tuple[str, Link]]) -> None:
    for source, link in links:
        if link.path and (path := _new_path(relinker, route, source, link)) != link.path:
            relinker.rewrite(source, link, Rewrite(path))


def _new_path(relinker: Relinker, route: Rename, source: str, link: Link) -> str:
    before = relinker.view.resolver.best(lookup_path(link), source)
    if not before:
        return _rebased(relinker, route, source, link)
    new_source, new_target = route.follow(source), route.follow(before[0])
    after = relinker.resolver.best(lookup_path(link), new_source)
    style = style_of(link, source, before[0])
    is_as_clear = after[:1] == (new_target,) and len(after) <= len(before)
    if is_as_clear and style_of(link, new_source, new_target).keeps(style):
        return link.path
    if not relinker.shows(before[0]):
        raise OutOfScopeError
    return path_to(link, style, new_source, new_target, relinker.resolver)


def _rebased(relinker: Relinker, route: Rename, source: str, link: Link) -> str:
    """A relative link to a folder, a file outside the vault or a note yet to be written."""
    may_be_beside = link.is_bare and not link.path.startswith("/")
    is_beside = may_be_beside and os.path.exists(relinker.store.root / joined(source, link.path))
    if not (is_relative(link) or is_beside):
        return link.path
    place, new_source = route.follow(joined(source, link.path)), route.follow(source)
    if joined(new_source, link.path) == place:
        return link.path
    return relative_path(new_source, place) + ("/" if link.path.endswith("/") else "")


def _warn_of_new_types(relinker: Relinker, moved: dict[str, str]) -> None:
    for old, new in moved.items():
        if (note := relinker.view.note(old)) is not None:
            doc_type = relinker.view.catalog.type_of(new, note)
            if doc_type and doc_type != relinker.view.catalog.type_of(old, note):
                warn(f"{new} is of type {doc_type.name} by its new place; check it")


def find_route(relinker: Relinker, old: str, new: str) -> Rename:
    root, (source, is_folder) = relinker.store.root, find_source(relinker, old)
    if new.endswith(("/", os.sep)) or new in (".", ".."):
        at_root = new == "/" or os.path.realpath(root / new) == str(root)
        folder = "" if at_root else inside_path(root, new)
        typed = destination = posixpath.join(folder, name_of(source))
    else:
        typed = inside_path(root, new)
        destination = typed if is_folder else _with_extension(typed, source)
    # Windows cannot even look for a folder with such a name.
    folder = folder_of(destination)
    while folder and not os.path.lexists(root / folder):
        require_linkable(name_of(folder))
        folder = folder_of(folder)
    relinker.store.real_path(source, writing=True)
    relinker.store.real_path(destination, writing=True)
    if os.path.isdir(root / typed) and fold(typed) != fold(source):
        raise ConflictError(
            f"{typed} already exists as a folder; write {typed}/ to move into it, or "
            + ("choose another name" if typed == destination else f"{destination} to rename")
        )
    destination = _free_path(relinker, destination, source)
    if fold(destination).startswith(fold(source) + "/"):
        raise VaultError(f"{source} cannot be moved into itself; choose a place outside it")
    return Rename(source, destination)


def require_movable(relinker: Relinker, moved: dict[str, str], *, arriving: bool) -> None:
    """Refuse files that are out of bounds, and with `arriving`, new places that are."""
    if not all(map(relinker.shows, moved)):
        raise OutOfScopeError
    for old, new in moved.items():
        if relinker.view.index.real_paths.get(old, old) is not None:
            for path in (old, new) if arriving else (old,):
                relinker.store.real_path(path, writing=True)


def find_source(relinker: Relinker, old: str) -> tuple[str, bool]:
    root = relinker.store.root
    path = inside_path(root, old)
    if os.path.isdir(root / path) and relinker.shows(path + "/"):
        if not old.endswith(("/", os.sep)) and relinker.view.has(path + ".md"):
            message = f'"{old}" fits a folder and a note; give one of these paths:'
            raise AmbiguousError(message, [path + "/", path + ".md"])
        if os.path.islink(root / path):
            raise VaultError(f"{path} is a symlink to a folder; move the folder itself")
        return _as_on_disk(relinker, relinker.store.real_path(path)), True
    address = relinker.view.locate(old, relinker.shows)
    if address.fragment:
        raise VaultError(
            f'"{old}" is a place in a note; name the note alone, or rename the heading or block'
        )
    return address.path, False


def _with_extension(destination: str, source: str) -> str:
    extension, typed = (posixpath.splitext(path)[1] for path in (source, destination))
    if is_note(source) or is_canvas(source):
        has_one = fold(destination).endswith(fold(extension))
    else:  # What follows the dot in `Cone 6.5` is no extension.
        has_one = typed[1:].isalnum() and not typed[1:].isdigit()
    return destination if has_one else destination + extension


def _free_path(relinker: Relinker, destination: str, source: str) -> str:
    """Obsidian ignores case even where the file system does not."""
    folder, name = folder_of(destination), name_of(destination)
    if folder:
        real = relinker.store.real_path(folder)
        folder = "" if real == "." else _as_on_disk(relinker, real)
    destination = posixpath.join(folder, name)
    if destination == source:
        raise ConflictError(f"{source} is there already; choose another name")
    for other in relinker.store.names_like(folder, name):
        if (taken := posixpath.join(folder, other)) != source:
            raise ConflictError(f"{taken} already exists; choose another name")
    if name != name_of(source):
        require_linkable(name)
    while folder and not os.path.isdir(relinker.store.root / folder):
        if relinker.store.exists(folder):
            raise ConflictError(f"{folder} is a file, not a folder; choose another place")
        folder = folder_of(folder)
    inside_path(relinker.store.root, destination)  # A symlink may have led into a dot-folder.
    return destination


def _as_on_disk(relinker: Relinker, folder: str) -> str:
    """With the letter case of the folders that exist."""
    path = ""
    for name in folder.split("/"):
        path = posixpath.join(path, relinker.store.spelling_of(path, name))
    return path


def _refuse_broken_symlinks(relinker: Relinker, route: Rename) -> None:
    view = relinker.view
    for path in view.index.real_paths:
        if (file := view.root / path).is_symlink():
            text = os.readlink(file)
            before = os.path.normpath(file.parent / text)
            after = os.path.normpath((view.root / route.follow(path)).parent / text)
            inside = os.path.relpath(before, view.root).replace(os.sep, "/")
            if after != os.path.normpath(view.root / route.follow(inside)):
                if not relinker.shows(path):
                    raise OutOfScopeError
                raise VaultError(
                    f"not done, as the symlink {path} would lead nowhere; "
                    "remove it first, and make it again after the move"
                )
