"""Plans the move of a note, attachment or folder."""

from vault_tools.core.notices import warn
from vault_tools.core.paths import name_of
from vault_tools.edits.drafts import digest_after
from vault_tools.edits.link_text import Rewrite
from vault_tools.edits.move_paths import Route, find_route, moved_files
from vault_tools.edits.records import MoveResult
from vault_tools.edits.relinking import OutOfScopeError, Relinker, Site
from vault_tools.edits.spelling import is_relative, joined, keeps_style, path_to, style_of
from vault_tools.index.snapshot import lookup_path
from vault_tools.links.formatter import relative_path
from vault_tools.markdown.note import Link
from vault_tools.storage.changes import Rename, Step


def plan_move(site: Site, old: str, new: str) -> tuple[list[Step], MoveResult]:
    route = find_route(site, old, new)
    moved = moved_files(site, route)
    relinker = Relinker(site, moved)
    folder_name = name_of(route.source) if route.source not in moved else None

    def may_shift(source: str, link: Link) -> bool:
        return source in moved or (folder_name is not None and folder_name in link.path)

    for source, link in relinker.links_named_like([*moved, *moved.values()], may_shift):
        if link.path and (path := _new_path(relinker, route, source, link)) != link.path:
            relinker.rewrite(source, link, Rewrite(path))
    changes = relinker.changes()
    relinker.warn_of_unreadable()
    _warn_of_new_types(site, moved)
    digests = {change.path: digest_after(change) for change in changes}
    digest = digests.get(route.source) or site.snapshot.digests.get(route.source)
    changed = sorted(map(route.follow, digests))
    return [*changes, Rename(*route)], MoveResult(*route, moved, changed, relinker.count(), digest)


def _new_path(relinker: Relinker, route: Route, source: str, link: Link) -> str:
    before = relinker.site.snapshot.resolver.best(lookup_path(link), source)
    if not before:
        return _rebased(route, source, link)
    new_source, new_target = route.follow(source), route.follow(before[0])
    after = relinker.resolver.best(lookup_path(link), new_source)
    style = style_of(link, source, before[0])
    if (
        after[:1] == (new_target,)
        and len(after) <= len(before)
        and keeps_style(style, style_of(link, new_source, new_target))
    ):
        return link.path
    if not relinker.site.shows(before[0]):
        raise OutOfScopeError
    return path_to(link, style, new_source, new_target, relinker.resolver)


def _rebased(route: Route, source: str, link: Link) -> str:
    """A relative link to a folder, a file outside the vault or a note yet to be written."""
    if not is_relative(link):
        return link.path
    place, new_source = route.follow(joined(source, link.path)), route.follow(source)
    if joined(new_source, link.path) == place:
        return link.path
    return relative_path(new_source, place) + ("/" if link.path.endswith("/") else "")


def _warn_of_new_types(site: Site, moved: dict[str, str]) -> None:
    for old, new in moved.items():
        if (note := site.snapshot.note(old)) is not None:
            doc_type = site.catalog.type_of(new, note)
            if doc_type and doc_type != site.catalog.type_of(old, note):
                warn(f"{new} is of type {doc_type.name} by its new place; run `vault-tools check`")
