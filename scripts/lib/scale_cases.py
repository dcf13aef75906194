"""Measures the bench's CPU time and memory on a set of cases, and on one ten times as large."""

import argparse
import contextlib
import csv
import json
import os
import subprocess
import sys
import threading
import time
import urllib.request
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from steady_server import SteadyServer

# A check and a judge both accept it.
ANSWER = "The answer is 4. " * 60 + '{"score": 3, "reason": "It is right."} 4'
# Ten times the cases may take this many times the CPU time or the memory.
MAX_GROWTH = 15
# Less CPU time than this is mostly noise.
LEAST_SECONDS = 0.05
CASES_IN_A_CATEGORY = 10


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def write_sets(folder: Path, cases: int) -> None:
    prompts: list[dict[str, Any]] = [
        {
            "id": number,
            "title": f"Sum {number}",
            "category": f"topic {number // CASES_IN_A_CATEGORY}",
            "prompt": f"Case {number}: what is 2 + 2? " + "Think it through. " * 10,
            "checks": [{"pattern": r"\b4\b"}, {"number": 4}],
            "rubric": {"3": "It says 4.", "2": "It is near.", "1": "It tries.", "0": "It is wrong."},
        }
        for number in range(1, cases + 1)
    ]
    (folder / "set.json").write_text(json.dumps({"name": "scale", "prompts": prompts}, indent=2))
    (folder / "set.jsonl").write_text("".join(f"{json.dumps(prompt)}\n" for prompt in prompts))
    (folder / "set.yaml").write_text("".join(f"- {json.dumps(prompt)}\n" for prompt in prompts))
    with (folder / "set.csv").open("w") as file:
        rows = [[json.dumps(it).strip('"') for it in prompt.values()] for prompt in prompts]
        csv.writer(file).writerows([list(prompts[0]), *rows])


class Measured:
    """A run of `prill bench`. The peak that `wait4` gives includes this script's, so /proc is read."""

    def __init__(self, folder: Path, url: str, arguments: list[str], output: int) -> None:
        command = [os.environ["PRILL_BIN"], "--set", "discovery.ports=[]", "bench", *arguments]
        clean = {"HOME": str(folder), "LLM_API_URL": url}
        self.log, self.megabytes = folder / "stderr", 0.0
        with self.log.open("w") as log:
            self.child = subprocess.Popen(
                command, cwd=folder, env=clean, stdin=subprocess.DEVNULL, stdout=output, stderr=log
            )
        threading.Thread(target=self.watch, daemon=True).start()

    def watch(self) -> None:
        with contextlib.suppress(OSError, IndexError):
            while True:
                status = Path(f"/proc/{self.child.pid}/status").read_text()
                self.megabytes = int(status.split("VmHWM:")[1].split()[0]) / 1000
                time.sleep(0.001)

    def cost(self) -> Cost:
        _, status, usage = os.wait4(self.child.pid, 0)
        if status != 0:
            sys.exit(f"{self.child.args!r} failed:\n{self.log.read_text()[-1000:]}")
        return Cost(usage.ru_utime + usage.ru_stime, self.megabytes)


def serve_pages(folder: Path, url: str, runs: list[str]) -> Cost:
    """What the pages ask of the dashboard, once each."""
    arguments = ["--eval-set", "set.json", "--port", "0", "--no-open", "--json"]
    dashboard = Measured(folder, url, arguments, subprocess.PIPE)
    child = dashboard.child
    assert child.stdout
    origin, token = json.loads(child.stdout.readline())["url"].split("/enter?key=")
    headers = {"authorization": f"Bearer {token}", "content-type": "application/json"}
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    pair = {"first": runs[:1], "second": runs[1:]}
    asked = {"leaderboard": {}, "runs": None, f"runs/{runs[0]}": None, "compare": pair, "prompts": None}
    try:
        for path, body in asked.items():
            data = None if body is None else json.dumps(body).encode()
            opener.open(urllib.request.Request(f"{origin}/api/{path}", data, headers)).read()
    finally:
        child.terminate()
    return dashboard.cost()


def steps(folder: Path, cases: int, url: str) -> Iterator[tuple[str, Cost]]:
    def bench(*arguments: str) -> Cost:
        return Measured(folder, url, list(arguments), subprocess.DEVNULL).cost()

    folder.mkdir()
    write_sets(folder, cases)
    for ending in ["json", "jsonl", "yaml", "csv"]:
        yield f"load {ending}", bench("run", "--estimate", "--models", "a", "--eval-set", f"set.{ending}")
    yield "run", bench("run", "-j", "8", "--models", "a", "--eval-set", "set.json")
    [first] = (folder / "eval-results").glob("eval_*")
    yield "judge", bench("judge", str(first), "-j", "8", "--judge-model", "judge")
    second, run = first.with_name("eval_b.json"), json.loads(first.read_text())
    run["model"] = run["plan"]["model"]["model"] = "b"
    second.write_text(json.dumps({**run, "results": run["results"][:-10]}))
    yield "resume the last 10", bench("run", "--resume", str(second), "--judge-model", "judge")
    yield "list 2 runs", bench("results", "--list")
    yield "list them again", bench("results", "--list")
    yield "leaderboard", bench("results")
    yield "compare", bench("compare", "a", "b")
    for name in ["markdown", "html", "csv", "json"]:
        yield f"export {name}", bench("results", "--format", name)
    yield "dashboard", serve_pages(folder, url, [first.name, second.name])


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench-cases", description=__doc__)
    parser.add_argument("--cases", type=int, default=1000, help="in the smaller set")
    cases, scratch = parser.parse_args().cases, Path(os.environ["SCRATCH"])
    url, too_fast = SteadyServer(0, ANSWER).url, []
    print(f"{'Bench cases':20}{cases:>18,}{10 * cases:>18,}")
    small, large = (steps(scratch / f"cases-{size}", size, url) for size in (cases, 10 * cases))
    for (name, few), (_, many) in zip(small, large, strict=True):
        figures = "".join(f"{cost.seconds:9.2f} s{cost.megabytes:4.0f} MB" for cost in (few, many))
        print(f"{name:20}{figures}", flush=True)
        is_slow = many.seconds > MAX_GROWTH * max(few.seconds, LEAST_SECONDS)
        if is_slow or many.megabytes > MAX_GROWTH * few.megabytes > 0:
            too_fast.append(name)
    if too_fast:
        sys.exit(f"These grew over {MAX_GROWTH} times: {', '.join(too_fast)}.")


if __name__ == "__main__":
    main()
