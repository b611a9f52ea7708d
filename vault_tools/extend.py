"""What a feature needs besides the public names. The built-in features import nothing else of ours.

Each name loads on first use, so a plugin pays only for what it imports.
"""

from typing import TYPE_CHECKING

from vault_tools.core.lazy import lazy_exports

_MODULES = {
    "checks.rule": "on_first_use",
    "core.cancelling": "stop_if_cancelled",
    "core.clock": "Clock describe_duration format_time later parse_duration parse_time "
    "system_clock with_offset",
    "core.errors": "PluginError os_reason warn",
    "core.limits": "MAX_NOTE_BYTES MAX_QUERY_CHARS",
    "core.paths": "Audience PathLike SETTINGS_FILE STATE_FOLDER USERS_FOLDER fold folder_of "
    "inside_path is_hidden is_note name_of name_problem portable_name "
    "require_own_folder title_of to_vault_path typed_glob user_folder user_id_of "
    "user_of",
    "core.tokens": "estimate_tokens fit_tokens",
    "core.urls": "page_identity page_key",
    "core.validation": "InvalidRecordError Record as_record",
    "core.wording": "choose_from count nearest one_line",
    "documents.body": "Body LOST_HEADING Shape is_misspelt",
    "documents.doctype": "TYPE_PROPERTY declared_type in_quote",
    "documents.document": "Document MissingDocumentError paragraphs read_export read_json to_json",
    "documents.edit": "Edit",
    "documents.form": "Bullets CELL Codec Custom DATA FLAG Form JSON Line NAME NUMBER Prose Rows "
    "SHORT_DATA TEXT TIME WORD bullets flag",
    "documents.ids": "Ids LAST_IDS format_id giving_ids named_numbers",
    "documents.retitled": "Signs",
    "documents.statements": "EXPIRES SUPERSEDES Statement UNTIL format_claim read_claim "
    "split_time statement_at statements_in",
    "documents.structure": "Section duplicate_findings find_sections heading_line",
    "index.scans": "parse_file",
    "index.sections": "Cut SearchSection thread_of",
    "index.terms": "UNSPACED matcher_of plain_letters spellings stems",
    "index.text": "Place SearchIndex with_search_index",
    "index.view": "Entry Keys Select View",
    "links.formatter": "is_source_reference live_links",
    "links.fragments": "Address Anchors block_id_of heading_key span_of split_address",
    "llm": "Endpoint LlmSettings MODEL_VARIABLE configured_model without_key",
    "markdown.blocks": "code_spans",
    "markdown.elements": "Callout Fence Field Item Paragraph Quote Span Table by_label "
    "find_fields format_callout format_field format_row format_table "
    "label_key list_items read_elements set_fields",
    "markdown.escaping": "escape_inline escape_label fence prefix_lines quote restore_prose "
    "strip_prefixes unescape_inline",
    "markdown.front_matter": "load_properties",
    "markdown.labels": "Loose",
    "markdown.link_syntax": "BLOCK_ID split_block_id",
    "markdown.note": "FIRST_HALF Heading Link Note Problem SECOND_HALF",
    "markdown.property_edits": "format_properties remove_property set_properties",
    "markdown.property_values": "PropertyReader protect_text",
    "markdown.scanner": "parse",
    "markdown.spans": "Code HIDDEN blanked comment_spans masked sub_outside_code",
    "markdown.splices": "Splice add_to_section apply_splices replace_marked",
    "retrieval.content": "Content NoTextError find_file read_content",
    "retrieval.hits": "SearchHit",
    "retrieval.pages": "ResourceView fenced live_view read_page statement_of view_of",
    "retrieval.query": "plain_query",
    "retrieval.ranking": "rank",
    "retrieval.search": "search",
    "retrieval.viewport": "require_viewport",
    "storage.atomic": "current write_output",
    "storage.changes": "Change Commit Delta TRASH",
    "storage.files": "TextFile decode digest_of encode read_bytes",
    "storage.git": "Git GitError",
    "storage.history": "HISTORY",
    "storage.journal": "CONFLICTS",
    "storage.state": "cache_folder hold mark_erasure use_database",
    "storage.store": "FORGETTING Store purge_history",
    "terminal": "emit format_option found_from_here open_vault print_json print_table print_text "
    "printable read_standard_input typed_address vault_option",
    "vault.operations": "Grep Limit Offset Paged Start Tail Tokens fields_of page_of",
    "vault.plugins": "Operation installed_plugins template_file",
    "vault.receipts": "Receipt Write",
    "vault.settings": "Settings default_root marked_root",
    "vault.vault": "as_vault",
}

