"""Checks the text that callers pass, before anything is locked or written."""

from collections.abc import Iterable

from vault_tools.core.errors import VaultError
from vault_tools.features.investigations.vocabulary import same_words

_MAX_LINE_CHARS = 1000
_MAX_PROSE_CHARS = 10_000

TO_THE_PAGE_CACHE = (
    "record short claims here, and put the raw page in the page cache "
    "(WebpageCacheManager.save_page_content), from where it is linked"
)


def prose(name: str, value: object, limit: int = _MAX_PROSE_CHARS) -> str:
    if not isinstance(value, str) or not value.strip():
        raise VaultError(f"the {name} cannot be {value!r:.60}; give some text")
    if len(value) > limit:
        raise VaultError(
            f"the {name} has {len(value):,} characters, over the limit of {limit:,}; "
            + TO_THE_PAGE_CACHE
        )
    return value.strip()


def line(name: str, value: object) -> str:
    if isinstance(value, str) and len(value) > _MAX_LINE_CHARS:
        raise VaultError(f"the {name} is over the limit of {_MAX_LINE_CHARS:,} characters; cut it")
    return " ".join(prose(name, value).split())


def lines(name: str, values: Iterable[str] | str) -> list[str]:
    """One string is one value, and a repeat counts once."""
    given = values if isinstance(values, Iterable) and not isinstance(values, str) else [values]
    distinct: dict[str, str] = {}
    for value in given:
        text = line(name, value)
        distinct.setdefault(same_words(text), text)
    return list(distinct.values())
