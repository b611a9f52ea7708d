"""The `[answers]` table."""

from pydantic import Field, field_validator

from vault_tools.core.limits import MAX_QUERY_CHARS
from vault_tools.core.validation import Record
from vault_tools.core.wording import choose_from
from vault_tools.vault.plugins import installed_plugins

NOTEBOOKLM = "notebooklm"


class BudgetSettings(Record):
    enabled: bool = True
    auto_expansion: int = Field(default=35, ge=0)
    errors: int = Field(default=10, ge=0)
    manual: int = Field(default=5, ge=0)
    total: int | None = Field(default=None, ge=0)  # the sum of the three, unless this is lower
    window_hours: float = Field(default=24, gt=0, le=24 * 366)
    queue_timeout: float = Field(default=600, ge=0)  # seconds


class AnswerSettings(Record):
    max_query_chars: int = Field(default=2000, ge=100, le=MAX_QUERY_CHARS)
    similarity: float = Field(default=0.85, gt=0, le=1)
    chain_turns: int = Field(default=5, ge=1)
    passages: int = Field(default=3, ge=1, le=50)
    passage_chars: int = Field(default=1500, ge=100, le=100_000)
    min_relevance: float = Field(default=0.6, ge=0, le=1)
    notebook: str = ""
    budgets: dict[str, BudgetSettings] = {}

    @field_validator("budgets")
    @classmethod
    def _name_answerers(cls, budgets: dict[str, BudgetSettings]) -> dict[str, BudgetSettings]:
        known = installed_plugins().answerers
        for name in budgets.keys() - known.keys():
            raise ValueError(f'"{name}" is not an answerer; {choose_from(name, known)}')
        return budgets

    def budget_of(self, answerer: str) -> BudgetSettings | None:
        budget = self.budgets.get(answerer, BudgetSettings(enabled=answerer == NOTEBOOKLM))
        return budget if budget.enabled else None
