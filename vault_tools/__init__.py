"""An Obsidian vault as the working memory of an AI pipeline.

The names here and in `vault_tools.models` are the public API. Each loads on first use.
"""

from typing import TYPE_CHECKING

from vault_tools.core.lazy import lazy_exports
from vault_tools.core.version import __version__ as __version__

if TYPE_CHECKING:
    from vault_tools.checks.rule import NoteContext as NoteContext, Rule as Rule
    from vault_tools.core.errors import (
        AmbiguousError as AmbiguousError,
        ConflictError as ConflictError,
        DocumentIOError as DocumentIOError,
        NotFoundError as NotFoundError,
        VaultError as VaultError,
    )
    from vault_tools.core.findings import Finding as Finding
    from vault_tools.documents.doctype import (
        DocType as DocType,
        PropertySpec as PropertySpec,
        SectionSpec as SectionSpec,
    )
    from vault_tools.features.answers.agent_error import AgentError as AgentError
    from vault_tools.features.answers.asker import Asker as Asker
    from vault_tools.features.answers.budget import BudgetError as BudgetError
    from vault_tools.features.investigations.investigation import Investigation as Investigation
    from vault_tools.features.memory.memory import Memory as Memory
    from vault_tools.features.prompts.resources import (
        PathResource as PathResource,
        Position as Position,
        RefreshPolicy as RefreshPolicy,
        Resource as Resource,
        ResourceManager as ResourceManager,
        TextFileResource as TextFileResource,
    )
    from vault_tools.features.prompts.runner import StepRunner as StepRunner
    from vault_tools.features.turns.context import ContextManager as ContextManager
    from vault_tools.features.turns.manager import TurnManager as TurnManager
    from vault_tools.features.turns.pages import WebpageCacheManager as WebpageCacheManager
    from vault_tools.features.turns.research import ResearchManager as ResearchManager
    from vault_tools.features.turns.sources import link_formatter as link_formatter
    from vault_tools.links.formatter import LinkFormatter as LinkFormatter
    from vault_tools.retrieval.viewport import TextViewport as TextViewport
    from vault_tools.vault.plugins import (
        Extension as Extension,
        Operation as Operation,
        Plugin as Plugin,
        StarterFile as StarterFile,
    )
    from vault_tools.vault.scope import Scope as Scope
    from vault_tools.vault.vault import Vault as Vault
    from vault_tools.views.export import export_graph as export_graph
    from vault_tools.views.stats import vault_stats as vault_stats
    from vault_tools.watch.watcher import Watcher as Watcher
else:
    __getattr__, __dir__ = lazy_exports(__name__)
