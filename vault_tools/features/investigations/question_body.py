"""What stands under a question's heading: its fields, then its claims."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from vault_tools.documents.statements import ClaimItem, list_items, read_claim
from vault_tools.markdown.elements import Element, Field, label_key, split_fields

OWNER, PERSPECTIVES, STATUS, SEARCHES = "Owner", "Perspectives", "Status", "Searches tried"
PRIMARY_TOOL, FALLBACK_TOOL, CLAIMS = "Primary tool", "Fallback tool", "Claims"

# People may write these as bullets under the field.
LIST_FIELDS = (PERSPECTIVES, SEARCHES)
_LABELS = (OWNER, PERSPECTIVES, PRIMARY_TOOL, FALLBACK_TOOL, STATUS, SEARCHES, CLAIMS)
_KEYS = frozenset(map(label_key, _LABELS))

SHARED_CLAIM = r"!?\[\[[^\[\]#\n]*#\^([A-Za-z0-9-]+)(?:\|[^\[\]\n]*)?\]\]"


class Body(NamedTuple):
    fields: dict[str, str]
    items: list[ClaimItem]


def read_body(elements: Iterable[Element]) -> Body:
    """A bullet with no block id, confidence or source is someone's remark, not a claim."""
    body = Body({}, [])
    for element in elements:
        if isinstance(element, Field):
            body.fields.setdefault(label_key(element.label), element.value)
        for item in list_items([element]):
            fields = [part for part in split_fields(item.text) if isinstance(part, Field)]
            known = [field for field in fields if label_key(field.label) in _KEYS]
            for field in known:
                below = [child.text for child in list_items(item.children)]
                is_list = label_key(field.label) in map(label_key, LIST_FIELDS)
                value = "\n".join((field.value, *below)) if is_list else field.value
                body.fields.setdefault(label_key(field.label), value)
            claim = read_claim(item)
            is_claim = claim.id or claim.details.keys() & {"confidence", "source"}
            if not known and (is_claim or shared_id(claim)):
                body.items.append(claim)
    return body


def shared_id(item: ClaimItem) -> str | None:
    """A claim that serves several questions stands under one, and is embedded under the rest."""
    link = re.fullmatch(SHARED_CLAIM, item.text)
    return link and link[1].lower()
