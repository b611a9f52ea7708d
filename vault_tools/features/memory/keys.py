"""Short keys for texts, threads, exchanges and copies of the vault. It loads no parser."""

import base64
import hashlib
import platform
import re
import secrets
from pathlib import Path

_THREAD_KEY = re.compile(r"~[0-9a-v]{12}")


def short_key(text: str, length: int) -> str:
    digest = hashlib.sha256(text.encode(errors="surrogatepass")).digest()
    return base64.b32hexencode(digest[:10]).decode()[:length].lower()


def new_key(length: int) -> str:
    """Random, so that two machines do not make the same. No word starts as it does."""
    letter, digit = chr(ord("g") + secrets.randbelow(20)), secrets.randbelow(10)
    return f"{letter}{digit}{short_key(secrets.token_hex(), length - 2)}"


def thread_key(name: str) -> str:
    """Stands for a thread where its name, which is text, must not."""
    return name if _THREAD_KEY.fullmatch(name) else f"~{short_key(name, 12)}"


def copy_id(root: Path) -> str:
    """Tells this copy of a vault from others. No file can, since sync services copy those too."""
    return "c" + short_key(f"{platform.node()} {root} {root.stat().st_ino}", 7)
