"""Replaces well-known secrets by a marker that names their kind.

Each rule needs an issuer's prefix or label, so a hash or a UUID is never taken for a secret.
"""

import re
from functools import cache

_BASE64, _KEY_LINE = "[A-Za-z0-9+/=]", r"[A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
# As in Perl, what stands before `\K` is kept.
_RULES = {
    # Its lines may be numbered, quoted or escaped, and its end may be cut off.
    "private key": rf"-----BEGIN{_KEY_LINE}(?:(?:{_BASE64}|[\s\\]|(?!)){{12,}}+-----END{_KEY_LINE}"
    rf"|(?:(?!-----).){{0,200}}?{_BASE64}{{32,}}+"
    rf"(?:(?:(?!-----).|(?!)){{0,20000}}+-----END{_KEY_LINE}"
    rf"|(?:(?:\\[rn]|[\W\d]){{1,24}}?{_BASE64}{{16,}}+)*))",
    "Anthropic key": r"sk-ant-[a-z]+\d\d-[\w-]{20,}|sk-ant-[\w-]{32,}",
    "OpenRouter key": r"sk-or-v1-\w{32,}",
    "OpenAI key": r"sk-(?:proj|svcacct|admin|None)-[\w-]{20,}|sk-[A-Za-z0-9]{32,}",
    "GitHub token": r"gh[pousr]_[A-Za-z0-9]{30,}|github_pat_\w{40,}",
    "GitLab token": r"gl(?:pat|dt|rt|ptt)-[\w-]{20,}(?:\.\w\w\.\w{9})?",
    "AWS key": r"A[KS]IA[A-Z0-9]{16}(?!\w)",
    "AWS secret": r"(?i:secret_?access_?key|aws_secret_key|aws_session_token|SessionToken)"
    rf"""[\\"'\s:=]{{1,9}}\K{_BASE64}{{40,}}""",
    "Azure key": rf"(?:AccountKey|SharedAccessKey)=\K{_BASE64}{{40,}}",
    "Google key": r"AIza[\w-]{35,}|GOCSPX-[\w-]{28,}|ya29\.[\w.-]{30,}[\w-]",
    "Slack token": r"x(?:ox[abeprs]|app)-\d[\w-]{15,}",
    "Slack webhook": r"hooks\.slack\.com/(?:services|workflows|triggers)/\K[A-Za-z0-9/]{30,}",
    "Discord webhook": r"discord(?:app)?\.com/api/webhooks/\d+/\K[\w-]{40,}",
    "Stripe key": r"[sr]k_(?:live|test)_[A-Za-z0-9]{16,}|whsec_[A-Za-z0-9]{32,}",
    "Hugging Face token": r"hf_[A-Za-z0-9]{34,}",
    "Groq key": r"gsk_[A-Za-z0-9]{48,}",
    "xAI key": r"xai-[A-Za-z0-9]{60,}",
    "Perplexity key": r"pplx-[A-Za-z0-9]{40,}",
    "npm token": r"npm_[A-Za-z0-9]{36,}",
    "PyPI token": r"pypi-AgE[\w-]{50,}",
    "Docker token": r"dckr_[po]at_[\w-]{27,}",
    "DigitalOcean token": r"do[opr]_v1_[a-f0-9]{64}",
    "SendGrid key": r"SG\.[\w-]{22}\.[\w-]{43}",
    "Shopify token": r"shp(?:at|ca|pa|ss)_[a-fA-F0-9]{32}",
    "Telegram token": r"(?:bot)?\d{8,10}:AA[\w-]{33}",
    "age key": r"AGE-SECRET-KEY-1[A-Z0-9]{58}",
    "JWT": r"eyJ[\w-]{8,9000}+\.eyJ[\w-]{8,}+\.[\w-]{10,}",
    "token": r"""(?i:authorization[\\"']{0,2}: ?[\\"']{0,2}(?:bearer|basic) )\K"""
    r"(?!sk-|gh._|eyJ)(?=[\w.~+/-]*\d)[\w.~+/-]{20,}=*",
    # Not a port, and not a placeholder such as $PASSWORD, {password} or ***.
    "password": r"""://[^\s:/?#"'<>\[\]]{0,200}:\K"""
    r"""(?!\d+[?#,;|)']|\$[A-Z_]+@|\$[{(]|\{|%s@|\*+@)[^\s/\\"<>`]{1,200}"""
    r"(?=@(?!sha\d+:)[\w\[$\{])",
}
_LONGEST = 20_000
_RUN = re.compile(b"\1" * 20 + b"+")
_TOKEN_BYTES = bytes(chr(n).isalnum() or chr(n) in "_-+/=.~" for n in range(128)).ljust(256, b"\0")


@cache
def _secrets() -> re.Pattern[str]:
    """One group for each rule. A secret starts a word, or follows an escape such as `%3D`."""
    rules = (rule.rpartition(r"\K") for rule in _RULES.values())
    either = "|".join(f"{label}({secret})" for label, _, secret in rules)
    start = r"(?:(?<![A-Za-z0-9])|(?=://|-----)|(?<=\\[nrt])|(?<=%[23][0-9A-D])|(?<=\dm))"
    return re.compile(f"{start}(?:{either})", re.ASCII | re.DOTALL)


def redact(text: str) -> tuple[str, int]:
    """The text with a marker for each secret, and their number."""
    # The rules are slow on prose, so they are tried first around what is as long as a token.
    runs = _RUN.finditer(text.encode("ascii", "replace").translate(_TOKEN_BYTES))
    has_token = any(_secrets().search(text, max(r.start() - 50, 0), r.end() + 1) for r in runs)
    if has_token or "PRIVATE KEY" in text or ("@" in text and "://" in text):
        return _secrets().subn(_marker, text)
    return text, 0


def _marker(found: re.Match[str]) -> str:
    rule = found.lastindex or 1
    return f"{found.string[found.start() : found.start(rule)]}[redacted {[*_RULES][rule - 1]}]"


def start_of(text: str, length: int) -> str:
    """The first `length` characters, or more where a cut would leave a secret unrecognisable."""
    near = _secrets().finditer(text, max(length - _LONGEST, 0), length + _LONGEST)
    ends = (found.end() + 2 for found in near if found.start() < length <= found.end() + 1)
    return text[: next(ends, length)]
