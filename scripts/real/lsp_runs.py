"""Stands in for the model, and has prill edit and query one sample project with its real language server.

Usage: lsp_runs.py SAMPLE PRILL
"""

import os
import re
import subprocess
import sys
import time
import tomllib
from collections.abc import Generator
from contextlib import chdir, suppress
from pathlib import Path
from typing import Any

from one_command import Call, Message, converse

Sample = dict[str, Any]
# Each call is answered with its result, and any notes that follow it.
Steps = Generator[Call, str, None]

PATIENCE_SECONDS = 120
MARK = "LSP_SAMPLE_FOLDER"
UNFINISHED = "prill stopped early"
SETTINGS = [
    "discovery.ports=[]",
    "lsp.install=always",
    f"lsp.edit_wait_timeout_ms={PATIENCE_SECONDS * 1000}",
    f"lsp.poll_timeout_ms={PATIENCE_SECONDS * 1000}",
]


def expect(text: str, pattern: str) -> None:
    if not re.search(pattern, text):
        raise AssertionError(f"nothing matches {pattern!r}")


def edit(path: str, old: str, new: str) -> Call:
    return "edit_file", {"path": path, "old_string": old, "new_string": new}


def eventually(text: str, pattern: str) -> Steps:
    """For findings that may come in a result or in a later note."""
    for second in range(PATIENCE_SECONDS):
        if re.search(pattern, text):
            return
        # No two calls are alike, or prill would stop them as a loop.
        text += yield "run_command", {"command": f"sleep 1; echo {second}"}
    expect(text, pattern)


def work_on(sample: Sample) -> Steps:
    server, path, comment = sample["server"], sample["edited"], sample["comment"]
    nothing_new = f"{server} finds no new problems, and 1 error from before"
    yield "read_file", {"path": path}
    result = yield edit(path, comment, f"{comment}\n{comment}")
    if "Not checked yet" in result:
        yield from eventually(result, f"{server} finds no new problems in {path}, and 1 error from before")
    else:
        expect(result, nothing_new)

    right, wrong, problem = sample["mistake"]
    expect((yield edit(path, right, wrong)), f"{server} finds 1 new problem:\n{problem}")
    expect((yield edit(path, wrong, right)), nothing_new)

    for operation, symbol, answer in sample["lookups"]:
        lines = Path(path).read_text(encoding="utf-8").splitlines()
        last_use = max(number for number, line in enumerate(lines, 1) if symbol in line)
        expect(
            (yield "lsp", {"operation": operation, "path": path, "line": last_use, "symbol": symbol}), answer
        )
    expect(
        (yield "lsp_status", {}), rf"{server} is [a-z ]+ \(workspace \w+: 3 edits checked, 0 not, 0 waiting"
    )

    if "ripple" in sample:
        other, right, wrong, problem = sample["ripple"]
        yield "read_file", {"path": other}
        result = yield edit(other, right, wrong)
        if "finds no new problems." in result and "finds 1 new problem" in result.split("About your")[0]:
            raise AssertionError("the verdict contradicts itself")
        yield from eventually(result, problem)
    if "slow_mistake" in sample:
        right, wrong, problem = sample["slow_mistake"]
        yield from eventually((yield edit(path, right, wrong)), problem)
    if not any(server in line for line in descendants()):
        raise AssertionError("the search for processes does not find the server")


def descendants() -> list[str]:
    """The command lines of all that inherited this run's mark, orphans included."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if f"{MARK}={Path.cwd()}\0".encode() in (process / "environ").read_bytes():
                found.append((process / "cmdline").read_text(errors="replace").replace("\0", " "))
    return found


def main(name: str, prill: str) -> None:
    samples = tomllib.loads(Path(__file__).with_name("lsp_samples.toml").read_text(encoding="utf-8"))
    sample = samples.get(samples[name].get("like"), {}) | samples[name]
    for path, text in sample["files"].items():
        Path(path).parent.mkdir(exist_ok=True)
        Path(path).write_bytes(text.encode())
    os.environ[MARK] = str(Path.cwd())
    subprocess.run([prill, "trust", "--yes"], check=True, stdout=subprocess.DEVNULL)

    steps, started = work_on(sample), time.monotonic()
    verdict: str | None = UNFINISHED

    def next_call(messages: list[Message]) -> Call | None:
        nonlocal verdict, started
        replies = [at for at, message in enumerate(messages) if message["role"] == "assistant"]
        if not replies:
            return next(steps)
        said = "\n".join(str(message["content"]) for message in messages[replies[-1] + 1 :])
        print(f"[{time.monotonic() - started:.2f} s] {said}", flush=True)
        started = time.monotonic()
        try:
            return steps.send(said) if verdict == UNFINISHED else None
        except StopIteration:
            verdict = None
        except AssertionError as error:
            verdict = str(error)
        return None

    settings = [word for setting in SETTINGS + sample.get("settings", []) for word in ("--set", setting)]
    if status := converse(next_call, [prill, "--yes", *settings]):
        sys.exit(f"prill exited with {status}")
    if verdict:
        sys.exit(verdict)
    deadline = time.monotonic() + PATIENCE_SECONDS
    while left := descendants():
        if time.monotonic() > deadline:
            sys.exit(f"left behind: {left}")
        time.sleep(0.1)


if __name__ == "__main__":
    project = Path("my project")
    project.mkdir()
    with chdir(project):
        main(sys.argv[1], sys.argv[2])
