"""One goal, from its start to its end, through however many kills."""

import json
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from kills import STREAMING, Kill, Moment
from playbook import OBJECTIVE, project_files
from provider import Life, Provider
from stage import Json, environment, make_project
from watcher import WINDOW

PATIENCE_SECONDS = 120
MOST_ROUNDS_OVERDUE = 300


class Stuck(Exception):
    """prill ended before its time, or stopped getting anywhere."""


@dataclass
class Sample:
    """Taken at each request of the main agent. The times are running totals."""

    wall_seconds: float
    cpu_seconds: float
    resident_bytes: int


@dataclass
class Death:
    kill: Kill
    at: float
    life: Life


class Trial:
    def __init__(self, binary: Path, folder: Path, provider: Provider, allowed_loss: float) -> None:
        self.binary, self.folder, self.provider, self.allowed_loss = binary, folder, provider, allowed_loss
        self.project, self.home = make_project(folder / "project", project_files()), folder / "home"
        (self.home / ".prill").mkdir(parents=True)
        self.window, self.objective = WINDOW, OBJECTIVE
        self.samples, self.deaths = list[Sample](), list[Death]()
        self.start_up_seconds, self.first_round = 0.0, 0

    def run(self, kills: list[Kill]) -> int:
        """Returns the exit code of the last process."""
        for kill in kills:
            self.live(kill)
            self.after_kill()
        return self.live(None)

    def after_kill(self) -> None:
        self.provider.playbook.is_disoriented = True

    def live(self, kill: Kill | None) -> int:
        life = Life(wanted=kill.moment, kill_round=kill.round) if kill else Life()
        with self.provider.lock:
            self.provider.life, self.provider.playbook.may_end = life, kill is None
            self.provider.last_asked, self.first_round = time.monotonic(), self.provider.playbook.round
        for ticks in self.tick_files():
            ticks.unlink()
        with self.start(life) as process:
            try:
                if kill:
                    self.wait_for(kill, life, process)
                    self.deaths.append(Death(kill, time.monotonic(), life))
                else:
                    self.provider.on_round = lambda: self.sample(process.pid)
                    while process.poll() is None:
                        self.pause(self.provider.playbook.rounds, 0.1)
            finally:
                process.kill()
                life.is_over.set()
        return process.returncode

    def start(self, life: Life) -> subprocess.Popen[bytes]:
        settings = {
            "app.base_url": f"http://127.0.0.1:{self.provider.server_port}/v1",
            "app.model": "scripted",
            "app.api_key": life.key,
            "app.max_context_tokens": self.window,
            "discovery.ports": "[]",
        }
        flags = [word for key, value in settings.items() for word in ("--set", f"{key}={value}")]
        goal = ["-r", "latest", "--goal"] if self.deaths else ["--goal", self.objective]
        with (self.folder / "output.txt").open("ab") as output:
            return subprocess.Popen(
                [self.binary, "--yes", *flags, *goal],
                cwd=self.project,
                env=environment(self.home),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )

    def wait_for(self, kill: Kill, life: Life, process: subprocess.Popen[bytes]) -> None:
        started = time.monotonic()

        def go_on() -> None:
            self.pause(kill.round, 0.002)
            if process.poll() is not None:
                last_words = (self.folder / "output.txt").read_text(errors="replace")[-300:]
                raise Stuck(f"prill exited with {process.returncode}: {last_words}")

        if kill.moment == Moment.START:
            return time.sleep(kill.lateness * self.start_up_seconds)
        while not life.has_asked.is_set():
            go_on()
        self.start_up_seconds = time.monotonic() - started
        while not life.moment_came.is_set():
            go_on()
        if kill.moment not in STREAMING:
            # In step with the build's speed and the machine's load, and more often early than late.
            span = 0.15 if kill.moment == Moment.SUMMARY else min(4 * self.start_up_seconds, 0.5)
            return time.sleep(kill.lateness**2 * span)
        seconds = kill.lateness * (self.allowed_loss + 0.7)
        while not life.output or time.monotonic() < life.output[0][0] + seconds:
            go_on()
            if kill.moment in (Moment.TOOL, Moment.CHILD_TOOL):
                words = [word for file in self.tick_files() for word in file.read_text().split()]
                life.output += [(time.monotonic(), word) for word in words[len(life.output) :]]
                time.sleep(0.02)

    def pause(self, due_round: int, seconds: float) -> None:
        time.sleep(seconds)
        if time.monotonic() - self.provider.last_asked > PATIENCE_SECONDS:
            raise Stuck(f"no request came for {PATIENCE_SECONDS} s")
        if self.provider.playbook.round > max(due_round, self.first_round) + MOST_ROUNDS_OVERDUE:
            raise Stuck(f"what was due in round {due_round} never came")

    def tick_files(self) -> list[Path]:
        return [file for tree in self.trees() if (file := tree / "ticks/now").exists()]

    def trees(self) -> list[Path]:
        """The project, and the worktrees that exist now."""
        rules = (self.home / ".prill/worktrees").glob("**/AGENTS.md")
        try:
            return [self.project, *(file.parent for file in rules)]
        except FileNotFoundError:
            return [self.project]

    def sample(self, pid: int) -> None:
        cpu_clock = (~pid << 3) | 2  # What clock_getcpuclockid gives on Linux.
        resident_kb = Path(f"/proc/{pid}/status").read_text().split("VmRSS:")[1].split()[0]
        wall = self.provider.last_asked - self.provider.busy_seconds
        self.samples.append(Sample(wall, time.clock_gettime(cpu_clock), int(resident_kb) * 1024))

    def export(self, session: str) -> list[Json]:
        """A conversation's entries, or none if it was never saved."""
        command = [str(self.binary), "export", session, "--json"]
        ran = subprocess.run(
            command, cwd=self.project, env=environment(self.home), capture_output=True, check=False
        )
        entries: list[Json] = json.loads(ran.stdout)["entries"] if ran.returncode == 0 else []
        return entries
