"""An error as the text that is asked, within a limit."""

from vault_tools.features.answers.models import AgentError

_CUT = "…"
_SHORTEST_USEFUL = 20


def render_error(error: AgentError, goal: str | None, limit: int) -> str:
    place = f"{error.file}:{error.line}" if error.file and error.line else error.file
    parts = {
        "Error: ": error.message,
        "Goal: ": goal,
        "Technology: ": error.technology,
        "Location: ": place,
        "Code:\n": error.code_snippet,
        "Already tried:\n": "\n".join(f"- {fix}" for fix in error.attempted_fixes),
        "Stack trace:\n": error.stack_trace,
    }
    # Each part takes what it needs in this order, so the last is the first to be given up.
    lines: list[str] = []
    for label, value in parts.items():
        if not value or not (value := value.strip("\n").rstrip()):
            continue
        room = limit - sum(len(line) + 1 for line in lines) - len(label)
        if len(value) <= room:
            lines.append(label + value)
            continue
        if room >= _SHORTEST_USEFUL:
            # Python prints the innermost frame last, and other languages print it first.
            from_end = label.startswith("Stack") and "most recent call last" in value
            kept = _CUT + value[1 - room :] if from_end else value[: room - 1] + _CUT
            lines.append(label + kept)
        break
    return "\n".join(lines)
