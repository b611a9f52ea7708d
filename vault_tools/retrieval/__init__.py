"""Questions about a vault: links, the graph, search and link following."""
