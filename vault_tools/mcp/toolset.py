"""How a method is marked as a tool, and the parameters that many tools share."""

from collections.abc import Callable
from typing import Annotated, Any, NamedTuple, TypeVar

from pydantic import Field

from vault_tools.vault.scope import Scope
from vault_tools.vault.vault import Vault

F = TypeVar("F", bound=Callable[..., Any])

NoteName = Annotated[str, Field(description="A path from the vault's root, or a unique name")]
Address = Annotated[str, Field(description="Note, Note#Heading or Note#^block-id")]
Digest = Annotated[
    str | None,
    Field(description="From your last read or write; the edit is refused if the note has changed"),
]
Offset = Annotated[int, Field(ge=0, le=10**9, description="next_offset of the previous page")]
Limit = Annotated[int, Field(ge=1, le=200)]
Start = Annotated[int, Field(ge=0, description="next_start of the previous page")]
Grep = Annotated[str | None, Field(description="Only lines that match this regular expression")]
Tail = Annotated[int | None, Field(ge=1, description="Only this many last lines")]
Tokens = Annotated[int, Field(ge=1, le=50_000, description="In estimated tokens")]


class Effects(NamedTuple):
    writes: bool  # to the vault
    destructive: bool
    calls_out: bool  # may send text to a model


def tool(
    *, writes: bool = False, destructive: bool = False, calls_out: bool = False
) -> Callable[[F], F]:
    """The method's name, docstring and annotations are the tool's."""

    def mark(method: F) -> F:
        vars(method)["effects"] = Effects(writes, destructive, calls_out)
        return method

    return mark


class Toolset:
    def __init__(self, vault: Vault, scope: Scope) -> None:
        self.vault = vault
        self.scope = scope

    def tools(self) -> list[tuple[Callable[..., Any], Effects]]:
        methods = [getattr(self, name) for name in vars(type(self)) if not name.startswith("_")]
        return [(method, method.effects) for method in methods if hasattr(method, "effects")]
