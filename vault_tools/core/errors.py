"""A bad call raises one of these. Bad content in a vault is a `Finding` instead."""

from collections.abc import Iterable


class VaultError(Exception):
    """The base of every error that a call raises. The message names the cause and the way out."""


class DocumentIOError(VaultError):
    """A document could not be read or written. The bytes on disk are as they were."""


class ConflictError(DocumentIOError):
    """A file is not what the caller expected: it changed, appeared or vanished."""


class NotFoundError(VaultError):
    """The note, heading or block that was asked for does not exist."""


class AmbiguousError(VaultError):
    """A name fits several things, which `candidates` lists."""

    def __init__(self, message: str, candidates: Iterable[str] = ()) -> None:
        self.candidates = tuple(candidates)
        shown = self.candidates[:20]
        lines = [message, *(f"  {candidate}" for candidate in shown)]
        if len(self.candidates) > len(shown):
            lines.append(f"  and {len(self.candidates) - len(shown)} more")
        super().__init__("\n".join(lines))


class SettingsError(VaultError):
    """`vault-tools.toml` cannot be used."""


class PluginError(VaultError):
    """A plugin failed to load or to run."""


def os_reason(error: OSError) -> str:
    """The system's words for a failure, without the absolute path."""
    return error.strerror or str(error) or type(error).__name__


def warn(message: str) -> None:
    """Log a warning to the `vault_tools` logger, which prints to standard error by default."""
    import logging

    logging.getLogger("vault_tools").warning("warning: %s", message)
