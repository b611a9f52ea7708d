"""The rules, commands and types that belong to no one feature."""

from vault_tools.checks.builtin import RULES
from vault_tools.documents.doctype import HEALTH_REPORT
from vault_tools.vault.plugins import Extension, Operation, Plugin, template_file

_COMMANDS = (
    ("init", "setup", "Lay down a starter vault; never overwrites"),
    ("demo", "setup", "Make a vault with a sample conversation"),
    ("check", "check", "Report broken links and invalid notes"),
    ("links", "reading", "List links and where they lead"),
    ("backlinks", "reading", "List the links to a note, heading or block"),
    ("orphans", "reading", "List files that nothing links to"),
    ("deadends", "reading", "List notes that link nowhere"),
    ("search", "reading", "Find the sections that best fit a query"),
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
    ("property", "edits", "Set or remove a property"),
    ("recover", "edits", "Finish an interrupted change"),
    ("mcp", "setup", "Serve the vault to agents over MCP"),
)

_READING = ("search", "list_files", "read_note", "outline", "backlinks", "follow", "check")
_OPERATIONS = "vault_tools.vault.operations"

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
        *(Operation(name, f"{_OPERATIONS}:{name}") for name in _READING),
        Operation("create_note", f"{_OPERATIONS}:create_note", writes=True),
        *(
            Operation(name, f"{_OPERATIONS}:{name}", writes=True, destructive=True)
            for name in ("edit_section", "set_property", "move")
        ),
    ),
    files=(template_file("Home.md"), template_file("vault-tools.toml")),
)
