#!/usr/bin/env python3
"""Check prill's requests against each vendor's own types and ordering rules.

The requests come from a conversation that moves between every pair of wires. Each check is
also tried on damaged requests, which it must refuse. Nothing is sent anywhere.

    pip install -r scripts/real/vendor-requirements.txt
    python scripts/real/vendor_schemas.py
"""

import collections
import copy
import functools
import json
import re
import subprocess
import sys
import types
import typing
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import botocore.session  # type: ignore[import-untyped]
import botocore.validate  # type: ignore[import-untyped]
import ollama
import typing_extensions
from anthropic.types.beta import message_create_params as anthropic_params
from google.genai import types as gemini
from mistralai.client import models as mistral
from openai.types.chat import completion_create_params as chat_params
from openai.types.responses import response_create_params as responses_params

Json = dict[str, Any]
ROOT = Path(__file__).resolve().parents[2]
IDENTIFIER = r"[A-Za-z0-9_-]{1,64}"
# What these hold belongs to a tool or a model, and no vendor's type describes it.
FREE_FORM = {"parameters", "input_schema", "parametersJsonSchema", "json", "arguments", "args", "response"}
# Fields that a host documents on top of OpenAI's types.
CHAT_EXTENSIONS = {
    "deepseek": {"thinking", "reasoning_content"},
    "openrouter": {"reasoning", "cache_control"},
    "llamacpp": {"chat_template_kwargs", "reasoning_content"},
}
MISTRAL_CHUNKS: dict[str, Any] = {
    "text": mistral.TextChunk,
    "image_url": mistral.ImageURLChunk,
    "thinking": mistral.ThinkChunk,
}


@dataclass(frozen=True)
class Request:
    wire: str
    host: str
    model: str
    body: Json


def require(holds: object, rule: str) -> None:
    if not holds:
        raise ValueError(rule)


@functools.cache
def fields_of(kind: Any) -> dict[str, Any]:
    return typing_extensions.get_type_hints(kind, include_extras=True)


def conform(value: Any, kind: Any, place: str = "body") -> None:
    """Hold a value to a TypedDict annotation. Pydantic would check `Iterable` fields only lazily."""
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin in (typing.Required, typing.NotRequired, typing.Annotated):
        conform(value, arguments[0], place)
    elif origin in (typing.Union, types.UnionType):
        faults = []
        for option in arguments:
            try:
                return conform(value, option, place)
            except ValueError as fault:
                faults.append(str(fault))
        raise ValueError(max(faults, key=lambda fault: len(fault.split()[0])))
    elif origin is typing.Literal:
        require(value in arguments, f"{place} cannot be {value!r}")
    elif typing_extensions.is_typeddict(kind):
        require(isinstance(value, dict), f"{place} is not an object")
        fields = fields_of(kind)
        for name, field in fields.items():
            require(name in value or typing.get_origin(field) is not typing.Required, f"{place} lacks {name}")
        for name, inner in value.items():
            require(name in fields, f"{place}.{name} is unknown")
            conform(inner, fields[name], f"{place}.{name}")
    elif len(arguments) == 1:
        require(isinstance(value, list), f"{place} is not a list")
        for index, item in enumerate(value):
            conform(item, arguments[0], f"{place}[{index}]")
    else:
        require(isinstance(value, origin or kind), f"{place} is not {kind}")


def objects_in(value: Any) -> Iterator[Json]:
    if isinstance(value, list):
        for item in value:
            yield from objects_in(item)
    elif isinstance(value, dict):
        yield value
        for name, inner in value.items():
            if name not in FREE_FORM and not (name == "input" and isinstance(inner, dict)):
                yield from objects_in(inner)


def require_answers(steps: list[tuple[list[str], list[str]]], pattern: str, unique: bool = True) -> None:
    """Each step has calls and results. Results come straight after their calls, in order."""
    waiting: list[str] = []
    for calls, results in steps:
        require(results == waiting[: len(results)], f"{results} do not answer {waiting}")
        require(results or not waiting, f"{waiting} have no result")
        waiting = waiting[len(results) :] + calls
    require(not waiting, f"{waiting} have no result")
    ids = [call for calls, _ in steps for call in calls]
    require(not unique or len(ids) == len(set(ids)), "a call id repeats")
    require(all(re.fullmatch(pattern, call) for call in ids), f"an id is not {pattern}")


