"""Named sets of resources, kept in the vault's state folder. Each scoped user has their own."""

import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from vault_tools.core.errors import DocumentIOError, NotFoundError, VaultError, os_reason
from vault_tools.core.paths import STATE_FOLDER, fold, name_problem
from vault_tools.core.wording import choose_from
from vault_tools.features.prompts.content import Content, NoTextError
from vault_tools.features.prompts.resources import (
    KINDS,
    Position,
    RefreshPolicy,
    Resource,
    member,
)
from vault_tools.features.prompts.viewport import TextViewport
from vault_tools.storage.atomic import write_output
from vault_tools.storage.files import digest_of, read_bytes
from vault_tools.storage.store import Store
from vault_tools.vault.vault import Vault

_FORMAT = 1


def save_set(vault: Vault, name: str, resources: Iterable[Resource]) -> None:
    if vault.scope and vault.scope.writable == ():
        raise VaultError("the vault is read-only here, so a set cannot be saved")
    vault.require_folder()
    file = _file(vault, name)
    text = json.dumps({"format": _FORMAT, "resources": [_saved(r) for r in resources]}, indent=1)
    with vault.store.locked():
        write_output(file, text + "\n")


def open_set(vault: Vault, name: str) -> list[Resource]:
    file = _file(vault, name)
    try:
        saved = json.loads(read_bytes(file, limit=None))
        if saved["format"] != _FORMAT:
            raise VaultError(f'the set "{name}" was saved by a newer version; upgrade to open it')
        return [_restored(vault, fields) for fields in saved["resources"]]
    except (FileNotFoundError, NotADirectoryError):
        names = [other.stem for other in file.parent.glob("*.json")]
        raise NotFoundError(f'there is no saved set "{name}"; {choose_from(name, names)}') from None
    except OSError as error:
        raise DocumentIOError(f'cannot read the set "{name}": {os_reason(error)}') from error
    except (ValueError, KeyError, TypeError, RecursionError):
        raise DocumentIOError(f'the saved set "{name}" is damaged; save it again') from None


def _file(vault: Vault, name: str) -> Path:
    if problem := name_problem(name) or (len(name.encode()) > 200 and "it is too long"):
        raise VaultError(f"{name!r} cannot name a set: {problem}; choose a plain name")
    user = vault.scope.user if vault.scope else None
    owner = "" if user is None else digest_of(user.encode(errors="replace"))[:16] + "/"
    # The state folder is out of any scope, but must still be inside the vault.
    return Store(vault.root).file(f"{STATE_FOLDER}/resources/{owner}{fold(name)}.json")


def _saved(resource: Resource) -> dict[str, Any]:
    if not issubclass(KINDS.get(resource.kind, Resource), type(resource)):
        raise VaultError(f"{type(resource).__name__} cannot be saved; give the class a `kind`")
    fields = resource.to_dict()
    if resource.policy == RefreshPolicy.SNAPSHOT:
        # With no text to keep, the handle alone is saved, and renders as a statement of why.
        with suppress(NoTextError):
            fields["snapshot"] = resource.keep()._asdict()
    return fields


def _restored(vault: Vault, fields: dict[str, Any]) -> Resource:
    if fields["kind"] not in KINDS:
        raise VaultError(
            f'the set holds a resource of kind "{fields["kind"]}"; '
            "import the module that defines it first"
        )
    resource = KINDS[fields["kind"]].restore(vault, fields)
    resource.policy = member(RefreshPolicy, fields["policy"])
    resource.position = member(Position, fields["position"])
    resource.viewport = TextViewport(**fields["viewport"])
    if "snapshot" in fields:
        resource.kept = Content(**fields["snapshot"])
    return resource
