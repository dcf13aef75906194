"""What a soak claims, and how each claim has fared."""

from collections import Counter, defaultdict
from enum import Enum

MOST_FAULTS_SHOWN = 3


class Claim(Enum):
    FITS = "no request overflows the window"
    RULES = "every agent's request has the rules of AGENTS.md"
    OBJECTIVE = "every agent's request has its objective or job"
    PREFIX = "a request extends the last, unless a compaction came between"
    HISTORY = "each call has exactly one result"
    TODOS = "the todos survive"
    COUNTERS = "the goal's tokens, iterations and time never go back"
    CHARGES = "the goal's tokens are those that the server counted"
    ONCE = "a command runs at most once, and did run if its result says so"
    OUTPUT = "a kill loses only the latest output"
    CHILDREN = "every sub-agent finishes, and its changes arrive"
    COMPLETE = "the goal completes"
    STEADY = "a round costs at most 1.5 times as much at the end"


class Verdicts:
    def __init__(self) -> None:
        self.tried = Counter[Claim]()
        self.faults = defaultdict[Claim, list[str]](list)

    def check(self, claim: Claim, holds: bool, otherwise: str) -> None:
        self.tried[claim] += 1
        if not holds:
            self.faults[claim].append(otherwise)

    def show(self, claims: list[Claim]) -> list[bool]:
        """Whether each claim holds. One that was never put to the test does not."""
        holding = []
        for claim in claims:
            faults, tried = self.faults[claim], self.tried[claim]
            holding.append(tried > 0 and not faults)
            print(
                f"{'ok' if holding[-1] else 'FAILED':6} {claim.value} ({tried - len(faults):,} of {tried:,})"
            )
            for fault in faults[:MOST_FAULTS_SHOWN]:
                print(f"       {fault[:400]!r}")
        return holding
