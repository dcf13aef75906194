"""Has prill write a database with every kind of log entry, and keeps what it then lists, exports and sends.

Usage: fixture_database.py PRILL FOLDER
It works in a private /srv, so that no path of this machine is recorded.
"""

import base64
import json
import shutil
import sqlite3
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from stage import Json, call, delta, ending, environment, leave_the_network, make_project, scripted_model

HOME, PROJECT = Path("/srv/home"), Path("/srv/project")
DATABASE = HOME / ".prill/prill.db"
PICTURE = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAIAAACQd1PeAAAADElEQVR4nGP4z8AAAAMBAQDJ/pLvAAAAAElFTkSuQmCC"
PI_SESSION: list[Json] = [
    {"type": "session", "version": 3, "id": "one", "timestamp": "2026-01-01T00:00:00Z", "cwd": str(PROJECT)},
    {
        "type": "message",
        "id": "a",
        "parentId": None,
        "message": {"role": "user", "content": "From elsewhere."},
    },
]

STALLED = [delta(content="Half a reply")]

replies: list[list[Json]] = []
requests: list[Json] = []


def says(text: str) -> list[Json]:
    return [delta(reasoning_content="Let me see."), delta(content=text), ending("stop", 9000)]


def calls(name: str, **arguments: object) -> list[Json]:
    return [call(name, 0, **arguments), ending("tool_calls", 9000)]


def reply(request: Json) -> Iterator[Json]:
    requests.append(request)
    chunks = replies.pop(0) if replies else [{"error": {"message": "The script has ended", "code": 400}}]
    yield from chunks
    if chunks is STALLED:
        threading.Event().wait()


def query(sql: str) -> list[str]:
    with closing(sqlite3.connect(DATABASE)) as connection:
        return [row[0] for row in connection.execute(sql)]


class Prill:
    def __init__(self, program: Path, url: str) -> None:
        self.program = str(program)
        model = {"DEFAULT_PROVIDER": "compatible", "COMPATIBLE_BASE_URL": url, "COMPATIBLE_MODEL": "mock"}
        self.variables = environment(HOME) | model

    def run(
        self, *arguments: str, lines: str = "", script: tuple[list[Json], ...] = (), code: int = 0
    ) -> str:
        replies[:] = script
        command = [self.program, "--yes", *arguments]
        done = subprocess.run(
            command,
            input=lines,
            cwd=PROJECT,
            env=self.variables,
            capture_output=True,
            text=True,
            timeout=120,
            check=False,
        )
        if done.returncode != code or replies:
            raise SystemExit(
                f"{command} exited with {done.returncode}, {len(replies)} replies early:\n{done.stderr}"
            )
        return done.stdout

    def crash(self, *arguments: str) -> None:
        """Kills it once a part of its reply has been saved."""
        replies[:] = [STALLED]
        command = [self.program, *arguments]
        with subprocess.Popen(command, cwd=PROJECT, env=self.variables, stdin=subprocess.DEVNULL) as child:
            while child.poll() is None and not query("SELECT text FROM checkpoints"):
                time.sleep(0.1)
            child.kill()


def converse(prill: Prill) -> None:
    overloaded = [
        delta(content="Lost"),
        ending("stop") | {"choices": []},
        {"error": {"message": "Overloaded", "code": 529}},
    ]
    prill.run("new", "--name", "Every kind", "Hello, 語.", script=(overloaded, says("Hello.")))
    prill.run("-r", "1", "--provider", "openai", "With no key.", code=2)
    prill.crash("-r", "1", "-m", "mock", "Say more.")
    prill.run("-r", "1", "-m", "mock", lines="/compact\n", script=(says("They said hello."),))
    work = (
        calls(
            "todowrite", todos=[{"content": "Mend the parser", "status": "in_progress", "priority": "high"}]
        ),
        calls("read_file", path="src/parser.txt"),
        calls("read_file", path="dot.png"),
        calls("edit_file", path="src/parser.txt", old_string="old", new_string="new"),
        calls("skill", skill="code-review"),
        calls("task", agent="explore", prompt="Look around.", context="minimal"),
        says("Nothing to report."),
        says("Mended."),
    )
    prill.run("-r", "1", "-m", "mock", "--image", "dot.png", "Mend @notes.txt", script=work)
    prill.run("revert", "1")
    prill.run("redo", "1")
    goal = (calls("update_goal", status="complete"), says("It is."))
    prill.run("-r", "1", "--mode", "debugger", "--check", "true", "Keep it green", script=goal)
    prill.run("fork", "1", "--at", "1")
    (HOME / "pi.jsonl").write_text("".join(json.dumps(line) + "\n" for line in PI_SESSION))
    prill.run("import", "pi", str(HOME / "pi.jsonl"))
    prill.crash("This one is left by a crash.")


def check_every_kind(prill: Prill) -> None:
    entry = json.loads(prill.run("rpc", "--schema"))["$defs"]["Entry"]
    kinds = {form["properties"]["kind"]["const"] for form in entry["oneOf"]}
    if missing := kinds - {json.loads(record)["kind"] for record in query("SELECT record FROM entries")}:
        raise SystemExit(
            f"No entry is of the kinds {sorted(missing)}; add steps to `converse` that write them."
        )


def main(program: Path, folder: Path) -> None:
    subprocess.run(["mount", "-t", "tmpfs", "none", "/srv"], check=True)
    make_project(PROJECT, {"notes.txt": "A note.\n"})
    (PROJECT / "src").mkdir()
    (PROJECT / "src/parser.txt").write_text("old\n")
    (PROJECT / "src/AGENTS.md").write_text("Keep it short.\n")
    (PROJECT / "dot.png").write_bytes(base64.b64decode(PICTURE))
    DATABASE.parent.mkdir(parents=True)
    (DATABASE.parent / "config.yaml").write_text("app: {price: {input: 1, output: 2}}\n")

    def keep(name: str, value: object) -> None:
        (folder / name).write_text(json.dumps(value, indent=1, ensure_ascii=False) + "\n")

    folder.mkdir(parents=True)
    with scripted_model(reply) as url:
        prill = Prill(program, url)
        converse(prill)
        check_every_kind(prill)
        keep("list.json", json.loads(prill.run("list", "--all", "--json")))
        keep("export.json", json.loads(prill.run("export", "1", "--json")))
        shutil.copyfile(DATABASE, folder / "prill.db")
        prill.run("-r", "1", "Go on.", script=(says("Yes."),))
        keep("messages.json", requests[-1]["messages"][1:-1])


if __name__ == "__main__":
    leave_the_network()
    main(*(Path(argument).resolve() for argument in sys.argv[1:]))
