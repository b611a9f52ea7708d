"""The rules, commands and types that belong to no one feature."""

from vault_tools.checks.builtin import RULES
from vault_tools.documents.doctype import DocType
from vault_tools.vault.plugin import Extension, Plugin

HEALTH_REPORT = DocType(
    "vault-health",
    "The watcher's list of findings",
    written_by="vault-tools watch --report",
    inert=True,
)

_COMMANDS = (
    ("init", "setup", "Lay down a starter vault; never overwrites"),
    ("demo", "setup", "Make a vault with a sample conversation"),
    ("check", "check", "Report broken links and invalid notes"),
    ("links", "links", "List links and where they lead"),
    ("backlinks", "links", "List the links to a note, heading or block"),
    ("orphans", "links", "List files that nothing links to"),
    ("deadends", "links", "List notes that link nowhere"),
    ("search", "search", "Find the sections that best fit a query"),
    ("follow", "search", "Gather a note and what it links to"),
    ("watch", "watch", "Report findings as they appear and clear"),
    ("graph", "views", "Export the link graph, or a page that shows it"),
    ("stats", "views", "Count notes, links and components"),
    ("new", "catalog", "Make a valid note of a document type"),
    ("rules", "catalog", "List and explain the rules"),
    ("plugins", "catalog", "List the plugins"),
    ("move", "edits", "Move a file or folder and keep its links"),
    ("rename-heading", "edits", "Rename a heading and keep its links"),
    ("rename-block", "edits", "Rename a block id and keep its links"),
    ("outline", "edits", "List a note's headings and block ids"),
    ("section", "edits", "Append to or replace a section"),
    ("property", "edits", "Set or remove a property"),
    ("recover", "edits", "Finish an interrupted change"),
    ("mcp", "mcp", "Serve the vault to agents over MCP"),
)

PLUGIN = Plugin(
    "core",
    "Links, checks, search, edits and views for any vault",
    doc_types=(HEALTH_REPORT,),
    rules=RULES,
    commands=tuple(
        Extension(name, f"vault_tools.cli.{module}:{name.replace('-', '_')}_command", summary)
        for name, module, summary in _COMMANDS
    ),
)
