"""Globs that a template or an agent gives."""

import re
from collections.abc import Callable

from vault_tools.core.errors import VaultError
from vault_tools.core.paths import glob_matcher

_MOST_WILDCARDS = 5  # each multiplies the cost of a failed match


def typed_glob(pattern: str) -> Callable[[str], bool]:
    if len(re.findall(r"\*\*?", pattern)) > _MOST_WILDCARDS:
        raise VaultError(f"the glob has over {_MOST_WILDCARDS} wildcards; simplify it")
    return glob_matcher([pattern.replace("\\", "/").removeprefix("./").lstrip("/")])
