"""Binds the plugins' operations to one vault, as plain functions."""

import inspect
from collections.abc import Callable, Iterator
from functools import partial, wraps
from typing import Any

from pydantic import ValidationError, validate_call

from vault_tools.core.errors import PluginError, VaultError
from vault_tools.core.validation import describe
from vault_tools.vault.plugins import Extension, Operation

Function = Callable[..., Any]


def bound_operations(
    vault: object, operations: list[Operation]
) -> Iterator[tuple[Operation, Function]]:
    """For one connection: operations that are methods of one class share an instance."""
    instances: dict[str, object] = {}
    for operation in operations:
        name, target = operation.name, operation.target
        if isinstance(target, str) and "." in target.partition(":")[2]:
            owner, _, method = target.rpartition(".")
            if owner not in instances:
                instances[owner] = Extension(name, owner).load()(vault)
            function = getattr(instances[owner], method, None)
            yield operation, _plain(name, function)
        else:
            yield operation, _plain(name, Extension(name, target).load(), vault)


def _plain(name: str, function: Any, *first: object) -> Function:
    """Frameworks read a function's name, docstring, signature and annotations, and no partial's."""
    try:
        if not callable(function) or inspect.iscoroutinefunction(function):
            raise TypeError("it must be a function, and not an async one")
        bound = partial(function, *first)
        signature = inspect.signature(bound, eval_str=True)
    except Exception as error:
        raise PluginError(
            f'the operation "{name}" cannot take a vault and named arguments: {error}; '
            "fix or uninstall the plugin that provides it"
        ) from error

    def call(*arguments: Any, **named: Any) -> Any:
        return bound(*arguments, **named)

    call.__name__ = call.__qualname__ = name
    call.__doc__ = inspect.getdoc(function)
    hints = {key: parameter.annotation for key, parameter in signature.parameters.items()}
    hints["return"] = signature.return_annotation
    call.__annotations__ = {key: hint for key, hint in hints.items() if hint is not signature.empty}
    vars(call)["__signature__"] = signature
    return call


def validated(function: Function) -> Function:
    """Checks and converts the arguments, as a server does before it calls."""
    checked = validate_call(config={"defer_build": True})(function)

    @wraps(function)
    def call(*arguments: Any, **named: Any) -> Any:
        try:
            return checked(*arguments, **named)
        except ValidationError as error:
            raise VaultError(f"invalid call of {function.__name__}: {describe(error)}") from None

    return call
