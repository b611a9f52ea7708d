"""Everything besides the notes that decides a vault's findings."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from vault_tools.checks.rule import Rule
from vault_tools.documents.doctype import Catalog


class Policy(NamedTuple):
    rules: Mapping[str, Rule]
    severities: Mapping[str, str]  # overrides: "error", "warning" or "off"
    catalog: Catalog
    directives: Mapping[str, Any]
    # Templates and excluded or ignored files: they can be linked, and have no findings.
    is_exempt: Callable[[str], bool]
    fingerprint: str
