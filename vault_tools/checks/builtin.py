"""The rules that every vault gets. Their code is loaded only when a note needs checking."""

from vault_tools.checks.rule import Check, Rule, on_first_use
from vault_tools.core.findings import Severity

_links = on_first_use("vault_tools.checks.link_rules", "check_links")
_note = on_first_use("vault_tools.checks.note_rules", "check_note")


def _rule(name: str, severity: Severity, check: Check | None, summary: str, more: str) -> Rule:
    return Rule(name, severity, summary, check, more, cacheable=True, uses_file_list=False)


RULES = (
    _rule(
        "missing-file", "error", _links, "A link leads to no file",
        "Aliases and folders are not targets, and an attachment needs its extension. "
        "In a model's quoted response this is a warning.",
    ),
    _rule(
        "missing-heading", "error", _links, "A link names a heading that the note lacks",
        "Case and most punctuation are ignored. GitHub's slugs do not work in Obsidian, and "
        "headings in quotes, callouts and lists cannot be linked.",
    ),
    _rule(
        "missing-block", "error", _links, "A link names a block or footnote that the note lacks",
        'An id ends a paragraph or list item, as in "text ^my-id". A table row cannot have one.',
    ),
    _rule(
        "dual-link-mismatch", "error", _links, "The halves of a dual link lead to different files",
        "A dual link is a Markdown link, a pipe and a wikilink with the same label.",
    ),
    _rule(
        "invalid-properties", "error", _note, "Properties are invalid YAML or break their type",
        "Obsidian drops every property of a note whose YAML is invalid. A typed note must also "
        "have the properties that its type declares.",
    ),
    _rule(
        "unreadable-file", "error", None, "A note, canvas or folder cannot be read",
        "Links to it still resolve, but nothing in it was checked.",
    ),
    _rule(
        "section-missing", "error", _note, "A typed note lacks a required section",
        "Letter case and spacing in the heading are ignored; its level is not.",
    ),
    _rule(
        "section-order", "error", _note, "A typed note's sections are out of order",
        "In a turn, a new attempt may go back to the plan or the synthesis.",
    ),
    _rule(
        "section-duplicate", "error", _note, "A section that is not repeatable stands twice",
        "Readers and links would see only one of the two.",
    ),
    _rule(
        "ambiguous-link", "warning", _links, "Several files fit a link equally well",
        "Obsidian's choice between paths of equal length is not stable. Write the full path.",
    ),
    _rule(
        "duplicate-block-id", "warning", _note, "A note uses a block id more than once",
        "A link can reach only one of the blocks.",
    ),
    _rule(
        "table-pipe", "warning", _links, "A bare pipe splits a wikilink in a table",
        "Obsidian ends the cell there, and says nothing. Put a backslash before the pipe.",
    ),
    _rule(
        "section-unknown", "warning", _note, "A typed note has a section that its type lacks",
        "Only for types that do not allow other sections. Subsections are always allowed.",
    ),
    _rule(
        "word-budget", "warning", _note, "A section is over its word budget",
        "Folded callouts and comments are not counted.",
    ),
    _rule(
        "pending-journal", "warning", None, "A change to several files was interrupted",
        "The next write, or `vault-tools recover`, finishes it.",
    ),
    _rule(
        "recovery-conflict", "warning", None, "A file changed before an interrupted write ended",
        "The file was left as it is. What would have been written is kept in "
        ".vault-tools/conflicts; merge what you need and delete the copy.",
    ),
)  # fmt: skip
