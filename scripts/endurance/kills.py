"""When prill is killed."""

import random
from dataclasses import dataclass
from enum import Enum


class Moment(Enum):
    STREAM = "in a reply"
    START = "in start-up or recovery"
    TOOL = "in a command"
    SUMMARY = "in a compaction"
    CHILD_START = "as a sub-agent starts"
    CHILD_STREAM = "in a sub-agent's reply"
    CHILD_TOOL = "in a sub-agent's command"
    MERGE = "as a worktree is merged"
    ANY = "anywhere"


STREAMING = {Moment.STREAM, Moment.TOOL, Moment.CHILD_STREAM, Moment.CHILD_TOOL}


@dataclass
class Kill:
    moment: Moment
    round: int
    """It takes the first such moment from this round on."""
    lateness: float
    """How far into the moment, from 0 to 1."""


def schedule(count: int, rounds: int, seed: int) -> list[Kill]:
    """The moments take turns. The first in each kind of output is late enough that some must be kept."""
    chance, moments, kills = random.Random(seed), list(Moment), list[Kill]()
    for index, at in enumerate(sorted(chance.randrange(4, rounds) for _ in range(count))):
        if index and index % len(moments) == 0:
            chance.shuffle(moments)
        moment = moments[index % len(moments)]
        is_late = index < len(moments) and moment in STREAMING
        kills.append(Kill(moment, at, 1.0 if is_late else chance.random()))
    return kills
