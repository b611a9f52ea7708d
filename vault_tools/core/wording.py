"""Pieces of messages."""

from collections.abc import Collection


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def nearest(name: str, choices: Collection[str], cutoff: int = 75) -> str | None:
    """The choice that `name` most likely misspells."""
    if not choices:
        return None
    from rapidfuzz import fuzz, process

    match = process.extractOne(name, list(choices), scorer=fuzz.ratio, score_cutoff=cutoff)
    return str(match[0]) if match else None


def choose_from(name: str, choices: Collection[str]) -> str:
    """The way out of an unknown name."""
    if near := nearest(name.lower(), choices):
        return f'did you mean "{near}"?'
    return "choose from " + ", ".join(sorted(choices)) if choices else "there are none"


def one_line(text: str, length: int) -> str:
    """`text` on one line, cut to `length` characters."""
    line = " ".join(text[: length * 20].split())
    return line if len(line) <= length else line[: length - 1].rstrip() + "…"
