"""The records that writers take and readers give. Each loads on first use."""

from typing import TYPE_CHECKING

from vault_tools.core.lazy import lazy_exports

if TYPE_CHECKING:
    from vault_tools.bases.results import (
        QueryGroup as QueryGroup,
        QueryResult as QueryResult,
        QueryRow as QueryRow,
        QuerySummary as QuerySummary,
    )
    from vault_tools.checks.engine import Report as Report
    from vault_tools.edits.records import (
        ChangedView as ChangedView,
        DeleteResult as DeleteResult,
        EditResult as EditResult,
        Fix as Fix,
        FixResult as FixResult,
        HistoryEntry as HistoryEntry,
        LeftBehind as LeftBehind,
        MoveResult as MoveResult,
        Outline as Outline,
        OutlineBlock as OutlineBlock,
        OutlineHeading as OutlineHeading,
        PropertyCount as PropertyCount,
        RenameResult as RenameResult,
        ResolveResult as ResolveResult,
        TagCount as TagCount,
        UndoResult as UndoResult,
        WriteResult as WriteResult,
    )
    from vault_tools.features.answers.agent_error import AgentError as AgentError
    from vault_tools.features.answers.models import (
        Answer as Answer,
        Citation as Citation,
        Passage as Passage,
        Question as Question,
        Reply as Reply,
        Trace as Trace,
        TracedAnswer as TracedAnswer,
        TracedCommit as TracedCommit,
        TracedSession as TracedSession,
    )
    from vault_tools.features.investigations.models import (
        Conflict as Conflict,
        InvestigationState as InvestigationState,
        LoggedSource as LoggedSource,
        PhaseEvent as PhaseEvent,
        RecordedClaim as RecordedClaim,
        SourceClaim as SourceClaim,
        SourceReceipt as SourceReceipt,
        StateProblem as StateProblem,
        SubQuestion as SubQuestion,
    )
    from vault_tools.features.memory.facts import RememberedFact as RememberedFact
    from vault_tools.features.memory.forgetting import Forgotten as Forgotten
    from vault_tools.features.memory.threads import Thread as Thread
    from vault_tools.features.prompts.resources import Cut as Cut, Messages as Messages
    from vault_tools.features.prompts.runner import (
        CachedStep as CachedStep,
        StepResult as StepResult,
        TemplateRun as TemplateRun,
    )
    from vault_tools.features.prompts.template import StepPlan as StepPlan
    from vault_tools.features.turns.models import (
        CachedAnswer as CachedAnswer,
        CachedResearch as CachedResearch,
        Claim as Claim,
        ContentReference as ContentReference,
        ContextSource as ContextSource,
        Fact as Fact,
        GatheredContext as GatheredContext,
        Goal as Goal,
        GoalValidation as GoalValidation,
        Intent as Intent,
        Listing as Listing,
        PageManifest as PageManifest,
        QueryAnalysis as QueryAnalysis,
        ReflectionResult as ReflectionResult,
        Research as Research,
        SynthesisResult as SynthesisResult,
        TaskPlan as TaskPlan,
        ToolExecutionResult as ToolExecutionResult,
        ToolRequest as ToolRequest,
        ToolResult as ToolResult,
        TurnMetadata as TurnMetadata,
        ValidationCheck as ValidationCheck,
        ValidationResult as ValidationResult,
    )
    from vault_tools.retrieval.content import Content as Content
    from vault_tools.retrieval.hits import (
        Gathered as Gathered,
        Omission as Omission,
        Piece as Piece,
        SearchHit as SearchHit,
    )
    from vault_tools.retrieval.links import Backlink as Backlink, LinkRow as LinkRow
    from vault_tools.retrieval.pages import ResourceView as ResourceView
    from vault_tools.views.stats import LinkedNote as LinkedNote, VaultStats as VaultStats
    from vault_tools.watch.watcher import WatchEvent as WatchEvent
else:
    __getattr__, __dir__ = lazy_exports(__name__)
