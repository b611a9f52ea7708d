"""Puts pydantic's complaints into our words. Importing this loads pydantic."""

from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from vault_tools.core.errors import VaultError

R = TypeVar("R", bound="Record")


class InvalidRecordError(VaultError, ValueError):
    """A record was given a value that its field does not take."""


def describe(error: ValidationError) -> str:
    return "; ".join(
        f"{'.'.join(map(str, item['loc'])) or 'value'}: {item['msg']}"
        + ("" if item["type"] == "missing" else f" (got {item['input']!r:.60})")
        for item in error.errors()[:5]
    )


class Record(BaseModel):
    """Base of the public records. An unknown field is refused, since it would be dropped."""

    model_config = ConfigDict(
        extra="forbid", allow_inf_nan=False, defer_build=True, revalidate_instances="always"
    )

    def __init__(self, /, **fields: Any) -> None:
        try:
            super().__init__(**fields)
        except ValidationError as error:
            raise InvalidRecordError(f"invalid {type(self).__name__}: {describe(error)}") from None

    # Tells pydantic that nested records need not be built through this `__init__`.
    __init__.__pydantic_base_init__ = True  # type: ignore[attr-defined]


def as_record(kind: type[R], value: object) -> R:
    """A checked copy of a record, or the record that a dict describes."""
    try:
        return kind.model_validate(value)
    except ValidationError as error:
        raise InvalidRecordError(f"invalid {kind.__name__}: {describe(error)}") from None
