"""From a link's path to a file, by Obsidian's procedure (see docs/links.md)."""

from bisect import bisect_left, insort
from collections.abc import Iterable, Iterator

from vault_tools.core.paths import fold, is_note, name_of, without_md
from vault_tools.markdown.note import Link

_LAST = "\U0010ffff"
# Starts a path that is first tried from the note's own folder, as a browser would.
_BESIDE = "\0/"


class Resolver:
    """Resolves against a list of files, which is given in order."""

    def __init__(self, files: Iterable[str]) -> None:
        self._by_path: dict[str, tuple[str, ...]] = {}
        self._by_name: dict[str, list[str]] = {}
        for path in files:
            folded = fold(path)
            if folded in self._by_path:
                self._by_path[folded] = tuple(sorted((*self._by_path[folded], path)))
            else:
                self._by_path[folded] = (path,)
                self._by_name.setdefault(folded.rpartition("/")[2], []).append(folded)
        self._settled: dict[str, tuple[str, ...]] = {}
        # Sorted tables keep lookups cheap when thousands of notes share one name.
        self._reversed: dict[str, list[str]] = {}
        self._endings: dict[str, tuple[list[str], tuple[str, ...]]] = {}

    def update(self, added: Iterable[str], removed: Iterable[str]) -> None:
        """Afterwards it answers as a new one would. A path may be there already, or gone."""
        for paths, is_there in ((removed, False), (added, True)):
            for path in paths:
                folded = fold(path)
                others = (twin for twin in self._by_path.get(folded, ()) if twin != path)
                self._put(folded, tuple(sorted((*others, *[path] * is_there))))

    def _put(self, folded: str, twins: tuple[str, ...]) -> None:
        def spelling(other: str) -> str:
            return self._by_path[other][0]

        self._settled, self._endings = {}, {}
        name = folded.rpartition("/")[2]
        named, backwards = self._by_name.setdefault(name, []), self._reversed.get(name)
        if folded in self._by_path:
            del named[bisect_left(named, spelling(folded), key=spelling)], self._by_path[folded]
            if backwards is not None:
                del backwards[bisect_left(backwards, folded[::-1])]
        if twins:
            self._by_path[folded] = twins
            insort(named, folded, key=spelling)
            if backwards is not None:
                insort(backwards, folded[::-1])
        if not named:
            del self._by_name[name]
            self._reversed.pop(name, None)

    def resolve(self, link_path: str, source: str) -> str | None:
        best = self.best(link_path, source)
        return best[0] if best else None

    def best(self, link_path: str, source: str) -> tuple[str, ...]:
        """The files that tie for first place, our pick first. Several mean an ambiguous link."""
        if not link_path:
            return (source,)
        if known := self._settled.get(link_path):
            return known
        wanted = self._with_extension(fold(link_path))
        if wanted is None:
            return ()
        # Most links hold a name that only one file has, which means the same from any note.
        named = self._by_name.get(wanted)
        if named and len(named) == 1 and len(only := self._by_path[named[0]]) == 1:
            self._settled[link_path] = only
            return only
        if wanted.startswith(_BESIDE):
            written = link_path.removeprefix(_BESIDE)
            beside = "/" + _join(source.split("/")[:-1], written)
            return self.best(beside, source) or self.best(written, source)
        if wanted.startswith(("./", "../")):
            wanted = _join(fold(source).split("/")[:-1], wanted)
        found = self._by_path.get(wanted.removeprefix("/"))
        if found is None:
            if wanted.startswith("/"):
                return ()
            everywhere, found = self._ending_with(wanted)
            if len(everywhere) > 1 and (folder := fold(source).rpartition("/")[0]):
                found = self._shortest(_starting_with(everywhere, folder + "/")) or found
        if len(found) > 1:
            # Among names that differ only in case, the one that is spelt like the link.
            name = link_path.rpartition("/")[2]
            return tuple(sorted(found, key=lambda path: not path.endswith((name, name + ".md"))))
        return found

    def candidates(self, link_path: str) -> list[str]:
        """Every file that the link could mean from somewhere; only one if the path is exact."""
        wanted = self._with_extension(fold(link_path))
        if wanted is None:
            return []
        if exact := self._by_path.get(wanted.removeprefix("/")):
            return list(exact)
        return [path for folded in self._ending_with(wanted)[0] for path in self._by_path[folded]]

    def named_like(self, link_path: str, limit: int | None = None) -> list[str]:
        """The files with the link's file name, in whatever folder."""
        name = self._with_extension(fold(link_path).rpartition("/")[2])
        same_name = self._by_name[name][:limit] if name else []
        return [path for folded in same_name for path in self._by_path[folded]]

    def twins(self, path: str) -> tuple[str, ...]:
        """The files whose paths Obsidian takes for this one."""
        return self._by_path.get(fold(path), ())

    def titles(self) -> set[str]:
        """The folded name of each file, without `.md`."""
        return {name.removesuffix(".md") for name in self._by_name}

    def has_title(self, folded: str) -> bool:
        return folded + ".md" in self._by_name or (not is_note(folded) and folded in self._by_name)

    def _with_extension(self, folded: str) -> str | None:
        name = folded.rpartition("/")[2]
        if "." in name and name in self._by_name:
            return folded
        return folded + ".md" if name + ".md" in self._by_name else None

    def _ending_with(self, wanted: str) -> tuple[list[str], tuple[str, ...]]:
        if wanted not in self._endings:
            name = wanted.rpartition("/")[2]
            paths = self._by_name.get(name, [])
            if name != wanted:
                if name not in self._reversed:
                    self._reversed[name] = sorted(path[::-1] for path in paths)
                paths = [path[::-1] for path in _starting_with(self._reversed[name], wanted[::-1])]
            paths = sorted(paths)
            self._endings[wanted] = paths, self._shortest(paths)
        return self._endings[wanted]

    def _shortest(self, paths: list[str]) -> tuple[str, ...]:
        if len(paths) == 1:
            return self._by_path[paths[0]]
        least = min(map(len, paths), default=0)
        # A handful shows that the link is ambiguous; thousands would only cost time.
        tied = [folded for folded in paths if len(folded) == least][:8]
        return tuple(path for folded in tied for path in self._by_path[folded])


