"""A chat server that gives every request the same answer after the same delay."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

ANSWER = "The answer is 4."
USAGE = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15}


class SteadyServer(ThreadingHTTPServer):
    request_queue_size = 1024

    def __init__(self, delay: float, answer: str = ANSWER) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.delay = delay
        self.answer = answer
        self.answered: list[float] = []
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        threading.Thread(target=self.serve_forever, daemon=True).start()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: SteadyServer

    def do_GET(self) -> None:
        self.reply(404, "text/plain", "not found")

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        time.sleep(self.server.delay)
        is_streamed = request.get("stream")
        said = {"role": "assistant", "content": self.server.answer}
        message = {"delta" if is_streamed else "message": said}
        body = json.dumps({"choices": [{"index": 0, **message, "finish_reason": "stop"}], "usage": USAGE})
        self.server.answered.append(time.monotonic())
        if is_streamed:
            self.reply(200, "text/event-stream", f"data: {body}\n\ndata: [DONE]\n\n")
        else:
            self.reply(200, "application/json", body)

    def reply(self, status: int, kind: str, body: str) -> None:
        self.send_response(status)
        self.send_header("content-type", kind)
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, format: str, *args: object) -> None:
        pass
