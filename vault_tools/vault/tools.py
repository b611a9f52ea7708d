"""Binds the plugins' operations to one vault, as plain functions."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from contextvars import ContextVar, copy_context
from functools import partial, wraps
from threading import RLock
from types import SimpleNamespace
from typing import Any, cast, get_type_hints

from pydantic import PydanticUserError, TypeAdapter, ValidationError, validate_call

from vault_tools.core.errors import PluginError, VaultError, warn
from vault_tools.core.validation import describe
from vault_tools.vault.plugins import Extension, Operation, installed_plugins
from vault_tools.vault.reading import ReadableVault
from vault_tools.vault.scope import require_choice_of_users

Function = Callable[..., Any]

# In the `Annotated` of an optional parameter for which "" or [] is a value like any other.
MAY_BE_EMPTY = object()
# During an operation, the sets that its caller is served.
served_sets: ContextVar[frozenset[str]] = ContextVar("served_sets", default=frozenset())


def bound_operations(
    vault: ReadableVault, operations: list[Operation], all_users: bool = False
) -> Iterator[tuple[Operation, Function]]:
    """Each operation with a plain function that runs it on `vault`, for one connection.

    Methods of one class share an instance, and take turns with it. An operation that cannot be
    used is left out with a warning. Several users' notes are served only with `all_users`.
    """
    require_choice_of_users(vault.root, vault.scope, all_users, "Vault(scope=Scope(ID))")
    for problem in installed_plugins().left_out:
        warn(problem)
    instances: dict[str, tuple[object, RLock]] = {}
    sets = frozenset(name for operation in operations for name in operation.sets)
    for operation in operations:
        name, target = operation.name, operation.target
        try:
            if isinstance(target, str) and "." in target.partition(":")[2]:
                owner, _, method = target.rpartition(".")
                if owner not in instances:
                    instances[owner] = Extension(name, owner).load()(vault), RLock()
                instance, lock = instances[owner]
                function = _plain(name, sets, getattr(instance, method), lock)
            else:
                function = _plain(name, sets, Extension(name, target).load(), nullcontext(), vault)
        except (Exception, SystemExit) as error:
            warn_left_out(name, error)
        else:
            yield operation, function


def warn_left_out(name: str, error: BaseException) -> None:
    cause = (error.__cause__ or error) if isinstance(error, PluginError) else error
    reason = str(cause).partition("\n")[0].partition(". ")[0]
    warn(
        f'the operation "{name}" is left out: {type(cause).__name__}: {reason}; '
        "fix or uninstall the plugin that provides it"
    )


def _plain(
    name: str,
    sets: frozenset[str],
    function: Any,
    lock: AbstractContextManager[Any],
    *first: object,
) -> Function:
    """Frameworks read a function's name, docstring, signature and annotations, and no partial's."""
    if not callable(function):
        raise TypeError(f"it must be a function, not {type(function).__name__}")
    if inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function):
        raise TypeError("it must not be async")
    bound = partial(function, *first)

    def call(*arguments: Any, **named: Any) -> Any:
        context = copy_context()
        context.run(served_sets.set, sets)
        with lock:
            return context.run(bound, *arguments, **named)

    source = inspect.unwrap(function.func if isinstance(function, partial) else function)
    try:
        signature = inspect.signature(bound)
    except ValueError:
        raise TypeError("it must take the vault as its first argument") from None
    hints = _hints(signature, source)
    call.__name__ = call.__qualname__ = name
    call.__doc__ = inspect.getdoc(source if isinstance(function, partial) else function)
    call.__annotations__ = hints
    # From Python 3.14 on, `functools.wraps` copies this in place of the annotations.
    cast(Any, call).__annotate__ = lambda _format: dict(hints)
    vars(call)["__signature__"] = signature.replace(
        parameters=[
            parameter.replace(annotation=hints.get(key, parameter.empty))
            for key, parameter in signature.parameters.items()
        ],
        return_annotation=hints.get("return", signature.empty),
    )
    # Raises for a parameter that JSON cannot give.
    TypeAdapter(cast(Any, call)).json_schema()
    return call


def _hints(signature: inspect.Signature, source: object) -> dict[str, Any]:
    """Without the vault's own, whose name is often imported for type checkers alone."""
    written = {"return": signature.return_annotation}
    for key, parameter in signature.parameters.items():
        if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            raise TypeError(f'its parameter "{key}" must be one value that can be given by name')
        if key.startswith("_"):
            raise TypeError(f'its parameter "{key}" must not start with an underscore')
        written[key] = parameter.annotation
    given = {key: hint for key, hint in written.items() if hint is not signature.empty}
    names = getattr(source, "__globals__", None) or vars(inspect.getmodule(source))
    return get_type_hints(SimpleNamespace(__annotations__=given), names, include_extras=True)


def without_blanks(signature: inspect.Signature, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Models fill in the optional arguments that they do not mean to give, with null or nothing."""

    def is_blank(parameter: inspect.Parameter | None, value: object) -> bool:
        if parameter is None or parameter.default is parameter.empty:
            return False
        if value is None:
            return True
        if not isinstance(value, str | list | dict) or value:
            return False
        if isinstance(value, dict):
            # A record whose fields are all optional may be meant as it is.
            try:
                TypeAdapter(parameter.annotation).validate_python(value)
            except (ValidationError, PydanticUserError):
                return True
            return False
        return MAY_BE_EMPTY not in getattr(parameter.annotation, "__metadata__", ())

    known = signature.parameters
    return {key: value for key, value in arguments.items() if not is_blank(known.get(key), value)}


def validated(function: Function) -> Function:
    """Checks and converts the arguments, as a server does before it calls."""
    signature = inspect.signature(function)

    @validate_call(config={"defer_build": True})
    @wraps(function)
    def prepared(*arguments: Any, **named: Any) -> Function:
        return partial(function, *arguments, **named)

    @wraps(function)
    def call(*arguments: Any, **named: Any) -> Any:
        # Some frameworks pass every argument by position.
        by_name = dict(zip(signature.parameters, arguments, strict=False))
        if len(by_name) == len(arguments) and by_name.keys().isdisjoint(named):
            arguments, named = (), by_name | named
        try:
            run = prepared(*arguments, **without_blanks(signature, named))
        except ValidationError as error:
            raise VaultError(f"invalid call of {function.__name__}: {describe(error)}") from None
        # Out of the `try`, since the function's own ValidationError is not the caller's fault.
        return run()

    return call
