"""Has prill make every kind of change that a snapshot can hold, and keeps what it wrote."""

import argparse
import os
import shutil
import sqlite3
import subprocess
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from stage import Json, call, delta, ending, environment, leave_the_network, scripted_model

# Snapshots and the database record it, so it says nothing of the machine.
PLACE = Path("/tmp/prill-fixture-undo")

FILES = {"notes.txt": "one\ntwo\n", "gone.txt": "kept only in the store\n", "run.sh": "echo hi\n"}
COMMAND = "rm gone.txt; mkdir new; echo made > new/file; chmod +x run.sh; ln -s notes.txt link; mkfifo pipe"
TURNS = {
    "Edit a file.": call("edit_file", path="notes.txt", old_string="one", new_string="ONE"),
    "Run a command.": call("run_command", command=COMMAND),
    "Edit again.": call("edit_file", path="notes.txt", old_string="two", new_string="TWO"),
}


def reply(request: Json) -> Iterator[Json]:
    last = request["messages"][-1]
    if last["role"] == "tool":
        yield from (delta(content="Done."), ending("stop"))
    else:
        yield next(step for message, step in TURNS.items() if message in str(last["content"]))
        yield ending("tool_calls")


def work(binary: Path, project: Path, home: Path) -> None:
    project.mkdir()
    for name, text in FILES.items():
        (project / name).write_text(text)
    with scripted_model(reply) as url:
        model = {"DEFAULT_PROVIDER": "compatible", "COMPATIBLE_MODEL": "mock", "COMPATIBLE_BASE_URL": url}
        variables = environment(home) | model | {"PATH": "/usr/bin:/bin"}
        first, *later = TURNS
        for arguments in ([first], *(["-r", "1", message] for message in later), ["revert", "1"]):
            subprocess.run(
                [binary, *arguments], cwd=project, env=variables, stdin=subprocess.DEVNULL, check=True
            )
    # Git cannot hold it.
    (project / "pipe").unlink()


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/fixture-undo", description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("folder", type=Path)
    options = parser.parse_args()
    leave_the_network()
    os.umask(0o022)
    PLACE.mkdir()
    try:
        project, home = PLACE / "project", PLACE / "home"
        work(options.binary.resolve(), project, home)
        shutil.copytree(project, options.folder / "project", symlinks=True)
        shutil.copytree(home / ".prill/snapshots", options.folder / "snapshots")
        (options.folder / ".gitattributes").write_text("* -text\n")
        with closing(sqlite3.connect(home / ".prill/prill.db")) as database:
            database.execute("VACUUM INTO ?", [str(options.folder / "prill.db")])
    finally:
        shutil.rmtree(PLACE)


if __name__ == "__main__":
    main()
