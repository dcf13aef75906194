"""Takes a picture of prill at work. The model is scripted; the tools, their output and the screen are real.

It needs Linux, tmux, Chromium and the DejaVu fonts.
"""

import argparse
import tempfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import agents
from pane import Pane
from stage import MODEL, Json, call, delta, ending, leave_the_network, make_project, scripted_model

ROOT = Path(__file__).resolve().parents[2]
FILES = {
    "retry.py": '''\
def backoff(attempt, base=0.5, limit=30):
    """Seconds to wait before the given attempt."""
    delay = base * 2**attempt
    return max(delay, limit)
''',
    "test_retry.py": """\
from unittest import TestCase

from retry import backoff


class Backoff(TestCase):
    def test_starts_small(self):
        self.assertEqual(backoff(0), 0.5)

    def test_is_capped(self):
        self.assertEqual(backoff(20), 30)
""",
}
TASK = "Retries wait 30 seconds from the very first failure. Find out why, and fix it."
ANSWER = """\
`backoff` took the **larger** of the delay and the limit, so the cap was a floor. The tests pass.

| Attempt | Before | After |
|---|---|---|
| 0 | 30 s | 0.5 s |
| 8 | 128 s | 30 s |
"""


def work(request: Json) -> Iterator[Json]:
    steps = [
        call("read_file", path="retry.py"),
        call("edit_file", path="retry.py", old_string="max(delay, limit)", new_string="min(delay, limit)"),
        call("run_command", command="python3 -B -m unittest"),
    ]
    done = sum(message["role"] == "tool" for message in request["messages"])
    yield steps[done] if done < len(steps) else delta(content=ANSWER)
    yield ending("tool_calls" if done < len(steps) else "stop", prompt_tokens=3200 + 600 * done)


def main() -> None:
    parser = argparse.ArgumentParser("screenshot", description=__doc__)
    parser.add_argument("--prill", type=Path, default=ROOT / "target/debug/prill", metavar="BIN")
    parser.add_argument("--theme", default="default")
    parser.add_argument("--output", type=Path, default=ROOT / "docs/images/terminal.png")
    options = parser.parse_args()
    if not options.prill.is_file():
        parser.error(f"{options.prill} is not a file; run `cargo build` first")
    leave_the_network()

    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch, scripted_model(work) as url:
        home = Path(scratch).resolve()
        prill = agents.prill(options.prill, home, make_project(home / "courier", FILES), url)
        with closing(Pane(prill.with_arguments("--theme", options.theme), columns=100, rows=29)) as pane:
            pane.wait_for(MODEL)
            pane.type(TASK, "Enter")
            pane.wait_for("128 s")
            pane.type("Now add some jitter")
            pane.wait_for("jitter")
            pane.photograph(options.output.resolve())
    print(f"Wrote {options.output}")


if __name__ == "__main__":
    main()
