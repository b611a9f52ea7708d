"""Recognises the watcher's report. It may have any path, and it names every user's notes."""

from vault_tools.documents.doctype import TYPE_PROPERTY
from vault_tools.storage.files import open_regular
from vault_tools.vault.core_plugin import HEALTH_REPORT

_PROPERTY_BYTES = 8192


def has_report_type(text: str) -> bool:
    from vault_tools.markdown.front_matter import load_properties

    return load_properties(text).get(TYPE_PROPERTY) == HEALTH_REPORT.name


def is_health_report(file: str) -> bool:
    """Reads only the head of the file, so that it can be asked of every note."""
    try:
        with open_regular(file) as stream:
            head = stream.read(_PROPERTY_BYTES)
    except OSError:
        return False
    return HEALTH_REPORT.name.encode() in head and has_report_type(head.decode(errors="replace"))
