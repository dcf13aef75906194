"""What the fleet's checks are played with: a Temporal server, workers, tasks and a scripted model.

All of it runs in a network namespace of its own, so the ports are fixed.
"""

import atexit
import base64
import json
import os
import socket
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

HERE = Path.cwd()
MODEL_PORT = 7000
TEMPORAL_PORT = 7233
# It is in `sandbox.expose`, so only the worker's own hiding protects what is here.
EXPOSED = HERE / "exposed"
SHARED = EXPOSED / "shared"
SOLUTION = "# the-reference-solution"
Json = dict[str, Any]


def expect(what: str, actual: object, expected: object) -> None:
    if actual != expected:
        sys.exit(f"{what}: got {actual!r}, expected {expected!r}.")


def wait_for(what: str, holds: Callable[[], object], seconds: float = 240) -> None:
    deadline = time.monotonic() + seconds
    while not holds():
        if time.monotonic() > deadline:
            sys.exit(f"Gave up waiting for {what}.")
        time.sleep(0.1)


class Process(subprocess.Popen[bytes]):
    """Its output goes to NAME.log, and it ends with this script."""

    def __init__(self, name: str, words: list[str], variables: dict[str, str] | None = None) -> None:
        self.log = HERE / f"{name}.log"
        env = {"HOME": str(HERE / "home"), "PATH": "/usr/bin:/bin", **(variables or {})}
        with self.log.open("w") as log:
            super().__init__(words, env=env, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        atexit.register(self.end)

    def end(self) -> None:
        self.kill()
        self.wait()

    def says(self, text: str) -> None:
        wait_for(f"{self.log.name} to say {text!r}", lambda: self.poll() or text in self.log.read_text())
        expect(f"whether {self.log.name} says {text!r}", text in self.log.read_text(), True)

    def ends(self, code: int, saying: str = "", seconds: float = 240) -> None:
        expect(f"the exit code in {self.log.name}", self.wait(seconds), code)
        expect(f"whether {self.log.name} says {saying!r}", saying in self.log.read_text(), True)


def is_open(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def temporal(*words: str) -> Any:
    return json.loads(subprocess.check_output([os.environ["TEMPORAL"], *words, "--output", "json"]))


def start_temporal(*more: str) -> Process:
    words = [os.environ["TEMPORAL"], "server", "start-dev", "--headless", "--ip", "127.0.0.1", *more]
    server = Process("temporal", words)
    server.says(str(TEMPORAL_PORT))
    return server


def histories() -> list[list[Json]]:
    """Of every run of every workflow, the oldest first. The server's list may lag behind."""
    wait_for("the workflows to close", lambda: all("closeTime" in it for it in temporal("workflow", "list")))
    runs = sorted(temporal("workflow", "list"), key=lambda it: it["startTime"])
    named = (("-w", it["execution"]["workflowId"], "-r", it["execution"]["runId"]) for it in runs)
    return [temporal("workflow", "show", *name)["events"] for name in named]


def of_kind(history: list[Json], kind: str) -> list[Json]:
    return [event[key] for event in history if (key := f"{kind}EventAttributes") in event]


def payloads(value: object) -> Iterator[bytes]:
    if isinstance(value, dict) and "metadata" in value:
        yield base64.b64decode(value.get("data", ""))
    elif isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from payloads(part)


def key_of(name: str) -> str:
    return f"sk-{name}-5d1c8e2a9b7f4036"


def prill(name: str, *words: str, **variables: str) -> Process:
    """Each name is a machine, with its own home and its own key."""
    own = {
        "PRILL_HOME": str(EXPOSED / name),
        "PRILL_ARTIFACTS": str(SHARED),
        "OPENAI_API_KEY": key_of(name),
        "OPENAI_BASE_URL": f"http://127.0.0.1:{MODEL_PORT}/v1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    settings = ["--set", "discovery.ports=[]", "--set", f"sandbox.expose={json.dumps([str(EXPOSED)])}"]
    common = [os.environ["PRILL_BIN"], *settings, "bench", "--output-dir", "results"]
    return Process(name, [*common, *words], own | variables)


def worker(name: str, *words: str, concurrency: int = 1, **variables: str) -> Process:
    started = prill(name, "worker", "-j", str(concurrency), *words, **variables)
    started.says("Taking trials")
    return started


def submit(*words: str, **variables: str) -> Process:
    return prill(
        "submitter", "trial", "--engine", "temporal", "--tasks", "tasks", "--yes", *words, **variables
    )


def write_tasks(count: int) -> None:
    EXPOSED.mkdir()
    for number in range(count):
        files = {
            "instruction.md": f"Write {number} to the file answer.\n",
            "task.toml": "",
            "environment/README": "Nothing is here yet.\n",
            "solution/solve.sh": f"#!/bin/sh\n{SOLUTION}\necho 42 >/app/answer\n",
            "tests/test.sh": "#!/bin/sh\nif [ -s /app/answer ]; then echo 1; else echo 0; fi"
            " >/logs/verifier/reward.txt\n",
        }
        for name, text in files.items():
            path = HERE / "tasks" / f"task-{number}" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
            path.chmod(0o755 if name.endswith(".sh") else 0o644)


def results() -> list[Json]:
    return [json.loads(path.read_text()) for path in HERE.glob("results/trials/*/result.json")]


def outcomes() -> list[str]:
    return sorted(result["outcome"] for result in results())


class Model(ThreadingHTTPServer):
    """Has each conversation run `command` once. `admit` is given the key, may block, and returns a status."""

    def __init__(self, command: str, admit: Callable[[str], int] = lambda _: 200) -> None:
        super().__init__(("127.0.0.1", MODEL_PORT), Handler)
        self.command, self.admit = command, admit
        self.keys: list[str] = []
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def handle_error(self, request: object, client_address: object) -> None:
        """Workers are killed in mid-request."""
        if not isinstance(sys.exception(), ConnectionError):
            traceback.print_exc()


class Handler(BaseHTTPRequestHandler):
    server: Model

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        key = self.headers["Authorization"].removeprefix("Bearer ")
        self.server.keys.append(key)
        status = self.server.admit(key)
        function = {"name": "run_command", "arguments": json.dumps({"command": self.server.command})}
        call = {"tool_calls": [{"index": 0, "id": "1", "function": function}]}
        has_run = any(message["role"] == "tool" for message in request["messages"])
        choice = {"delta": {"content": "Done."} if has_run else call, "finish_reason": "stop"}
        chunk = json.dumps({"choices": [choice], "usage": {"prompt_tokens": 500_000, "completion_tokens": 1}})
        self.send_response(status)
        self.send_header("Content-Type", "text/event-stream" if status == 200 else "application/json")
        self.end_headers()
        refusal = json.dumps({"error": {"message": f"Incorrect API key provided: {key}"}})
        self.wfile.write((f"data: {chunk}\n\ndata: [DONE]\n\n" if status == 200 else refusal).encode())

    def log_message(self, format: str, *args: object) -> None:
        pass
