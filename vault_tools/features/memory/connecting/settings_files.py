"""Adds to and removes from a client's JSON or TOML settings, and leaves every other byte."""

import json
import re
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any

import tomlkit

from vault_tools.markdown.splices import newline_of, with_newlines

Keys = tuple[str | int, ...]

_STRING_OR_COMMENT = re.compile(r'("(?:[^"\\]|\\.)*")|//[^\r\n]*|/\*(?s:.*?)\*/|\A\ufeff')
_TOKEN = re.compile(r"[^\s,:]")


class JsonFile:
    """JSON, with or without comments. Python's decoder says where each value starts and ends."""

    EMPTY = "{}\n"

    def __init__(self, path: Path) -> None:
        text = path.read_bytes().decode() if path.exists() else ""
        self.path, self.old = path, text if text.strip() else self.EMPTY
        self.text, self.is_unwanted = self.old, False

    def _bare(self) -> str:
        return _STRING_OR_COMMENT.sub(lambda m: m[1] or re.sub(".", " ", m[0]), self.text)

    def _data(self) -> Any:
        return json.loads(self._bare())

    def get(self, keys: Keys, kind: type = object) -> Any:
        """The value under these keys, or None. One of another kind raises `ValueError`."""
        if not keys:
            value = self._data()
        elif isinstance(keys[-1], int):
            value = self.get(keys[:-1], list)[keys[-1]]
        elif (value := (self.get(keys[:-1], dict) or {}).get(keys[-1], ...)) is ...:
            return None
        if not isinstance(value, kind):
            raise ValueError(f"{'.'.join(map(str, keys)) or 'it'} is not a {kind.__name__}")
        return value

    def items(self, keys: Keys) -> list[Keys]:
        """The keys of each item of a list."""
        return [(*keys, at) for at in range(len(self.get(keys, list) or ()))]

    def _members(self, bare: str, keys: Keys) -> tuple[int, dict[Any, tuple[int, int, int]], int]:
        """Where a container opens, each member starts, has its value and ends, and it closes."""
        opening = self._members(bare, keys[:-1])[1][keys[-1]][1] if keys else bare.index("{")
        decode, end, members = json.JSONDecoder().raw_decode, opening + 1, dict[Any, Any]()
        while bare[start := next(_TOKEN.finditer(bare, end)).start()] not in "]}":
            key, end = decode(bare, start) if bare[opening] == "{" else (len(members), start)
            end = decode(bare, value := next(_TOKEN.finditer(bare, end)).start())[1]
            members[key] = start, value, end
        return opening, members, start

    def add(self, keys: Keys, value: Any) -> None:
        """Add a new member, with the containers that it needs. A number appends to a list."""
        while self.get(keys[:-1]) is None:
            keys, value = keys[:-1], {keys[-1]: value} if isinstance(keys[-1], str) else [value]
        text, (opening, members, closing) = self.text, self._members(self._bare(), keys[:-1])
        last = max((end for _, _, end in members.values()), default=opening + 1)
        unit = (re.findall(r'(?m)^[ \t]+(?=")', text) or ["  "])[0]
        added = f'\n"{keys[-1]}": ' if isinstance(keys[-1], str) else "\n"
        added += json.dumps(value, indent=unit, ensure_ascii=False)
        added = added.replace("\n", "\n" + unit * len(keys))
        added += "\n" + unit * (len(keys) - 1) if closing == opening + 1 else ""
        at = len(text[:closing].rstrip())  # after any comment on the last member
        head = text[:last] + "," * bool(members) + text[last:at]
        self.text = head + with_newlines(added, newline_of(text)) + text[at:]

    def remove(self, keys: Keys) -> None:
        """Take out a member and its comma."""
        text, bare = self.text, self._bare()
        opening, members, closing = self._members(bare, keys[:-1])
        start, _, end = members[keys[-1]]
        head, tail = text[:start].rstrip(), text[end:]
        if bare[len(head) - 1] == " " and bare[end:].partition("\n")[0].strip(", \r"):
            head = text[:start]  # What follows must not join the line of a comment.
        if (comma := bare.find(",", end, closing)) >= 0:
            tail = text[end:comma] + text[comma + 1 :]
        elif (comma := bare.rfind(",", opening, start)) >= 0:
            head = head[:comma] + head[comma + 1 :]
        elif len(head) == opening + 1 and not text[end:closing].strip():
            tail = text[closing:]
        self.text = head + tail


class TomlFile(JsonFile):
    """TOML, with the same methods."""

    EMPTY = ""

    def _data(self) -> Any:
        return tomlkit.parse(self.text).unwrap()

    def add(self, keys: Keys, value: Any) -> None:
        document: Any = tomlkit.parse(self.text)
        if isinstance(value, dict) and not re.search(rf"(?m)^\s*{keys[0]}\s*=", self.text):
            # At the end, a new table comes between no comment and what that is about.
            table = "\n" * bool(self.text) + tomlkit.dumps({str(keys[0]): {keys[1]: value}})
            self.text += with_newlines(table, newline_of(self.text))
        else:
            reduce(getitem, keys[:-1], document)[keys[-1]] = value
            self.text = document.as_string()

    def remove(self, keys: Keys) -> None:
        # tomlkit would delete the comments above the next table along with this one.
        for key in self.get(keys) if isinstance(self.get(keys), dict) else ():
            self.remove((*keys, key))
        header = re.escape(".".join(map(str, keys)))
        self.text = re.sub(rf"(?m)(?:^\r?\n|\r?\n(?=.*\n\Z))?^\[{header}\]\r?\n", "", self.text)
        if self.get(keys) is not None:
            document: Any = tomlkit.parse(self.text)
            del reduce(getitem, keys[:-1], document)[keys[-1]]
            self.text = document.as_string()
