"""A model-independent estimate of how many tokens a text takes."""

from bisect import bisect_right


def estimate_tokens(text: str) -> int:
    """Four ASCII characters to a token, and one token for each other character."""
    ascii_count = len(text.encode("ascii", "ignore"))
    return -(-ascii_count // 4) + len(text) - ascii_count


def fit_tokens(text: str, budget: int) -> str:
    """The longest start of `text` within the budget, ending at a line end if one is near."""
    if estimate_tokens(text) <= budget:
        return text
    lengths = range(1, min(len(text), budget * 4) + 1)
    end = bisect_right(lengths, budget, key=lambda length: estimate_tokens(text[:length]))
    return text[: text.rfind("\n", end // 2, end) + 1 or end]
