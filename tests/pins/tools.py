"""Asks the MCP server for its tools."""

from tests.mcp_server.client import connect
from tests.support import write_files

KEPT = {"name", "title", "description", "annotations", "input_schema", "output_schema"}


def observe(folder):
    root = write_files(folder / "vault", {"Home.md": ""})
    with connect(root) as agent, connect(root, "--read-only") as reader:
        return {
            "order": list(agent.tools),
            "read-only order": list(reader.tools),
            **{
                name: tool.model_dump(mode="json", include=KEPT, exclude_none=True)
                for name, tool in agent.tools.items()
            },
        }
