"""Puts rendered resources into chat messages, within a token budget."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from vault_tools.core.errors import VaultError
from vault_tools.core.tokens import estimate_tokens
from vault_tools.core.wording import count, one_line
from vault_tools.features.prompts.resources import Position, Resource
from vault_tools.features.prompts.viewport import TextViewport
from vault_tools.features.prompts.views import ResourceView

Wanted = tuple[Resource, TextViewport]

# Less than this would be mostly header, so the resource is left out instead.
_LEAST_TOKENS = 80


class Cut(NamedTuple):
    id: str
    name: str
    omitted: bool  # False if it was only shortened
    next_start: int  # where the text that the budget kept out begins


class Messages(list[dict[str, str]]):
    """Chat messages. `cut` lists the resources that the budget shortened or left out."""

    cut: tuple[Cut, ...] = ()

    @property
    def tokens(self) -> int:
        return sum(estimate_tokens(message["content"]) for message in self)


def assemble(pages: Sequence[Wanted], system: str, prompt: str, budget: int | None) -> Messages:
    for name, text in (("system text", system), ("prompt", prompt)):
        if not isinstance(text, str):
            raise VaultError(f"the {name} is {text!r:.60}; give a string")
    if not isinstance(budget, int | None):
        raise VaultError(f"the budget is {budget!r:.60}; give a whole number of tokens")
    resources = [resource for resource, _ in pages]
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

    def texts(position: Position) -> list[str]:
        pairs = zip(resources, shown, strict=True)
        return [str(view) for resource, view in pairs if view and resource.position == position]

    parts = {
        "system": [system, *texts(Position.SYSTEM_INSTRUCTIONS)],
        "user": [*texts(Position.PROMPT_AUGMENTATION), notice, prompt],
    }
    messages = Messages(
        {"role": role, "content": "\n\n".join(filter(None, pieces))}
        for role, pieces in parts.items()
        if any(pieces)
    )
    messages.cut = tuple(
        Cut(r.id, r.name, view is None, (view and view.next_start) or viewport.start)
        for (r, viewport), whole, view in zip(pages, views, shown, strict=True)
        if view is not whole
    )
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
    kept, needed = 0, 0
    while kept < len(costs) and (needed := needed + min(costs[kept], _LEAST_TOKENS)) <= room:
        kept += 1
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
