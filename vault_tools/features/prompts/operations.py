"""Operations on context templates, and on the resources that one connection has loaded."""

from dataclasses import replace
from typing import Annotated, Any, NamedTuple

from pydantic import Field

from vault_tools.core.errors import VaultError
from vault_tools.features.prompts.resources import (
    Cut,
    Position,
    RefreshPolicy,
    Resource,
    ResourceManager,
    assemble,
)
from vault_tools.features.prompts.runner import StepRunner
from vault_tools.retrieval.viewport import TextViewport
from vault_tools.vault.operations import Grep, Paged, Start, Tail, Tokens, page_of
from vault_tools.vault.vault import Vault

_FIRST_OF_A_STEP = TextViewport(page_size=4000, column_width=None)
_MOST_LISTED = 200


class Handle(NamedTuple):
    id: str
    name: str
    policy: RefreshPolicy
    position: Position


class Rendered(NamedTuple):
    text: str
    cut: Paged[Cut]


class StepOutput(NamedTuple):
    id: str
    output: str
    cached: bool
    reason: str
    resource: str
    next_start: int | None


class Steps(NamedTuple):
    template: str
    steps: list[StepOutput]


class WorkingSet:
    """The resources that one connection has loaded, and the operations on them."""

    def __init__(self, vault: Vault) -> None:
        self.vault = vault
        self._loaded = ResourceManager(vault)

    def run_template(
        self,
        template: Annotated[str, Field(description="A note's name in Contexts/, or a path")],
        variables: dict[str, str] | None = None,
        fresh: Annotated[bool, Field(description="Run even the steps that are cached")] = False,
    ) -> Steps:
        """Run a context template, whose steps gather notes and may call a model; list_files with
        Contexts/** shows them. Each output is loaded as a resource: if next_start is not null,
        read the rest with read_resources."""
        run = StepRunner(self.vault).run(template, variables, fresh=fresh)
        steps = []
        for step, resource in zip(run.steps, run.add_to(self._loaded), strict=True):
            page = _FIRST_OF_A_STEP.page(step.output)
            facts = step.cached, step.reason, resource.id, page.next_start
            steps.append(StepOutput(step.id, page.text, *facts))
        return Steps(run.template, steps)

    def load_resource(
        self,
        address: Annotated[
            str | None, Field(description="A file, Note#Heading or Note#^id")
        ] = None,
        policy: RefreshPolicy | None = None,
        position: Position | None = None,
        grep: Grep = None,
        tail: Tail = None,
        saved_set: Annotated[str | None, Field(description="Instead of an address")] = None,
    ) -> Paged[Handle]:
        """Add a file, or a set that a pipeline saved, to your working set. Returns handles, not
        content: read_resources gives that. A live resource (the default) always shows the file as
        it is; a snapshot keeps the text of its first reading. Loading again changes only the
        options that you give; unload it to drop them."""
        if address is not None and saved_set is None:
            given: dict[str, Any] = {"grep": grep, "tail": tail}
            known = self._loaded[address].viewport if address in self._loaded else TextViewport()
            viewport = replace(known, **{k: v for k, v in given.items() if v is not None})
            return _handles([self._loaded.load_file(address, policy, position, viewport)])
        if address is None and saved_set is not None:
            saved = ResourceManager.open(self.vault, saved_set)
            return _handles([self._loaded.add(resource) for resource in saved])
        raise VaultError("give either an address or a saved_set")

    def unload_resource(self, resource: str) -> Paged[Handle]:
        """Drop a resource from your working set, by id or address, and list those that remain.
        No file changes."""
        self._loaded.unload(resource)
        return _handles(list(self._loaded))

    def read_resources(
        self,
        resource: Annotated[str | None, Field(description="An id or address; default: all")] = None,
        start: Start = 0,
        budget: Tokens = 8000,
    ) -> Rendered:
        """Render your working set as it is now, within a token budget. Each resource's header
        says whether it is stale and where its next page starts; to page, name that resource."""
        if start and resource is None:
            raise VaultError("start applies to one resource; name it")
        chosen = list(self._loaded) if resource is None else [self._loaded[resource]]
        pages = [(r, replace(r.viewport, start=start or r.viewport.start)) for r in chosen]
        messages = assemble(pages, "", "", budget)
        text = "\n\n".join(message["content"] for message in messages)
        return Rendered(text, page_of(messages.cut, 0, _MOST_LISTED))


def _handles(resources: list[Resource]) -> Paged[Handle]:
    handles = [Handle(r.id, r.name, r.policy, r.position) for r in resources]
    return page_of(handles, 0, _MOST_LISTED)
