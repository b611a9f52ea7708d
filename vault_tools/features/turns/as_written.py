"""Recognises the turns and research notes that stand as they were written, so `check` skips them.

This repeats the forms as patterns, and is kept for speed: on 600 turns, `check --no-cache` takes
four times as long without it. The patterns may recognise too little, which only costs time. What
they do recognise must read without a problem, and the tests hold them to that.
"""

import json
import re
from collections.abc import Callable
from functools import cache

from vault_tools.core.clock import parse_time
from vault_tools.documents.structure import Section
from vault_tools.features.turns.doc_types import extents, is_plain
from vault_tools.markdown.note import Note
from vault_tools.markdown.property_values import PropertyReader

_TEXT = r"(?: .*)?\n"
# A line that starts no block of its own, and has no label in bold.
_PROSE = r"(?![\s*#>|`~<=+_-]|\d+[.)]).*\n"
_CELL = r" (?:[^|\n\\]|\\.|(?!))*+\|"
_SCORE = r"(?:0\.\d++|1\.0++)"
_FLAG = r"(?:true|false)"
_CLAIM = (
    rf"- (?=[^^\n]* \^claim-\d+\n){_PROSE}  - \*\*Confidence:\*\* {_SCORE}\n"
    rf"  - \*\*Source:\*\*{_TEXT}"
    r"(?:  - \*\*TTL:\*\* \d{1,6}(?:\.\d+)?h\n  - \*\*Expires:\*\* .*\n)?"
)
_CALL = (
    r"- `[\w./:-]+` → (?:SUCCESS|FAILED)(?: \(Goal: .*\))?\n"
    rf"(?:  - \*\*Result:\*\*{_TEXT}|\n> \[!tool-result\]- Result\n<fence>\n?)?"
    rf"(?:  - \*\*Error:\*\*{_TEXT}|\n?> \[!tool-error\]- Error\n<fence>\n?)?"
).replace("<fence>", r"> ```(?:text|json)\n(?:>(?!.*```).*\n|(?!))++> ```\n(?=\n)")
_NUMBERED = rf"(?:- (?:\*\*\[\d+\]\*\*|\[\d+\]){_TEXT}|(?!))++"


def _line(label: str, value: str = "") -> str:
    return rf"\*\*{label}:\*\*" + (rf" (?:{value})\n" if value else _TEXT)


def _table(title: str, columns: str, row: str) -> str:
    header = rf"\| {columns.replace(',', ' [|] ')} \|\n(?:\|-++){{{columns.count(',') + 1}}}\|\n"
    return rf"{title}\n\n?{header}(?:\|{row}\n|(?!))++"


def _blocks(*blocks: str) -> str:
    """Each is optional, and ends in a blank line."""
    return "".join(rf"(?:{block}(?:\n++|(?<=\n\n)))?" for block in blocks)


@cache
def _phase(rank: int, plain: bool) -> re.Pattern[str]:
    reasoning = _line("Reasoning")
    response = rf"(?:{_PROSE}|(?!))++" if plain else r"(?:>(?! ?\[!).*\n|(?!))++"
    claims = _table(
        r"\*\*Claims Extracted:\*\*",
        "Claim,Confidence,Source,TTL",
        rf"{_CELL} {_SCORE} \|{_CELL} \d{{1,6}}h \|",
    )
    patterns = (
        rf"{_line('Original')}\n+(?:{_line('Resolved')}(?:{_line('Analysed Query')})?"
        + _line("Query Type", "specific_content|general_question|followup|new_topic")
        + _line("Was Resolved", _FLAG)
        + r"(?:\*\*Content Reference:\*\*\n- Title: .*\n- Type: .*\n(?:- Site: .*\n)?"
        r"(?:- Source Turn: \d+\n)?(?:- Source URL: .*\n)?"
        rf"(?:- Has Webpage Cache: {_FLAG}\n)?(?:- Webpage Cache: .*\n)?)?\n{reasoning})?",
        _line("Decision", "PROCEED|CLARIFY")
        + _line("Confidence", _SCORE)
        + rf"(?:{_line('Query Type')})?(?:{_line('Is Follow-up', _FLAG)})?\n{reasoning}",
        _blocks(
            _table("### Session Preferences", "Preference,Value", _CELL * 2),
            _table(
                "### Relevant Prior Turns",
                "Turn,Relevance,Summary" + ("" if plain else ",Source"),
                rf" (?:\d{{1,9}}|-) \| {_SCORE} \|" + _CELL * (1 if plain else 2),
            ),
            rf"### Cached Research Intelligence\n{_line('Topic')}"
            rf"(?:{_line('Quality Score', _SCORE)})?{_line('Age', '[0-9a-z ]+')}"
            rf"(?:{_line('Fresh', _FLAG)})?(?:{_line('Document')})?",
            rf"### Sufficiency Assessment\n(?:{_PROSE})?",
            rf"### Source References\n{_NUMBERED}",
        ),
        rf"{_line('Decision', 'EXECUTE|COMPLETE')}{reasoning}\n+"
        + _blocks(
            _table(
                "### Goals Identified",
                "ID,Description,Status,Dependencies",
                rf"{_CELL * 2} (?:pending|in_progress|completed|blocked|failed) \|{_CELL}",
            ),
            rf"### Current Focus\n(?:{_PROSE})?",
            r"### Tool Requests\n"
            rf"(?:- {_line('Tool')}  {_line('Args')}(?:  {_line('Goal')})?|(?!))++",
            r"### Route To\n(?:coordinator|synthesis|clarify)\n",
        ),
        rf"(?:### Iteration \d+\n{_line('Action')}{reasoning}\n+"
        + _blocks(
            rf"\*\*Tools Called:\*\*\n(?:{_CALL})+",
            claims if plain else rf"\*\*Claims Extracted:\*\*\n(?:{_CLAIM}|(?!))++",
            _line("Progress"),
        )
        + "|(?!))*+",
        rf"\*\*Response Preview:\*\*\n{response}\n+"
        + _blocks(
            rf"\*\*Full Response:\*\*\n{response}",
            rf"\*\*Citations:\*\*\n{_NUMBERED}",
            rf"\*\*Validation Checklist:\*\*\n(?:- \[[x ]\]{_TEXT}|(?!))++",
        ),
        _line("Decision", "APPROVE|REVISE|RETRY|FAIL")
        + rf"{_line('Confidence', _SCORE)}\n+"
        + _blocks(
            _table("### Checks", "Check,Result", rf"{_CELL} (?:PASS|FAIL) \|"),
            _table(
                "### Per-Goal Validation",
                "Goal,Addressed,Quality,Notes",
                rf"{_CELL} [✓✗] \| {_SCORE} \|{_CELL}",
            ),
            rf"### Issues\n(?:- {_PROSE}|(?!))++",
            rf"### Revision Hints\n(?:{_PROSE})?",
            _line("Overall Quality", _SCORE),
        ),
    )
    return re.compile(rf"\n*{patterns[rank]}\n*")


