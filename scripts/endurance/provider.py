"""The scripted model's server, on the OpenAI chat wire."""

import json
import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from kills import Moment
from playbook import MAIN, Playbook, Reply
from stage import Json, delta
from verdicts import Verdicts
from watcher import SUMMARY, WINDOW, Reading, Watcher, tokens

SECONDS_BETWEEN_WORDS = 0.05


@dataclass
class Life:
    """What the server knows of one process of prill."""

    key: str = field(default_factory=lambda: os.urandom(16).hex())
    wanted: Moment | None = None
    kill_round: int = 0
    has_asked: threading.Event = field(default_factory=threading.Event)
    moment_came: threading.Event = field(default_factory=threading.Event)
    is_over: threading.Event = field(default_factory=threading.Event)
    output: list[tuple[float, str]] = field(default_factory=list)
    """Each word of the output that the kill cuts short, with the time when it had been sent."""
    unconfirmed: dict[str, int] = field(default_factory=dict)
    """The tokens of each agent's last reply, which prill may not have lived to log."""


class Provider(ThreadingHTTPServer):
    def __init__(self, playbook: Playbook, verdicts: Verdicts) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.playbook, self.watcher = playbook, Watcher(verdicts, playbook.calls)
        self.life, self.lock = Life(), threading.Lock()
        self.served_tokens = 0
        self.last_asked = time.monotonic()
        self.on_round: Callable[[], None] = lambda: None
        self.busy_seconds = 0.0

    def answer(self, life: Life, request: Json) -> tuple[Reading, Reply | None]:
        """No reply is a refusal."""
        self.last_asked = time.monotonic()
        life.has_asked.set()
        reading = self.watcher.read(request)
        if reading.tokens > WINDOW:
            return reading, None
        is_due = self.playbook.round >= life.kill_round and not life.moment_came.is_set()
        wanted = life.wanted if is_due else None
        if reading.agent == SUMMARY:
            reply = self.playbook.summary(wanted)
        else:
            reply = self.playbook.reply(reading.agent, reading.results, wanted)
        if reply.moment:
            life.moment_came.set()
        if reading.agent == MAIN:
            self.on_round()
        self.busy_seconds += time.monotonic() - self.last_asked
        return reading, reply

    def charge(self, life: Life, reading: Reading, reply: Reply) -> Json:
        written = tokens([reply.text, *(call.arguments for call in reply.calls)])
        with self.lock:
            life.unconfirmed[reading.agent] = reading.tokens - reading.cached + written
            self.served_tokens += life.unconfirmed[reading.agent]
        cached = {"cached_tokens": reading.cached}
        return {
            "prompt_tokens": reading.tokens,
            "completion_tokens": written,
            "prompt_tokens_details": cached,
        }


class Handler(BaseHTTPRequestHandler):
    server: Provider
    disable_nagle_algorithm = True

    def handle(self) -> None:
        with suppress(ConnectionError):
            super().handle()

    def do_POST(self) -> None:
        length = int(self.headers.get("content-length", 0))
        body, life = self.rfile.read(length), self.server.life
        if not self.path.endswith("/chat/completions"):
            return self.send_error(404)
        with self.server.lock:
            # The key tells apart a request that a killed process left on its way.
            if len(body) < length or self.headers["authorization"] != f"Bearer {life.key}":
                return self.send_error(401)
            reading, reply = self.server.answer(life, json.loads(body))
        if reply is None:
            self.begin(400, "application/json")
            error = {"message": f"This model's maximum context length is {WINDOW} tokens."}
            self.wfile.write(json.dumps({"error": error}).encode())
            return
        self.begin(200, "text/event-stream")
        if reply.moment in (Moment.STREAM, Moment.CHILD_STREAM):
            return self.ramble(life)
        for start in range(0, len(reply.text), 200):
            self.emit(delta(content=reply.text[start : start + 200]))
            if reply.moment == Moment.SUMMARY:
                time.sleep(0.01)
        for index, call in enumerate(reply.calls):
            self.emit(delta(tool_calls=[call.wire(index)]))
        choice = {"index": 0, "delta": {}, "finish_reason": "tool_calls" if reply.calls else "stop"}
        self.emit({"choices": [choice], "usage": self.server.charge(life, reading, reply)})
        self.wfile.write(b"data: [DONE]\n\n")

    def ramble(self, life: Life) -> None:
        while not life.is_over.wait(SECONDS_BETWEEN_WORDS):
            word = f"w{time.monotonic_ns()}."
            self.emit(delta(content=word + " "))
            life.output.append((time.monotonic(), word))

    def begin(self, status: int, content_type: str) -> None:
        self.send_response(status)
        self.send_header("content-type", content_type)
        self.end_headers()

    def emit(self, chunk: Json) -> None:
        self.wfile.write(f"data: {json.dumps(chunk)}\n\n".encode())

    def do_GET(self) -> None:
        self.send_error(404)

    def log_message(self, *_: object) -> None:
        pass
