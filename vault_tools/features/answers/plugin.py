from vault_tools.vault.plugin import Extension, Plugin

PLUGIN = Plugin("answers", settings=(Extension("llm", "vault_tools.llm.settings:LlmSettings"),))
