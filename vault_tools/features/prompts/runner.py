"""Runs a context template's steps in order, and reuses the outputs that are cached."""

import os
import unicodedata
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from vault_tools.core.clock import Clock, describe_duration, format_time, with_offset
from vault_tools.core.errors import NotFoundError, VaultError, warn
from vault_tools.core.limits import MAX_NOTE_BYTES
from vault_tools.core.paths import PathLike, fold, is_note, title_of
from vault_tools.features.prompts.plugin import TEMPLATE
from vault_tools.features.prompts.resources import Position, Resource, ResourceManager
from vault_tools.features.prompts.step_cache import Entry, StepCache, text_digest
from vault_tools.features.prompts.template import (
    PASS_THROUGH,
    Input,
    StepPlan,
    Surroundings,
    plan_steps,
    read_steps,
)
from vault_tools.index.view import View
from vault_tools.links.fragments import Address
from vault_tools.markdown.scanner import parse
from vault_tools.retrieval.content import NoTextError, read_content
from vault_tools.retrieval.pages import fenced
from vault_tools.vault.vault import Vault, as_vault

# Takes chat messages and the model's name, if there is one. Raises if the answer is cut off.
Complete = Callable[[list[dict[str, str]], str | None], str]

_MOST_CHARACTERS = 64_000_000


class StepResult(NamedTuple):
    """One step's output, whether it came from the cache, and why or why not."""

    id: str
    output: str
    cached: bool
    reason: str


class TemplateRun(NamedTuple):
    """The results of a template's steps, in order."""

    template: str
    steps: list[StepResult]

    def to_dict(self) -> dict[str, Any]:
        """The steps as plain values for JSON."""
        return {"steps": [step._asdict() for step in self.steps]}

    def add_to(
        self, manager: ResourceManager, position: Position | str = Position.PROMPT_AUGMENTATION
    ) -> list[Resource]:
        """Add each step's output to `manager`, in place of an earlier run's. Gives the handles."""
        return [manager.add_text(f"{self.template}#{s.id}", s.output, position) for s in self.steps]


class CachedStep(NamedTuple):
    """What the cache knows of one step's output, without its text."""

    template: str
    step: str
    model: str
    created: str
    expires: str
    expired: bool
    characters: int


