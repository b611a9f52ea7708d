"""The MCP server: tool definitions over the library. Needs the `mcp` extra."""
