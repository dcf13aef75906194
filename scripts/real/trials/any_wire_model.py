"""A model that has any agent run one shell command, on the chat, Responses or Messages wire.

Usage: any_wire_model.py SHELL_COMMAND PROGRAM [ARGUMENT...]
PROGRAM gets the model as COMPATIBLE_BASE_URL. Each request is added to requests.jsonl.
"""

import json
import os
import subprocess
import sys
import threading
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

Json = dict[str, Any]
# A tool's name and its arguments as JSON. None ends the turn.
Call = tuple[str, str] | None

# Each agent's tool for the shell, with the argument that holds the command.
SHELLS = {"run_command": "command", "bash": "command", "Bash": "command", "exec_command": "cmd"}
CALL_ID = "call_mend"
ANSWER = "Mended."
INPUT_TOKENS, OUTPUT_TOKENS = 1000, 10


def next_call(request: Json, command: str) -> Call:
    if CALL_ID in json.dumps(request):
        return None
    for tool in request.get("tools", []):
        tool = tool.get("function", tool)
        if key := SHELLS.get(tool.get("name")):
            required = tool.get("parameters", tool.get("input_schema")).get("required", [])
            return tool["name"], json.dumps({**dict.fromkeys(required, "Mend it"), key: command})
    return None


def chat(call: Call) -> Iterator[Json]:
    delta: Json = {"role": "assistant", "content": ANSWER}
    if call:
        function = {"name": call[0], "arguments": call[1]}
        delta = {"tool_calls": [{"index": 0, "id": CALL_ID, "type": "function", "function": function}]}
    yield {"choices": [{"index": 0, "delta": delta}]}
    yield {"choices": [{"index": 0, "delta": {}, "finish_reason": "tool_calls" if call else "stop"}]}
    yield {"choices": [], "usage": {"prompt_tokens": INPUT_TOKENS, "completion_tokens": OUTPUT_TOKENS}}


def responses(call: Call) -> Iterator[Json]:
    text = {"type": "output_text", "text": ANSWER, "annotations": []}
    item: Json = {"type": "message", "id": "msg_1", "role": "assistant", "content": [text]}
    if call:
        item = {"type": "function_call", "id": "fc_1", "call_id": CALL_ID}
        item |= {"name": call[0], "arguments": call[1]}
    usage = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS}
    usage["total_tokens"] = INPUT_TOKENS + OUTPUT_TOKENS
    response = {"id": "resp_1", "created_at": 0, "model": "scripted"}
    yield {"type": "response.created", "response": response}
    for stage in ["added", "done"]:
        yield {
            "type": f"response.output_item.{stage}",
            "output_index": 0,
            "item": {**item, "status": "completed"},
        }
    ending = {"status": "completed", "output": [item], "usage": usage}
    yield {"type": "response.completed", "response": response | ending}


def messages(call: Call) -> Iterator[Json]:
    block: Json = {"type": "text", "text": ""}
    delta = {"type": "text_delta", "text": ANSWER}
    if call:
        block = {"type": "tool_use", "id": CALL_ID, "name": call[0], "input": {}}
        delta = {"type": "input_json_delta", "partial_json": call[1]}
    message: Json = {
        "id": f"msg_{block['type']}",
        "type": "message",
        "role": "assistant",
        "model": "scripted",
    }
    usage = {"input_tokens": INPUT_TOKENS, "output_tokens": 1}
    yield {"type": "message_start", "message": {**message, "content": [], "usage": usage}}
    yield {"type": "content_block_start", "index": 0, "content_block": block}
    yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield {"type": "content_block_stop", "index": 0}
    stop = {"stop_reason": "tool_use" if call else "end_turn"}
    yield {"type": "message_delta", "delta": stop, "usage": {"output_tokens": OUTPUT_TOKENS}}
    yield {"type": "message_stop"}


WIRES = {"/v1/chat/completions": chat, "/v1/responses": responses, "/v1/messages": messages}


def main(command: str, program: list[str]) -> int:
    class Model(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            path = self.path.split("?")[0]
            if path not in WIRES:
                return self.send_error(404)
            key = self.headers["x-api-key"] or self.headers["Authorization"]
            with Path("requests.jsonl").open("a") as log:
                print(json.dumps({"path": path, "key": key, "body": request}), file=log)
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream")
            self.end_headers()
            for event in WIRES[path](next_call(request, command)):
                name = f"event: {event['type']}\n" if "type" in event else ""
                self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())
            if WIRES[path] is chat:
                self.wfile.write(b"data: [DONE]\n\n")

        def log_message(self, format: str, *args: object) -> None:
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Model)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}/v1"
    return subprocess.call(program, env={**os.environ, "COMPATIBLE_BASE_URL": url})


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], sys.argv[2:]))
