"""The `[turns]` table of the settings file."""

from datetime import timedelta
from typing import Annotated

from pydantic import Field

from vault_tools.core.validation import Record, as_record
from vault_tools.vault.vault import Vault

_Hours = Annotated[float, Field(gt=0, le=1_000_000)]


class TurnSettings(Record):
    research_ttl_hours: _Hours = 6
    page_ttl_hours: _Hours = 6


def time_to_live(vault: Vault, setting: str, override: float | None) -> timedelta:
    if override is None:
        settings = vault.settings.table("turns", TurnSettings)
    else:
        settings = as_record(TurnSettings, {setting: override})
    return timedelta(hours=settings[setting])
