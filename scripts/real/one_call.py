"""Has prill make one tool call, by standing in for the model, and prints what the tool returned.

Usage: one_call.py TOOL ARGUMENTS_AS_JSON PRILL [OPTION...]
"""

import json
import sys

from one_command import Call, Message, converse


def main(call: Call, prill: list[str]) -> int:
    def next_call(messages: list[Message]) -> Call | None:
        results = [message["content"] for message in messages if message["role"] == "tool"]
        print(*results, sep="\n", end="")
        return None if results else call

    return converse(next_call, prill)


if __name__ == "__main__":
    sys.exit(main((sys.argv[1], json.loads(sys.argv[2])), sys.argv[3:]))
