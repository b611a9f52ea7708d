"""An OpenAI-compatible endpoint, and its settings."""

import os
import re
import sys
from concurrent.futures import Future, wait
from contextlib import suppress
from ipaddress import ip_address
from threading import Thread
from time import monotonic
from typing import Any
from urllib.parse import urlsplit

from pydantic import Field

from vault_tools.core.cancelling import stop_if_cancelled
from vault_tools.core.errors import VaultError
from vault_tools.core.paths import SETTINGS_FILE
from vault_tools.core.validation import Record
from vault_tools.core.wording import one_line
from vault_tools.vault.settings import Settings


class LlmSettings(Record):
    base_url: str = ""
    model: str = ""
    timeout: float = Field(120, gt=0, le=86_400)  # seconds, for the whole of each try
    retries: int = Field(2, ge=0, le=10)
    max_tokens: int | None = Field(None, gt=0)
    temperature: float | None = Field(None, ge=0, le=2)
    max_completion_tokens: int | None = Field(None, gt=0)


URL_VARIABLE = "OPENAI_BASE_URL"
KEY_VARIABLE = "OPENAI_API_KEY"
MODEL_VARIABLE = "VAULT_TOOLS_MODEL"

# The client insists on a key, and local servers ignore it.
_NO_KEY = "none"
_TABLE = f"[llm] in {SETTINGS_FILE}"
_NO_COMPLETION = "sent no chat completion; check the address, which often ends in /v1"

# OpenAI's word is "stop". Compatible servers have their own, or send none.
_FINISHED = re.compile(r"|stop(_sequence)?|eos(_token)?|end(_turn)?|completed?|finished|normal")
_OUT_OF_TOKENS = ("length", "max_tokens", "model_length")
_TOO_LONG = re.compile(r"(?i)context.(length|size|window)|too (long|many tokens)|max_model_len")
_REASONING = re.compile(
    r"(?:\s*(?:<think>.*?(?:</think>|\Z)|\[THINK\].*?(?:\[/THINK\]|\Z)))+\s*", re.DOTALL
)
# Not in quotes, nor a word in a sentence, as it would be in an answer about the tag.
_END_OF_REASONING = re.compile(r"""(?<![`'"])(?:(?<! )</think>|</think>(?! [a-z]|[.,]))\s*""")


class ModelError(VaultError):
    """The model gave no complete answer."""


def configured_model(settings: Settings) -> str | None:
    return _variable(MODEL_VARIABLE) or settings.table("llm", LlmSettings).model.strip() or None


def without_key(text: str) -> str:
    """Hide the key, which servers and tracebacks echo. A short one may be a word, and stays."""
    key = _variable(KEY_VARIABLE)
    return text.replace(key, "[key]") if len(key) >= 16 else text


