"""What a plugin builds on. `docs/plugins.md` describes each name, and later releases keep them."""

from typing import TYPE_CHECKING

from vault_tools.core.lazy import lazy_exports

if TYPE_CHECKING:
    from vault_tools.checks.rule import NoteContext as NoteContext, Rule as Rule
    from vault_tools.core.paths import (
        require_own_folder as require_own_folder,
        user_folder as user_folder,
        user_id_of as user_id_of,
    )
    from vault_tools.documents.doctype import (
        DocType as DocType,
        PropertySpec as PropertySpec,
        SectionSpec as SectionSpec,
    )
    from vault_tools.documents.document import Document as Document
    from vault_tools.documents.edit import Edit as Edit
    from vault_tools.documents.erasure import Erasure as Erasure
    from vault_tools.documents.form import (
        Bullets as Bullets,
        Custom as Custom,
        Form as Form,
        Line as Line,
        Prose as Prose,
        Rows as Rows,
    )
    from vault_tools.documents.ids import giving_ids as giving_ids
    from vault_tools.documents.passage import Passage as Passage
    from vault_tools.documents.statements import (
        Statement as Statement,
        format_claim as format_claim,
    )
    from vault_tools.index.view import Select as Select, View as View
    from vault_tools.markdown.note import Note as Note
    from vault_tools.markdown.property_values import PropertyReader as PropertyReader
    from vault_tools.storage.git import Git as Git, GitError as GitError
    from vault_tools.storage.store import purge_history as purge_history
    from vault_tools.terminal import (
        emit as emit,
        format_option as format_option,
        open_vault as open_vault,
        vault_option as vault_option,
    )
    from vault_tools.vault.plugins import (
        Extension as Extension,
        Operation as Operation,
        Plugin as Plugin,
        StarterFile as StarterFile,
    )
    from vault_tools.vault.receipts import Receipt as Receipt, Write as Write
else:
    __getattr__, __dir__ = lazy_exports(__name__)