class StepRunner:
    """Runs a vault's context templates, and reuses the outputs of steps with `@cache`.

    Steps call `complete(messages, model)` if it is given, and otherwise the configured model
    server. `model` is for steps without `@model`, in place of the configured one.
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
        self._complete = complete
        self._model = model
        self._cache = StepCache(self.vault.root, getattr(self.vault.scope, "user", None))

    def templates(self) -> list[str]:
        """List the paths of the notes in `Contexts/`."""
        return [*filter(_is_in_template_folder, self.vault.view(names_only=True).files)]

    def run(
        self,
        template: PathLike,
        variables: Mapping[str, object] | None = None,
        *,
        fresh: bool = False,
    ) -> TemplateRun:
        """Run the steps of a template, given by name or path, and give their outputs.

        `variables` fill its `{{placeholders}}`. `fresh` runs every step, and replaces what is
        cached.
        """
        files = self.vault.view(names_only=True)
        path = _find_template(files, template)
        text, _, _, digest = read_content(self.vault.store, Address(path))
        # A missing heading comes to light when the input is read.
        around = Surroundings(path, files, lambda path: None, self.vault.plugins.directives)
        plans = _prepare(self.vault, text, around, variables or {})
        for plan in plans:
            plan.model = plan.model or self._model or self._configured_model(plan)
        results: list[StepResult] = []
        read: list[set[str]] = []  # by each step, also through those before it
        for plan in plans:
            via = {
                name for i in plan.inputs if isinstance(i.source, int) for name in read[i.source]
            }
            read.append(via | {item.name for item in plan.inputs})
            try:
                results.append(self._run_step(plan, digest or "", results, via, fresh))
            except VaultError as error:
                raise VaultError(f"{_named(plan)} failed: {error}") from error
        return TemplateRun(path, results)

    def cached_steps(self, template: PathLike | None = None) -> list[CachedStep]:
        """List the cached steps of one template, or of all."""
        now = with_offset(self.vault.clock())
        return [
            CachedStep(
                *(e.template, e.step, e.basis["model"]),
                *(format_time(e.created), format_time(e.created + e.ttl)),
                expired=not e.created <= now < e.created + e.ttl,
                characters=len(e.content),
            )
            for e in self._entries(template)
        ]

    def clear_cache(self, template: PathLike | None = None) -> int:
        """Remove the cached steps of one template, or of all, and give their number."""
        entries = self._entries(template)
        for path in {entry.template for entry in entries}:
            self._cache.remove(path)
        return len(entries)

    def _entries(self, template: PathLike | None) -> list[Entry]:
        scope = self.vault.scope
        entries = [e for e in self._cache.entries() if not scope or scope.shows(e.template)]
        if template is None:
            return entries
        try:
            path = _find_template(self.vault.view(names_only=True), template)
        except NotFoundError:
            # A deleted template's steps are still in the cache.
            name = os.fspath(template)
            if left := [e for e in entries if name in (e.template, title_of(e.template))]:
                return left
            raise
        return [entry for entry in entries if entry.template == path]

    def _run_step(
        self, plan: StepPlan, digest: str, earlier: list[StepResult], via: set[str], fresh: bool
    ) -> StepResult:
        """Give a step's output, from the cache if it may. `digest` is the template's."""
        path, model, pieces = plan.surroundings.path, plan.model, []
        basis = {"template": digest}
        basis |= {f"variable {name}": text_digest(value) for name, value in plan.variables.items()}
        size = sum(len(result.output) for result in earlier)
        for item in plan.inputs:
            source = item.source
            text = earlier[source].output if isinstance(source, int) else item.text
            # Steps that each take the one before twice would double the text every time.
            if (size := size + len(text)) > _MOST_CHARACTERS:
                raise VaultError(
                    f"the run passes {_MOST_CHARACTERS:,} characters; narrow the inputs"
                )
            basis[f"input {item.name}"] = text_digest(text)
            bare = isinstance(source, int) and model == PASS_THROUGH
            pieces.append(text if bare else f"Input: {item.name}\n{fenced(text)}")
        prompt = "\n\n".join(filter(None, (*pieces, plan.prompt)))
        if plan.ttl is None:
            return StepResult(plan.id, self._output(prompt, model), False, "no @cache")

        # A stub's output is never served to a real run.
        backend = "endpoint" if self._complete is None else "function"
        backend = PASS_THROUGH if model == PASS_THROUGH else backend
        basis |= {"model": model or "", "backend": backend, "prompt": text_digest(prompt)}
        with self._cache.making(path, plan.id, basis):
            entry = None if fresh else self._cache.get(path, plan.id, basis)
            now = with_offset(self.vault.clock())
            reason = "a fresh run was asked for" if fresh else "not in the cache"
            if entry:
                if (miss := entry.miss(basis, plan.ttl, now)) is None:
                    age = describe_duration(now - entry.created)
                    return StepResult(plan.id, entry.content, True, f"made {age} ago")
                reason = miss
            output = self._output(prompt, model)
            if output.strip():
                made = with_offset(self.vault.clock())
                basis |= {f"via {name}": "" for name in sorted(via)}
                self._cache.put(Entry(path, plan.id, output, made, plan.ttl, basis))
            return StepResult(plan.id, output, False, reason)

    def _configured_model(self, plan: StepPlan) -> str | None:
        from vault_tools.llm import MODEL_VARIABLE, configured_model

        configured = configured_model(self.vault.settings)
        if configured is None and self._complete is None:
            raise VaultError(
                f"{_named(plan)} needs a model, and none is configured; "
                f"set {MODEL_VARIABLE}, or give the step @model NAME or @model none"
            )
        return configured

    def _output(self, prompt: str, model: str | None) -> str:
        output = prompt if model == PASS_THROUGH else self._ask(prompt, model)
        # A lone surrogate could be neither stored nor printed.
        return output.encode(errors="replace").decode()

    def _ask(self, prompt: str, model: str | None) -> str:
        messages = [{"role": "user", "content": prompt}]
        if self._complete is None:
            from vault_tools.llm import Endpoint

            return Endpoint(self.vault.settings, model).complete(messages)
        try:
            answer: object = self._complete(messages, model)
        except VaultError:
            raise
        except Exception as error:
            raise VaultError(f"complete(messages, model) raised {error!r}") from error
        if not isinstance(answer, str) or not answer.strip():
            raise VaultError(f"complete(messages, model) gave an empty answer: {answer!r:.60}")
        return answer


def _named(plan: StepPlan) -> str:
    return f'{plan.surroundings.path}:{plan.line}: the step "{plan.id}"'


def _is_in_template_folder(path: str) -> bool:
    return is_note(path) and fold(path).startswith(fold(TEMPLATE.folder) + "/")


def _find_template(files: View, template: PathLike) -> str:
    """A bare name means a note in the templates' folder; any other note needs its path."""
    name = os.fspath(template)
    try:
        address = files.locate(name, _is_in_template_folder)
    except NotFoundError:
        if is_note(name) or "/" in name:
            address = files.locate(name, is_note)
        else:
            # A note of that name at the vault's root would otherwise stand in the way.
            address = files.locate(f"{TEMPLATE.folder}/{name}", _is_in_template_folder)
    if address.fragment:
        raise VaultError(f'a template runs whole; leave out "#{address.fragment}"')
    return address.path


