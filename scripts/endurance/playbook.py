"""What the scripted model says, as the main agent and as each sub-agent."""

import json
import random
import re
from collections import Counter
from dataclasses import dataclass, field
from itertools import count

from kills import Moment
from stage import Json

RULES = "Keep every ledger in order.\nNever rename `ledger/`, and write “naïve” with its dots."
OBJECTIVE = 'Go through the sources until the ledger is whole.\nSkip nothing: not "<tags>", 100% or 日本語.'
MAIN = "main"
SOURCES = 24
ROUNDS_BETWEEN_JOBS = 25
ROUNDS_BETWEEN_RECALLS = 100
JOB_STEPS = {"front": 3, "back": 6, "ask": 4, "tree": 3, "read": 16}
DECK = ["short"] * 4 + ["long", "read", "write", "end"] * 2
DECK += ["flood", "failing", "search", "several", "todos", "prose", "edit", "status"]
WORDS = ["ledger", "parser", "naïve", "window", "résumé", "the", "of", "token", "→", "buffer", "and", "x86"]
LISTED = re.compile(r"^(a\d+) +(?:general|explore) +(\w+).*?(job-\w+-\d+)", re.MULTILINE)


@dataclass
class Call:
    id: str
    name: str
    arguments: Json

    def wire(self, index: int) -> Json:
        function = {"name": self.name, "arguments": json.dumps(self.arguments)}
        return {"index": index, "id": self.id, "type": "function", "function": function}


@dataclass
class Reply:
    text: str = ""
    calls: list[Call] = field(default_factory=list)
    moment: Moment | None = None
    """It brings on the moment that a kill is waiting for."""


def prose(chance: random.Random, words: int) -> str:
    return " ".join(chance.choices(WORDS, k=words))


def project_files() -> dict[str, str]:
    chance = random.Random(0)
    sources = {
        f"source{number}.txt": "".join(f"{number}.{line} {prose(chance, 8)}\n" for line in range(110))
        for number in range(SOURCES)
    }
    return sources | {"AGENTS.md": RULES + "\n", ".gitignore": "ticks/\n"}


def job_text(job: str) -> str:
    return f"{job} is yours: fill your own ledger, and report."


def todo_items(revision: int) -> list[str]:
    return [f"Step {step} of plan {revision}." for step in range(4)]


