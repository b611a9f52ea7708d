"""An OpenAI-compatible server on loopback that counts and keeps what it is sent.

with ModelServer("Hello") as server:
    run("ask", ..., env=server.environment)
    assert server.calls == 1
"""

import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple


class Reply(NamedTuple):
    text: str | list | None = ""  # the answer; with a status of 400 or more, the error message
    status: int = 200
    finish_reason: str = "stop"
    delay: float = 0  # seconds
    body: bytes | None = None  # sent as it is, in place of a completion
    missing_bytes: int = 0  # the connection closes this far short of the promised length
    trickle: float = 0  # seconds before each byte of the body


class Request(NamedTuple):
    path: str
    headers: dict  # names in lower case
    json: dict

    @property
    def prompt(self):
        return "\n".join(message["content"] for message in self.json["messages"])


class ModelServer:
    """`reply` is text, a `Reply`, or a function from a `Request` to either. It can be changed."""

    def __init__(self, reply="An answer."):
        self.reply = reply
        self.requests = []
        self.stopping = threading.Event()
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.model = self
        self.url = f"http://127.0.0.1:{self._http.server_port}/v1"

    @property
    def calls(self):
        return len(self.requests)

    @property
    def environment(self):
        return {"OPENAI_BASE_URL": self.url, "VAULT_TOOLS_MODEL": "test-model"}

    def use(self, monkeypatch):
        """Point this process, and the commands that it runs, at the server."""
        for name, value in self.environment.items():
            monkeypatch.setenv(name, value)
        return self

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.stopping.set()
        self._http.shutdown()
        self._http.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server.model
        sent = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = Request(self.path, {k.lower(): v for k, v in self.headers.items()}, sent)
        server.requests.append(request)
        reply = server.reply(request) if callable(server.reply) else server.reply
        reply = reply if isinstance(reply, Reply) else Reply(reply)
        server.stopping.wait(reply.delay)
        body = json.dumps(_payload(reply, sent)).encode() if reply.body is None else reply.body
        with suppress(OSError):  # the client may have given up
            self.send_response(reply.status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body) + reply.missing_bytes))
            self.send_header("Retry-After-Ms", "1")
            self.end_headers()
            for piece in (bytes([byte]) for byte in body) if reply.trickle else [body]:
                server.stopping.wait(reply.trickle)
                self.wfile.write(piece)

    def log_message(self, *arguments):
        pass


def _payload(reply, sent):
    if reply.status >= 400:
        return {"error": {"message": reply.text, "type": "error"}}
    message = {"role": "assistant", "content": reply.text}
    return {
        "id": "chatcmpl-1",
        "object": "chat.completion",
        "created": 0,
        "model": sent["model"],
        "choices": [{"index": 0, "message": message, "finish_reason": reply.finish_reason}],
    }
