"""What a file says, apart from the labels, ids and times that our writers put around it.

It takes away what is known to be ours, and does not pick out what is known to be theirs: a remark
that a person typed between two fields is then still found.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress

from vault_tools.features.memory.phrase import BARRIER
from vault_tools.markdown.scanner import parse

FORGOTTEN = "(forgotten)"  # where a link was

_TIME = r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d[\d:.]*(?:Z|[+-]\d\d:\d\d)?"
_HEADINGS = (
    r"Context Document - Turn \d+|0\. User Query|1\. Reflection Decision|2\. Gathered Context"
    r"|3\. Task Plan|4\. Tool Execution|5\. Synthesis|6\. Validation|Session Preferences"
    r"|Relevant Prior Turns|Cached Research Intelligence|Sufficiency Assessment|Source References"
    r"|Goals Identified|Current Focus|Tool Requests|Route To|Iteration \d+|Checks|Issues"
    r"|Per-Goal Validation|Revision Hints|Research Document|Metadata|Evergreen Knowledge"
    r"|Time-Sensitive Data|Current Listings|Linked From|Page Content|Facts|Remembered|Question"
    r"|Answers?|Citations|Raw Answer|Research session(?: [\d-]+$)?|Research Result|Sources"
    r"|Key Findings|Earlier in This Chain"
)
_LABELS = (
    "Original|Resolved|Analysed Query|Content Reference|Reasoning|Topic|Intent|Document|Tool|Args"
    "|Action|Tools Called|Result|Error|Claims Extracted|Source|Progress|Response Preview|URL|Key"
    "|Full Response|Citations|Validation Checklist|Query|Note|Similar question|Asked|Supersedes"
)
# With a value that is ours too.
_SETTLED_LABELS = (
    "Query Type|Was Resolved|Decision|Confidence|Is Follow-up|Quality Score|Fresh|Goal|TTL|Expires"
    "|Overall Quality|ID|Turn|Created|Quality|Visited|Since|Until"
)
_SETTLED_VALUES = (
    rf"{_TIME}|[\d.]+h?|true|false|high|medium|low|PROCEED|CLARIFY|EXECUTE|COMPLETE|APPROVE|REVISE"
    r"|RETRY|FAIL|specific_content|general_question|followup|new_topic|research_[\d_]+"
    r"|(?:GOAL|call|toolu)_\w+"
)
_CELLS = (
    "Preference|Value|Turn|Relevance|Summary|Source|ID|Description|Status|Dependencies|Check|Result"
    "|Goal|Addressed|Quality|Notes|Claim|Confidence|TTL|Product|Price|Vendor|URL"
)
_SETTLED_CELLS = (
    r"PASS|FAIL|pending|in_progress|completed|blocked|failed|[01]\.\d+|GOAL_\d+|\d+h"
    r"|(?:system|developer|user|assistant) (?:message|attachment|audio|annotations|citations)"
    r"(?: \d+)?"
)
_OWN_IN_LINE = re.compile(
    "|".join(
        (
            r"^\*\*Session:\*\*.*",
            rf"^#+ (?:{_HEADINGS})(?: \(Attempt \d+\))?(?!\w)",
            rf"\*\*(?:{_SETTLED_LABELS}):\*\*(?: (?:{_SETTLED_VALUES})\b)?",
            r"\*\*Age:\*\* (?:\d+ \w+|unknown)?|\*\*Action:\*\* TOOL_CALL",
            rf"\*\*(?:(?:{_LABELS}):|\[\d+\])\*\*",
            r"^- (?:Title|Type|Site|Source URL|Webpage Cache):",
            r"^- (?:Source Turn|Has Webpage Cache): \w+|^- \[(?:\d+|x)\]|\[link\](?=\()",
            rf"(?<=\|) (?:{_SETTLED_CELLS}) (?=\|)|^\| \d+ (?=\| [\d.]+ \|)",
            rf"→ (?:SUCCESS|FAILED)(?: \(Goal:(?: (?:{_SETTLED_VALUES})\))?)?",
            r"\^[a-z]+-\d+\b|\[!tool-\w+\]- \w+|^GOAL_\d+$",
            r"^(?:coordinator|synthesis|clarify|None\.)$|\*the original\*|§4 Tool Execution",
            r"^\*(?:Facts that don't expire|Each addition shows when it expires|Expires in .*):\*",
            r"\((?:forgotten|To be populated by research tool|time-sensitive data|unresolved)\)",
            r"\((?:error-bridge|manual|auto-expansion), [\w-]+, \w+ confidence(?:, unresolved)?",
            r"^<!-- (?:The next answer replaces|End of the latest answer).*-->",
            r"^Recalled from memory: \d+ \w+\.$|^Nothing in memory fits\.$",
        )
    )
)
_COLUMN = re.compile(rf"(?<=\|) (?:{_CELLS}) (?=\|)")
_OWN_IN_PATH = re.compile(
    r"users/[^/\n]+/(?:turns/|answers/(?:[\d-]+/)?(?:\d{3,} |latest\.md|report\.md)?|facts\b)"
    r"|\Ausers/[^/\n]+/|\.\./turns/|\bturn_\d{6,}(?:_context)?|webpage_cache"
    r"|\bpage_content(?:\.md)?|_[0-9a-f]{12}\b|\battachment-\d+\.\w+|\.md\b"
    r"|(?<=/)(?:context|research|facts|report|latest)(?=\.md|[|#\]\\\0]|$)|(?<=/)\d{3,}(?= |%20)"
    r"|(?<=[\[|])(?:context|research|facts|cached page|[a-z]+-\d{3,})(?=(?:\.md)?\])|#\^[\w-]+"
    r"|(?<=/)(?:metadata|research|manifest|extracted_data)\.json$"
)
# An answer quotes a turn as it stands, and names the section.
_QUOTED_LABEL = re.compile(
    rf"\*\*(?:{_LABELS}):\*\*|\*\*(?:{_SETTLED_LABELS}):\*\*(?: (?:{_SETTLED_VALUES})\b)?"
    r"|\b(?:Original|Response Preview|Full Response):"
    rf"|(?:\bcontext > |#)(?=\d)(?:{_HEADINGS.replace(' ', '(?: |%20)')})|\*\*\[\d+\] "
)
_FENCE = re.compile(r"(?:> ?)*(`{3,}|~{3,})(?:(?:text|json)(?: escaped)?$)?")

_KEYS = (
    "aliases|previous|research|topic|intent|thread|speakers|url|url_slug|title|question|goal|query"
    "|error_file|notebooks?|follows|similar_to|cited_versions|evergreen|time_sensitive|listings"
    "|text|findings|name|price|vendor|content_summary|answerable_questions|session_id"
    "|id|status|source|model|namespace|key|searched"
)
_SETTLED_KEYS = (
    "doc_type|turn_number|quality|(?:created|updated|expires|visited|started|ended)_at"
    "|timestamp|turn_dir|embedding_id|linked_from|captured|answerers?|confidence|chain"
    "|relevance|chain_turn|conversation_id|remote|question_hash|answer_count|last_ids"
)
_KEY_VALUES = (
    r"null|in_progress|completed|answered|unresolved|manual|error-bridge|auto-expansion"
    r"|(?:fact-|listings-|research_)[\d_]+|\d{4}-\d\d-\d\d"
)
_KEY = re.compile(
    rf'(?m)^ *"?(?:{_KEYS})"?:(?: "?(?:{_KEY_VALUES})"?,?\r?$)?|^ +"expires_at": (?:null|"{_TIME}")'
    r'|^ *- "?[0-9a-f]{12} '
)
# At the top level only: in a page's summary, the same key holds a caller's data.
_SETTLED_KEY = re.compile(rf'(?m)^(?:(  )")?(?:{_SETTLED_KEYS})"?:.*(?:\n(?(1)  )[ -].*)*')
_OWNER = re.compile(r'(?m)^ *"?session_id"?:.*')
_TYPE = re.compile(r"(?m)^doc_type:.*")
# Of other types we know no label, and so take none away.
_FORMATS = (
    "turn",
    "research",
    "webpage",
    "facts",
    "answer",
    "answer-session",
    "latest-answer",
    "store-item",
)
_EXPORTS = ("metadata.json", "research.json", "manifest.json")


def name_content(path: str) -> str:
    return _OWN_IN_PATH.sub(BARRIER, path)


def file_content(path: str, text: str, type_name: str | None) -> str:
    if path.rpartition("/")[2] in _EXPORTS:
        with suppress(ValueError, RecursionError):
            text = json.dumps(json.loads(text), indent=2, ensure_ascii=False)
        return _values(_OWNER.sub(BARRIER, text))
    if type_name is None:
        return text
    start = parse(text).body_start
    head, body = text[:start], text[start:]
    if type_name not in _FORMATS:
        return _TYPE.sub(BARRIER, head) + body
    if "answer" in type_name:
        body = _QUOTED_LABEL.sub(BARRIER, body)
    else:
        head = _OWNER.sub(BARRIER, head)
    return _values(head) + BARRIER + body_content(body)


def body_content(markdown: str) -> str:
    return "\n".join(_lines(markdown.replace("\r\n", "\n").split("\n")))


def _values(properties: str) -> str:
    return name_content(_KEY.sub(BARRIER, _SETTLED_KEY.sub(BARRIER, properties)))


def _lines(lines: list[str]) -> Iterator[str]:
    """Outside text stands in fences and quotes, where nothing is a label."""
    opening = ""
    for line, following in zip(lines, [*lines[1:], ""], strict=True):
        fence = _FENCE.match(line)
        if fence and not opening:
            opening = fence[1]
            yield line[fence.end() :]
        elif opening:
            opening = "" if fence and fence[1].startswith(opening) else opening
            yield line
        elif line.lstrip().startswith(">") and not line.startswith("> [!tool-"):
            yield line
        else:
            line = _COLUMN.sub(BARRIER, line) if re.match(r"\| ?:?--", following) else line
            has_link = "[[" in line or "](" in line or "attachment-" in line or "/turn_" in line
            yield _OWN_IN_LINE.sub(BARRIER, name_content(line) if has_link else line)
