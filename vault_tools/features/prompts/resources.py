"""Handles to text that a prompt may need, the messages that they make, and saved sets of them."""

import json
import os
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from enum import StrEnum
from itertools import accumulate
from typing import Any, ClassVar, NamedTuple, Self, TypeVar

from vault_tools.core.errors import DocumentIOError, NotFoundError, VaultError
from vault_tools.core.paths import PathLike, fold, inside_path, name_problem
from vault_tools.core.tokens import estimate_tokens
from vault_tools.core.wording import choose_from, count, one_line
from vault_tools.features.prompts.forgetting import SETS, own_sets
from vault_tools.index.view import View
from vault_tools.links.fragments import Address, split_address
from vault_tools.retrieval.content import Content, NoTextError, find_file, read_content
from vault_tools.retrieval.pages import ResourceView, live_view, read_page, statement_of, view_of
from vault_tools.retrieval.viewport import TextViewport, require_viewport
from vault_tools.vault.vault import Vault, as_vault

E = TypeVar("E", bound=StrEnum)
R = TypeVar("R", bound="Resource")
Wanted = tuple["Resource", TextViewport]

_KINDS: dict[str, type["Resource"]] = {}
_FIRST_PAGE = TextViewport()
# Less than this would be mostly header, so the resource is left out instead.
_LEAST_TOKENS = 80
# Where a listing costs a walk, names that are loaded in one burst share one.
_LISTING_SECONDS = 1.0
_SET_FORMAT = 1


class RefreshPolicy(StrEnum):
    """Whether a resource is read anew at each render, or keeps the text of its first."""

    LIVE = "live"
    SNAPSHOT = "snapshot"


class Position(StrEnum):
    """Whether a resource goes into the system message, or before the prompt in the user's."""

    SYSTEM_INSTRUCTIONS = "system_instructions"
    PROMPT_AUGMENTATION = "prompt_augmentation"


def _member(kind: type[E], value: object) -> E:
    """The member of an enumeration, which may be given by name."""
    name, names = str(value).strip().lower(), [item.value for item in kind]
    if name not in names:
        raise VaultError(f'"{value}" is not a {kind.__name__}; {choose_from(name, names)}')
    return kind(name)


class Resource(ABC):
    """A handle to text that a prompt may need, read only when it is rendered.

    A new kind implements `read`. To be saved in a set, it also sets `kind`, adds its own fields in
    `to_dict`, and takes them back in `restore`.
    """

    kind: ClassVar[str] = ""

    def __init_subclass__(cls) -> None:
        if vars(cls).get("kind"):
            _KINDS[cls.kind] = cls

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
        self.policy = _member(RefreshPolicy, policy)
        self.position = _member(Position, position)
        self.viewport = require_viewport(viewport)
        self.kept: Content | None = None  # a snapshot's text, from its first render on

    @abstractmethod
    def read(self) -> Content | str:
        """Read the whole source as it is now."""

    def render(self, viewport: TextViewport | None = None) -> str:
        """Give one page as text for a prompt, fenced under a header that says what it is."""
        return str(self.view(viewport))

    def view(self, viewport: TextViewport | None = None) -> ResourceView:
        """Give the page that `render` shows as a record. `viewport` overrides the handle's."""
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
        """Give the snapshot of the source, taking it now if there is none."""
        self.kept = self.kept or self._content()
        return self.kept

    def to_dict(self) -> dict[str, Any]:
        """Describe the handle in JSON values, without its text."""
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
        """Make a handle from what `to_dict` gave. The caller sets policy, position and viewport."""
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
        """Give the text that the resource was made with."""
        assert self.kept is not None
        return self.kept


