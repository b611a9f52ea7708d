from vault_tools.cli.main import main

main()