def lookup_path(link: Link) -> str:
    """What the resolver is asked. A canvas card holds an exact path from the root."""
    if link.label is not None or link.kind == "wikilink":
        return link.path
    if link.kind == "canvas":
        return "/" + link.path.lstrip("/")
    is_open = link.is_html and not link.path.startswith(("/", "./", "../"))
    return _BESIDE + link.path if is_open else link.path


def link_key(link_path: str, source: str) -> str:
    """How the path of any file that the link can reach ends.

    Every turn adds a `context.md`, so the bare name would tie each turn to all the others.
    """
    wanted = fold(link_path).removeprefix(_BESIDE)
    if wanted.startswith(("./", "../")):
        wanted = _join(fold(source).split("/")[:-1], wanted)
    return without_md(wanted.removeprefix("/"))


def keys_reaching(path: str, resolver: Resolver) -> Iterator[str]:
    """The key of each link whose meaning a file at `path` can change by coming or going."""
    # While any file is called `a.b`, no link means `a.b.md` by that name.
    shadowed = resolver.named_like(name_of(path) + ".md") if "." in name_of(path) else []
    for file in (path, *(p for p in shadowed if fold(name_of(p)) == fold(name_of(path)) + ".md")):
        short = without_md(fold(file))
        for form in {short, without_md(short)}:
            yield from (form[start:] for start in range(form.rfind("/") + 2))


def _starting_with(ordered: list[str], prefix: str) -> list[str]:
    return ordered[bisect_left(ordered, prefix) : bisect_left(ordered, prefix + _LAST)]


def _join(folders: list[str], relative: str) -> str:
    for part in relative.split("/"):
        if part == "..":
            del folders[-1:]
        elif part != ".":
            folders.append(part)
    return "/".join(folders)
