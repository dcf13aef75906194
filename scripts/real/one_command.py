"""Has prill run one command, by standing in for the model, and prints what the tool returned.

Usage: one_command.py COMMAND PRILL [OPTION...]
"""

import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer


def main(command: str, prill: list[str]) -> int:
    results: list[str] = []

    class Model(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            results.extend(m["content"] for m in request["messages"] if m["role"] == "tool")
            arguments = json.dumps({"command": command, "timeout": 600})
            call = {"index": 0, "id": "1", "function": {"name": "run_command", "arguments": arguments}}
            choice = (
                {"delta": {"content": "Done."}, "finish_reason": "stop"}
                if results
                else {"delta": {"tool_calls": [call]}, "finish_reason": "tool_calls"}
            )
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream")
            self.end_headers()
            self.wfile.write(f"data: {json.dumps({'choices': [choice]})}\n\ndata: [DONE]\n\n".encode())

        def log_message(self, format: str, *args: object) -> None:
            pass

    server = HTTPServer(("127.0.0.1", 0), Model)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    status = subprocess.call(
        [*prill, "--provider", "compatible", "--model", "scripted", "Run it."],
        env={**os.environ, "COMPATIBLE_BASE_URL": f"http://127.0.0.1:{server.server_port}/v1"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
    )
    print(*results)
    return status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], sys.argv[2:]))
