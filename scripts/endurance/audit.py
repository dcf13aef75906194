"""Checks what a trial left behind: the logs, as `prill export` gives them, and the files."""

import json
from collections import Counter
from itertools import pairwise
from statistics import mean

from kills import STREAMING
from playbook import MAIN
from stage import Json
from trial import Sample, Trial
from verdicts import Claim, Verdicts
from watcher import JOB, SUMMARY, WINDOW

MOST_GROWTH = 1.5
LEAST_ROUNDS_TO_COMPARE = 600
NO_TRANSCRIPT = "no transcript to go on from"


def of_kind(entries: list[Json], *kinds: str) -> list[Json]:
    return [entry for entry in entries if entry["kind"] in kinds]


def counted(counts: Counter[str]) -> str:
    return ", ".join(f"{count} {name}" for name, count in counts.most_common()) or "none"


class Audit:
    def __init__(self, trial: Trial, verdicts: Verdicts) -> None:
        self.trial, self.check, self.watcher = trial, verdicts.check, trial.provider.watcher
        self.logs = {MAIN: trial.export("latest")}
        self.children = {child["id"]: child for child in of_kind(self.logs[MAIN], "child")}
        self.jobs = {job[0]: child for child in self.children.values() if (job := JOB.match(child["title"]))}
        names = {child["id"]: job for job, child in self.jobs.items()}
        for child in self.children.values():
            self.logs[names.get(child["id"]) or str(child["id"])] = trial.export(child["conversation"])
        self.entries = [entry for log in self.logs.values() for entry in log]

    def run(self, exit_code: int) -> None:
        turns = len(of_kind(self.logs[MAIN], "turn_end"))
        print(f"{self.trial.provider.playbook.round:,} rounds in {turns:,} turns.", end=" ")
        print(f"The largest request had {self.watcher.largest:,} of {WINDOW:,} tokens.")
        self.prefixes()
        self.commands()
        self.goal(exit_code)
        if self.trial.deaths:
            self.output()
            self.sub_agents()
        elif len(self.trial.samples) >= LEAST_ROUNDS_TO_COMPARE:
            self.growth()

    def prefixes(self) -> None:
        strategies = Counter(entry["strategy"] for entry in of_kind(self.entries, "compacted"))
        print(f"Compactions: {counted(strategies)}.")
        self.check(Claim.FITS, bool(strategies), "the window never filled")
        for agent, thread in self.watcher.threads.items():
            times = [entry["created_ms"] for entry in of_kind(self.logs.get(agent, []), "compacted")]
            for number, (since, until, extends) in enumerate(thread.steps if agent != SUMMARY else [], 1):
                holds = extends or any(since <= at <= until for at in times)
                self.check(Claim.PREFIX, holds, f"request {number} of {agent}")

    def commands(self) -> None:
        blocks = [block for entry in of_kind(self.entries, "assistant") for block in entry["blocks"]]
        logged = [block["id"] for block in blocks if "id" in block]
        results = Counter(entry["call_id"] for entry in of_kind(self.entries, "tool_result"))
        for call in logged:
            self.check(Claim.HISTORY, results[call] == 1, f"{call} has {results[call]} results in the log")
        known, written = set(logged), set[str]()
        for ledger in (file for tree in self.trial.trees() for file in tree.glob("ledger/*")):
            for call, runs in Counter(ledger.read_text().split()).items():
                self.check(Claim.ONCE, runs == 1, f"{call} is in {ledger} {runs} times")
                self.check(Claim.ONCE, call in known, f"{call} ran, and is not in the log")
                written.add(call)
        for agent, calls in self.watcher.ran.items():
            self.check(Claim.ONCE, calls <= written, f"the ledger of {agent} lacks {calls - written}")

    def goal(self, exit_code: int) -> None:
        goals = [entry["goal"] for entry in of_kind(self.logs[MAIN], "goal")] or [{}]
        for old, new in pairwise(goals):
            for key in ("tokens_used", "iterations", "elapsed_ms"):
                self.check(Claim.COUNTERS, new[key] >= old[key], f"{key}: {old[key]}, then {new[key]}")
        state, used = goals[-1].get("state"), goals[-1].get("tokens_used", 0)
        self.check(Claim.COMPLETE, (state, exit_code) == ("complete", 0), f"it is {state}; exit {exit_code}")
        served = self.trial.provider.served_tokens
        doubtful = sum(sum(death.life.unconfirmed.values()) for death in self.trial.deaths)
        print(f"The goal counted {used:,} tokens, and the server {served:,}.")
        self.check(Claim.CHARGES, served - doubtful <= used <= served, f"kills explain only {doubtful:,}")

    def output(self) -> None:
        deaths, worst = self.trial.deaths, 0.0
        kept = json.dumps(of_kind(self.entries, "recovered"))
        for number, death in enumerate(deaths, 1):
            if death.kill.moment in STREAMING:
                lost = max([0.0, *(death.at - at for at, word in death.life.output if word not in kept)])
                where = f"kill {number}, {death.kill.moment.value}"
                self.check(Claim.OUTPUT, lost <= self.trial.allowed_loss, f"{where}, lost {lost:.2f} s")
                worst = max(worst, lost)
        print(f"Kills: {counted(Counter(death.kill.moment.value for death in deaths))}.")
        print(f"The most output that one lost: {worst:.2f} s.")

    def sub_agents(self) -> None:
        endings = Counter[str]()
        for job, child in self.jobs.items():
            report = child["report"] or ""
            if NO_TRANSCRIPT in report and job not in self.watcher.threads:
                endings["killed before they began"] += 1
                continue
            endings[child["state"]] += 1
            self.check(Claim.CHILDREN, child["state"] == "completed", f"{job} is {child['state']}: {report}")
            ledger = self.trial.project / "ledger" / job
            missing = self.watcher.ran[job] - set(ledger.read_text().split() if ledger.exists() else [])
            self.check(Claim.CHILDREN, not missing, f"the project lacks {missing} of {job}")
        print(f"Sub-agents: {counted(endings)}, and {len(self.children) - len(self.jobs)} verifiers.")

    def growth(self) -> None:
        def costs(samples: list[Sample]) -> dict[str, float]:
            first, last, rounds = samples[0], samples[-1], len(samples) - 1
            return {
                "resident memory, MB": mean(sample.resident_bytes for sample in samples) / 1e6,
                "wall time a round, ms": (last.wall_seconds - first.wall_seconds) * 1000 / rounds,
                "prill's CPU a round, ms": (last.cpu_seconds - first.cpu_seconds) * 1000 / rounds,
            }

        early, late = costs(self.trial.samples[100:301]), costs(self.trial.samples[-201:])
        print(f"{'':24} {'rounds 100-300':>14} {'the last 200':>14} {'ratio':>6}")
        for name in early:
            ratio = late[name] / early[name]
            print(f"{name:24} {early[name]:14.1f} {late[name]:14.1f} {ratio:6.2f}")
            self.check(Claim.STEADY, ratio <= MOST_GROWTH, f"{name}: {ratio:.2f} times")
