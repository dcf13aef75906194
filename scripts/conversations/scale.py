"""Measures prill with 1,000 conversations and one of 5,000 entries, and with ten times both.

Prints a Markdown table of processor time and peak memory, each the median of the runs.
Needs Linux, git and GNU time.
"""

import argparse
import fcntl
import json
import os
import pty
import resource
import select
import sqlite3
import statistics
import struct
import subprocess
import tempfile
import termios
import uuid
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from stage import Json, call, delta, ending, environment, leave_the_network, make_project, scripted_model

CONVERSATIONS, ENTRIES = 1_000, 5_000
ROUNDS_IN_A_TURN, TURNS_BETWEEN_COMPACTIONS = 10, 20
DATABASE = ".prill/prill.db"
MOST_SECONDS_FOR_A_RUN = 120
LAST_WORDS = "That was the last turn."
SOURCE = "".join(f"fn step_{line}(input: &str) -> usize {{ input.len() + {line} }}\n" for line in range(25))


@dataclass(frozen=True)
class Case:
    name: str
    arguments: str
    keys: str = ""
    screen: tuple[tuple[str, str], ...] = ()
    """On a terminal: each text to wait for, and the keys to press then."""
    has_bookmark: bool = True


LEAVE = "/quit\r"
CASES = [
    Case("A new one-shot turn", "hello"),
    Case("`list -n 20`", "list -n 20"),
    Case("`list --all -n 20`", "list --all -n 20"),
    Case("`list`, all of them", "list"),
    Case("`list --search`, with one match", "list --search needle"),
    Case("`/session`", "", keys="/session\n"),
    Case("The `/resume` picker", "", screen=(("mock", "/resume\r"), ("Question 1", "\x03"), ("", LEAVE))),
    Case("Resuming a short one, for a turn", "-r 3 hello"),
    Case("Resuming the long one with no bookmark, as after an import", "-r 2 hello", has_bookmark=False),
    Case("Resuming the long one, for a turn", "-r 2 hello"),
    Case("Resuming the long one, on the full screen", "-r 2", screen=(("last", LEAVE),)),
    Case("Exporting the long one as Markdown", "export 2"),
    Case("Exporting it as JSON", "export 2 --format json"),
    Case("Exporting it as ATIF", "export 2 --format atif"),
]


