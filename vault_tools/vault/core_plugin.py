"""The rules, commands, operations and types that belong to no one feature."""

from collections.abc import Iterable

from vault_tools.checks.rule import Check, NoteContext, Rule
from vault_tools.core.findings import Finding, Severity
from vault_tools.core.lazy import lazily
from vault_tools.core.paths import is_base
from vault_tools.documents.doctype import HEALTH_REPORT
from vault_tools.markdown.note import FIRST_HALF
from vault_tools.vault.plugins import Extension, Operation, Plugin, template_file

_links = lazily("vault_tools.checks.link_rules:check_links")
_note = lazily("vault_tools.checks.note_rules:check_note")
_in_bases: Check = lazily("vault_tools.bases.rules:check_bases")
_of_references: Check = lazily("vault_tools.checks.reference_rules:check_references")


def _references(context: NoteContext) -> Iterable[Finding]:
    """Loads nothing for a note with only plain links, and dual links as they are written here."""
    note = context.note
    if note.references or note.slips or note.footnote_marks:
        return _of_references(context)
    for link in note.links:
        if link.dual == FIRST_HALF and not link.path.startswith(("./", "../")):
            return _of_references(context)
    return ()


def _bases(context: NoteContext) -> Iterable[Finding]:
    """Loads nothing for a note that neither holds a base nor links to a view of one."""
    for link in context.note.links:
        if link.fragment and is_base(link.path):
            return _in_bases(context)
    return _in_bases(context) if context.note.may_hold_base else ()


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
        "invalid-tag", "warning", _note, "The tags property has text that is no tag",
        'Obsidian reads "tags: a, b" as one value, and a tag has no space or comma.',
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
        "merge-conflict", "error", _note, "A note holds an unresolved merge conflict",
        "That is the lines <<<<<<<, ======= and >>>>>>> in this order, outside code. Writers "
        "refuse the note until the conflict is gone.",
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
    _rule(
        "invalid-base", "warning", _bases, "A base's YAML or one of its expressions is invalid",
        "For .base files and base blocks. An expression that starts with ! needs quotes.",
    ),
    _rule(
        "unknown-function", "warning", _bases, "A base calls a function that does not exist",
        "Functions that an Obsidian plugin adds are not known here.",
    ),
    _rule(
        "unknown-formula", "warning", _bases, "A base uses a formula or summary that it lacks",
        "In an expression, or as a view's column, sort, group or summary.",
    ),
    _rule(
        "base-missing-target", "warning", _bases, "A link() or inFolder() in a base leads nowhere",
        "Only text in quotes is checked. A folder is given by its path from the root.",
    ),
    _rule(
        "missing-view", "warning", _bases, "A link names a view that the base lacks",
        "Letter case in the view's name is ignored.",
    ),
    _rule(
        "broken-reference", "warning", _references, "A reference that is no link leads nowhere",
        "These are reference definitions, HTML attributes such as href and src, embeds in "
        "properties, and links in admonition fences. Obsidian's index has none of them.",
    ),
    _rule(
        "unquoted-link", "warning", _references, "A wikilink in a property has no quotes",
        'YAML reads [[Note]] as a list within a list. Write "[[Note]]".',
    ),
    _rule(
        "space-in-link", "warning", _references, "A Markdown link's destination has a bare space",
        "It shows as plain text. Write %20 for each space, or put the destination in < and >.",
    ),
    _rule(
        "missing-footnote", "warning", _references, "A footnote mark has no definition",
        'The mark [^1] needs a line that starts with "[^1]:" in the same note.',
    ),
    _rule(
        "dual-link-not-relative", "warning", _references, "A dual link works only in Obsidian",
        "GitHub reads the Markdown half from the note's folder. A rename in Obsidian may leave "
        "a path from the root there, or a bare name.",
    ),
    _rule(
        "conflict-copy", "warning", None, "A sync program left a conflicted copy",
        "Known by the names that Syncthing, Dropbox, Nextcloud and Obsidian Sync give them. "
        "The copy holds changes that the original lacks.",
    ),
    _rule(
        "case-collision", "warning", None, "Two paths differ only in letter case",
        "Or only in Unicode form. macOS and Windows keep one of the two files, and Obsidian's "
        "links cannot tell them apart.",
    ),
    _rule(
        "unportable-name", "warning", None, "A name does not work on every system or in links",
        'Windows refuses * " \\ < > : | ?, a final dot or space, and names such as CON. '
        "Obsidian's links do not work with # ^ [ ].",
    ),
)  # fmt: skip


_COMMANDS = (
    ("init", "setup", "Lay down a starter vault; never overwrites"),
    ("demo", "setup", "Make a vault with a sample conversation"),
    ("check", "check", "Report broken links and invalid notes"),
    ("links", "reading", "List links and where they lead"),
    ("backlinks", "reading", "List the links to a note, heading or block"),
    ("orphans", "reading", "List files that nothing links to"),
    ("deadends", "reading", "List notes that link nowhere"),
    ("search", "reading", "Find the sections that best fit a query"),
    ("query", "bases", "Run a base, or ask for notes by their properties"),
    ("follow", "reading", "Gather a note and what it links to"),
    ("watch", "check", "Report findings as they appear and clear"),
    ("graph", "reading", "Export the link graph, or a page that shows it"),
    ("stats", "reading", "Count notes, links and components"),
    ("new", "setup", "Make a valid note of a document type"),
    ("rules", "setup", "List and explain the rules"),
    ("plugins", "setup", "List the plugins"),
    ("move", "edits", "Move a file or folder and keep its links"),
    ("rename-heading", "edits", "Rename a heading and keep its links"),
    ("rename-block", "edits", "Rename a block id and keep its links"),
    ("outline", "edits", "List a note's headings and block ids"),
    ("section", "edits", "Append to or replace a section"),
    ("property", "edits", "Set, remove, list or rename properties"),
    ("tag", "edits", "List or rename tags"),
    ("properties", "edits", "Print a note's properties"),
    ("write-note", "edits", "Replace a whole note"),
    ("replace-text", "edits", "Replace one piece of text in a note"),
    ("insert-text", "edits", "Insert lines into a note"),
    ("delete", "edits", "Move a file or folder to the trash"),
    ("history", "edits", "List the changes that can be undone"),
    ("undo", "edits", "Take back the latest edit, or a named change"),
    ("resolve", "edits", "Merge conflicts in facts, turns and conversations"),
    ("recover", "edits", "Finish an interrupted change"),
    ("mcp", "setup", "Serve the vault to agents over MCP"),
)

_NOTES = ("notes",)


def _operations(names: str, sets: tuple[str, ...], **kind: bool) -> Iterable[Operation]:
    for name in names.split():
        yield Operation(name, f"vault_tools.vault.operations:{name}", **kind, sets=sets)


PLUGIN = Plugin(
    "core",
    "Links, checks, search, edits and views for any vault",
    doc_types=(HEALTH_REPORT,),
    rules=RULES,
    commands=tuple(
        Extension(name, f"vault_tools.cli.{module}:{name.replace('-', '_')}_command", summary)
        for name, module, summary in _COMMANDS
    ),
    operations=(
        *_operations("search list_files read_note outline backlinks follow check", _NOTES),
        *_operations("create_note", _NOTES, writes=True),
        *_operations("edit_section set_property move", _NOTES, writes=True, destructive=True),
        *_operations("properties query history", _NOTES),
        *_operations(
            "write_note replace_text insert_text delete undo", _NOTES, writes=True, destructive=True
        ),
    ),
    files=(template_file("Home.md"), template_file("vault-tools.toml")),
)
