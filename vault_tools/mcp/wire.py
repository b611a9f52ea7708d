"""The library's named tuples as JSON objects. Left alone, pydantic would make arrays of them."""

from functools import cache, reduce
from operator import or_
from types import UnionType
from typing import Any, TypeVar, Union, get_args, get_origin, get_type_hints

from pydantic import BaseModel, create_model


@cache
def wire_type(annotation: Any) -> Any:
    """`annotation` with a model in place of each named tuple."""
    origin, arguments = get_origin(annotation) or annotation, get_args(annotation)
    if hasattr(origin, "_fields"):
        fields: dict[str, Any] = {}
        for name, hint in get_type_hints(origin).items():
            is_generic = any(isinstance(argument, TypeVar) for argument in get_args(hint))
            fields[name] = wire_type(hint[arguments] if is_generic else hint), ...
        title = origin.__name__ + "".join(argument.__name__.title() for argument in arguments)
        return create_model(title, **fields)
    if origin in (Union, UnionType):
        return reduce(or_, map(wire_type, arguments))
    return origin[tuple(map(wire_type, arguments))] if origin in (list, dict) else annotation


def wire_value(value: Any) -> Any:
    if isinstance(value, str):
        return sendable(value)
    if isinstance(value, BaseModel):
        value = value.model_dump()
    elif hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, dict):
        return {wire_value(key): wire_value(item) for key, item in value.items()}
    return list(map(wire_value, value)) if isinstance(value, list | tuple) else value


def sendable(text: str) -> str:
    """A lone surrogate, as in a file name that is not UTF-8, would end the SDK's writer."""
    return text.encode(errors="backslashreplace").decode()
