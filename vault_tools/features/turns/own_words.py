"""The labels that the writers of turns, research and pages put around what they are given."""

from vault_tools.documents.doctype import OwnWords

_PHASES = (
    r"0\. User Query|1\. Reflection Decision|2\. Gathered Context|3\. Task Plan"
    r"|4\. Tool Execution|5\. Synthesis|6\. Validation"
)
_VALUES = (
    "high|medium|low|PROCEED|CLARIFY|EXECUTE|COMPLETE|APPROVE|REVISE|RETRY|FAIL|specific_content"
    r"|general_question|followup|new_topic|in_progress|completed|(?:GOAL|call|toolu)_\w+"
    r"|(?:fact-|listings-|research_)[\d_]+"
)
_SETTLED_CELLS = (
    r"PASS|FAIL|pending|in_progress|completed|blocked|failed|[01]\.\d+|GOAL_\d+|\d+h"
    r"|(?:system|developer|user|assistant) (?:message|attachment|audio|annotations|citations)"
    r"(?: \d+)?"
)

OWN_WORDS = OwnWords(
    headings=rf"(?:{_PHASES})(?: \(Attempt \d+\))?|Context Document - Turn \d+|Session Preferences"
    "|Relevant Prior Turns|Cached Research Intelligence|Sufficiency Assessment|Source References"
    r"|Goals Identified|Current Focus|Tool Requests|Route To|Iteration \d+|Checks|Issues"
    "|Per-Goal Validation|Revision Hints|Research Document|Metadata|Evergreen Knowledge"
    "|Time-Sensitive Data|Current Listings|Linked From|Page Content",
    labels="Original|Resolved|Analysed Query|Content Reference|Reasoning|Topic|Intent|Document"
    "|Tool|Args|Action|Tools Called|Result|Error|Claims Extracted|Source|Progress|URL|Query"
    "|Response Preview|Full Response|Citations|Validation Checklist",
    settled_labels="Query Type|Was Resolved|Decision|Confidence|Is Follow-up|Quality Score|Fresh"
    "|Goal|TTL|Expires|Overall Quality|ID|Turn|Created|Quality|Visited",
    values=_VALUES,
    columns="Preference|Value|Turn|Relevance|Summary|Source|ID|Description|Status|Dependencies"
    "|Check|Result|Goal|Addressed|Quality|Notes|Claim|Confidence|TTL|Product|Price|Vendor|URL",
    other=(
        r"^\*\*Session:\*\*.*|\*\*Age:\*\* (?:\d+ \w+|unknown)?|\*\*Action:\*\* TOOL_CALL",
        r"^- (?:Title|Type|Site|Source URL|Webpage Cache):",
        r"^- (?:Source Turn|Has Webpage Cache): \w+|^- \[(?:\d+|x)\]|\[link\](?=\()",
        rf"(?<=\|) (?:{_SETTLED_CELLS}) (?=\|)|^\| \d+ (?=\| [\d.]+ \|)",
        rf"→ (?:SUCCESS|FAILED)(?: \(Goal:(?: (?:{_VALUES})\))?)?",
        r"\[!tool-\w+\]- \w+|^GOAL_\d+$|\battachment-\d+\.\w+",
        r"^(?:coordinator|synthesis|clarify|None\.)$|\*the original\*|§4 Tool Execution",
        r"^\*(?:Facts that don't expire|Each addition shows when it expires|Expires in .*):\*",
        r"\((?:To be populated by research tool|time-sensitive data)\)",
        r"^Recalled from memory: \d+ \w+\.$|^Nothing in memory fits\.$|\boutdated\)(?= \||\"$)",
    ),
    quoted=r"\b(?:Original|Response Preview|Full Response):|\*\*\[\d+\] "
    rf"|(?:\bcontext > |#)(?:{_PHASES.replace(' ', '(?: |%20)')})",
    keys="aliases|previous|research|topic|intent|thread|speakers|url|url_slug|title|query|id|status"
    "|evergreen|time_sensitive|listings|text|findings|name|price|vendor|content_summary"
    "|answerable_questions",
    settled_keys="session_id|turn_number|quality|timestamp|turn_dir|embedding_id|linked_from"
    "|captured|expires_by_hand",
    paths=r"users/[^/\n]+/turns/|\.\./turns/|\bturn_\d{6,}(?:_context|\.forgotten)?|webpage_cache"
    r"|\bpage_content(?:\.md)?|_[0-9a-f]{12}\b|\battachment-\d+\.\w+"
    r"|(?<=/)(?:context|research)(?=\.md|[|#\]\\\0]|$)"
    r"|(?<=[\[|])(?:context|research|cached page)(?=(?:\.md)?\])"
    r"|(?<=/)(?:metadata|research|manifest|extracted_data)\.json$",
    exports=("metadata.json", "research.json", "manifest.json"),
)
