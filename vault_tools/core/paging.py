"""One page of a long list."""

from collections.abc import Sequence
from typing import Generic, NamedTuple, TypeVar

from vault_tools.core.errors import VaultError

T = TypeVar("T")


class Paged(NamedTuple, Generic[T]):
    items: list[T]
    total: int | None  # None if the list was not made to its end
    next_offset: int | None


def page_of(items: Sequence[T], offset: int, limit: int, *, whole: bool = True) -> Paged[T]:
    """If `items` is not the `whole` list, it must reach one past the page where there is more."""
    if offset < 0 or limit < 1:
        raise VaultError("the offset must be 0 or more, and the limit 1 or more")
    end = offset + limit
    more = len(items) > end
    total = len(items) if whole or not more else None
    return Paged(list(items[offset:end]), total, end if more else None)
