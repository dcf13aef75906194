"""Times prill, cupel and promptfoo on the same cases, and prill's leaderboard on many runs."""

import argparse
import json
import os
import random
import subprocess
import sys
import time
from pathlib import Path

from steady_server import ANSWER, SteadyServer

DELAY = 0.2
MAX_RATIO = 1.2
MAX_LEADERBOARD_SECONDS = 1.0


def timed(command: list[str], folder: Path, variables: dict[str, str]) -> tuple[float, str]:
    clean = {"HOME": str(folder), "PATH": os.environ["PATH"], **variables}
    started = time.monotonic()
    done = subprocess.run(
        command, cwd=folder, env=clean, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False
    )
    if done.returncode != 0:
        sys.exit(f"{command[0]} failed:\n{done.stdout[-1000:]}{done.stderr[-1000:]}")
    return time.monotonic() - started, done.stdout


def write_inputs(folder: Path, cases: int, url: str) -> None:
    questions = [f"Case {number}: what is 2 + 2?" for number in range(cases)]
    common = {"title": "Sum", "category": "math", "rubric": {"3": "4"}, "checks": [{"contains": "4"}]}
    prompts = [{"id": number, "prompt": text, **common} for number, text in enumerate(questions, 1)]
    (folder / "set.json").write_text(json.dumps({"name": "throughput", "prompts": prompts}))
    (folder / "cupel.yml").write_text("models: [steady]\neval_set: set.json\n")
    promptfoo = {
        "prompts": ["{{question}}"],
        "providers": [{"id": "openai:chat:steady", "config": {"apiBaseUrl": url, "apiKey": "none"}}],
        "defaultTest": {"assert": [{"type": "contains", "value": "4"}]},
        "tests": [{"vars": {"question": text}} for text in questions],
    }
    (folder / "promptfoo.json").write_text(json.dumps(promptfoo))


def write_runs(folder: Path, count: int) -> int:
    """Runs of 30 answers of about 1.6 kB, five for each model. Returns their size in bytes."""
    folder.mkdir()
    chance, size = random.Random(1), 0
    answer = {
        "category": "math",
        "response": f"{ANSWER}\n" * 95,
        "elapsed_seconds": 1,
        "completion_tokens": 400,
    }
    for number in range(count):
        results = [
            {"id": id, "title": f"Prompt {id}", "score": chance.randint(0, 3), **answer} for id in range(30)
        ]
        run = {
            "model": f"model-{number // 5}",
            "timestamp": "20260101_000000",
            "judge": "j",
            "results": results,
        }
        size += (folder / f"eval_{number}.json").write_text(json.dumps(run, indent=2))
    return size


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench-throughput", description=__doc__)
    parser.add_argument("--cases", type=int, default=1000)
    parser.add_argument("--concurrency", type=int, default=32)
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--alone", action="store_true", help="leave out cupel and promptfoo")
    wanted = parser.parse_args()
    folder, cache = Path(os.environ["SCRATCH"]), Path(os.environ["CACHE"])
    server = SteadyServer(DELAY)
    write_inputs(folder, wanted.cases, server.url)

    prill = [os.environ["PRILL_BIN"], "--set", "discovery.ports=[]", "bench"]
    at_once = ["-j", str(wanted.concurrency)]
    settings = ["--config", str(folder / "cupel.yml")]
    promptfoo = [
        str(cache / "promptfoo/bin/promptfoo"),
        "eval",
        "-c",
        "promptfoo.json",
        "--no-cache",
        "--no-table",
    ]
    commands = {
        "prill": [*prill, "run", *settings, *at_once, "--fail-under", "100"],
        "promptfoo": [*promptfoo, *at_once],
        "cupel": [str(cache / "bench/bin/cupel"), "run", *settings],
    }
    variables = {
        "LLM_API_URL": f"{server.url}/chat/completions",
        "PATH": f"{cache}/promptfoo/bin:{os.environ['PATH']}",
        "PROMPTFOO_DISABLE_TELEMETRY": "1",
        "PROMPTFOO_DISABLE_UPDATE": "1",
    }
    ideal = wanted.cases * DELAY / wanted.concurrency
    print(
        f"{wanted.cases} cases of {DELAY} s at concurrency {wanted.concurrency}; the ideal is {ideal:.2f} s."
    )
    ratios = {}
    for name in ["prill"] if wanted.alone else commands:
        server.answered.clear()
        seconds, _ = timed(commands[name], folder, variables)
        if len(server.answered) < wanted.cases:
            sys.exit(f"{name} made only {len(server.answered)} requests.")
        ratios[name] = seconds / ideal
        note = " (it has no concurrency)" if name == "cupel" else ""
        print(f"{name:10} {seconds:7.2f} s {ratios[name]:6.2f} times the ideal{note}", flush=True)

    size = write_runs(folder / "many", wanted.runs)
    seconds, output = timed([*prill, "results", "--json", "--output-dir", "many"], folder, {})
    listed = sum(len(row["runs"]) for group in json.loads(output)["groups"] for row in group["rows"])
    print(f"The leaderboard of {listed} runs ({size / 1e6:.0f} MB) took {seconds:.2f} s in a new process.")
    if listed != wanted.runs or ratios["prill"] > MAX_RATIO or seconds > MAX_LEADERBOARD_SECONDS:
        sys.exit(
            f"prill missed a target: {MAX_RATIO} times the ideal, and {MAX_LEADERBOARD_SECONDS} s for every run."
        )


if __name__ == "__main__":
    main()
