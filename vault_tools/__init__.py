"""An Obsidian vault as the working memory of an AI pipeline.

The names here and in `vault_tools.models` are the public API. Each loads on first use.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

_MODULES = {
    "core.errors": "AmbiguousError ConflictError DocumentIOError NotFoundError VaultError",
    "core.findings": "Finding",
    "links.formatter": "LinkFormatter",
    "documents.doctype": "DocType PropertySpec SectionSpec",
    "checks.rule": "NoteContext Rule",
    "vault.plugin": "Extension Plugin",
    "vault.scope": "Scope",
    "vault.vault": "Vault",
    "watch.watcher": "Watcher",
    "features.turns.context": "ContextManager",
    "features.turns.manager": "TurnManager",
    "features.turns.research": "ResearchManager",
    "features.turns.pages": "WebpageCacheManager",
    "features.investigations.investigation": "Investigation",
    "features.answers.asker": "Asker",
    "features.answers.models": "AgentError",
    "features.prompts.manager": "ResourceManager",
    "features.prompts.resources": "PathResource Position RefreshPolicy Resource TextFileResource",
    "features.prompts.viewport": "TextViewport",
    "features.prompts.runner": "StepRunner",
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names.split()}

__all__ = sorted(_HOMES)

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
