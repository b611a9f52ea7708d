"""Handles to text that a prompt may need. A handle reads nothing until it is rendered."""

import os
from abc import ABC, abstractmethod
from dataclasses import asdict
from enum import StrEnum
from typing import Any, ClassVar, Self, TypeVar

from vault_tools.core.errors import VaultError
from vault_tools.core.paths import inside_path
from vault_tools.core.wording import choose_from
from vault_tools.features.prompts.content import Content, NoTextError, read_content, use_content
from vault_tools.features.prompts.viewport import TextViewport, require_viewport
from vault_tools.features.prompts.views import ResourceView, statement_of, view_of
from vault_tools.links.fragments import Address
from vault_tools.vault.vault import Vault, as_vault

E = TypeVar("E", bound=StrEnum)


class RefreshPolicy(StrEnum):
    LIVE = "live"
    SNAPSHOT = "snapshot"


class Position(StrEnum):
    SYSTEM_INSTRUCTIONS = "system_instructions"
    PROMPT_AUGMENTATION = "prompt_augmentation"


def member(kind: type[E], value: object) -> E:
    """The member of an enumeration, which may be given by name."""
    name, names = str(value).strip().lower(), [item.value for item in kind]
    if name not in names:
        raise VaultError(f'"{value}" is not a {kind.__name__}; {choose_from(name, names)}')
    return kind(name)


KINDS: dict[str, type["Resource"]] = {}
_FIRST_PAGE = TextViewport()


class Resource(ABC):
    """A new kind implements `read`. To be saved in a set, it also sets `kind`, adds its own
    fields in `to_dict`, and takes them back in `restore`."""

    kind: ClassVar[str] = ""

    def __init_subclass__(cls) -> None:
        if vars(cls).get("kind"):
            KINDS[cls.kind] = cls

    def __init__(
        self,
        name: str,
        *,
        policy: RefreshPolicy | str = RefreshPolicy.LIVE,
        position: Position | str = Position.PROMPT_AUGMENTATION,
        viewport: TextViewport = _FIRST_PAGE,
    ) -> None:
        self.name = name
        self.id = f"{self.kind or type(self).__name__}:{name}"
        self.policy = member(RefreshPolicy, policy)
        self.position = member(Position, position)
        self.viewport = require_viewport(viewport)
        self.kept: Content | None = None  # a snapshot's text, from its first render on

    @abstractmethod
    def read(self) -> Content | str:
        """The source as it is now."""

    def render(self, viewport: TextViewport | None = None) -> str:
        """A header, and one page in a fence."""
        return str(self.view(viewport))

    def view(self, viewport: TextViewport | None = None) -> ResourceView:
        """What `render` shows, as a record."""
        viewport = require_viewport(viewport or self.viewport)
        try:
            if self.policy != RefreshPolicy.SNAPSHOT:
                return self._live_view(viewport)
            stale = self.stale
            return view_of(self.name, "stale" if stale else "snapshot", self.keep(), viewport)
        except NoTextError as error:
            return statement_of(self.name, error)

    @property
    def stale(self) -> bool:
        """Whether this is a snapshot whose source now reads differently."""
        if self.policy != RefreshPolicy.SNAPSHOT or self.kept is None:
            return False
        try:
            return self._content().text != self.kept.text
        except NoTextError:
            return True

    def keep(self) -> Content:
        """The snapshot, which is taken now if there is none."""
        self.kept = self.kept or self._content()
        return self.kept

    def to_dict(self) -> dict[str, Any]:
        """Metadata only, never the text."""
        return {
            "id": self.id,
            "kind": self.kind,
            "name": self.name,
            "policy": str(self.policy),
            "position": str(self.position),
            "viewport": asdict(self.viewport),
        }

    @classmethod
    def restore(cls, vault: Vault, fields: dict[str, Any]) -> Self:
        """A handle from what `to_dict` gave. Policy, position and viewport are set afterwards."""
        return cls(fields["name"])

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name!r} {self.policy} {self.position}>"

    def _content(self) -> Content:
        content = self.read()
        return Content(content) if isinstance(content, str) else content

    def _live_view(self, viewport: TextViewport) -> ResourceView:
        return view_of(self.name, "live", self._content(), viewport)


class TextResource(Resource):
    """Text that has no file, such as a step's output. It is always a snapshot."""

    kind = "text"

    def __init__(self, name: str, text: str = "", **options: Any) -> None:
        super().__init__(name, policy=RefreshPolicy.SNAPSHOT, **options)
        self.kept = Content(text, size=len(text.encode(errors="replace")))

    def read(self) -> Content:
        assert self.kept is not None
        return self.kept


class PathResource(Resource):
    """Something at a path in a vault. `options` are those of `Resource`."""

    def __init__(
        self,
        vault_root: str | os.PathLike[str],
        path: str | os.PathLike[str],
        fragment: str = "",
        **options: Any,
    ) -> None:
        self.vault = as_vault(vault_root)
        self.path = inside_path(self.vault.root, path)
        self.fragment = fragment
        super().__init__(str(Address(self.path, fragment)), **options)

    def to_dict(self) -> dict[str, Any]:
        return {**super().to_dict(), "path": self.path, "fragment": self.fragment}

    @classmethod
    def restore(cls, vault: Vault, fields: dict[str, Any]) -> Self:
        return cls(vault, fields["path"], fields["fragment"])


class TextFileResource(PathResource):
    """A text file. `fragment` narrows a note to a heading, or as `^id` to a block."""

    kind = "file"

    def read(self) -> Content:
        return read_content(self.vault.store, Address(self.path, self.fragment))

    def _live_view(self, viewport: TextViewport) -> ResourceView:
        return use_content(
            self.vault.store,
            Address(self.path, self.fragment),
            lambda content: view_of(self.name, "live", content, viewport),
        )
