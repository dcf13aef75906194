"""Has a real `harbor run` drive prill through the adapter, with a script in place of the model.

Usage: harbor_runs.py CHECK, in an empty folder. scripts/real/harbor.sh sets the variables.
"""

import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from harbor.models.trajectories import Trajectory
from harbor.models.trial.result import TrialResult

KEY = "sk-harbor-7f3a9c1e5b2d8046"
# What a shell or an argument parser would spoil.
GREET = "--greet: put 'hello' in /app/greeting; $(exit 1) `x` \"é\" {y}\nThanks."
COMMANDS = {GREET: "echo hello >greeting", "Dawdle.": "echo hello >greeting; sleep 600", "Refuse.": ""}
USAGE = {"prompt_tokens": 1000, "completion_tokens": 10, "prompt_tokens_details": {"cached_tokens": 400}}
REQUESTS: list[dict[str, Any]] = []


class Model(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        REQUESTS.append(request)
        said = "".join(str(message["content"]) for message in request["messages"][1:])
        command = next(command for instruction, command in COMMANDS.items() if instruction in said)
        if not command or self.headers["Authorization"] != f"Bearer {KEY}":
            return self.reply(401, json.dumps({"error": {"message": "Incorrect API key provided"}}))
        function = {"name": "run_command", "arguments": json.dumps({"command": command, "timeout": 600})}
        call = {"tool_calls": [{"index": 0, "id": "1", "function": function}]}
        has_run = any(message["role"] == "tool" for message in request["messages"])
        choice = {"delta": {"content": "Done."} if has_run else call, "finish_reason": "stop"}
        chunk = {"choices": [choice], "usage": USAGE}
        self.reply(200, f"data: {json.dumps(chunk)}\n\ndata: [DONE]\n\n")

    def reply(self, status: int, body: str) -> None:
        self.send_response(status)
        self.send_header("Content-Type", "text/event-stream" if status == 200 else "application/json")
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, format: str, *args: object) -> None:
        pass


def write_task(name: str, instruction: str, seconds: int = 300) -> None:
    files = {
        "instruction.md": instruction,
        "task.toml": f"[agent]\ntimeout_sec = {seconds}\n",
        "environment/Dockerfile": "FROM debian\nWORKDIR /app\n",
        "tests/test.sh": "#!/bin/sh\ngrep -cx hello /app/greeting >/logs/verifier/reward.txt\n",
    }
    for path, text in files.items():
        Path("tasks", name, path).parent.mkdir(parents=True, exist_ok=True)
        Path("tasks", name, path).write_text(text)


def harbor_run(job: str, *arguments: str) -> dict[str, tuple[TrialResult, Path]]:
    """Each trial's result and its agent's logs, by task."""
    words = [os.environ["HARBOR"], "run", "--yes", "--quiet", "--path", "tasks", "--env", "harbor_box:Box"]
    subprocess.run([*words, "--job-name", job, *arguments], check=True)
    paths = Path("jobs", job).glob("*/result.json")
    results = [(TrialResult.model_validate_json(path.read_text()), path.parent / "agent") for path in paths]
    return {result.task_name: (result, logs) for result, logs in results}


def prill_run(*arguments: str) -> dict[str, tuple[TrialResult, Path]]:
    server = ThreadingHTTPServer(("127.0.0.1", 0), Model)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    os.environ |= {"OPENAI_API_KEY": KEY, "OPENAI_BASE_URL": f"http://127.0.0.1:{server.server_port}/v1"}
    return harbor_run("prill", "--agent", "prill_harbor:Prill", "--model", "openai/scripted", *arguments)


def expect(what: str, actual: object, expected: object) -> None:
    if actual != expected:
        sys.exit(f"{what}: got {actual!r}, expected {expected!r}.")


def ending(result: TrialResult) -> tuple[str | None, float | None]:
    """The exception, and the reward."""
    fault, graded = result.exception_info, result.verifier_result
    if fault:
        print(fault.exception_message)
    reward = graded.rewards["reward"] if graded and graded.rewards else None
    return fault.exception_type if fault else None, reward


def commands_in(logs: Path) -> list[object]:
    trajectory = Trajectory.model_validate_json((logs / "trajectory.json").read_text())
    return [call.arguments["command"] for step in trajectory.steps for call in step.tool_calls or []]


def check_solving() -> None:
    write_task("greet", GREET)
    write_task("refuse", "Refuse.")
    Path("priced.yaml").write_text("app:\n  price: {input: 2, output: 100, cache_read: 1}\n")
    results = prill_run("--ak", "config=priced.yaml", "--ak", "reasoning_effort=high")
    result, logs = results["greet"]
    expect("the ending", ending(result), (None, 1))
    expect("the trajectory's commands", commands_in(logs), [COMMANDS[GREET]])
    assert result.agent_result
    used = result.agent_result
    expect("the tokens", (used.n_input_tokens, used.n_cache_tokens, used.n_output_tokens), (2000, 800, 20))
    expect("the cost", round(used.cost_usd or 0, 6), 0.0052)
    version = subprocess.check_output([os.environ["PRILL_BIN"], "--version"], text=True).split()
    expect("the agent", [result.agent_info.name, result.agent_info.version], version)
    expect("the model", {(it["model"], it["reasoning_effort"]) for it in REQUESTS}, {("scripted", "high")})
    expect("a refused key", ending(results["refuse"][0])[0], "AgentAuthenticationError")
    leaks = [path for path in Path("jobs").rglob("*") if path.is_file() and KEY.encode() in path.read_bytes()]
    expect("files with the key", leaks, [])


def check_cap() -> None:
    write_task("greet", GREET)
    result, _ = prill_run("--ak", "max_rounds=1")["greet"]
    expect("the ending", ending(result), (None, 1))
    expect("the requests", len(REQUESTS), 1)


def check_timeout() -> None:
    write_task("dawdle", "Dawdle.", seconds=20)
    result, logs = prill_run()["dawdle"]
    expect("the ending", ending(result), ("AgentTimeoutError", 1))
    expect("the trajectory's commands", commands_in(logs), [COMMANDS["Dawdle."]])
    assert result.agent_result
    used = result.agent_result
    expect("how prill ended", (used.metadata, used.n_input_tokens), ({"status": "interrupted"}, 1000))


def check_mined() -> None:
    """The tasks are in ./tasks."""
    for agent, reward in [("oracle", 1), ("nop", 0)]:
        endings = [ending(result) for result, _ in harbor_run(agent, "--agent", agent).values()]
        expect(f"what {agent} earned", endings, [(None, reward)])


if __name__ == "__main__":
    {"solving": check_solving, "cap": check_cap, "timeout": check_timeout, "mined": check_mined}[
        sys.argv[1]
    ]()