def _prepare(
    vault: Vault, text: str, around: Surroundings, variables: Mapping[str, object]
) -> list[StepPlan]:
    """Plan a template's steps and read their inputs, so that every fault shows before any call."""
    path, note = around.path, parse(text)
    values = {unicodedata.normalize("NFC", key): str(value) for key, value in variables.items()}
    steps = read_steps(text, note)
    plans, problems = plan_steps(steps, note, around, values)
    size = 0
    for plan in plans:
        for at, item in enumerate(plan.inputs):
            try:
                plan.inputs[at] = item._replace(text=_text_of(vault, item))
            except VaultError as error:
                problems.append((item.line, error))
            if (size := size + len(plan.inputs[at].text)) > MAX_NOTE_BYTES:
                message = f"the inputs pass {MAX_NOTE_BYTES // 2**20} MiB; narrow them"
                raise VaultError(f"{path}:{item.line}: {message}")
    if problems:
        problems.sort(key=lambda problem: problem[0])
        raise VaultError("\n".join(f"{path}:{line}: {error}" for line, error in problems[:20]))
    for line, late, _ in (late for step in steps for late in step.late):
        if late in around.directives:
            warn(f'{path}:{line}: "@{late}" is only text here; move it up under the heading')
    for unused in sorted(values.keys() - {name for plan in plans for name in plan.variables}):
        warn(f'{path} does not use the variable "{unused}"')
    return plans


def _text_of(vault: Vault, item: Input) -> str:
    if isinstance(item.source, Address):
        try:
            return read_content(vault.store, item.source).text
        except NoTextError as error:
            # A glob may well take in a picture; a note that cannot be decoded is a fault.
            if error.status == "binary" and not is_note(item.source.path):
                return f"{error}."
            raise
    try:
        return str(item.source()) if callable(item.source) else ""  # A step has not run yet.
    except VaultError:
        raise
    except Exception as error:
        raise VaultError(f'the input "{item.name}" failed: {error!r}; fix its plugin') from error