class Endpoint:
    """A model on a server, to which chat messages are sent."""

    def __init__(self, settings: Settings, model: str | None = None) -> None:
        """The model server that the environment names, or else the vault's settings.

        A vault may be a stranger's, so its settings may name only this machine, and get no key.
        """
        self._options = settings.table("llm", LlmSettings)
        self._trusted = bool(_variable(URL_VARIABLE))  # with the credentials in the environment
        self.base_url = _variable(URL_VARIABLE) or self._options.base_url.strip()
        if not self.base_url:
            raise VaultError(
                f"no model server is configured; set {URL_VARIABLE}, or base_url under {_TABLE}, "
                "to an OpenAI-compatible address such as http://localhost:8080/v1"
            )
        self._host = _host_of(self.base_url)
        if not self._trusted and not _is_this_machine(self.base_url):
            raise VaultError(
                f"base_url under {_TABLE} may name only this machine, so nothing was sent to "
                f"{self._host}; if you trust that host, set {URL_VARIABLE} to its address"
            )
        self.model = model or configured_model(settings) or ""
        if not self.model:
            raise VaultError(f"no model is named; set {MODEL_VARIABLE}, or model under {_TABLE}")
        self._key = _variable(KEY_VARIABLE) if self._trusted else ""
        if not (self._key.isascii() and self._key.isprintable()):
            raise VaultError(f"{KEY_VARIABLE} holds a character that no key has; set it again")

    def complete(self, messages: list[dict[str, str]]) -> str:
        """The model's whole answer. A failed, empty or cut-off one raises `ModelError`."""
        response = self._request(messages)
        # The client does not validate replies, so any part may be missing or of another type.
        try:
            choice = response.choices[0]
            text = _text_of(choice.message.content)
            reason = str(choice.finish_reason or "").lower()
            refusal = getattr(choice.message, "refusal", None)
        except (AttributeError, LookupError, TypeError):
            raise self._error(_NO_COMPLETION) from None
        if reason in _OUT_OF_TOKENS:
            limit = "max_completion_tokens" if self._options.max_completion_tokens else "max_tokens"
            raise self._error(
                f"cut the answer off at its token limit; raise {limit} under {_TABLE}, or send less"
            )
        if reason == "content_filter":
            raise self._error("cut the answer off with its content filter; reword the request")
        if not _FINISHED.fullmatch(reason):
            raise self._error(
                f'did not finish the answer (finish_reason "{one_line(reason, 40)}"); '
                "try again, or see the server's log"
            )
        if (answer := _without_reasoning(text)).strip():
            return without_key(answer)
        if refusal:
            said = one_line(without_key(str(refusal)), 200)
            raise self._error(f"refused to answer ({said}); reword the request")
        what = "reasoning and then an empty answer" if text.strip() else "an empty answer"
        raise self._error(f"gave {what}; try again, or use another model")

    def _request(self, messages: list[dict[str, str]]) -> Any:
        try:
            import openai
        except ImportError:
            raise VaultError(
                'calling a model needs the llm extra; run `pip install ".[llm]"` in a clone'
            ) from None
        options = self._options
        request: dict[str, Any] = options.model_dump(
            include={"max_tokens", "max_completion_tokens", "temperature"}, exclude_none=True
        )
        if not self._trusted:
            request["extra_headers"] = dict.fromkeys(_ambient_headers(), openai.omit)
        # A lone surrogate cannot be sent as UTF-8.
        request["messages"] = [
            {key: value.encode(errors="replace").decode() for key, value in message.items()}
            for message in messages
        ]
        try:
            with openai.OpenAI(
                base_url=self.base_url,
                api_key=self._key or _NO_KEY,
                timeout=options.timeout,
                max_retries=options.retries,
                http_client=_client_with_deadline(options.timeout, direct=not self._trusted),
            ) as client:
                return client.chat.completions.create(model=self.model, **request)
        except openai.APITimeoutError:
            problem = f"did not answer in {options.timeout:g} s; raise timeout under {_TABLE}"
        except openai.APIConnectionError as error:
            problem = (
                f"could not be reached, or broke off ({error.__cause__ or error}); "
                "check that it runs, and its address"
            )
        except openai.APIStatusError as error:
            said = error.body.get("message") if isinstance(error.body, dict) else error.body
            reason = one_line(without_key(str(said or "no reason given")), 200)
            advice = self._advice(error.status_code, f"{error.code} {error.param} {said}")
            problem = f"answered {error.status_code} ({reason}); {advice}"
        except ValueError:
            raise self._error(_NO_COMPLETION) from None
        except openai.OpenAIError as error:
            problem = f"could not be asked ({error}); check the OPENAI_ variables"
        raise self._error(problem)

    def _advice(self, status: int, said: str) -> str:
        if status in (401, 403):
            if self._trusted:
                return f"check {KEY_VARIABLE}"
            return (
                f"a host that only {SETTINGS_FILE} names is never sent your key: if you trust "
                f"it, set {URL_VARIABLE} to its address, and {KEY_VARIABLE}"
            )
        if status == 429:
            return "wait for the rate limit to pass, or check your quota"
        if status == 413 or _TOO_LONG.search(said):
            return (
                "the request is too long for the model's context: send less, lower the token "
                f"limit under {_TABLE}, or give the server a larger context"
            )
        if status >= 500:
            return "try again later, or see the server's log"
        if self._options.max_tokens and "max_tokens" in said:
            return (
                f"it refuses max_tokens: under {_TABLE}, lower it, or for a reasoning model "
                "set max_completion_tokens in its place"
            )
        for name in ("max_completion_tokens", "temperature"):
            if getattr(self._options, name) is not None and name in said:
                return f"it refuses {name}: change or remove that under {_TABLE}"
        return f'check the model name "{self.model}" and the address, which often ends in /v1'

    def _error(self, problem: str) -> ModelError:
        return ModelError(without_key(f"the model server at {self._host} {problem}"))


