"""Measures how soon an agent takes typing, how often it wakes when idle, and what a keystroke costs.

Everything runs on Linux, in a network namespace of its own and with a clean home folder.
The peers need Node 22 on PATH, and are installed with:

    npm install --prefix DIR @openai/codex opencode-ai @earendil-works/pi-coding-agent
"""

import argparse
import fcntl
import os
import select
import signal
import struct
import subprocess
import tempfile
import termios
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from statistics import median

import agents
from agents import Launch
from stage import MODEL, Json, delta, ending, leave_the_network, make_project, scripted_model

# Letters that no interface prints by itself.
KEYS = ["ж".encode(), "щ".encode()]
# A key is typed again until it shows, since some agents discard what is typed ahead.
RETYPE_SECONDS = 0.02
PATIENCE_SECONDS = 120
TURNS, LINES_IN_A_TURN = 200, 500
LAST_WORD = "Finis"
# What a terminal answers at once, so that no agent waits for a timeout.
ANSWERS = {
    b"\x1b[6n": b"\x1b[1;1R",
    b"\x1b[c": b"\x1b[?62;22c",
    b"\x1b[?u": b"\x1b[?0u",
    b"\x1b]10;?": b"\x1b]10;rgb:ffff/ffff/ffff\x1b\\",
    b"\x1b]11;?": b"\x1b]11;rgb:0000/0000/0000\x1b\\",
}


class Running:
    """An agent on a pseudo-terminal of 120 by 40."""

    def __init__(self, launch: Launch) -> None:
        self.terminal, inner = os.openpty()
        fcntl.ioctl(inner, termios.TIOCSWINSZ, struct.pack("4H", 40, 120, 0, 0))
        # Without the kernel's echo, a key shows only when the agent draws it.
        modes = termios.tcgetattr(inner)
        modes[3] &= ~termios.ECHO
        termios.tcsetattr(inner, termios.TCSANOW, modes)
        self.name, self.output = launch.command[0], b""
        self.started = time.perf_counter()
        command = ["setsid", "--ctty", *launch.command]
        self.process = subprocess.Popen(
            command, cwd=launch.folder, env=launch.variables, stdin=inner, stdout=inner, stderr=inner
        )
        os.close(inner)

    def read(self, seconds: float, until: bytes | None = None) -> bool:
        """Takes output for `seconds`, or until `until` is in it."""
        deadline = time.perf_counter() + seconds
        while until is None or until not in self.output:
            left = deadline - time.perf_counter()
            if left <= 0 or not select.select([self.terminal], [], [], left)[0]:
                return False
            try:
                more = os.read(self.terminal, 1 << 16)
            except OSError:
                raise SystemExit(f"{self.name} ended early, after {self.output[-500:]!r}") from None
            self.output += more
            for query in sorted((query for query in ANSWERS if query in more), key=more.index):
                os.write(self.terminal, ANSWERS[query])
        return True

    def expect(self, text: bytes) -> None:
        if not self.read(PATIENCE_SECONDS, until=text):
            raise SystemExit(f"{self.name} never showed {text.decode()}")

    def seconds_until_ready(self) -> float:
        while time.perf_counter() - self.started < PATIENCE_SECONDS:
            os.write(self.terminal, KEYS[0])
            if self.read(RETYPE_SECONDS, until=KEYS[0]):
                return time.perf_counter() - self.started
        raise SystemExit(f"{self.name} never showed what was typed")

    def threads(self) -> list[Path]:
        """Those of the agent and of every process under it."""
        found, waiting = [], [str(self.process.pid)]
        while waiting:
            with suppress(OSError):
                for thread in Path("/proc", waiting.pop(), "task").iterdir():
                    found.append(thread)
                    waiting += (thread / "children").read_text().split()
        return found

    def schedule(self) -> dict[Path, tuple[int, int]]:
        """For each thread, its nanoseconds on a processor and how often it was put on one."""
        counts = {}
        for thread in self.threads():
            with suppress(OSError):
                nanoseconds, _, runs = map(int, (thread / "schedstat").read_text().split())
                counts[thread] = (nanoseconds, runs)
        if not any(runs for _, runs in counts.values()):
            raise SystemExit("This kernel keeps no /proc/PID/schedstat, so wake-ups cannot be counted.")
        return counts

    def since(self, before: dict[Path, tuple[int, int]]) -> tuple[float, int]:
        """Seconds on a processor, and wake-ups."""
        pairs = [(now, before.get(thread, (0, 0))) for thread, now in self.schedule().items()]
        return sum(now[0] - then[0] for now, then in pairs) / 1e9, sum(
            now[1] - then[1] for now, then in pairs
        )

    def close(self) -> None:
        groups = set()
        for thread in self.threads():
            with suppress(OSError):
                groups.add(os.getpgid(int(thread.name)))
        for group in groups:
            with suppress(ProcessLookupError):
                os.killpg(group, signal.SIGKILL)
        self.process.wait()
        os.close(self.terminal)


