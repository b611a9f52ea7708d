"""What the readers of all formats share: a chat, its exchanges, and what is passed over."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timezone
from functools import cache
from typing import NamedTuple

from vault_tools.core.clock import parse_time
from vault_tools.core.errors import VaultError
from vault_tools.core.redaction import start_of
from vault_tools.features.memory.conversation_note import ASKING, WORK, Item
from vault_tools.features.memory.recording import MAX_EXCHANGE_BYTES, About

MAX_TOOL_CHARS = 10_000  # of one call or result
MAX_TEXT_CHARS = 1_000_000  # of any other text, and of an exchange that still keeps its tools
_zone = cache(timezone)  # Each time would otherwise hold its own.


class Chat(NamedTuple):
    about: About
    items: Iterable[Item]  # A transcript's are read as they are asked for.


class Omissions:
    """Counts what is passed over by its reason, and names what could not be read."""

    def __init__(self) -> None:
        self.reasons: Counter[str] = Counter()
        self.problems: list[str] = []
        self.file = ""  # the one that is being read

    def report(self, problem: str) -> None:
        self.reasons["unreadable"] += 1
        self.problems.append(f"{self.file}: {problem}")

    @contextmanager
    def reading(self, place: str) -> Iterator[None]:
        """Pass over one line or conversation, if it is not as its format has it."""
        try:
            yield
        except KeyError as error:
            self.report(f"{place} has no {error}")
        except (TypeError, AttributeError, IndexError) as error:
            self.report(f"{place} has a value of the wrong kind ({error})")
        except (ValueError, RecursionError, VaultError) as error:
            self.report(f"{place} cannot be read: {error}")


def local_time(value: object) -> datetime | None:
    """From Unix time or ISO text."""
    with suppress(ValueError, OverflowError, OSError):
        if isinstance(value, int | float) and value > 0:
            value = datetime.fromtimestamp(value / (1000 if value > 1e11 else 1), UTC)
        if at := parse_time(value):
            return at.astimezone(_zone(at.astimezone().utcoffset()))
    return None


def label(*values: object) -> str | None:
    """The first that is not empty, as a property can hold it."""
    text = next((str(each) for each in values if each), "")
    return start_of(text, 1000).encode(errors="replace").decode().strip() or None


def scoped(key: object, thread: object) -> str:
    """A message's id. A short one may recur in other chats; a long one marks a fork's copy."""
    return str(key) if len(str(key)) >= 32 else f"{thread} {key}"


def exchanges_of(items: Iterable[Item]) -> Iterator[list[Item]]:
    """Group items, cut the huge ones, and give each its time and each result its tool."""
    exchange: list[Item] = []
    tools: dict[str, str] = {}
    size, at, is_full = 0, None, False
    for item in items:
        if item.role in ASKING and exchange and exchange[-1].role not in ASKING:
            yield exchange
            exchange, tools, size, is_full = [], {}, 0, False
        is_work = item.role in WORK or item.role == "media"
        if (is_work and is_full) or size > 2 * MAX_EXCHANGE_BYTES or (item.data and is_work):
            continue
        text, at = item.text.replace("\r\n", "\n"), item.at or at
        limit = MAX_TOOL_CHARS if is_work and item.role != "thinking" else MAX_TEXT_CHARS
        if len(text) > limit and len(kept := start_of(text, limit)) < len(text):
            text = f"{kept}\n[cut to {limit:,} of {len(text):,} characters]"
        name = tools.setdefault(item.call_id, item.name) if item.call_id else item.name
        exchange.append(item._replace(text=text, name=name, at=at))
        size += len(text) + 50
        if is_work and (is_full := size > MAX_TEXT_CHARS):
            note = f"[cut: tool calls past {MAX_TEXT_CHARS:,} characters are left out]"
            exchange.append(Item("media", note))
    if exchange:
        yield exchange
