"""What earlier answers have to say about a new question: duplicates, look-alikes and chains."""

from typing import Any, NamedTuple

from vault_tools.core.clock import parse_time
from vault_tools.core.errors import DocumentIOError, VaultError, warn
from vault_tools.features.answers.answer_note import Stored, load_note
from vault_tools.features.answers.doc_types import ANSWER
from vault_tools.features.answers.note_values import linked_from, list_of, text_of
from vault_tools.features.answers.sameness import bigrams, dice, differ_by_case, mean_the_same
from vault_tools.features.answers.shelf import Shelf
from vault_tools.index.view import View
from vault_tools.storage.files import digest_of
from vault_tools.storage.store import Store


class Request(NamedTuple):
    """One question, with all that decides whether it was asked before."""

    question: str  # for an error, its message
    query: str  # what is sent
    digest: str
    is_error: bool
    error_file: str | None
    source: str
    goal: str | None
    answerer: str
    notebook: str | None
    chain: list[Stored]  # the turns before it, oldest first


class Precedent(NamedTuple):
    duplicate: Stored | None
    similar: str | None


def version_of(store: Store, path: str) -> str:
    """An entry of `cited_versions`. Git may change line endings, so they do not count."""
    file = store.read_optional(path)
    digest = digest_of(file.text.replace("\r\n", "\n").encode()) if file else "gone"
    return f"{digest[:12]} {path}"


def find_precedent(shelf: Shelf, view: View, request: Request, least: float) -> Precedent:
    parent = [turn.path for turn in request.chain[-1:]]
    pairs = bigrams(request.question)
    same: list[tuple[float, str]] = []
    alike: list[tuple[float, str]] = []
    for path, properties in shelf.notes(view, ANSWER):
        asked_of = text_of(properties, "answerer"), text_of(properties, "notebook") or None
        if asked_of != (request.answerer, request.notebook):
            continue
        question = text_of(properties, "question")
        likeness = dice(pairs, bigrams(question))
        is_same = text_of(properties, "question_hash") == request.digest or (
            # Every word of an error's message may be a name, so only questions can be reworded.
            likeness >= least
            and not (request.is_error or "error_file" in properties)
            and mean_the_same(request.question, question)
        )
        is_same = is_same and not differ_by_case(
            request.question, question, is_error=request.is_error
        )
        # "Why?" means something else in each chain.
        if is_same and _follows(view, path, properties, parent):
            time = parse_time(properties.get("created_at"))
            same.append((time.timestamp() if time else 0, path))
        elif likeness >= least and not (is_same and properties.get("follows")):
            alike.append((likeness, path))
    duplicate = _reusable(shelf, view, max(same)[1]) if same else None
    return Precedent(duplicate, max(alike)[1] if alike else None)


def _follows(view: View, path: str, properties: dict[str, Any], parent: list[str]) -> bool:
    if not parent:
        return not properties.get("follows")
    return linked_from(view, path, "follows") == parent


def _reusable(shelf: Shelf, view: View, path: str) -> Stored | None:
    store = shelf.vault.store
    try:
        stored = load_note(store, view, path)
    except DocumentIOError as error:
        warn(f"the question is asked again, as its stored answer cannot be read: {error}")
        return None
    for version in list_of(stored.properties, "cited_versions"):
        cited = version.partition(" ")[2]
        readable = view.digest(cited) and shelf.may_quote(view, cited)
        if not readable or version_of(store, cited) != version:
            return None
    return stored


def chain_ending_at(shelf: Shelf, view: View, path: str) -> list[Stored]:
    if not shelf.may_read(view, path):
        raise VaultError(f"{path} is private; ask as its user to follow it up")
    if not shelf.is_a(view, path, ANSWER):
        raise VaultError(
            f"{path} is not an answer; give the note that an earlier question returned"
        )
    turns: dict[str, Stored] = {}
    while path not in turns and shelf.is_a(view, path, ANSWER):
        turns[path] = load_note(shelf.vault.store, view, path)
        path = next(iter(linked_from(view, path, "follows")), path)
    return list(reversed(turns.values()))
