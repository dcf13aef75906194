"""Makes the files that crates/prill/tests/e2e/bench_released.rs opens."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from steady_server import SteadyServer

# A check and a judge both accept it.
ANSWER = '<think>Two and two.</think>{"score": 2, "reason": "It shows no working."} 4'
RUBRIC = {"3": "Says 4, and why.", "2": "Says 4."}
PROMPTS = [
    {"id": 1, "prompt": "2 + 2?", "checks": [{"number": 4}], "rubric": RUBRIC},
    {"id": 2, "turns": [{"messages": [{"role": "user", "content": "Größe?"}]}], "checks": [{"exact": "S"}]},
    {"id": 3, "prompt": "3 + 1?", "checks": [{"number": 4}]},
]
# Two answers reach this cap, so the run is left unfinished.
CAPPED = ["--set", "app.price={input: 100000, output: 0}", "--max-cost", "1.5"]

home = Path(os.environ["SCRATCH"]).resolve()
project, kept = home / "project", Path(sys.argv[1])
variables = {
    "HOME": str(home),
    "PATH": os.environ["PATH"],
    "DEFAULT_PROVIDER": "compatible",
    "COMPATIBLE_MODEL": "mock",
    "COMPATIBLE_BASE_URL": SteadyServer(0, ANSWER).url,
}


def run(*command: str, exit_code: int = 0) -> None:
    done = subprocess.run(command, cwd=project, env=variables, capture_output=True, text=True, check=False)
    if done.returncode != exit_code:
        sys.exit(f"{command} ended with {done.returncode}:\n{done.stdout}{done.stderr}")


def bench(*arguments: str, exit_code: int = 0) -> None:
    run(os.environ["PRILL_BIN"], "--yes", "bench", *arguments, exit_code=exit_code)


def commit(message: str, answer: int) -> None:
    (project / "answer.sh").write_text(f"echo {answer}\n")
    (project / "tests/answer.sh").write_text(f'test "$(sh answer.sh)" = {answer}\n')
    run("git", "add", "answer.sh", "tests")
    run("git", "-c", "user.name=a", "-c", "user.email=a@example.invalid", "commit", "-qm", message)


for name in ["tests", "eval-sets"]:
    (project / name).mkdir(parents=True)
(project / "eval-sets/eval-set.json").write_text(json.dumps({"name": "kept", "prompts": PROMPTS}) + "\n")
bench("run", *CAPPED, exit_code=3)
bench("judge", "eval-results/*.json", "--judge-model", "compatible/judge")
run("git", "init", "-q")
commit("Start", 41)
commit("Make the answer 42", 42)
bench("mine", "--no-model", "--test", "sh tests/answer.sh", "--out", "../tasks")
bench("trial", "--tasks", "../tasks", "reference", "prill,app.prompt=lean")

shutil.rmtree(kept)
for source in [project / "eval-sets", project / "eval-results", home / "tasks"]:
    shutil.copytree(source, kept / source.name, ignore=shutil.ignore_patterns(".*"))
for path in (kept / "eval-results").rglob("*.*"):
    path.write_text(path.read_text().replace(str(home), "/home/user"))
