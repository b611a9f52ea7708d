"""A model-independent estimate of how many tokens a text takes."""


def estimate_tokens(text: str) -> int:
    """Four ASCII characters to a token, and one token for each other character."""
    ascii_count = len(text.encode("ascii", "ignore"))
    return -(-ascii_count // 4) + len(text) - ascii_count


def fit_tokens(text: str, budget: int) -> str:
    """The longest start of `text` within the budget, ending at a line end if one is near."""
    if estimate_tokens(text) <= budget:
        return text
    low, high = 0, min(len(text), max(budget, 0) * 4)
    while low < high:
        middle = (low + high + 1) // 2
        if estimate_tokens(text[:middle]) <= budget:
            low = middle
        else:
            high = middle - 1
    line_end = text.rfind("\n", low // 2, low)
    return text[: line_end + 1 if line_end >= 0 else low]
