"""Lets a server stop a slow call that its client no longer wants."""

from collections.abc import Callable
from contextvars import ContextVar

# Set by whoever runs the call, in that call's context.
is_cancelled: ContextVar[Callable[[], bool]] = ContextVar("is_cancelled", default=lambda: False)


class Cancelled(BaseException):
    """No `Exception`, so that no library retries the call or reports it as a fault."""


def stop_if_cancelled() -> None:
    """Call it while waiting, and before a write that would be the call's first."""
    if is_cancelled.get()():
        raise Cancelled