@cache
def _research() -> re.Pattern[str]:
    fact = rf"- (?=[^^\n]* \^fact-\d+\n){_PROSE}"
    opening = r"\*[^*\n]+\*\n\n(?:\(To be populated by research tool\)\n\n)?"
    expires = _line("Expires")
    labels = _line("Quality", _SCORE), expires
    return re.compile(
        rf"\n*# Research Document\n{_line('Turn')}{_line('Session')}{_line('Query')}\n"
        rf"## Metadata\n- {_line('Topic')}- {_line('Intent')}- {_line('Created')}"
        rf"(?:- {labels[0]}(?:- {labels[1]})?|- {labels[1]}(?:- {labels[0]})?)?\n"
        rf"## Evergreen Knowledge\n{opening}(?:{fact}|(?!))*+\n*"
        rf"## Time-Sensitive Data\n{opening}(?:{fact}  - {expires}|(?!))*+\n*"
        rf"(?:### Current Listings\n\n(?:{expires}\n"
        r"\|.*\|\n(?:\|-++|(?!))++\|\n(?:\|.*\|\n|(?!))++\n"
        r"\^listings-\d+\n\n|(?!))++)?"
        r"## Linked From\n(?:- \[.*\]\]\n|(?!))*+\n*"
    )


def edited_phases(text: str, note: Note) -> list[Section]:
    """Return the phases that do not stand as written, and so must be read to be checked."""
    plain = is_plain(note)
    return [
        section
        for section in extents(note)
        if not _fits(_phase(section.rank, plain), text[section.heading.end : section.end], plain)
    ]


def is_research(text: str, note: Note) -> bool:
    """Whether a research note stands as it was written."""
    body = text[note.body_start :].replace("\r\n", "\n")
    shown = re.search(r"(?m)^- \*\*Expires:\*\* (.*)", body)
    is_agreed = PropertyReader(note.properties).text("expires_at") == (shown and shown[1])
    return is_agreed and _fits(_research(), body, False)


def _fits(pattern: re.Pattern[str], markdown: str, plain: bool) -> bool:
    markdown = markdown.replace("\r\n", "\n") + "\n"
    if "%%" in markdown or "<!--" in markdown or not pattern.fullmatch(markdown):
        return False
    times = re.findall(r"\*\*(?:Expires|Created):\*\*(.*)", markdown)
    arguments = re.findall(r"\*\*Args:\*\*(.*)", markdown)
    folded = re.findall(r"(?s)\]- \w+\n> ```json\n(.*?)> ```\n", markdown)
    return (
        all(map(parse_time, times))
        and all(isinstance(_data(each.strip(" `"), plain), dict) for each in arguments)
        and all(_data(re.sub(r"(?m)^> ?", "", each), False) is not None for each in folded)
        and "- Error\n> ```json" not in markdown
        and not re.search(r"\*\*Error:\*\* `(?!null`\n)", markdown)
    )


def _data(source: str, plain: bool) -> object:
    from ast import literal_eval

    parse: Callable[[str], object] = literal_eval if plain else json.loads
    try:
        return parse(source)
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return None