def ready(launch: Launch) -> float:
    with closing(Running(launch)) as agent:
        return agent.seconds_until_ready()


def wake_ups(launch: Launch, settle: float, seconds: float) -> int:
    with closing(Running(launch)) as agent:
        agent.seconds_until_ready()
        agent.read(settle)
        before = agent.schedule()
        agent.read(seconds)
        return agent.since(before)[1]


def keystroke(launch: Launch, shows: bytes, count: int = 200) -> tuple[float, float]:
    """The median seconds until a key is drawn, and the mean seconds of processor time for one."""
    with closing(Running(launch)) as agent:
        agent.expect(shows)
        agent.read(1)
        before, waits = agent.schedule(), []
        for index in range(count):
            key, agent.output, typed = KEYS[index % 2], b"", time.perf_counter()
            os.write(agent.terminal, key)
            agent.expect(key)
            waits.append(time.perf_counter() - typed)
            agent.read(RETYPE_SECONDS)
        return median(waits), agent.since(before)[0] / count


def long_reply(_: Json) -> Iterator[Json]:
    lines = (f"- item **{number}** of `many`\n" for number in range(LINES_IN_A_TURN - 1))
    yield delta(content="".join(lines) + f"- {LAST_WORD}")
    yield ending("stop")


def fill_conversation(prill: Launch) -> None:
    whole = [f"--set=context.auto_{strategy}=false" for strategy in ("snip", "summarize", "collapse")]
    subprocess.run(
        [*prill.command, *whole],
        cwd=prill.folder,
        env=prill.variables,
        input="".join(f"Turn {number}.\n" for number in range(TURNS)).encode(),
        capture_output=True,
        check=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser("bench-terminal", description=__doc__)
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.add_argument("--prill", type=Path, required=True, metavar="BIN", help="a release build")
    parser.add_argument("--peers", type=Path, metavar="DIR", help="the folder with the peers' node_modules")
    parser.add_argument("--runs", type=int, default=7, help="starts of each agent, after one to warm up")
    parser.add_argument("--settle", type=float, default=12, help="seconds before an agent counts as idle")
    parser.add_argument("--idle", type=float, default=5, help="seconds in which wake-ups are counted")
    options = parser.parse_args()
    if not options.prill.is_file():
        parser.error(f"{options.prill} is not a file; build prill first")
    leave_the_network()

    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch,
        scripted_model(long_reply) as url,
    ):
        home = Path(scratch).resolve()
        project = make_project(home / "project", {"README.md": "A project.\n"})
        prill = agents.prill(options.prill, home, project, url)
        launches = {"prill": prill} | (
            agents.peers(options.peers, home, project, url) if options.peers else {}
        )

        # In turns, so that a slow spell of the machine falls on all alike.
        rounds = [{name: ready(launch) for name, launch in launches.items()} for _ in range(options.runs + 1)]
        starts = {name: median(times[name] for times in rounds[1:]) for name in launches}
        print(f"{'':10}{'ready for typing':>18}{f'wake-ups in {options.idle:g} s':>20}")
        for name, launch in launches.items():
            woken = wake_ups(launch, options.settle, options.idle)
            print(f"{name:10}{starts[name] * 1000:>15.1f} ms{woken:>20}", flush=True)
        if options.peers:
            quickest = min(launches.keys() - {"prill"}, key=lambda name: starts[name])
            print(f"prill is ready in {starts['prill'] / starts[quickest]:.3f} of {quickest}'s time.")

        fill_conversation(prill)
        empty = keystroke(prill, shows=MODEL.encode())
        full = keystroke(prill.with_arguments("-r", "latest"), shows=LAST_WORD.encode())
        print(f"\n{'A keystroke':16}{'until drawn':>14}{'processor':>14}")
        for name, (wait, work) in {"empty": empty, f"{TURNS * LINES_IN_A_TURN:,} lines": full}.items():
            print(f"{name:16}{wait * 1000:>11.3f} ms{work * 1000:>11.3f} ms")
        print(f"{'ratio':16}{full[0] / empty[0]:>14.2f}{full[1] / empty[1]:>14.2f}")


if __name__ == "__main__":
    main()