if TYPE_CHECKING:
    from vault_tools.checks.rule import on_first_use as on_first_use
    from vault_tools.core.cancelling import stop_if_cancelled as stop_if_cancelled
    from vault_tools.core.clock import (
        Clock as Clock,
        describe_duration as describe_duration,
        format_time as format_time,
        later as later,
        parse_duration as parse_duration,
        parse_time as parse_time,
        system_clock as system_clock,
        with_offset as with_offset,
    )
    from vault_tools.core.errors import (
        PluginError as PluginError,
        os_reason as os_reason,
        warn as warn,
    )
    from vault_tools.core.limits import (
        MAX_NOTE_BYTES as MAX_NOTE_BYTES,
        MAX_QUERY_CHARS as MAX_QUERY_CHARS,
    )
    from vault_tools.core.paths import (
        SETTINGS_FILE as SETTINGS_FILE,
        STATE_FOLDER as STATE_FOLDER,
        USERS_FOLDER as USERS_FOLDER,
        Audience as Audience,
        PathLike as PathLike,
        fold as fold,
        folder_of as folder_of,
        inside_path as inside_path,
        is_hidden as is_hidden,
        is_note as is_note,
        name_of as name_of,
        name_problem as name_problem,
        portable_name as portable_name,
        require_own_folder as require_own_folder,
        title_of as title_of,
        to_vault_path as to_vault_path,
        typed_glob as typed_glob,
        user_folder as user_folder,
        user_id_of as user_id_of,
        user_of as user_of,
    )
    from vault_tools.core.tokens import estimate_tokens as estimate_tokens, fit_tokens as fit_tokens
    from vault_tools.core.urls import page_identity as page_identity, page_key as page_key
    from vault_tools.core.validation import (
        InvalidRecordError as InvalidRecordError,
        Record as Record,
        as_record as as_record,
    )
    from vault_tools.core.wording import (
        choose_from as choose_from,
        count as count,
        nearest as nearest,
        one_line as one_line,
    )
    from vault_tools.documents.body import (
        LOST_HEADING as LOST_HEADING,
        Body as Body,
        Shape as Shape,
        is_misspelt as is_misspelt,
    )
    from vault_tools.documents.doctype import (
        TYPE_PROPERTY as TYPE_PROPERTY,
        declared_type as declared_type,
        in_quote as in_quote,
    )
    from vault_tools.documents.document import (
        Document as Document,
        MissingDocumentError as MissingDocumentError,
        paragraphs as paragraphs,
        read_export as read_export,
        read_json as read_json,
        to_json as to_json,
    )
    from vault_tools.documents.edit import Edit as Edit
    from vault_tools.documents.form import (
        CELL as CELL,
        DATA as DATA,
        FLAG as FLAG,
        JSON as JSON,
        NAME as NAME,
        NUMBER as NUMBER,
        SHORT_DATA as SHORT_DATA,
        TEXT as TEXT,
        TIME as TIME,
        WORD as WORD,
        Bullets as Bullets,
        Codec as Codec,
        Custom as Custom,
        Form as Form,
        Line as Line,
        Prose as Prose,
        Rows as Rows,
        bullets as bullets,
        flag as flag,
    )
    from vault_tools.documents.ids import (
        LAST_IDS as LAST_IDS,
        Ids as Ids,
        format_id as format_id,
        giving_ids as giving_ids,
        named_numbers as named_numbers,
    )
    from vault_tools.documents.retitled import Signs as Signs
    from vault_tools.documents.statements import (
        EXPIRES as EXPIRES,
        SUPERSEDES as SUPERSEDES,
        UNTIL as UNTIL,
        Statement as Statement,
        format_claim as format_claim,
        read_claim as read_claim,
        split_time as split_time,
        statement_at as statement_at,
        statements_in as statements_in,
    )
    from vault_tools.documents.structure import (
        Section as Section,
        duplicate_findings as duplicate_findings,
        find_sections as find_sections,
        heading_line as heading_line,
    )
    from vault_tools.index.scans import parse_file as parse_file
    from vault_tools.index.sections import (
        Cut as Cut,
        SearchSection as SearchSection,
        thread_of as thread_of,
    )
    from vault_tools.index.terms import (
        UNSPACED as UNSPACED,
        matcher_of as matcher_of,
        plain_letters as plain_letters,
        spellings as spellings,
        stems as stems,
    )
    from vault_tools.index.text import (
        Place as Place,
        SearchIndex as SearchIndex,
        with_search_index as with_search_index,
    )
    from vault_tools.index.view import Entry as Entry, Keys as Keys, Select as Select, View as View
    from vault_tools.links.formatter import (
        is_source_reference as is_source_reference,
        live_links as live_links,
    )
    from vault_tools.links.fragments import (
        Address as Address,
        Anchors as Anchors,
        block_id_of as block_id_of,
        heading_key as heading_key,
        span_of as span_of,
        split_address as split_address,
    )
    from vault_tools.llm import (
        MODEL_VARIABLE as MODEL_VARIABLE,
        Endpoint as Endpoint,
        LlmSettings as LlmSettings,
        configured_model as configured_model,
        without_key as without_key,
    )
    from vault_tools.markdown.blocks import code_spans as code_spans
    from vault_tools.markdown.elements import (
        Callout as Callout,
        Fence as Fence,
        Field as Field,
        Item as Item,
        Paragraph as Paragraph,
        Quote as Quote,
        Span as Span,
        Table as Table,
        by_label as by_label,
        find_fields as find_fields,
        format_callout as format_callout,
        format_field as format_field,
        format_row as format_row,
        format_table as format_table,
        label_key as label_key,
        list_items as list_items,
        read_elements as read_elements,
        set_fields as set_fields,
    )
    from vault_tools.markdown.escaping import (
        escape_inline as escape_inline,
        escape_label as escape_label,
        fence as fence,
        prefix_lines as prefix_lines,
        quote as quote,
        restore_prose as restore_prose,
        strip_prefixes as strip_prefixes,
        unescape_inline as unescape_inline,
    )
    from vault_tools.markdown.front_matter import load_properties as load_properties
    from vault_tools.markdown.labels import Loose as Loose
    from vault_tools.markdown.link_syntax import (
        BLOCK_ID as BLOCK_ID,
        split_block_id as split_block_id,
    )
    from vault_tools.markdown.note import (
        FIRST_HALF as FIRST_HALF,
        SECOND_HALF as SECOND_HALF,
        Heading as Heading,
        Link as Link,
        Note as Note,
        Problem as Problem,
    )
    from vault_tools.markdown.property_edits import (
        format_properties as format_properties,
        remove_property as remove_property,
        set_properties as set_properties,
    )
    from vault_tools.markdown.property_values import (
        PropertyReader as PropertyReader,
        protect_text as protect_text,
    )
    from vault_tools.markdown.scanner import parse as parse
    from vault_tools.markdown.spans import (
        HIDDEN as HIDDEN,
        Code as Code,
        blanked as blanked,
        comment_spans as comment_spans,
        masked as masked,
        sub_outside_code as sub_outside_code,
    )
    from vault_tools.markdown.splices import (
        Splice as Splice,
        add_to_section as add_to_section,
        apply_splices as apply_splices,
        replace_marked as replace_marked,
    )
    from vault_tools.retrieval.content import (
        Content as Content,
        NoTextError as NoTextError,
        find_file as find_file,
        read_content as read_content,
    )
    from vault_tools.retrieval.hits import SearchHit as SearchHit
    from vault_tools.retrieval.pages import (
        ResourceView as ResourceView,
        fenced as fenced,
        live_view as live_view,
        read_page as read_page,
        statement_of as statement_of,
        view_of as view_of,
    )
    from vault_tools.retrieval.query import plain_query as plain_query
    from vault_tools.retrieval.ranking import rank as rank
    from vault_tools.retrieval.search import search as search
    from vault_tools.retrieval.viewport import require_viewport as require_viewport
    from vault_tools.storage.atomic import current as current, write_output as write_output
    from vault_tools.storage.changes import (
        TRASH as TRASH,
        Change as Change,
        Commit as Commit,
        Delta as Delta,
    )
    from vault_tools.storage.files import (
        TextFile as TextFile,
        decode as decode,
        digest_of as digest_of,
        encode as encode,
        read_bytes as read_bytes,
    )
    from vault_tools.storage.git import Git as Git, GitError as GitError
    from vault_tools.storage.history import HISTORY as HISTORY
    from vault_tools.storage.journal import CONFLICTS as CONFLICTS
    from vault_tools.storage.state import (
        cache_folder as cache_folder,
        hold as hold,
        mark_erasure as mark_erasure,
        use_database as use_database,
    )
    from vault_tools.storage.store import (
        FORGETTING as FORGETTING,
        Store as Store,
        purge_history as purge_history,
    )
    from vault_tools.terminal import (
        emit as emit,
        format_option as format_option,
        found_from_here as found_from_here,
        open_vault as open_vault,
        print_json as print_json,
        print_table as print_table,
        print_text as print_text,
        printable as printable,
        read_standard_input as read_standard_input,
        typed_address as typed_address,
        vault_option as vault_option,
    )
    from vault_tools.vault.operations import (
        Grep as Grep,
        Limit as Limit,
        Offset as Offset,
        Paged as Paged,
        Start as Start,
        Tail as Tail,
        Tokens as Tokens,
        fields_of as fields_of,
        page_of as page_of,
    )
    from vault_tools.vault.plugins import (
        Operation as Operation,
        installed_plugins as installed_plugins,
        template_file as template_file,
    )
    from vault_tools.vault.receipts import Receipt as Receipt, Write as Write
    from vault_tools.vault.settings import (
        Settings as Settings,
        default_root as default_root,
        marked_root as marked_root,
    )
    from vault_tools.vault.vault import as_vault as as_vault
else:
    __all__, __getattr__, __dir__ = lazy_exports(__name__, _MODULES)
