"""What a step's prompt is put to: the caller's function, the endpoint, or nothing."""

from collections.abc import Callable

from vault_tools.core.errors import VaultError
from vault_tools.features.prompts.directives import PASS_THROUGH
from vault_tools.features.prompts.plan import StepPlan
from vault_tools.vault.vault import Vault

# Takes chat messages and the model's name, if there is one. Raises if the answer is cut off.
Complete = Callable[[list[dict[str, str]], str | None], str]


class Backend:
    def __init__(self, vault: Vault, complete: Complete | None, model: str | None) -> None:
        self._vault = vault
        self._complete = complete
        self._model = model

    def kind_for(self, model: str | None) -> str:
        """For the cache, so that a stub's output is never served to a real run."""
        if model == PASS_THROUGH:
            return PASS_THROUGH
        return "endpoint" if self._complete is None else "function"

    def model_of(self, path: str, plan: StepPlan) -> str | None:
        if named := plan.model or self._model:
            return named
        from vault_tools.llm.endpoint import MODEL_VARIABLE, configured_model

        configured = configured_model(self._vault.settings)
        if configured is None and self._complete is None:
            raise VaultError(
                f'{path}:{plan.line}: the step "{plan.id}" needs a model, and none is configured; '
                f"set {MODEL_VARIABLE}, or give the step @model NAME or @model none"
            )
        return configured

    def output(self, prompt: str, model: str | None) -> str:
        output = prompt if model == PASS_THROUGH else self._ask(prompt, model)
        # A lone surrogate could be neither stored nor printed.
        return output.encode(errors="replace").decode()

    def _ask(self, prompt: str, model: str | None) -> str:
        messages = [{"role": "user", "content": prompt}]
        if self._complete is None:
            from vault_tools.llm.endpoint import Endpoint

            return Endpoint.from_settings(self._vault.settings, model).complete(messages)
        try:
            answer: object = self._complete(messages, model)
        except VaultError:
            raise
        except Exception as error:
            raise VaultError(f"complete(messages, model) raised {error!r}") from error
        if not isinstance(answer, str) or not answer.strip():
            raise VaultError(f"complete(messages, model) gave an empty answer: {answer!r:.60}")
        return answer
