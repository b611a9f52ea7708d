"""An OpenAI-compatible endpoint, and its settings."""

import os
from typing import Any, Self
from urllib.parse import urlsplit

from pydantic import Field

from vault_tools.core.errors import VaultError
from vault_tools.core.paths import SETTINGS_FILE
from vault_tools.core.validation import Record
from vault_tools.core.wording import one_line
from vault_tools.vault.settings import Settings


class LlmSettings(Record):
    base_url: str = ""
    model: str = ""
    timeout: float = Field(120, gt=0, le=86_400)  # seconds, for each try
    retries: int = Field(2, ge=0, le=10)
    max_tokens: int | None = Field(None, gt=0)
    temperature: float | None = Field(None, ge=0, le=2)


URL_VARIABLE = "OPENAI_BASE_URL"
KEY_VARIABLE = "OPENAI_API_KEY"
MODEL_VARIABLE = "VAULT_TOOLS_MODEL"

# The client insists on a key, and local servers ignore it.
_NO_KEY = "none"
_TABLE = f"[llm] in {SETTINGS_FILE}"


class ModelError(VaultError):
    """The model gave no complete answer."""


def configured_model(settings: Settings) -> str | None:
    return _variable(MODEL_VARIABLE) or settings.table("llm", LlmSettings).model.strip() or None


def without_key(text: str) -> str:
    """Servers and tracebacks echo keys. A short one is a placeholder, and may be a common word."""
    key = _variable(KEY_VARIABLE)
    return text.replace(key, "[key]") if len(key) >= 16 else text


class Endpoint:
    def __init__(self, base_url: str, model: str, options: LlmSettings, *, trusted: bool) -> None:
        """Only a `trusted` host is sent the credentials in the environment."""
        self.base_url = base_url
        self.model = model
        self._host = _host_of(base_url)
        self._options = options
        self._trusted = trusted
        self._key = _variable(KEY_VARIABLE) if trusted else ""
        if not (self._key.isascii() and self._key.isprintable()):
            raise VaultError(f"{KEY_VARIABLE} holds a character that no key has; set it again")

    @classmethod
    def from_settings(cls, settings: Settings, model: str | None = None) -> Self:
        """The environment wins. A vault may be a stranger's, so its own host gets no key."""
        options = settings.table("llm", LlmSettings)
        own_url = _variable(URL_VARIABLE)
        base_url = own_url or options.base_url.strip()
        if not base_url:
            raise VaultError(
                f"no model server is configured; set {URL_VARIABLE}, or base_url under {_TABLE}, "
                "to an OpenAI-compatible address such as http://localhost:8080/v1"
            )
        model = model or configured_model(settings)
        if not model:
            raise VaultError(f"no model is named; set {MODEL_VARIABLE}, or model under {_TABLE}")
        return cls(base_url, model, options, trusted=bool(own_url))

    def complete(self, messages: list[dict[str, str]]) -> str:
        """The model's whole answer. A failed, empty or cut-off one raises `ModelError`."""
        response = self._request(messages)
        # The client does not validate replies, so any part may be missing or of another type.
        try:
            choice = response.choices[0]
            text, reason = choice.message.content, choice.finish_reason
        except (AttributeError, LookupError, TypeError):
            raise self._not_a_completion() from None
        if reason == "length":
            raise self._error(
                f"cut the answer off at its token limit; raise max_tokens under {_TABLE}, "
                "or send less"
            )
        if reason == "content_filter":
            raise self._error("cut the answer off with its content filter; reword the request")
        if not isinstance(text, str) or not text.strip():
            raise self._error("gave an empty answer; try again, or use another model")
        return without_key(text)

    def _request(self, messages: list[dict[str, str]]) -> Any:
        try:
            import openai
        except ImportError:
            raise VaultError(
                'calling a model needs the llm extra; run `pip install ".[llm]"` in a clone'
            ) from None
        options = self._options
        request: dict[str, Any] = options.model_dump(
            include={"max_tokens", "temperature"}, exclude_none=True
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
            problem = f"answered {error.status_code} ({reason}); {self._advice(error.status_code)}"
        except ValueError:
            raise self._not_a_completion() from None
        except openai.OpenAIError as error:
            problem = f"could not be asked ({error}); check the OPENAI_ variables"
        raise self._error(problem)

    def _advice(self, status: int) -> str:
        if status in (401, 403):
            if self._trusted:
                return f"check {KEY_VARIABLE}"
            return (
                f"a host that only {SETTINGS_FILE} names is never sent your key: if you trust "
                f"it, set {URL_VARIABLE} to its address, and {KEY_VARIABLE}"
            )
        if status == 429:
            return "wait for the rate limit to pass, or check your quota"
        if status >= 500:
            return "try again later, or see the server's log"
        return f'check the model name "{self.model}" and the address, which often ends in /v1'

    def _not_a_completion(self) -> ModelError:
        return self._error("sent no chat completion; check the address, which often ends in /v1")

    def _error(self, problem: str) -> ModelError:
        return ModelError(without_key(f"the model server at {self._host} {problem}"))


def _variable(name: str) -> str:
    return os.environ.get(name, "").strip()


def _host_of(base_url: str) -> str:
    """Without the user, password and path, any of which can be a secret."""
    try:
        parts = urlsplit(base_url)
        named = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        if named and base_url.isprintable() and " " not in base_url:
            return parts.netloc.rpartition("@")[2]
    except ValueError:
        pass
    raise VaultError(
        f"the model server's address ({URL_VARIABLE}, or base_url under {_TABLE}) is not a URL; "
        "write it like http://localhost:8080/v1"
    )


def _ambient_headers() -> list[str]:
    """What the client would add from the environment by itself."""
    custom = os.environ.get("OPENAI_CUSTOM_HEADERS", "").split("\n")
    names = [line.partition(":")[0].strip() for line in custom if ":" in line]
    return ["Authorization", "OpenAI-Organization", "OpenAI-Project", *names]
