"""The `[llm]` table. It has no place for a key, since the file travels with the vault."""

from pydantic import Field

from vault_tools.core.validation import Record


class LlmSettings(Record):
    base_url: str = ""
    model: str = ""
    timeout: float = Field(120, gt=0, le=86_400)  # seconds, for each try
    retries: int = Field(2, ge=0, le=10)
    max_tokens: int | None = Field(None, gt=0)
    temperature: float | None = Field(None, ge=0, le=2)
