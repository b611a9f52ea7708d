"""From an answerer's reply to the content of a new note."""

import re
import sys
from datetime import datetime

from vault_tools.core.paths import portable_name
from vault_tools.core.wording import one_line
from vault_tools.documents.doctype import TYPE_PROPERTY
from vault_tools.features.answers.answer_note import Stored
from vault_tools.features.answers.doc_types import ANSWER
from vault_tools.features.answers.history import Request, version_of
from vault_tools.features.answers.models import Citation, Reply
from vault_tools.features.answers.prose import inert
from vault_tools.features.answers.relevance import relevances, telling_words
from vault_tools.features.answers.shelf import Shelf
from vault_tools.index.view import View
from vault_tools.links.formatter import LinkFormatter
from vault_tools.markdown.property_edits import protect_text
from vault_tools.storage.files import digest_of

_NAME_CHARS = 60


def draft_answer(
    shelf: Shelf,
    asked_at: int,
    view: View,
    request: Request,
    reply: Reply,
    similar: str | None,
) -> Stored:
    """All but its place in a session. `asked_at` is the vault as the answerer saw it."""
    citations = [kept for c in reply.citations if (kept := _existing(shelf, view, c))]
    citations = citations if reply.found else []
    text = inert(reply.text) or "No answer."
    links = LinkFormatter(shelf.vault.root)
    parent = request.chain[-1] if request.chain else None
    (relevance,) = relevances(telling_words(request.question), [text])
    versions = [
        version_of(shelf.vault.store, path)
        if path not in view.since(asked_at).paths
        else f"changed {path}"
        for path in dict.fromkeys(c.path for c in citations if c.path)
    ]
    properties = {
        TYPE_PROPERTY: ANSWER.name,
        "question": request.question,
        "goal": request.goal,
        "error_file": (request.error_file or "unknown") if request.is_error else None,
        "answerer": request.answerer,
        "notebook": request.notebook,
        "model": reply.model,
        "source": request.source,
        "status": "answered" if reply.found else "unresolved",
        "confidence": "high" if citations else "medium" if reply.found else "low",
        "relevance": round(relevance, 2) if reply.found else 0,
        "chain": parent and parent.text("chain"),
        "chain_turn": int(parent.number("chain_turn", len(request.chain))) + 1 if parent else 1,
        "conversation_id": reply.conversation_id,
        "remote": reply.remote,
        "question_hash": request.digest,
        "cited_versions": versions,
    }
    properties = {k: protect_text(v) if isinstance(v, str) else v for k, v in properties.items()}
    for key, path in (("follows", parent and parent.path), ("similar_to", similar)):
        properties[key] = links.wikilink(path) if path else None
    return Stored("", properties, request.query, text, citations)


def placed(shelf: Shelf, draft: Stored, session: str, now: datetime) -> Stored:
    """With the session's next number. Call it under the vault lock."""
    folder = f"{shelf.folder}/{session}"
    numbers = (re.match(r"\d{1,9}(?= )", name) for name in shelf.vault.store.names_in(folder))
    number = max((int(match[0]) for match in numbers if match), default=0) + 1
    # A locale such as `C` cannot spell every name.
    encoding = sys.getfilesystemencoding()
    title = one_line(draft.text("question"), 500).encode(encoding, "ignore").decode(encoding)
    name = portable_name(title, _NAME_CHARS)
    path = f"{folder}/{number:03} {name}.md"
    chain = draft.properties["chain"] or "c" + digest_of(f"{path} {now}".encode())[:8]
    head = {key: draft.properties[key] for key in (TYPE_PROPERTY, "question")}
    head |= {"session_id": session, "created_at": now}
    return draft._replace(path=path, properties=head | draft.properties | {"chain": chain})


def _existing(shelf: Shelf, view: View, citation: Citation) -> Citation | None:
    """A citation of the vault must lead to a place that this user may see."""
    if citation.path is None:
        return citation
    if not shelf.may_quote(view, citation.path):
        return None
    anchors = view.anchors(citation.path)
    if citation.fragment and not (anchors and anchors.status(citation.fragment) == "ok"):
        return citation.model_copy(update={"fragment": None})
    return citation
