from vault_tools.vault.plugin import Plugin

PLUGIN = Plugin("answers")
