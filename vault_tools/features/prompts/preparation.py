"""Everything in a run that can fail before a model is called: the template and its inputs."""

import os
import unicodedata
from collections.abc import Mapping
from typing import NamedTuple

from vault_tools.core.errors import NotFoundError, VaultError, warn
from vault_tools.core.limits import MAX_NOTE_BYTES
from vault_tools.core.paths import fold, is_note
from vault_tools.features.prompts.content import NoTextError, read_content
from vault_tools.features.prompts.finder import listing
from vault_tools.features.prompts.plan import Input, Problem, StepPlan, Surroundings, plan_steps
from vault_tools.features.prompts.plugin import TEMPLATE
from vault_tools.features.prompts.template import read_steps
from vault_tools.index.view import View
from vault_tools.links.fragments import Address
from vault_tools.markdown.scanner import parse
from vault_tools.vault.vault import Vault


class Prepared(NamedTuple):
    path: str
    digest: str
    plans: list[StepPlan]
    texts: dict[Input, str]  # of every input but earlier steps


def is_in_template_folder(path: str) -> bool:
    return is_note(path) and fold(path).startswith(fold(TEMPLATE.folder) + "/")


def find_template(files: View, template: str | os.PathLike[str]) -> str:
    """A bare name means a note in the templates' folder; any other note needs its path."""
    name = os.fspath(template)
    try:
        address = files.locate(name, is_in_template_folder)
    except NotFoundError:
        if is_note(name) or "/" in name:
            address = files.locate(name, is_note)
        else:
            # A note of that name at the vault's root would otherwise stand in the way.
            address = files.locate(f"{TEMPLATE.folder}/{name}", is_in_template_folder)
    if address.fragment:
        raise VaultError(f'a template runs whole; leave out "#{address.fragment}"')
    return address.path


def prepare(
    vault: Vault, name: str | os.PathLike[str], variables: Mapping[str, object]
) -> Prepared:
    files = listing(vault)
    path = find_template(files, name)
    text, _, _, digest = read_content(vault.store, Address(path))
    note = parse(text)
    values = {unicodedata.normalize("NFC", key): str(value) for key, value in variables.items()}
    # A missing heading comes to light when the input is read.
    around = Surroundings(path, files, lambda path: None, vault.plugins.directives)
    steps = read_steps(text, note)
    plans, problems = plan_steps(steps, note, around, values)
    texts: dict[Input, str] = {}
    size = 0
    for plan in plans:
        for item in (item for item in plan.inputs if not isinstance(item.source, int)):
            try:
                texts[item] = _text_of(vault, item)
            except VaultError as error:
                problems.append(Problem(item.line, error))
            if (size := size + len(texts.get(item, ""))) > MAX_NOTE_BYTES:
                message = f"the inputs pass {MAX_NOTE_BYTES // 2**20} MiB; narrow them"
                raise VaultError(f"{path}:{item.line}: {message}")
    if problems:
        problems.sort(key=lambda problem: problem.line)
        raise VaultError("\n".join(f"{path}:{line}: {error}" for line, error in problems[:20]))
    for line, late, _ in (late for step in steps for late in step.late):
        if late in around.directives:
            warn(f'{path}:{line}: "@{late}" is only text here; move it up under the heading')
    for unused in sorted(values.keys() - {name for plan in plans for name in plan.variables}):
        warn(f'{path} does not use the variable "{unused}"')
    return Prepared(path, digest or "", plans, texts)


def _text_of(vault: Vault, item: Input) -> str:
    if isinstance(item.source, Address):
        try:
            return read_content(vault.store, item.source).text
        except NoTextError as error:
            # A glob may well take in a picture; a note that cannot be decoded is a fault.
            if error.status == "binary" and not is_note(item.source.path):
                return f"{error}."
            raise
    assert callable(item.source)
    try:
        return str(item.source())
    except VaultError:
        raise
    except Exception as error:
        raise VaultError(f'the input "{item.name}" failed: {error!r}; fix its plugin') from error