def require_turns(messages: list[Json]) -> None:
    roles = [message["role"] for message in messages]
    require(roles == ["user", "assistant"] * (len(roles) // 2) + ["user"], f"{roles} do not alternate")
    require(all(message["content"] for message in messages), "a message is empty")
    texts = [block["text"] for block in objects_in(messages) if "text" in block]
    require(all(text.strip() for text in texts), "a text block is blank")


def require_function(name: str, arguments: str) -> None:
    require(re.fullmatch(IDENTIFIER, name), f"the name {name} is invalid")
    require(isinstance(json.loads(arguments), dict), "arguments are not an object")


def check_chat(request: Request) -> None:
    body, messages = copy.deepcopy(request.body), request.body["messages"]
    roles = "".join(message["role"][0] for message in messages)
    if request.host == "mistral":
        mistral.ChatCompletionStreamRequest.model_validate(body, extra="forbid")
        # The SDK reads content parts in a step of its own, which `extra` does not reach.
        for part in objects_in(messages):
            if chunk := MISTRAL_CHUNKS.get(part.get("type", "")):
                chunk.model_validate(part, extra="forbid")
        require("tu" not in roles, "a user message follows a result")
    else:
        for part in objects_in(body):
            for name in CHAT_EXTENSIONS.get(request.host, ()):
                part.pop(name, None)
        conform(body, chat_params.CompletionCreateParamsStreaming)
    require(re.fullmatch("s?u(a(t+u?|u))*", roles), f"the roles {roles} are out of order")
    steps = []
    for message in messages:
        calls = message.get("tool_calls", [])
        require(message["content"] or calls, "a message is empty")
        if request.host == "deepseek" and message["role"] == "assistant":
            require("reasoning_content" in message, "reasoning_content is missing")
        for call in calls:
            require_function(**call["function"])
        steps.append(
            ([call["id"] for call in calls], [message["tool_call_id"]] if message["role"] == "tool" else [])
        )
    strict_ids = {"mistral": "[A-Za-z0-9]{9}", "openai": ".{1,40}", "azure": ".{1,40}"}
    require_answers(steps, strict_ids.get(request.host, ".+"))


def check_ollama(request: Request) -> None:
    body = dict(request.body)
    # The server's ChatRequest has this field, and the Python client's does not.
    require(body.pop("truncate") is False, "old messages could be dropped")
    options, messages = body.pop("options"), body.pop("messages")
    ollama._types.ChatRequest.model_validate(body, extra="forbid")
    require(ollama.Options.model_validate(options, extra="forbid").num_ctx, "num_ctx is missing")
    steps = []
    for message in messages:
        images = [{"value": image} for image in message.get("images", [])]
        read = ollama.Message.model_validate({**message, "images": images}, extra="forbid")
        calls = [call.function.name for call in read.tool_calls or []]
        steps.append((calls, [read.tool_name] if read.tool_name else []))
    require_answers(steps, IDENTIFIER, unique=False)


def check_responses(request: Request) -> None:
    conform(request.body, responses_params.ResponseCreateParamsStreaming)
    items: list[Json] = request.body["input"]
    steps: list[tuple[list[str], list[str]]] = []
    for item, following in zip(items, [*items[1:], Json()], strict=True):
        if item["type"] == "reasoning":
            require(item["encrypted_content"] and following.get("id"), "reasoning lacks its following item")
        if item["type"] == "function_call":
            require_function(item["name"], item["arguments"])
            steps[-1][0].append(item["call_id"])
        else:
            steps.append(([], [item["call_id"]] if item["type"] == "function_call_output" else []))
    require_answers(steps, IDENTIFIER)
    ids = [item["id"] for item in items if "id" in item]
    require(len(ids) == len(set(ids)), "an item id repeats")


def require_claude_thinking(
    fields: Json, cap: int, temperature: float | None, kinds: list[list[str]]
) -> None:
    """`kinds` has the type of each block of each message."""
    thinking = fields.get("thinking", {})
    require(not thinking or temperature is None, "temperature is set beside thinking")
    require(all(blocks[-1] != "thinking" for blocks in kinds), "a message ends in thinking")
    if thinking.get("type") == "enabled":
        require(1024 <= thinking["budget_tokens"] < cap, "the budget is out of range")
        start = max(index for index in range(0, len(kinds), 2) if "tool_result" not in kinds[index])
        require(
            all(blocks[0] == "thinking" for blocks in kinds[start + 1 : start + 2]), "the turn lacks thinking"
        )


def check_messages(request: Request) -> None:
    body = dict(request.body)
    if request.wire == "vertex-messages":
        require(
            body.pop("anthropic_version") == "vertex-2023-10-16" and "model" not in body, "not Vertex's form"
        )
        body["model"] = request.model
    conform(body, anthropic_params.MessageCreateParamsStreaming)
    require_turns(body["messages"])
    require(sum("cache_control" in part for part in objects_in(body)) <= 4, "there are too many cache marks")
    contents = [message["content"] for message in body["messages"]]
    steps = []
    for blocks in contents:
        calls = [block for block in blocks if block["type"] == "tool_use"]
        results = [block for block in blocks if block["type"] == "tool_result"]
        require(blocks[: len(results)] == results, "results are not first")
        require(not calls or body.get("tools"), "there are calls and no tools")
        require(all(block.get("signature", True) for block in blocks), "thinking is unsigned")
        errors = [part for result in results if result.get("is_error") for part in result["content"]]
        require(all(part["type"] == "text" for part in errors), "an error holds more than text")
        steps.append(([call["id"] for call in calls], [result["tool_use_id"] for result in results]))
    require_answers(steps, IDENTIFIER)
    kinds = [[block["type"] for block in blocks] for blocks in contents]
    require_claude_thinking(body, body["max_tokens"], body.get("temperature"), kinds)


def check_gemini(request: Request) -> None:
    body = dict(request.body)
    with warnings.catch_warnings(action="error"):  # An unknown enum value is only a warning.
        gemini.Content.model_validate(body.pop("systemInstruction"))
        gemini.GenerationConfig.model_validate(body.pop("generationConfig"))
        for tool in body.pop("tools", []):
            gemini.Tool.model_validate(tool)
        contents = [
            gemini.Content.model_validate_json(json.dumps(content)) for content in body.pop("contents")
        ]
    require(not body, f"{list(body)} are unknown")
    require(contents[0].role == contents[-1].role == "user", "the user is not first and last")
    steps: list[tuple[list[str], list[str]]] = []
    for content in contents:
        parts = content.parts or []
        require(parts and content.role in ("user", "model"), "a turn is empty or has no role")
        calls = [part.function_call for part in parts if part.function_call]
        results = [part.function_response for part in parts if part.function_response]
        require(
            not results or len(parts) == len(steps[-1][0]), "a turn of responses does not match its calls"
        )
        require(request.host != "vertex" or not any(call.id for call in calls), "Vertex takes no call ids")
        if request.model.startswith("gemini-3"):
            signatures = [part.thought_signature for part in parts if part.function_call]
            require(not signatures or signatures[0], "the first call is unsigned")
        else:
            require(not any(result.parts for result in results), "only Gemini 3 takes images in a response")
        steps.append(
            ([f"{call.name}-{call.id}" for call in calls], [f"{got.name}-{got.id}" for got in results])
        )
    require_answers(steps, IDENTIFIER, unique=False)


@functools.cache
def converse_shape() -> Any:
    service = botocore.session.get_session().get_service_model("bedrock-runtime")
    return service.operation_model("ConverseStream").input_shape


def require_constraints(value: Any, shape: Any) -> None:
    """Botocore leaves enums, patterns and greatest lengths to the service."""
    if shape.type_name == "structure" and not shape.is_document_type:
        for name, inner in value.items():
            require_constraints(inner, shape.members[name])
    elif shape.type_name == "list":
        for item in value:
            require_constraints(item, shape.member)
    elif shape.type_name == "string":
        require(not shape.enum or value in shape.enum, f"{value} is no {shape.name}")
        require(re.fullmatch(shape.metadata.get("pattern", "(?s).*"), value), f"{value} is no {shape.name}")
        require(len(value) <= shape.metadata.get("max", len(value)), f"{value} is too long")


def check_converse(request: Request) -> None:
    body = request.body
    report = botocore.validate.ParamValidator().validate({**body, "modelId": request.model}, converse_shape())
    require(not report.has_errors(), report.generate_report())
    require_constraints(body, converse_shape())
    require_turns(body["messages"])
    contents = [message["content"] for message in body["messages"]]
    steps = []
    for blocks in contents:
        calls = [block["toolUse"]["toolUseId"] for block in blocks if "toolUse" in block]
        require(not calls or "toolConfig" in body, "there are calls and no toolConfig")
        steps.append((calls, [block["toolResult"]["toolUseId"] for block in blocks if "toolResult" in block]))
    require_answers(steps, IDENTIFIER)
    if "claude" in request.model:
        fields, config = dict(body.get("additionalModelRequestFields", {})), body["inferenceConfig"]
        fields["betas"] = fields.pop("anthropic_beta", [])
        rest = {"model": request.model, "max_tokens": config["maxTokens"], "messages": [], "stream": True}
        conform({**fields, **rest}, anthropic_params.MessageCreateParamsStreaming)
        names = {"reasoningContent": "thinking", "toolResult": "tool_result"}
        kinds = [[names.get(name, name) for block in blocks for name in block] for blocks in contents]
        require_claude_thinking(fields, config["maxTokens"], config.get("temperature"), kinds)


CHECKS: dict[str, Callable[[Request], None]] = {
    "chat": check_chat,
    "ollama": check_ollama,
    "responses": check_responses,
    "messages": check_messages,
    "vertex-messages": check_messages,
    "gemini": check_gemini,
    "converse": check_converse,
}


def fault_in(request: Request) -> str | None:
    try:
        CHECKS[request.wire](request)
    except (ValueError, LookupError, UserWarning) as fault:
        return f"{type(fault).__name__}: {fault}"
    return None


def damaged(request: Request) -> Iterator[tuple[str, Request]]:
    """The request with an unknown field in each of its typed objects in turn, then short of a result."""
    untyped = {
        *CHAT_EXTENSIONS.get(request.host, ()),
        *(["additionalModelRequestFields"] * ("nova" in request.model)),
    }
    for index in range(len(list(objects_in(request.body)))):
        body = copy.deepcopy(request.body)
        target = list(objects_in(body))[index]
        exempt = objects_in([part[name] for part in objects_in(body) for name in untyped if name in part])
        if not any(target is other for other in exempt):
            target["bogus"] = 1
            yield f"an unknown field beside {list(target)}", replace(request, body=body)
    history = next(name for name in ("messages", "input", "contents") if name in request.body)
    items = request.body[history]
    first_result = next(index for index, item in enumerate(items) if "A picture." in json.dumps(item))
    yield (
        "a missing result",
        replace(request, body={**request.body, history: items[:first_result] + items[first_result + 1 :]}),
    )


def printed_requests() -> list[Request]:
    command = [
        "cargo",
        "test",
        "-q",
        "-p",
        "prill-llm",
        "--lib",
        "print_requests",
        "--",
        "--ignored",
        "--nocapture",
    ]
    output = subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE, encoding="utf-8").stdout
    lines = dict.fromkeys(line for line in output.splitlines() if line.startswith("{"))
    return [Request(**json.loads(line)) for line in lines]


def main() -> int:
    by_target = collections.defaultdict(list)
    for request in printed_requests():
        by_target[request.wire, request.host, request.model].append(request)
    unseen = CHECKS.keys() - {wire for wire, _, _ in by_target}
    problems = [f"no request on the {wire} wire" for wire in unseen]
    for (wire, host, model), requests in by_target.items():
        faults = [fault for request in requests if (fault := fault_in(request))]
        trials = list(damaged(max(requests, key=lambda request: len(json.dumps(request.body)))))
        missed = [f"the check let through {damage}" for damage, request in trials if not fault_in(request)]
        print(
            f"{wire:16}{host:11}{len(requests) - len(faults)}/{len(requests)} valid, "
            f"{len(trials) - len(missed)}/{len(trials)} damaged refused  {model}"
        )
        problems += [f"{wire} {host} {model}: {problem}" for problem in dict.fromkeys(faults + missed)]
    for problem in problems:
        print(problem, file=sys.stderr)
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
