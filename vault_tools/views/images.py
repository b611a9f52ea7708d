"""The images that a page carries, within its budget."""

import base64
from collections.abc import Iterable, Iterator

from vault_tools.core.errors import VaultError
from vault_tools.storage.store import Store

IMAGE_BUDGET, LARGEST_IMAGE = 6_000_000, 2_000_000  # bytes

# An SVG in an `img` runs no script and loads nothing.
_SUBTYPES = {"jpg": "jpeg", "svg": "svg+xml"} | {
    name: name for name in ("avif", "bmp", "gif", "jpeg", "png", "webp")
}


def image_type(path: str) -> str | None:
    _, dot, extension = path.rpartition(".")
    subtype = _SUBTYPES.get(extension.lower()) if dot else None
    return subtype and f"image/{subtype}"


def image_records(store: Store, paths: Iterable[str]) -> Iterator[tuple[str, dict[str, str]]]:
    """Each as a data URL, or with the reason that it is left out. The first are served first."""
    left = IMAGE_BUDGET
    for path in paths:
        try:
            size = store.file(path).stat().st_size
            data = store.read_bytes(path) if size <= min(left, LARGEST_IMAGE) else None
        except (OSError, VaultError):
            yield path, {"problem": "it cannot be read"}
            continue
        if data:
            left -= len(data)
            yield (
                path,
                {"image": f"data:{image_type(path)};base64,{base64.b64encode(data).decode()}"},
            )
        elif size > LARGEST_IMAGE:
            yield path, {"problem": f"it is larger than {LARGEST_IMAGE / 1e6:g} MB"}
        elif size > left:
            yield path, {"problem": f"the {IMAGE_BUDGET / 1e6:g} MB for images are used up"}
        else:
            yield path, {"problem": "it is empty"}
