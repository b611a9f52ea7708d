"""Names for single passages, which `forget` lists and takes."""

from collections import Counter

from vault_tools.core.errors import AmbiguousError, NotFoundError, PluginError, VaultError
from vault_tools.core.paths import fold
from vault_tools.core.wording import one_line
from vault_tools.documents.document import Document
from vault_tools.documents.passage import Passage
from vault_tools.links.fragments import Address
from vault_tools.storage.files import digest_of

_MOST_LISTED = 10


def passages_of(document: Document) -> list[Passage]:
    """A note that is indivisible, or that its type cannot read, is one passage."""
    if not document.doc_type.indivisible:
        try:
            return document.passages()
        except PluginError:
            raise
        except VaultError:
            return [Passage(document.text)]
    return [Passage("")]


def addresses_in(document: Document, *, exact: bool = False) -> list[tuple[str, Passage]]:
    """Each passage with a link's address, or where none reaches it alone, with `path#~digest`.

    An `exact` address always has the digest, and so never comes to mean another passage.
    """
    passages = passages_of(document)
    uses = Counter(fold(passage.fragment) for passage in passages)

    def address(passage: Passage) -> str:
        is_alone = uses[fold(passage.fragment)] == 1 and (passage.fragment or len(passages) == 1)
        if passage.span and is_alone and not exact:
            return str(Address(document.path, passage.fragment))
        if not passage.span and (passage.text or not passage.labels):
            return document.path  # Labels alone, such as a title, are not the whole note.
        written = document.text[slice(*passage.span)].strip() if passage.span else passage.labels
        return f"{document.path}#~{digest_of(written.encode(errors='replace'))[:8]}"

    return [(address(passage), passage) for passage in passages]


def passage_at(document: Document, fragment: str) -> tuple[str, Passage | None]:
    """The exact address that a typed one means, with its passage unless that is the whole note."""
    path = document.path
    parts = [pair for pair in addresses_in(document, exact=True) if pair[0] != path]
    found = {
        address: passage
        for address, passage in parts
        if address.endswith(f"#{fragment}")
        or (fold(passage.fragment) == fold(fragment) and (fragment or passage.text))
    }
    if len(found) == 1:
        return found.popitem()
    if found:
        listed = [f"{name} ({one_line(each.text, 60)})" for name, each in found.items()]
        problem = f"{Address(path, fragment)} fits {len(found)} passages"
        raise AmbiguousError(f"{problem}; give one, such as:", listed[:_MOST_LISTED])
    if fragment and (parts or not document.doc_type.indivisible):
        raise NotFoundError(f'{path} has no passage "{fragment}"; `recall` gives addresses')
    return path, None