class PathResource(Resource):
    """Something at a path in a vault. `options` are those of `Resource`."""

    def __init__(
        self, vault_root: PathLike, path: PathLike, fragment: str = "", **options: Any
    ) -> None:
        self.vault = as_vault(vault_root)
        self.path = inside_path(self.vault.root, path)
        self.fragment = fragment
        super().__init__(str(Address(self.path, fragment)), **options)

    def to_dict(self) -> dict[str, Any]:
        """Describe the handle in JSON values, with its path and fragment."""
        return {**super().to_dict(), "path": self.path, "fragment": self.fragment}

    @classmethod
    def restore(cls, vault: Vault, fields: dict[str, Any]) -> Self:
        """Make a handle in `vault` from what `to_dict` gave."""
        return cls(vault, fields["path"], fields["fragment"])


class TextFileResource(PathResource):
    """A text file. `fragment` narrows a note to a heading, or as `^id` to a block."""

    kind = "file"

    def read(self) -> Content:
        """Read the file, section or block as it is now."""
        return read_content(self.vault.store, Address(self.path, self.fragment))

    def _live_view(self, viewport: TextViewport) -> ResourceView:
        return live_view(self.vault.store, Address(self.path, self.fragment), viewport)


class Cut(NamedTuple):
    """A resource that a token budget shortened or left out."""

    id: str
    name: str
    omitted: bool  # False if it was only shortened
    next_start: int  # where the text that the budget kept out begins


class Messages(list[dict[str, str]]):
    """Chat messages. `cut` lists the resources that the budget shortened or left out."""

    cut: tuple[Cut, ...] = ()

    @property
    def tokens(self) -> int:
        """The estimated number of tokens in all the messages."""
        return sum(estimate_tokens(message["content"]) for message in self)


def assemble(pages: Sequence[Wanted], system: str, prompt: str, budget: int | None) -> Messages:
    for name, text in (("system text", system), ("prompt", prompt)):
        if not isinstance(text, str):
            raise VaultError(f"the {name} is {text!r:.60}; give a string")
    if not isinstance(budget, int | None):
        raise VaultError(f"the budget is {budget!r:.60}; give a whole number of tokens")
    views = [resource.view(viewport) for resource, viewport in pages]
    shown: list[ResourceView | None] = list(views)
    notice = ""
    if budget is not None:
        room = budget - estimate_tokens(system) - estimate_tokens(prompt)
        if room < 0:
            raise VaultError(
                f"the system text and the prompt alone take about {budget - room:,} tokens, "
                f"over the budget of {budget:,}; raise the budget or shorten them"
            )
        shown, notice = _fit(pages, views, room)
    messages, texts = Messages(), {position: list[str]() for position in Position}
    for (resource, viewport), whole, view in zip(pages, views, shown, strict=True):
        texts[resource.position].append(str(view or ""))
        if view is not whole:
            next_start = (view and view.next_start) or viewport.start
            messages.cut += (Cut(resource.id, resource.name, view is None, next_start),)
    for role, pieces in (
        ("system", [system, *texts[Position.SYSTEM_INSTRUCTIONS]]),
        ("user", [*texts[Position.PROMPT_AUGMENTATION], notice, prompt]),
    ):
        if content := "\n\n".join(filter(None, pieces)):
            messages.append({"role": role, "content": content})
    return messages


def _cost(text: object) -> int:
    return estimate_tokens(f"{text}\n\n")


