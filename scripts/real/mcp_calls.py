"""Stands in for a model that uses the MCP project's test server, named `all`, and checks each result.

Usage: mcp_calls.py PRILL [OPTION...]
"""

import json
import sys

from one_command import Call, Message, converse

STEPS: list[tuple[Call, str]] = [
    (("mcp_find", {"query": "add two numbers, sum"}), "mcp__all__get-sum: "),
    (("mcp_call", {"name": "mcp__all__get-sum", "arguments": {"a": 19, "b": 23}}), "42"),
    (("mcp__all__echo", {"message": '天气 "$HOME"\nnext'}), '天气 "$HOME"\nnext'),
    (("mcp__all__get-sum", {"a": "many", "b": 1}), "number"),
    (("mcp__all__get-structured-content", {"location": "Chicago"}), "humidity"),
    (("mcp__all__get-resource-links", {"count": 2}), "[Resource] demo://"),
    (("mcp__all__trigger-long-running-operation", {"duration": 0.2, "steps": 2}), "completed"),
    (("mcp__all__list_resources", {}), "demo://resource/dynamic/text/{resourceId}"),
    (("mcp__all__read_resource", {"uri": "demo://resource/dynamic/text/7"}), "Resource 7"),
    (("mcp__all__read_resource", {"uri": "demo://resource/dynamic/blob/8"}), "Resource 8"),
    (("mcp__all__read_resource", {"uri": "demo://nothing"}), "The server refused the call"),
    (("mcp__all__get-tiny-image", {}), "image"),
]


def main(prill: list[str]) -> int:
    latest: list[Message] = []

    def results() -> list[str]:
        return [message["content"] for message in latest if message["role"] == "tool"]

    def next_call(messages: list[Message]) -> Call | None:
        latest[:] = messages
        done = len(results())
        return STEPS[done][0] if done < len(STEPS) else None

    status = converse(next_call, prill)
    faults = [
        f"{call} gave {result!r}, without {expected!r}"
        for (call, expected), result in zip(STEPS, results(), strict=True)
        if expected not in result
    ]
    if "data:image/png;base64," not in json.dumps(latest):
        faults.append("No picture reached the model.")
    print(*faults, sep="\n")
    return status or len(faults)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
