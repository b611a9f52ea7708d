"""The SDK's real client, over stdio to the installed command, for tests that are not async."""

import json
import os
from contextlib import contextmanager

from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters

from tests.support import COMMAND


class Agent:
    def __init__(self, portal, client):
        self._portal, self._client = portal, client
        self.tools = {tool.name: tool for tool in portal.call(client.list_tools).tools}

    def result(self, tool, /, **arguments):
        return self._portal.call(self._client.call_tool, tool, arguments)

    def start(self, tool, /, **arguments):
        """A future, whose `cancel` sends the protocol's cancellation."""
        return self._portal.start_task_soon(self._client.call_tool, tool, arguments)

    def __call__(self, tool, /, **arguments):
        result = self.result(tool, **arguments)
        assert not result.is_error, result.content
        assert json.loads(result.content[0].text) == result.structured_content
        return result.structured_content

    def error(self, tool, /, **arguments):
        result = self.result(tool, **arguments)
        assert result.is_error, result.content
        return result.content[0].text


@contextmanager
def connect(root, *options, mode="auto", env=None):
    kept = ("PATH", "SYSTEMROOT", "PYTHONPATH")
    environment = {name: os.environ[name] for name in kept if name in os.environ}
    server = StdioServerParameters(
        command=COMMAND,
        args=["mcp", "--vault", str(root), *options],
        env={**environment, **(env or {}), "VAULT_TOOLS_CACHE": str(root.parent / "cache")},
    )
    client = Client(server, mode=mode, read_timeout_seconds=600)
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(client):
        yield Agent(portal, client)
