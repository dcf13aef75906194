"""Has Codex, Pi and OpenCode each hold a conversation with a scripted model, and prill import and continue it.

Usage: histories.py PRILL PEERS FOLDER
Leaves NAME.import.json, NAME.show.json and NAME.request.json, the request that prill then sent, in FOLDER.
"""

import json
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import agents
from agents import Launch
from stage import Json, call, delta, ending, leave_the_network, make_project, scripted_model

FIRST, SECOND = "What is in note.txt? 語", "Thanks, that is all."
TURNS = {
    "Codex": (["exec"], ["exec", "resume", "--last"]),
    "Pi": (["-p"], ["-c", "-p"]),
    "OpenCode": (["run", "--title", "Note"], ["run", "-c"]),
}


def responses(wants_call: bool, text: str) -> Iterator[Json]:
    item: Json = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]}
    if wants_call:
        thought = {"type": "reasoning", "summary": [{"type": "summary_text", "text": "Use cat."}]}
        yield {"type": "response.output_item.done", "item": thought | {"encrypted_content": "opaque"}}
        arguments = json.dumps({"cmd": "cat note.txt"})
        item = {"type": "function_call", "call_id": "call_1", "name": "exec_command", "arguments": arguments}
    yield {"type": "response.output_item.done", "item": item}
    yield {"type": "response.completed", "response": {"id": "reply"}}


def reply(request: Json) -> Iterator[Json]:
    history = json.dumps(request.get("input") or request["messages"])
    wants_call = "plums" not in history
    text = "You are welcome." if SECOND in history else "It lists fruit."
    if "input" in request:
        yield from responses(wants_call, text)
    elif wants_call:
        yield delta(reasoning_content="Use cat.")
        yield call("bash", command="cat note.txt", description="Read the note")
        yield ending("tool_calls")
    else:
        yield delta(content=text)
        yield ending("stop")


def run(launch: Launch, *arguments: str) -> str:
    command = [*launch.command, *arguments]
    done = subprocess.run(
        command,
        env=launch.variables,
        cwd=launch.folder,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=300,
        check=False,
    )
    if done.returncode != 0:
        raise SystemExit(f"{command} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def main(program: Path, peers: Path, folder: Path) -> None:
    requests: list[Json] = []

    def script(request: Json) -> Iterator[Json]:
        requests.append(request)
        return reply(request)

    home, project = folder / "home", make_project(folder / "project", {"note.txt": "plums\n"})
    with scripted_model(script) as url:
        prill = agents.prill(program, home, project, url)
        for name, peer in agents.peers(peers, home, project, url).items():
            for arguments, message in zip(TURNS[name], (FIRST, SECOND), strict=True):
                run(peer, *arguments, message)
            imported = run(prill, "import", name, "--last", "--json")
            number = str(json.loads(imported)["session"]["number"])
            (folder / f"{name}.import.json").write_text(imported)
            (folder / f"{name}.show.json").write_text(run(prill, "show", number, "--json"))
            run(prill, "-r", number, "One more thing.")
            (folder / f"{name}.request.json").write_text(json.dumps(requests[-1]))


if __name__ == "__main__":
    leave_the_network()
    main(*(Path(argument).resolve() for argument in sys.argv[1:]))
