"""A phase's record, parsed from the visible Markdown."""

import re
from collections.abc import Callable
from typing import Any

from pydantic import ValidationError

from vault_tools.core.validation import Record, describe
from vault_tools.documents.document import Loaded
from vault_tools.documents.structure import Section
from vault_tools.features.turns import layout, models
from vault_tools.features.turns.sections import execution, gathered, outcome, plan, query
from vault_tools.features.turns.sections.parts import Body
from vault_tools.features.turns.sources import Sources
from vault_tools.markdown.note import Heading

_Reader = Callable[[Body], dict[str, Any] | None]


def read_phase(loaded: Loaded, section: Section, sources: Sources) -> Any:
    plain = layout.is_plain(loaded.note)
    readers: dict[int, tuple[type[Record], _Reader]] = {
        layout.QUERY: (models.QueryAnalysis, lambda b: query.read_analysis(b, plain, sources)),
        layout.REFLECTION: (models.ReflectionResult, query.read_reflection),
        layout.GATHERED: (models.GatheredContext, lambda b: gathered.read_gathered(b, sources)),
        layout.PLAN: (models.TaskPlan, plan.read_plan),
        layout.SYNTHESIS: (
            models.SynthesisResult,
            lambda b: outcome.read_synthesis(b, plain, sources),
        ),
        layout.VALIDATION: (models.ValidationResult, outcome.read_validation),
    }
    if section.rank != layout.EXECUTION:
        return _record(loaded, section.heading, section.end, *readers[section.rank])

    def iteration(number: int) -> _Reader:
        return lambda body: execution.read_iteration(number, body, sources)

    found = layout.iterations(loaded.note, section)
    ends = [*(heading.start for _, heading in found[1:]), section.end]
    return [
        _record(loaded, heading, end, models.ToolExecutionResult, iteration(number))
        for (number, heading), end in zip(found, ends, strict=False)
    ]


def _record(
    loaded: Loaded, heading: Heading, end: int, kind: type[Record], read: _Reader
) -> Record | None:
    markdown = loaded.text[heading.end : end]
    line = heading.line
    try:
        values = read(Body(markdown))
        return None if values is None else kind.model_validate(values)
    except ValidationError as error:
        reason, value = describe(error), error.errors()[0]["input"]
        if isinstance(value, str) and (found := re.search(re.escape(value), markdown, re.I)):
            line += 1 + markdown.count("\n", 0, found.start())
    except (ValueError, RecursionError) as error:
        reason = f"a folded result is not valid JSON ({error})"
    raise loaded.error(line, f'cannot read "{heading.text}": {reason}; correct it in the note')
