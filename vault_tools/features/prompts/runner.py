"""Runs a context template's steps in order, and reuses the outputs that are cached."""

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from vault_tools.core.clock import Clock, describe_duration, format_time, with_offset
from vault_tools.core.errors import NotFoundError, VaultError
from vault_tools.core.paths import PathLike, title_of
from vault_tools.features.prompts.backend import Backend, Complete
from vault_tools.features.prompts.directives import PASS_THROUGH
from vault_tools.features.prompts.finder import listing
from vault_tools.features.prompts.plan import StepPlan
from vault_tools.features.prompts.preparation import (
    Prepared,
    find_template,
    is_in_template_folder,
    prepare,
)
from vault_tools.features.prompts.resources import Position, Resource
from vault_tools.features.prompts.step_cache import Basis, Entry, StepCache
from vault_tools.features.prompts.views import fenced
from vault_tools.storage.files import digest_of
from vault_tools.vault.vault import as_vault

if TYPE_CHECKING:
    from vault_tools.features.prompts.manager import ResourceManager


_MOST_CHARACTERS = 64_000_000


class StepResult(NamedTuple):
    id: str
    output: str
    cached: bool
    reason: str


class TemplateRun(NamedTuple):
    template: str
    steps: list[StepResult]

    def to_dict(self) -> dict[str, Any]:
        return {"steps": [step._asdict() for step in self.steps]}

    def add_to(
        self, manager: "ResourceManager", position: Position | str = Position.PROMPT_AUGMENTATION
    ) -> list[Resource]:
        """One resource for each step, in place of those of an earlier run."""
        return [manager.add_text(f"{self.template}#{s.id}", s.output, position) for s in self.steps]


class CachedStep(NamedTuple):
    template: str
    step: str
    model: str
    created: str
    expires: str
    expired: bool
    characters: int


class StepRunner:
    """Steps run on `complete` if it is given, and otherwise on the configured endpoint.

    `model` is for steps without `@model`, in place of the configured one.
    """

    def __init__(
        self,
        vault_root: PathLike | None = None,
        complete: Complete | None = None,
        *,
        model: str | None = None,
        clock: Clock | None = None,
    ) -> None:
        self.vault = as_vault(vault_root, clock)
        self._backend = Backend(self.vault, complete, model)
        self._cache = StepCache(self.vault.root)

    def templates(self) -> list[str]:
        """The paths of the notes in `Contexts/`."""
        return list(filter(is_in_template_folder, listing(self.vault).files))

    def run(
        self,
        template: PathLike,
        variables: Mapping[str, object] | None = None,
        *,
        fresh: bool = False,
    ) -> TemplateRun:
        """`fresh` runs every step, and replaces what is cached."""
        prepared = prepare(self.vault, template, variables or {})
        models = [self._backend.model_of(prepared.path, plan) for plan in prepared.plans]
        results: list[StepResult] = []
        for plan, model in zip(prepared.plans, models, strict=True):
            try:
                results.append(self._run_step(prepared, plan, model, results, fresh))
            except VaultError as error:
                place = f"{prepared.path}:{plan.line}"
                raise VaultError(f'{place}: the step "{plan.id}" failed: {error}') from error
        return TemplateRun(prepared.path, results)

    def cached_steps(self, template: PathLike | None = None) -> list[CachedStep]:
        now = with_offset(self.vault.clock())
        return [
            CachedStep(
                *(e.template, e.step, e.basis.model),
                *(format_time(e.created), format_time(e.created + e.ttl)),
                expired=now - e.created >= e.ttl,
                characters=len(e.content),
            )
            for e in self._entries(template)
        ]

    def clear_cache(self, template: PathLike | None = None) -> int:
        """Gives the number of steps removed."""
        entries = self._entries(template)
        self._cache.remove(entries)
        return len(entries)

    def _entries(self, template: PathLike | None) -> list[Entry]:
        scope = self.vault.scope
        entries = [e for e in self._cache.entries() if not scope or scope.shows(e.template)]
        if template is None:
            return entries
        try:
            path = find_template(listing(self.vault), template)
        except NotFoundError:
            # A deleted template's steps are still in the cache.
            name = os.fspath(template)
            if left := [e for e in entries if name in (e.template, title_of(e.template))]:
                return left
            raise
        return [entry for entry in entries if entry.template == path]

    def _run_step(
        self,
        prepared: Prepared,
        plan: StepPlan,
        model: str | None,
        earlier: list[StepResult],
        fresh: bool,
    ) -> StepResult:
        inputs, pieces = {}, []
        size = sum(len(result.output) for result in earlier)
        for item in plan.inputs:
            source = item.source
            text = earlier[source].output if isinstance(source, int) else prepared.texts[item]
            # Steps that each take the one before twice would double the text every time.
            if (size := size + len(text)) > _MOST_CHARACTERS:
                raise VaultError(
                    f"the run passes {_MOST_CHARACTERS:,} characters; narrow the inputs"
                )
            inputs[item.name] = _digest(text)
            bare = isinstance(source, int) and model == PASS_THROUGH
            pieces.append(text if bare else f"Input: {item.name}\n{fenced(text)}")
        prompt = "\n\n".join(filter(None, (*pieces, plan.prompt)))
        if plan.ttl is None:
            return StepResult(plan.id, self._backend.output(prompt, model), False, "no @cache")

        variables = {name: _digest(value) for name, value in plan.variables.items()}
        backend = self._backend.kind_for(model)
        basis = Basis(prepared.digest, model or "", variables, inputs, _digest(prompt), backend)
        with self._cache.making(prepared.path, plan.id):
            entry = None if fresh else self._cache.get(prepared.path, plan.id)
            now = with_offset(self.vault.clock())
            reason = "a fresh run was asked for" if fresh else "not in the cache"
            if entry:
                if (miss := entry.miss(basis, plan.ttl, now)) is None:
                    age = describe_duration(now - entry.created)
                    return StepResult(plan.id, entry.content, True, f"made {age} ago")
                reason = miss
            output = self._backend.output(prompt, model)
            if output.strip():
                made = with_offset(self.vault.clock())
                self._cache.put(Entry(prepared.path, plan.id, output, made, plan.ttl, basis))
            return StepResult(plan.id, output, False, reason)


def _digest(text: str) -> str:
    return digest_of(text.encode(errors="surrogatepass"))
