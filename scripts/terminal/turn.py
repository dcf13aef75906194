"""One unattended turn of an agent against a model that answers at once, timed from the model's side."""

import json
import mmap
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from threading import Thread

from agents import Launch
from stage import Json, call, delta, ending

PATIENCE_SECONDS = 300
SAMPLE_SECONDS = 0.02
# Each agent's tool for commands, and its argument.
SHELLS = {"run_command": "command", "bash": "command", "exec_command": "cmd"}

Step = Callable[[set[str]], tuple[str, Json]]
"""From the names of the tools on offer to a call of one."""


def command(line: str) -> Step:
    def step(offered: set[str]) -> tuple[str, Json]:
        name = next(name for name in SHELLS if name in offered)
        return name, {SHELLS[name]: line}

    return step


def tool(name: str, **arguments: object) -> Step:
    return lambda _: (name, arguments)


@dataclass
class Turn:
    steps: list[Step]
    started: float = 0
    ended: float = 0
    asked: list[float] = field(default_factory=list)
    answered: list[float] = field(default_factory=list)
    results: list[str] = field(default_factory=list)
    peak_bytes: int = 0

    def first_request(self) -> float:
        return self.asked[0] - self.started

    def whole(self) -> float:
        return self.ended - self.started

    def rounds(self) -> list[float]:
        """For each step, the seconds from the model's call to the request that has its result."""
        return [asked - answered for answered, asked in zip(self.answered, self.asked[1:], strict=False)]


class Model:
    """A script for `scripted_model` that takes each turn through its steps."""

    def __init__(self) -> None:
        self.turn = Turn([])

    def __call__(self, request: Json) -> Iterator[Json]:
        turn = self.turn
        turn.asked.append(time.perf_counter())
        history = request.get("messages") or request["input"]
        turn.results = [
            str(item.get("output") or item.get("content"))
            for item in history
            if item.get("role") == "tool" or item.get("type") == "function_call_output"
        ]
        offered = {offer.get("function", offer).get("name") for offer in request["tools"]}
        done = len(turn.results)
        wanted = turn.steps[done](offered) if done < len(turn.steps) else None
        *chunks, last = chat(wanted) if "messages" in request else responses(wanted, done)
        yield from chunks
        turn.answered.append(time.perf_counter())
        yield last

    def run(self, launch: Launch, steps: list[Step]) -> Turn:
        turn = self.turn = Turn(steps)
        with tempfile.TemporaryFile() as said:
            turn.started = time.perf_counter()
            agent = subprocess.Popen(
                launch.command,
                cwd=launch.folder,
                env=launch.variables,
                stdin=subprocess.DEVNULL,
                stdout=said,
                stderr=said,
            )
            Thread(target=watch, args=(agent, turn), daemon=True).start()
            agent.wait()
            turn.ended = time.perf_counter()
            if agent.returncode or len(turn.asked) != len(steps) + 1:
                said.seek(0)
                tail = said.read().decode(errors="replace")[-1000:]
                raise SystemExit(f"{launch.command[0]} did not finish its turn. It said:\n{tail}")
        return turn


def chat(wanted: tuple[str, Json] | None) -> list[Json]:
    if wanted is None:
        return [delta(content="Finished."), ending("stop")]
    return [call(wanted[0], **wanted[1]), ending("tool_calls")]


def responses(wanted: tuple[str, Json] | None, number: int) -> list[Json]:
    item: Json = {
        "type": "message",
        "role": "assistant",
        "content": [{"type": "output_text", "text": "Finished."}],
    }
    if wanted:
        name, arguments = wanted
        item = {
            "type": "function_call",
            "call_id": f"c{number}",
            "name": name,
            "arguments": json.dumps(arguments),
        }
    return [
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": f"r{number}"}},
    ]


def watch(agent: subprocess.Popen[bytes], turn: Turn) -> None:
    while not turn.ended:
        time.sleep(SAMPLE_SECONDS)
        turn.peak_bytes = max(turn.peak_bytes, resident_bytes(agent.pid))
        if time.perf_counter() - turn.started > PATIENCE_SECONDS:
            agent.kill()


def resident_bytes(root: int) -> int:
    """Of a process and every one under it."""
    total, waiting = 0, [str(root)]
    while waiting:
        process = Path("/proc", waiting.pop())
        with suppress(OSError):
            total += int((process / "statm").read_text().split()[1]) * mmap.PAGESIZE
            for thread in (process / "task").iterdir():
                waiting += (thread / "children").read_text().split()
    return total
