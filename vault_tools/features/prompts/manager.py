"""An ordered set of resources, and the prompt that they make."""

import os
from collections.abc import Iterator
from typing import Self, TypeVar

from vault_tools.core.errors import NotFoundError, VaultError
from vault_tools.core.paths import PathLike, fold
from vault_tools.core.wording import choose_from
from vault_tools.features.prompts.assembly import Messages, assemble
from vault_tools.features.prompts.finder import Finder
from vault_tools.features.prompts.resources import (
    Position,
    RefreshPolicy,
    Resource,
    TextFileResource,
    TextResource,
    member,
)
from vault_tools.features.prompts.saved_sets import open_set, save_set
from vault_tools.features.prompts.viewport import TextViewport, require_viewport
from vault_tools.features.prompts.views import ResourceView
from vault_tools.links.fragments import split_address
from vault_tools.vault.vault import as_vault

R = TypeVar("R", bound=Resource)


class ResourceManager:
    """Iterates over its handles in the order in which they were first loaded."""

    def __init__(self, vault_root: PathLike | None = None) -> None:
        self.vault = as_vault(vault_root)
        self._finder = Finder(self.vault)
        self._resources: dict[str, Resource] = {}

    @classmethod
    def open(cls, vault_root: PathLike | None, name: str) -> Self:
        """A manager that holds the set saved under `name`."""
        manager = cls(vault_root)
        for resource in open_set(manager.vault, name):
            manager.add(resource)
        return manager

    def save(self, name: str) -> None:
        """Replaces any set of that name. A snapshot that was never rendered is taken now."""
        save_set(self.vault, name, self)

    def load_file(
        self,
        address: PathLike,
        policy: RefreshPolicy | str | None = None,
        position: Position | str | None = None,
        viewport: TextViewport | None = None,
    ) -> TextFileResource:
        """A handle to `Note`, `Note#Heading`, `Note#^id` or any file's path. Reads no file.

        Loading it again changes the options that are given, and starts a snapshot anew.
        """
        handle = TextFileResource(self.vault, *self._finder.find(address))
        known = self._resources.get(_key(handle.id))
        if isinstance(known, TextFileResource):
            handle = known
        handle.policy, handle.position, handle.viewport = (
            member(RefreshPolicy, policy or handle.policy),
            member(Position, position or handle.position),
            require_viewport(viewport or handle.viewport),
        )
        handle.kept = None
        return self.add(handle)

    def add_text(
        self, name: str, text: str, position: Position | str = Position.PROMPT_AUGMENTATION
    ) -> Resource:
        """Text that is in no file. It is shown whole, unless a budget cuts it."""
        if not isinstance(text, str):
            raise VaultError(f"the text is {text!r:.60}; give a string")
        whole = TextViewport(page_size=max(len(text), 1), column_width=None)
        return self.add(TextResource(name, text, position=position, viewport=whole))

    def add(self, resource: R) -> R:
        """Takes the place of any resource with the same id."""
        self._resources[_key(resource.id)] = resource
        return resource

    def unload(self, resource: Resource | PathLike) -> None:
        """By handle, id, name or address."""
        del self._resources[_key(self[resource].id)]

    def read(self, address: PathLike, viewport: TextViewport | None = None) -> ResourceView:
        """One page of a file that need not be loaded. Only a binary file gives no text."""
        view = TextFileResource(self.vault, *self._finder.find(address)).view(viewport)
        if view.text is None and view.status != "binary":
            raise (VaultError if view.status == "unreadable" else NotFoundError)(view.shown)
        return view

    def assemble(
        self, system: str | None = "", prompt: str | None = "", budget: int | None = None
    ) -> Messages:
        """A system and a user message. `budget` is in estimated tokens, and covers both."""
        return assemble([(r, r.viewport) for r in self], system or "", prompt or "", budget)

    def __getitem__(self, resource: Resource | PathLike) -> Resource:
        given = resource.id if isinstance(resource, Resource) else os.fspath(resource)
        name, fragment = split_address(given)
        # The file may be gone by now, so names are tried before the vault is asked.
        as_note = f"{name}.md#{fragment}".removesuffix("#")
        found = self._resources.get(_key(given))
        found = found or next(
            (r for r in self if _key(r.name) in map(_key, (given, as_note))), None
        )
        if found is None and not isinstance(resource, Resource):
            try:
                address = self._finder.find(given)
                found = self._resources.get(_key(f"{TextFileResource.kind}:{address}"))
            except NotFoundError:
                pass
        if found is None:
            names = [other.name for other in self][:50]
            raise NotFoundError(f'"{given}" is not loaded; {choose_from(given, names)}')
        return found

    def __contains__(self, resource: Resource | PathLike) -> bool:
        try:
            return self[resource] is not None
        except VaultError:
            return False

    def __iter__(self) -> Iterator[Resource]:
        return iter(list(self._resources.values()))

    def __len__(self) -> int:
        return len(self._resources)


def _key(resource_id: str) -> str:
    """Headings and block ids ignore case; paths may not."""
    head, mark, fragment = resource_id.partition("#")
    return head + mark + fold(fragment.strip())