def _fit(
    pages: Sequence[Wanted], views: list[ResourceView], room: int
) -> tuple[list[ResourceView | None], str]:
    """Long resources are shortened alike. If that is not enough, the last ones are left out."""
    costs = [_cost(view) for view in views]
    if sum(costs) <= room:
        return list(views), ""
    # No notice is longer than the one that names every resource.
    longest = _cost(_notice([resource.name for resource, _ in pages]))
    reserved = longest if longest <= room else 0
    room -= reserved
    needed = accumulate(min(cost, _LEAST_TOKENS) for cost in costs)
    kept = sum(total <= room for total in needed)
    shown: list[ResourceView | None] = [None] * len(views)
    for done, index in enumerate(sorted(range(kept), key=costs.__getitem__)):
        view = shown[index] = _shortened(pages[index], views[index], room // (kept - done))
        room -= _cost(view) if view else 0
    names = [r.name for (r, _), a, b in zip(pages, views, shown, strict=True) if a is not b]
    notice = _notice(names)
    return shown, notice if _cost(notice) <= room + reserved else ""


def _shortened(page: Wanted, view: ResourceView, share: int) -> ResourceView | None:
    resource, viewport = page
    size = viewport.page_size
    while (over := _cost(view) - share) > 0:
        text = view.text or ""
        tokens = max(estimate_tokens(text), 1)
        size = min(size, len(text)) * (tokens - over) // tokens
        if size < 1:
            return None
        view = resource.view(replace(viewport, page_size=size))
    return view


def _notice(names: list[str]) -> str:
    listed = ", ".join(one_line(name, 80) for name in names)
    what = listed if len(listed) <= 60 else count(len(names), "resource")
    return f"(Cut to fit the token budget: {what}.)"


class ResourceManager:
    """A working set of resources, from which it assembles a prompt.

    `vault_root` is a `Vault` or the root of one. Iterating gives the handles in the order of their
    first load, and `manager[name]` finds one.
    """

    def __init__(self, vault_root: PathLike | None = None) -> None:
        self.vault = as_vault(vault_root)
        self._resources: dict[str, Resource] = {}
        self._listing: View | None = None
        self._listed_at = 0.0

    @classmethod
    def open(cls, vault_root: PathLike | None, name: str) -> Self:
        """Make a manager that holds the set that `save` kept under `name`."""
        manager = cls(vault_root)
        # The state folder is out of any scope, but must still be inside the vault.
        store, path = Vault(manager.vault.root).store, _set_path(manager.vault, name)
        data = store.read_bytes(path, limit=None)
        if data is None:
            names = [other.stem for other in store.file(path).parent.glob("*.json")]
            raise NotFoundError(f'there is no saved set "{name}"; {choose_from(name, names)}')
        try:
            saved = json.loads(data)
            if saved["format"] != _SET_FORMAT:
                raise VaultError(
                    f'the set "{name}" was saved by a newer version; upgrade to open it'
                )
            for fields in saved["resources"]:
                manager.add(_restored(manager.vault, fields))
        except (ValueError, KeyError, TypeError, RecursionError):
            raise DocumentIOError(f'the saved set "{name}" is damaged; save it again') from None
        return manager

    def save(self, name: str) -> None:
        """Keep the set in the vault under `name`, replacing any other. Snapshots go with it."""
        if self.vault.scope and self.vault.scope.writable == ():
            raise VaultError("the vault is read-only here, so a set cannot be saved")
        self.vault.require_folder()
        path = _set_path(self.vault, name)
        text = json.dumps({"format": _SET_FORMAT, "resources": [*map(_saved, self)]}, indent=1)
        data = f"{text}\n".encode()
        Vault(self.vault.root).edit(lambda edit: edit.overwrite(path, data), "save set")

    def load_file(
        self,
        address: PathLike,
        policy: RefreshPolicy | str | None = None,
        position: Position | str | None = None,
        viewport: TextViewport | None = None,
    ) -> TextFileResource:
        """Add `Note`, `Note#Heading`, `Note#^id` or any file's path, and give its handle.

        No file is read yet. Loading it again changes the options that are given, and starts a
        snapshot anew.
        """
        handle = TextFileResource(self.vault, *self._find(address))
        if isinstance(known := self._resources.get(_key(handle.id)), TextFileResource):
            handle = known
        handle.policy, handle.position, handle.viewport = (
            _member(RefreshPolicy, policy or handle.policy),
            _member(Position, position or handle.position),
            require_viewport(viewport or handle.viewport),
        )
        handle.kept = None
        return self.add(handle)

    def add_text(
        self, name: str, text: str, position: Position | str = Position.PROMPT_AUGMENTATION
    ) -> Resource:
        """Add text that is in no file, and give its handle. Only a budget shortens it."""
        if not isinstance(text, str):
            raise VaultError(f"the text is {text!r:.60}; give a string")
        whole = TextViewport(page_size=max(len(text), 1), column_width=None)
        return self.add(TextResource(name, text, position=position, viewport=whole))

    def add(self, resource: R) -> R:
        """Add a resource in place of any with the same id, and give it back."""
        self._resources[_key(resource.id)] = resource
        return resource

    def unload(self, resource: Resource | PathLike) -> None:
        """Remove a resource, given by its handle, id, name or address."""
        del self._resources[_key(self[resource].id)]

    def read(self, address: PathLike, viewport: TextViewport | None = None) -> ResourceView:
        """Read one page of a file without loading it. A binary file gives no text."""
        found = self._find(address)
        return read_page(self.vault.store, found, require_viewport(viewport or _FIRST_PAGE))

    def assemble(
        self, system: str | None = "", prompt: str | None = "", budget: int | None = None
    ) -> Messages:
        """Build a system and a user message from `system`, `prompt` and the resources.

        Resources are shortened or left out until both fit `budget`, in estimated tokens.
        """
        return assemble([(r, r.viewport) for r in self], system or "", prompt or "", budget)

    def __getitem__(self, resource: Resource | PathLike) -> Resource:
        given = resource.id if isinstance(resource, Resource) else os.fspath(resource)
        name, fragment = split_address(given)
        # The file may be gone by now, so names are tried before the vault is asked.
        keys = _key(given), _key(f"{name}.md#{fragment}".removesuffix("#"))
        named = (other for other in self if _key(other.name) in keys)
        found = self._resources.get(_key(given)) or next(named, None)
        if found is None and not isinstance(resource, Resource):
            with suppress(NotFoundError):
                found = self._resources.get(_key(f"{TextFileResource.kind}:{self._find(given)}"))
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

    def _find(self, address: PathLike) -> Address:
        recent = self._listing
        if recent and not self.vault.live and time.monotonic() - self._listed_at < _LISTING_SECONDS:
            with suppress(VaultError):
                return find_file(self.vault.store, address, lambda: recent)
        return find_file(self.vault.store, address, self._list)

    def _list(self) -> View:
        self._listing, self._listed_at = self.vault.view(names_only=True), time.monotonic()
        return self._listing


def _key(resource_id: str) -> str:
    """Headings and block ids ignore case; paths may not."""
    head, mark, fragment = resource_id.partition("#")
    return head + mark + fold(fragment.strip())


def _set_path(vault: Vault, name: str) -> str:
    """Each scoped user has sets of their own."""
    if problem := name_problem(name) or (len(name.encode()) > 200 and "it is too long"):
        raise VaultError(f"{name!r} cannot name a set: {problem}; choose a plain name")
    user = vault.scope.user if vault.scope else None
    return f"{SETS if user is None else own_sets(user)}/{fold(name)}.json"


def _saved(resource: Resource) -> dict[str, Any]:
    if not issubclass(_KINDS.get(resource.kind, Resource), type(resource)):
        raise VaultError(f"{type(resource).__name__} cannot be saved; give the class a `kind`")
    fields = resource.to_dict()
    if resource.policy == RefreshPolicy.SNAPSHOT:
        # With no text to keep, the handle alone is saved, and renders as a statement of why.
        with suppress(NoTextError):
            fields["snapshot"] = resource.keep()._asdict()
    return fields


def _restored(vault: Vault, fields: dict[str, Any]) -> Resource:
    if fields["kind"] not in _KINDS:
        raise VaultError(
            f'the set holds a resource of kind "{fields["kind"]}"; '
            "import the module that defines it first"
        )
    resource = _KINDS[fields["kind"]].restore(vault, fields)
    resource.policy = _member(RefreshPolicy, fields["policy"])
    resource.position = _member(Position, fields["position"])
    resource.viewport = TextViewport(**fields["viewport"])
    if "snapshot" in fields:
        resource.kept = Content(**fields["snapshot"])
    return resource
