"""Things that a caller should hear about although the work went on."""


def warn(message: str) -> None:
    """Goes to the `vault_tools` logger, which prints to standard error unless configured."""
    import logging

    logging.getLogger("vault_tools").warning("warning: %s", message)