class Playbook:
    """It goes by what a request shows, since any reply of its own may have been lost to a kill."""

    def __init__(self, rounds: int, seed: int, has_children: bool) -> None:
        self.rounds, self.has_children = rounds, has_children
        self.chance, self.numbers = random.Random(seed), count(1)
        self.steps = Counter[str]()
        self.calls = dict[str, Call]()
        self.deck = list[str]()
        self.jobs = 0
        self.last_job_round = 0
        self.is_disoriented = False
        self.may_end = True
        self.final_status = "complete"

    @property
    def round(self) -> int:
        return self.steps[MAIN]

    def reply(self, agent: str, results: dict[str, str], wanted: Moment | None) -> Reply:
        """`results` are those that end the request, by the name of their tool."""
        self.steps[agent] += 1
        if agent == MAIN:
            return self.lead(results, wanted)
        if agent.startswith("verify"):
            if not results:
                return Reply(calls=[self.call("list_files", path=".")])
            is_merged = wanted == Moment.MERGE and "tree" in agent
            return Reply("VERDICT: PASS", moment=wanted if is_merged else None)
        return self.work(agent, wanted)

    def summary(self, wanted: Moment | None) -> Reply:
        return Reply(prose(self.chance, 300), moment=wanted if wanted == Moment.SUMMARY else None)

    def lead(self, results: dict[str, str], wanted: Moment | None) -> Reply:
        if self.is_disoriented:
            self.is_disoriented = False
            return self.status()
        if "is complete" in results.get("update_goal", "") or "is blocked" in results.get("update_goal", ""):
            return Reply("That is all.")
        listed = LISTED.findall(results.get("list_agents", "") + results.get("wait_agent", ""))
        if idle := [(child, job) for child, state, job in listed if state in ("interrupted", "waiting")]:
            sent = [self.call("send_message", id=child, message=f"Go on with {job}.") for child, job in idle]
            return Reply(calls=sent)
        if self.round == 1:
            return self.play("todos")
        if wanted and (reply := self.bring_on(wanted)):
            return reply
        if self.round >= self.rounds and self.may_end:
            is_idle = "wait_agent" in results and not any(row[1] in ("running", "queued") for row in listed)
            if is_idle or not self.has_children:
                return Reply(calls=[self.call("update_goal", status=self.final_status)])
            return Reply(calls=[self.call("wait_agent")])
        if self.has_children and self.round - self.last_job_round >= min(
            ROUNDS_BETWEEN_JOBS, self.rounds // 8
        ):
            self.jobs += 1
            return self.delegate(list(JOB_STEPS)[self.jobs % len(JOB_STEPS)])
        if self.round % ROUNDS_BETWEEN_RECALLS == 0:
            return Reply(calls=[self.call("recall", query=f"{self.chance.randrange(SOURCES)}.55 ledger")])
        # Dealt from a deck, so that any two stretches of the run have the same mix.
        self.deck = self.deck or self.chance.sample(DECK, len(DECK))
        return self.play(self.deck.pop())

    def bring_on(self, wanted: Moment) -> Reply | None:
        is_due = self.round - self.last_job_round > 2
        match wanted:
            case Moment.STREAM:
                return Reply(moment=wanted)
            case Moment.TOOL:
                return Reply(calls=self.slow_commands(MAIN), moment=wanted)
            case Moment.ANY:
                return Reply(calls=self.play("several").calls, moment=wanted)
            case Moment.SUMMARY:
                return Reply(prose(self.chance, 1200), self.play("read").calls)
            case Moment.CHILD_START:
                return Reply(calls=self.delegate(self.chance.choice(["front", "tree"])).calls, moment=wanted)
            case Moment.CHILD_STREAM | Moment.CHILD_TOOL if is_due:
                return self.delegate(self.chance.choice(["front", "back", "ask", "tree"]))
            case Moment.MERGE if is_due:
                return self.delegate("tree")
        return None

    def play(self, card: str) -> Reply:
        number, source = next(self.numbers), f"source{self.chance.randrange(SOURCES)}.txt"
        note = f"note{number % 8}.txt"
        match card:
            case "end":
                return Reply(prose(self.chance, 40))
            case "status":
                return self.status()
            case "prose":
                return Reply(prose(self.chance, 500), [self.command(MAIN, "true")])
            case "todos":
                todos = [{"content": item, "status": "pending"} for item in todo_items(number)]
                calls = [self.call("todowrite", todos=todos)]
            case "read":
                calls = [self.call("read_file", path=source)]
            case "search":
                calls = [self.call("search", pattern=rf"^\d+\.{number % 100} ")]
            case "write":
                calls = [self.call("write_file", path=note, content=prose(self.chance, 150))]
            case "edit":
                calls = [
                    self.call("write_file", path=note, content=f"draft {number}\n"),
                    self.call("edit_file", path=note, old_string="draft", new_string="final"),
                ]
            case "several":
                calls = [self.command(MAIN, f"head -n {lines} {source}") for lines in (2, 9, 30)]
            case "long":
                calls = [self.command(MAIN, f"head -n 60 {source}")]
            case "flood":
                calls = [self.command(MAIN, "seq 30000")]
            case "failing":
                calls = [self.command(MAIN, r"printf '\033[31mbad \377 bytes\n' >&2; exit 3")]
            case _:
                calls = [self.command(MAIN, f"wc {source}")]
        return Reply(prose(self.chance, 12), calls)

    def status(self) -> Reply:
        return Reply(calls=[self.call(name) for name in ("get_goal", "todoread", "list_agents")])

    def delegate(self, kind: str) -> Reply:
        self.last_job_round = self.round
        task = self.call(
            "task",
            agent="explore" if kind == "read" else "general",
            prompt=job_text(f"job-{kind}-{next(self.numbers)}"),
            background=kind == "back",
            worktree=kind == "tree",
            context={"front": "full", "back": "recent"}.get(kind, "minimal"),
        )
        return Reply(calls=[task])

    def work(self, job: str, wanted: Moment | None) -> Reply:
        kind, step = job.split("-")[1], self.steps[job]
        if wanted == Moment.CHILD_STREAM:
            return Reply(moment=wanted)
        if wanted == Moment.CHILD_TOOL and kind != "read":
            return Reply(calls=self.slow_commands(job), moment=wanted)
        if step > JOB_STEPS[kind]:
            return Reply(f"Finished. {prose(self.chance, 60)}")
        if kind == "ask" and step == 2:
            return Reply(calls=[self.call("request_guidance", question="Which ledger?")])
        if kind == "read":
            return self.play("read")
        return Reply(prose(self.chance, 12), [self.command(job, "head -n 20 source0.txt")])

    def slow_commands(self, agent: str) -> list[Call]:
        """The second prints until it is killed, and notes in `ticks` each word that it has printed."""
        name = f"t{next(self.numbers)}"
        ticks = f"mkdir -p ticks; for n in $(seq 600); do echo {name}.$n. && echo {name}.$n. >> ticks/now"
        return [self.command(agent, line) for line in ("true", f"{ticks} || exit; sleep 0.1; done", "true")]

    def command(self, agent: str, line: str) -> Call:
        call = self.call("run_command")
        call.arguments["command"] = (
            f"mkdir -p ledger; echo {call.id} >> ledger/{agent} && echo ran {call.id}; {line}"
        )
        return call

    def call(self, name: str, **arguments: object) -> Call:
        call = Call(f"call_{next(self.numbers)}", name, arguments)
        self.calls[call.id] = call
        return call