def reply(request: Json) -> Iterator[Json]:
    messages = request["messages"]
    wants_call = "Read it" in json.dumps(messages[-1]) and "tools" in request
    yield call("read_file", path="steps.rs") if wants_call else delta(content=LAST_WORDS)
    yield ending("tool_calls" if wants_call else "stop", prompt_tokens=len(json.dumps(request)) // 4)


def long_log(samples: list[Json], length: int) -> list[Json]:
    """Turns of ten calls each, from the records that prill itself wrote."""

    def sample(kind: str, place: int = 0) -> Json:
        return [record for record in samples if record["kind"] == kind][place]

    def turn(number: int) -> Iterator[Json]:
        if number % TURNS_BETWEEN_COMPACTIONS == 0:
            yield sample("compacted") | {"kept": 0}
        yield sample("user") | {"parts": [{"type": "text", "text": f"Go on with part {number}."}]}
        for step in range(ROUNDS_IN_A_TURN):
            name = f"call_{number}_{step}"
            yield sample("assistant") | {"blocks": [sample("assistant")["blocks"][0] | {"id": name}]}
            yield sample("tool_result") | {"call_id": name}
        yield sample("assistant", 1) | {"blocks": [{"type": "text", "text": LAST_WORDS}]}
        yield sample("turn_end")

    log = [sample("setup")]
    for number in range(length // (2 * ROUNDS_IN_A_TURN + 3) + 1):
        log += turn(number + 1)
    return log


def multiply(database: Path, scale: int) -> None:
    """From conversation 1, makes the long conversation 2 and then the short ones."""
    with closing(sqlite3.connect(database)) as connection, connection:
        samples = [json.loads(row[0]) for row in connection.execute("SELECT record FROM entries ORDER BY id")]
        short = [record for record in samples if record["kind"] != "setup"][:6]
        for number in range(2, CONVERSATIONS * scale + 1):
            log = long_log(samples, ENTRIES * scale) if number == 2 else short
            preview = "Find the needle" if number == 4 else f"Question 1.{number} on the parser"
            connection.execute(
                """INSERT INTO sessions (uuid, project, cwd, created_ms, updated_ms, head, preview, model, spend)
                   SELECT ?, project, cwd, created_ms, updated_ms - ?, ?, ?, model, spend
                   FROM sessions WHERE number = 1""",
                (str(uuid.uuid4()), number * 60_000, len(log), preview),
            )
            rows = (
                (number, at + 1, at or None, json.dumps(it, separators=(",", ":")))
                for at, it in enumerate(log)
            )
            connection.executemany("INSERT INTO entries VALUES (?, ?, ?, 0, ?)", rows)


def drive(terminal: int, screen: tuple[tuple[str, str], ...]) -> None:
    def more(seconds: float) -> bytes | None:
        """`None` once prill has closed the terminal."""
        try:
            return os.read(terminal, 1 << 16) if select.select([terminal], [], [], seconds)[0] else b""
        except OSError:
            return None

    for awaited, keys in screen:
        shown = b""
        while awaited.encode() not in shown:
            chunk = more(60)
            if not chunk:
                raise SystemExit(f"The screen never showed {awaited!r}:\n{shown[-2000:]!r}")
            shown += chunk
        # Keys that come together count as a paste.
        for key in (keys[:-1], keys[-1]):
            while more(0.1):
                pass
            os.write(terminal, key.encode())
    while more(60):
        pass


@dataclass(frozen=True)
class Workplace:
    prill: Path
    project: Path
    variables: dict[str, str]

    def measure(self, case: Case) -> tuple[float, float]:
        """Milliseconds of processor time, and megabytes."""
        if not case.has_bookmark:
            with closing(sqlite3.connect(self.project.parent / DATABASE)) as connection, connection:
                connection.execute("DELETE FROM bookmarks")
        memory, terminal = self.project.parent / "memory", None
        command = ["time", "-f", "%M", "-o", str(memory), str(self.prill), *case.arguments.split()]
        with tempfile.TemporaryFile() as keys, tempfile.TemporaryFile() as errors:
            keys.write(case.keys.encode())
            keys.seek(0)
            streams = [keys.fileno(), subprocess.DEVNULL, errors.fileno()]
            if case.screen:
                terminal, inner = pty.openpty()
                fcntl.ioctl(inner, termios.TIOCSWINSZ, struct.pack("4H", 40, 120, 0, 0))
                streams = [inner] * 3
            child = subprocess.Popen(
                command,
                cwd=self.project,
                env=self.variables,
                stdin=streams[0],
                stdout=streams[1],
                stderr=streams[2],
                start_new_session=True,
            )
            if terminal is not None:
                os.close(streams[0])
                drive(terminal, case.screen)
                os.close(terminal)
            _, child.returncode, usage = os.wait4(child.pid, 0)
            if child.returncode != 0:
                errors.seek(0)
                raise SystemExit(f"{case.name} failed:\n{errors.read().decode()}")
        return (usage.ru_utime + usage.ru_stime) * 1000, int(memory.read_text()) / 1024


def cells(prill: Path, url: str, scale: int, cases: list[Case], runs: int) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        model = {"DEFAULT_PROVIDER": "compatible", "COMPATIBLE_BASE_URL": url, "COMPATIBLE_MODEL": "mock"}
        project = make_project(folder / "project", {"steps.rs": SOURCE})
        workplace = Workplace(prill, project, environment(folder) | model)
        workplace.measure(Case("The sample conversation", "", keys="Read it.\nAnd?\n/compact\n"))
        multiply(folder / DATABASE, scale)
        for case in cases:
            times, sizes = zip(*(workplace.measure(case) for _ in range(runs)), strict=True)
            yield f"{statistics.median(times):,.0f} ms, {statistics.median(sizes):,.0f} MB"


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench-scale", description=__doc__)
    parser.add_argument("prill", type=Path, help="a release build")
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--only", default="", metavar="TEXT", help="the cases with this in their name")
    options = parser.parse_args()
    leave_the_network()
    resource.setrlimit(resource.RLIMIT_CPU, (MOST_SECONDS_FOR_A_RUN,) * 2)
    cases = [case for case in CASES if options.only in case.name]
    with scripted_model(reply) as url:
        usual, large = (
            list(cells(options.prill.resolve(), url, scale, cases, options.runs)) for scale in (1, 10)
        )
    sizes = [
        f"{CONVERSATIONS * scale:,} conversations, one of {ENTRIES * scale:,} entries" for scale in (1, 10)
    ]
    for row in [("", *sizes), ("---",) * 3, *zip((case.name for case in cases), usual, large, strict=True)]:
        print(f"| {' | '.join(row)} |")


if __name__ == "__main__":
    main()
