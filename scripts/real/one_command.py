"""Has prill run one command, by standing in for the model, and prints what the tool returned.

Usage: one_command.py COMMAND PRILL [OPTION...]
"""

import json
import os
import subprocess
import sys
import threading
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, HTTPServer
from typing import Any

Message = dict[str, Any]
Call = tuple[str, dict[str, Any]]


def converse(next_call: Callable[[list[Message]], Call | None], prill: list[str]) -> int:
    """Runs one turn, in which the model makes calls until `next_call` has none. Returns the exit code."""

    class Model(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            messages = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["messages"]
            choice: dict[str, Any] = {"delta": {"content": "Done."}, "finish_reason": "stop"}
            if wanted := next_call(messages):
                function = {"name": wanted[0], "arguments": json.dumps(wanted[1])}
                call = {"index": 0, "id": str(len(messages)), "function": function}
                choice = {"delta": {"tool_calls": [call]}, "finish_reason": "tool_calls"}
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream")
            self.end_headers()
            self.wfile.write(f"data: {json.dumps({'choices': [choice]})}\n\ndata: [DONE]\n\n".encode())

        def log_message(self, format: str, *args: object) -> None:
            pass

    server = HTTPServer(("127.0.0.1", 0), Model)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return subprocess.call(
        [*prill, "--provider", "compatible", "--model", "scripted", "Run it."],
        env={**os.environ, "COMPATIBLE_BASE_URL": f"http://127.0.0.1:{server.server_port}/v1"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
    )


def main(command: str, prill: list[str]) -> int:
    results: list[str] = []

    def next_call(messages: list[Message]) -> Call | None:
        results.extend(m["content"] for m in messages if m["role"] == "tool")
        return None if results else ("run_command", {"command": command, "timeout": 600})

    status = converse(next_call, prill)
    print(*results)
    return status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], sys.argv[2:]))
