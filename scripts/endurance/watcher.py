"""Checks each request as it comes, and counts its tokens as a provider would."""

import json
import re
import time
from collections import defaultdict
from dataclasses import dataclass, field

from playbook import MAIN, OBJECTIVE, RULES, Call, job_text, todo_items
from stage import Json
from verdicts import Claim, Verdicts

WINDOW = 32_000
SUMMARY = "summary"
JOB = re.compile(r"job-[a-z]+-\d+")
PLAN = re.compile(r"Step 0 of plan (\d+)\.")
USED = re.compile(r"Used: (\d+) iterations?, ([\dhms ]+), ([\d,]+) tokens")


def tokens(value: object) -> int:
    return len(json.dumps(value, ensure_ascii=False).encode()) // 3


def text_of(message: Json) -> str:
    content = message.get("content") or ""
    text = content if isinstance(content, str) else "\n".join(part["text"] for part in content)
    return text + "".join(call["function"]["arguments"] for call in message.get("tool_calls", []))


def agent_of(messages: list[Json]) -> str:
    system = text_of(messages[0])
    if system.startswith("You write the notes"):
        return SUMMARY
    if "You are a sub-agent" not in system:
        return MAIN
    jobs = JOB.findall("\n".join(text_of(message) for message in messages if message["role"] == "user"))
    return ("verify " if "VERDICT" in system else "") + (jobs[-1] if jobs else "job-front-0")


def flaw_in(messages: list[Json]) -> str | None:
    """Why a provider would refuse this history."""
    unanswered, seen = list[str](), set[str]()
    for message in messages:
        if message["role"] == "tool":
            if message["tool_call_id"] not in unanswered:
                return f"{message['tool_call_id']} has a result too many"
            unanswered.remove(message["tool_call_id"])
        elif unanswered:
            break
        for call in message.get("tool_calls", []):
            if call["id"] in seen:
                return f"{call['id']} is there twice"
            seen.add(call["id"])
            unanswered.append(call["id"])
    return f"{unanswered} have no result" if unanswered else None


@dataclass
class Thread:
    """One agent's requests."""

    last: list[object] = field(default_factory=list)
    sizes: list[int] = field(default_factory=list)
    last_ms: int = 0
    steps: list[tuple[int, int, bool]] = field(default_factory=list)
    """When each request and the one before came, and whether it extended that one."""


@dataclass
class Reading:
    agent: str
    tokens: int
    cached: int
    results: dict[str, str]


class Watcher:
    def __init__(self, verdicts: Verdicts, calls: dict[str, Call]) -> None:
        self.verdicts, self.calls = verdicts, calls
        self.threads = defaultdict[str, Thread](Thread)
        self.largest = 0
        self.saved_plan = 0
        self.used = (0, 0, 0)
        self.ran = defaultdict[str, set[str]](set)

    def read(self, request: Json) -> Reading:
        messages = request["messages"]
        agent, check = agent_of(messages), self.verdicts.check
        thread = self.threads[agent]
        where = f"request {len(thread.steps) + 1} of {agent}"
        size, cached = self.follow(thread, request)
        self.largest = max(self.largest, size)
        check(Claim.FITS, size <= WINDOW, f"{where} has {size} tokens")
        if agent == SUMMARY:
            return Reading(agent, size, cached, {})

        flaw, text = flaw_in(messages), "\n".join(map(text_of, messages))
        check(Claim.HISTORY, flaw is None, f"{where}: {flaw}")
        check(Claim.RULES, RULES in text, where)
        purpose = OBJECTIVE if agent == MAIN else job_text(agent.removeprefix("verify "))
        check(Claim.OBJECTIVE, purpose in text, f"{where} starts: {text_of(messages[1])}")
        results = {}
        for message in reversed(messages):
            if message["role"] == "assistant":
                break
            if call := self.calls.get(message.get("tool_call_id", "")):
                results[call.name] = text_of(message)
                self.note_result(agent, call, results[call.name], where)
        if agent == MAIN:
            self.check_todos(text, where)
        return Reading(agent, size, cached, results)

    def follow(self, thread: Thread, request: Json) -> tuple[int, int]:
        """The request's tokens, and how many of them a prefix cache would hold."""
        parts, now_ms = [request.get("tools"), *request["messages"]], int(time.time() * 1000)
        pairs = enumerate(zip(thread.last, parts, strict=False))
        shared = next((at for at, (old, new) in pairs if old != new), min(len(thread.last), len(parts)))
        # A second verifier of the same job is a new conversation.
        is_new = len(request["messages"]) == 2 and "VERDICT" in text_of(request["messages"][0])
        thread.steps.append((thread.last_ms, now_ms, is_new or shared == len(thread.last)))
        thread.sizes = thread.sizes[:shared] + [tokens(part) for part in parts[shared:]]
        thread.last, thread.last_ms = parts, now_ms
        return sum(thread.sizes), sum(thread.sizes[:shared])

    def note_result(self, agent: str, call: Call, text: str, where: str) -> None:
        if f"ran {call.id}\n" in text + "\n":
            self.ran[agent].add(call.id)
        elif call.name == "todowrite" and text.startswith("Saved"):
            self.saved_plan = int(PLAN.findall(json.dumps(call.arguments))[0])
        elif call.name == "todoread" and "effects unknown" not in text:
            self.check_todos(text, f"todoread in {where}")
        elif call.name == "get_goal" and (match := USED.search(text)):
            spans = re.findall(r"(\d+)([hms])", match[2])
            seconds = sum(int(number) * {"h": 3600, "m": 60, "s": 1}[unit] for number, unit in spans)
            used = (int(match[1]), seconds, int(match[3].replace(",", "")))
            holds = all(new >= old for old, new in zip(self.used, used, strict=True))
            self.verdicts.check(Claim.COUNTERS, holds, f"get_goal in {where}: {self.used}, then {used}")
            self.used = used

    def check_todos(self, text: str, where: str) -> None:
        """A later plan will do: it may have been saved just before a kill."""
        if self.saved_plan:
            plans = [plan for plan in map(int, PLAN.findall(text)) if plan >= self.saved_plan]
            holds = any(all(item in text for item in todo_items(plan)) for plan in plans)
            self.verdicts.check(Claim.TODOS, holds, f"{where} lacks plan {self.saved_plan}")
