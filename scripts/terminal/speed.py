"""Measures what prill itself costs, beside Codex, Pi and ripgrep, and exits 1 if it misses a target.

Everything runs in a network namespace of its own, with a clean home folder and every default on.
"""

import argparse
import random
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import agents
from agents import Launch
from stage import leave_the_network, make_project, scripted_model
from turn import Model, command, tool

PROMPT = "Do the work."
ROUNDS = 50
UNATTENDED = {
    "prill": ["--yes", PROMPT],
    "Codex": ["exec", "--sandbox", "workspace-write", PROMPT],
    "Pi": ["--print", PROMPT],
}
# Figure, the peer that it is held to, and the most that the ratio may be.
TARGETS = [
    ("first request, ms", "Codex", 1 / 10),
    ("turn with no call, ms", "Codex", 1 / 5),
    ("round, ms", "Pi", 3 / 4),
    ("peak memory, MB", "Pi", 1 / 6),
]
SEARCH_TARGET = 1.2
BINARY_TARGET_MB = 50
NEEDLE = "rare_marker_4711"
NEEDLES = 20
# Each has few matches, so that prill cannot stop early.
PATTERNS = [NEEDLE, r"(?i)RARE_marker_\d+", r"\b\w+_\d{4}\b"]


@dataclass(frozen=True)
class Row:
    name: str
    ours: float
    peer: str
    theirs: float
    target: float

    def is_met(self) -> bool:
        return self.ours <= self.theirs * self.target

    def __str__(self) -> str:
        ratio = f"{self.ours / self.theirs:.3f} of {self.peer} ({self.theirs:.1f})"
        verdict = "met" if self.is_met() else "MISSED"
        return f"{self.name:36}{self.ours:>8.1f}   {ratio:28}at most {self.target:.3f}: {verdict}"


def source_tree(count: int) -> dict[str, str]:
    """Files of 4 kB on average, 25 to a folder. One in ten is not ASCII, and a few have the needle."""
    chance = random.Random(count)
    words = ["value", "index", "buffer", "result", "config", "parse", "stream", "handle", "token", "path"]
    lines = ["    {}_{} = {}({}, {})\n".format(*chance.choices(words, k=5)) for _ in range(5000)]
    files = {}
    for number in range(count):
        text = "".join(chance.choices(lines, k=1 + int(chance.expovariate(1 / 100))))
        text += "# Größe, 大小\n" * (number % 10 == 0) + f"{NEEDLE} = 1\n" * (
            number % (count // NEEDLES) == 0
        )
        files[f"src/area{number // 1000}/part{number // 25}/unit{number}.py"] = text
    return files


def overheads(model: Model, launches: dict[str, Launch], runs: int) -> dict[str, list[float]]:
    """Each agent's figures, in the order of TARGETS."""
    steps = [command(f"echo step-{number} > out.txt; cat out.txt") for number in range(ROUNDS)]
    for launch in launches.values():
        model.run(launch, steps[:1])
    # In turns, so that a slow spell of the machine falls on all alike.
    short = [{name: model.run(launch, []) for name, launch in launches.items()} for _ in range(runs)]
    long = [{name: model.run(launch, steps) for name, launch in launches.items()} for _ in range(3)]
    for name, turn in (pair for turns in long for pair in turns.items()):
        if not all(f"step-{number}" in result for number, result in enumerate(turn.results)):
            raise SystemExit(f"{name} did not run its commands: {turn.results[-1]}")
    return {
        name: [
            median(turns[name].first_request() for turns in short) * 1000,
            median(turns[name].whole() for turns in short) * 1000,
            median(seconds for turns in long for seconds in turns[name].rounds()) * 1000,
            median(turns[name].peak_bytes for turns in long) / 2**20,
        ]
        for name in launches
    }


def search(model: Model, prill: Launch, rg: Path, pattern: str, runs: int) -> Row:
    ours, theirs = [], []
    for _ in range(runs):
        # The first search shares the cores with the first snapshot, unless a command has waited for that.
        turn = model.run(prill, [command("touch out.txt"), tool("search", pattern=pattern)])
        ours.append(turn.rounds()[1])
        started = time.perf_counter()
        line = [str(rg), "--line-number", "--hidden", "--glob=!.git", pattern, "."]
        found = subprocess.run(line, cwd=prill.folder, env=prill.variables, capture_output=True, check=True)
        theirs.append(time.perf_counter() - started)
        if not turn.results[1].count(f"{NEEDLE} = 1") == len(found.stdout.splitlines()) == NEEDLES:
            raise SystemExit(f"prill and ripgrep did not both find {pattern}: {turn.results[1]}")
    return Row(f"search {pattern}, ms", median(ours) * 1000, "ripgrep", median(theirs) * 1000, SEARCH_TARGET)


def describe_large_tree(model: Model, prill: Launch) -> None:
    steps = [command(f"echo {number} > out.txt") for number in range(20)]
    for name in ("the first time", "later"):
        turn = model.run(prill, steps)
        first, *later = turn.rounds()
        print(
            f"  {name}: first request {turn.first_request() * 1000:.1f} ms, first command {first:.2f} s,"
            f" a round {median(later) * 1000:.1f} ms, peak {turn.peak_bytes / 2**20:.0f} MB",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser("bench-speed", description=__doc__)
    for name in ("--prill", "--peers", "--rg"):
        parser.add_argument(name, type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--runs", type=int, default=9, help="short turns of each agent, and searches")
    parser.add_argument("--only", choices=["agents", "search"], help="one half of the benchmark")
    options = parser.parse_args()
    if options.runs < 1:
        parser.error("--runs must be at least 1")
    leave_the_network()

    size = options.prill.stat().st_size / 1e6
    print(f"The binary has {size:.1f} MB; the target is under {BINARY_TARGET_MB}.", flush=True)
    model, rows = Model(), []
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch, scripted_model(model) as url:
        home = Path(scratch).resolve()
        if options.only != "search":
            project = make_project(home / "small", source_tree(2000))
            known = {"prill": agents.prill(options.prill, home, project, url)}
            known |= agents.peers(options.peers, home, project, url)
            launches = {name: known[name].with_arguments(*more) for name, more in UNATTENDED.items()}
            figures = overheads(model, launches, options.runs)
            for index, (name, peer, target) in enumerate(TARGETS):
                rows.append(Row(name, figures["prill"][index], peer, figures[peer][index], target))
                print(rows[-1], flush=True)
        if options.only != "agents":
            project = make_project(home / "large", source_tree(50_000))
            prill = agents.prill(options.prill, home, project, url).with_arguments(*UNATTENDED["prill"])
            print("In a tree of 50,000 files:")
            describe_large_tree(model, prill)
            for pattern in PATTERNS:
                rows.append(search(model, prill, options.rg, pattern, options.runs))
                print(rows[-1], flush=True)
    raise SystemExit(int(size >= BINARY_TARGET_MB or not all(row.is_met() for row in rows)))


if __name__ == "__main__":
    main()
