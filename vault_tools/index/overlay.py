"""A vault as it was or will be: its index with some files replaced. It writes nothing."""

from collections.abc import Collection, Mapping

from vault_tools.core.paths import is_scanned
from vault_tools.index.index import Index, SortedPaths
from vault_tools.index.scans import scan_bytes


class Overlay(Index):
    """Shares the scans of all other files. Make it under the lock of `base`; never refresh it."""

    def __init__(
        self,
        base: Index,
        contents: Mapping[str, bytes],
        absent: Collection[str] = (),
        moved: Mapping[str, str] | None = None,
    ) -> None:
        """`contents` has the paths after the moves. An attachment's bytes are not looked at."""
        super().__init__(base.root, use_cache=False)
        moved = moved or {}
        self._base, self._contents = base, contents
        self._origins = {new: old for old, new in moved.items()}
        self.catalog = base.catalog
        for name in ("signatures", "rows", "unreadable", "real_paths"):
            values = getattr(base, name).copy()
            for path in absent:
                values.pop(path, None)
            values |= {new: values.pop(old) for old, new in moved.items() if old in values}
            setattr(self, name, values)
        for path, data in contents.items():
            self.signatures[path] = None
            self.unreadable.pop(path, None)
            if is_scanned(path):
                scan = scan_bytes(path, data)
                self.rows[path] = (None, *scan[:-1])
                if scan.error:
                    self.unreadable[path] = scan.error
        self.files = SortedPaths(self.signatures)

    def read(self, path: str) -> bytes:
        if path in self._contents:
            return self._contents[path]
        return self._base.read(self._origins.get(path, path))
