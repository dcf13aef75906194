"""What an agent needs round it to run offline: a private network, a project and a scripted model."""

import fcntl
import json
import os
import socket
import struct
import subprocess
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

MODEL = "scripted"

Json = dict[str, Any]
Script = Callable[[Json], Iterable[Json]]
"""From a request to the chunks of its reply."""


def leave_the_network() -> None:
    """Starts this program again with nothing to reach but its own loopback."""
    if not os.environ.get("PRILL_LOOPBACK_ONLY"):
        flags = "-n" if os.geteuid() == 0 else "-rn"
        # With processes of its own too, so that no daemon that an agent starts outlives it.
        command = ["unshare", flags, "--pid", "--mount-proc", "--kill-child", sys.executable, "-B", *sys.argv]
        os.execvpe("unshare", command, os.environ | {"PRILL_LOOPBACK_ONLY": "1"})
    with socket.socket() as handle:
        set_interface_flags, is_up = 0x8914, 1
        fcntl.ioctl(handle, set_interface_flags, struct.pack("16sH22x", b"lo", is_up))


def environment(home: Path) -> dict[str, str]:
    terminal = {"TERM": "xterm-256color", "COLORTERM": "truecolor", "LANG": "C.UTF-8"}
    return {"PATH": os.environ["PATH"], "HOME": str(home), "SHELL": "/bin/bash"} | terminal


def make_project(folder: Path, files: dict[str, str]) -> Path:
    folder.mkdir(parents=True)
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    git = ["git", "-c", "gc.auto=0", "-c", "user.name=prill", "-c", "user.email=prill@localhost"]
    for step in (["init", "-qb", "main"], ["add", "."], ["commit", "-qm", "Start"]):
        subprocess.run(git + step, cwd=folder, env=environment(folder.parent), check=True)
    return folder


def delta(**fields: object) -> Json:
    return {"choices": [{"index": 0, "delta": fields}]}


def call(name: str, index: int = 0, **arguments: object) -> Json:
    function = {"name": name, "arguments": json.dumps(arguments)}
    return delta(tool_calls=[{"index": index, "id": f"call_{os.urandom(4).hex()}", "function": function}])


def ending(reason: str, prompt_tokens: int = 1000) -> Json:
    cached = {"cached_tokens": prompt_tokens * 9 // 10}
    usage = {"prompt_tokens": prompt_tokens, "completion_tokens": 120, "prompt_tokens_details": cached}
    return {"choices": [{"index": 0, "delta": {}, "finish_reason": reason}], "usage": usage}


def event(data: str) -> bytes:
    """A server-sent event, as one chunk of an HTTP body."""
    text = f"data: {data}\n\n".encode()
    return b"%x\r\n%b\r\n" % (len(text), text)


@contextmanager
def scripted_model(script: Script) -> Iterator[str]:
    """Serves `script` on the two OpenAI wires, and gives its base URL."""

    class Handler(BaseHTTPRequestHandler):
        # As real servers do, it keeps connections open.
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def handle(self) -> None:
            with suppress(ConnectionError):
                super().handle()

        def do_POST(self) -> None:
            request = json.loads(self.rfile.read(int(self.headers["content-length"])))
            if not self.path.endswith(("/chat/completions", "/responses")):
                return self.send_error(404)
            self.send_response(200)
            self.send_header("content-type", "text/event-stream")
            self.send_header("transfer-encoding", "chunked")
            self.end_headers()
            for chunk in script(request):
                self.wfile.write(event(json.dumps(chunk)))
            self.wfile.write(event("[DONE]") + b"0\r\n\r\n")

        def do_GET(self) -> None:
            if self.path != "/v1/models":
                return self.send_error(404)
            listing = json.dumps({"data": [{"id": MODEL}]}).encode()
            self.send_response(200)
            self.send_header("content-length", str(len(listing)))
            self.end_headers()
            self.wfile.write(listing)

        def log_message(self, *_: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1"
        finally:
            server.shutdown()