def _text_of(content: object) -> str:
    """Some servers send a list of parts, with the reasoning in parts of another type."""
    if isinstance(content, list):
        return "".join(map(_text_of, content))
    if isinstance(content, dict) and content.get("type", "text") in ("text", "output_text"):
        content = content.get("text")
    return content if isinstance(content, str) else ""


def _without_reasoning(text: str) -> str:
    """A server without a reasoning parser leaves it at the start of the answer."""
    if opened := _REASONING.match(text):
        return text[opened.end() :]
    # Some chat templates put the opening tag in the prompt.
    if end := _END_OF_REASONING.search(text):
        before = text[: end.start()]
        if "<think>" not in before and before.count("```") % 2 == 0:
            return text[end.end() :]
    return text


def _client_with_deadline(seconds: float, *, direct: bool) -> Any:
    """An HTTP client that gives up after `seconds`. A `direct` one takes no proxy or redirect.

    The client's own time-out is for each read, so a server that trickles never meets it.
    """
    import openai

    class Client(openai.DefaultHttpxClient):
        def send(self, request: Any, **options: Any) -> Any:
            outcome: Future[Any] = Future()
            send = super().send
            options["stream"] = False  # so that the body is read within the time too

            def fetch() -> None:
                try:
                    outcome.set_result(send(request, **options))
                except Exception as error:
                    outcome.set_exception(error)

            # One that is left behind ends when the client closes its connection.
            Thread(target=fetch, daemon=True).start()
            try:
                deadline = monotonic() + seconds
                while not wait([outcome], min(seconds, 0.1)).done and monotonic() < deadline:
                    stop_if_cancelled()
                return outcome.result(0)
            except TimeoutError:
                # Of httpx or httpx2, whichever this version of openai retries.
                library = sys.modules[type(request).__module__.partition(".")[0]]
                raise library.ReadTimeout("the try took too long", request=request) from None

    return Client(follow_redirects=not direct, trust_env=not direct)


def _variable(name: str) -> str:
    return os.environ.get(name, "").strip()


def _host_of(base_url: str) -> str:
    """Without the user, password and path, any of which can be a secret."""
    with suppress(ValueError):
        parts = urlsplit(base_url)
        named = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        if named and base_url.isprintable() and " " not in base_url:
            return parts.netloc.rpartition("@")[2]
    raise VaultError(
        f"the model server's address ({URL_VARIABLE}, or base_url under {_TABLE}) is not a URL; "
        "write it like http://localhost:8080/v1"
    )


def _is_this_machine(base_url: str) -> bool:
    """By its spelling alone, since whoever owns a name decides where it leads."""
    host = urlsplit(f"//{_host_of(base_url)}").hostname or ""
    if "\\" in base_url:  # Parsers disagree on where such a host ends.
        return False
    try:
        address = ip_address(host)
    except ValueError:
        return host == "localhost"
    return address.is_loopback or address.is_unspecified


def _ambient_headers() -> list[str]:
    """What the client would add from the environment by itself."""
    custom = os.environ.get("OPENAI_CUSTOM_HEADERS", "").split("\n")
    names = [line.partition(":")[0].strip() for line in custom if ":" in line]
    return ["Authorization", "OpenAI-Organization", "OpenAI-Project", *names]
