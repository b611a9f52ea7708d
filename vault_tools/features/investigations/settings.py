"""The `[investigations]` table of the settings file."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from vault_tools.core.validation import Record

_Count = Annotated[int, Field(ge=1, strict=True)]


class InvestigationSettings(Record):
    min_questions: _Count = 3
    max_questions: _Count = 7
    min_perspectives: _Count = 2
    confirmed_sources: _Count = 2
    high_confidence_sources: _Count = 3
    checkpoint_sources: _Count = 3
    checkpoint_token_share: Annotated[float, Field(gt=0, le=1)] = 0.8
    max_claim_chars: _Count = 1000
    max_source_chars: _Count = 20_000

    @model_validator(mode="after")
    def _leave_room_for_a_plan(self) -> Self:
        if self.min_questions > self.max_questions:
            raise ValueError("min_questions is above max_questions, so no plan could pass")
        return self
