"""Has prill load a skill and run its shell blocks as the model got them, and prints what each returned.

Usage: skill_recipes.py SKILL PATTERN PRILL [OPTION...]

Only the blocks that match PATTERN are run. Each picture that one names is then opened with read_file.
"""

import re
import sys

from one_command import Call, Message, converse

FAILED = re.compile(r"The command (exited with|was ended)|Killed after|^Refused|^Not loaded")


def text(message: Message) -> str:
    content = message["content"]
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)


def main(skill: str, pattern: str, prill: list[str]) -> int:
    waiting: list[Call] = []
    results: list[str] = []

    def next_call(messages: list[Message]) -> Call | None:
        answers = [text(message) for message in messages if message["role"] == "tool"]
        if not answers:
            return "skill", {"name": skill}
        results.append(answers[-1])
        print(answers[-1], flush=True)
        if len(results) == 1:
            blocks = re.findall(r"```sh\n(.*?)\n```", text(messages[-1]), re.DOTALL)
            chosen = [block for block in blocks if re.search(pattern, block, re.DOTALL)]
            waiting.extend(("run_command", {"command": block, "timeout": 600}) for block in chosen)
        waiting[:0] = [("read_file", {"path": path}) for path in re.findall(r"(?m)^/.*\.png$", answers[-1])]
        return waiting.pop(0) if waiting else None

    status = converse(next_call, prill)
    return status or len(results) < 2 or any(map(FAILED.search, results))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], sys.argv[2], sys.argv[3:]))
