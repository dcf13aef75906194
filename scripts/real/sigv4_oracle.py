#!/usr/bin/env python3
"""Checks that prill signs requests to Bedrock as botocore does.

prill sends real requests to a server on loopback, and botocore signs each again from the bytes that
arrived. The credentials are the examples from AWS's documentation. Needs `pip install botocore`.

With --vectors it prints the cases in crates/providers/src/cloud/sigv4_vectors.json instead.
"""

import json
import re
import subprocess
import sys
import tempfile
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.parse import quote

from botocore.auth import SigV4Auth  # type: ignore[import-untyped]
from botocore.awsrequest import AWSRequest  # type: ignore[import-untyped]
from botocore.credentials import Credentials  # type: ignore[import-untyped]

ROOT = Path(__file__).resolve().parents[2]
KEY_ID = "AKIDEXAMPLE"
SECRET = "wJalrXUtnFEMI/K7MDENG+bPxRfiCYEXAMPLEKEY"
TOKEN = "EXAMPLE/session+token=="
REGION = "eu-west-1"
MODELS = [
    "global.anthropic.claude-sonnet-5-5",
    "us.anthropic.claude-sonnet-4-5-20250929-v1:0",
    "arn:aws:bedrock:eu-west-1:123456789012:application-inference-profile/a1b2c3",
]
CURSOR = "a+b/c= d~"


@dataclass
class Sent:
    method: str
    url: str
    headers: dict[str, str]
    body: bytes


def botocore_authorization(sent: Sent, token: str | None) -> str:
    """What botocore makes of these headers, at the time that they name."""
    request = AWSRequest(sent.method, sent.url, sent.headers, sent.body)
    request.context["timestamp"] = sent.headers["x-amz-date"]
    signer = SigV4Auth(Credentials(KEY_ID, SECRET, token), "bedrock", REGION)
    signature = signer.signature(signer.string_to_sign(request, signer.canonical_request(request)), request)
    names = signer.signed_headers(signer.headers_to_sign(request))
    return (
        f"AWS4-HMAC-SHA256 Credential={signer.scope(request)}, SignedHeaders={names}, Signature={signature}"
    )


def vectors() -> list[dict[str, str | None]]:
    host = f"https://bedrock-runtime.{REGION}.amazonaws.com"
    urls = [("POST", f"{host}/model/{quote(model, safe='')}/converse-stream") for model in MODELS]
    urls.append(("GET", f"{host}/inference-profiles?nextToken={quote(CURSOR, safe='')}&maxResults=1000"))
    cases = []
    for index, (method, url) in enumerate(urls):
        token = TOKEN if index % 2 else None
        body = '{"messages":[{"role":"user","content":[{"text":"語"}]}]}' if method == "POST" else None
        headers = {"x-amz-date": "20260101T000000Z"}
        headers |= {"content-type": "application/json"} if body else {}
        headers |= {"x-amz-security-token": token} if token else {}
        authorization = botocore_authorization(Sent(method, url, headers, (body or "").encode()), token)
        cases.append(
            {"method": method, "url": url, "body": body, "token": token, "authorization": authorization}
        )
    return cases


def record(program: str, arguments: list[str], token: str | None) -> list[Sent]:
    received: list[Sent] = []

    class Handler(BaseHTTPRequestHandler):
        def answer(self) -> None:
            body = self.rfile.read(int(self.headers.get("content-length", 0)))
            headers = {name.lower(): value for name, value in self.headers.items()}
            received.append(Sent(self.command, f"http://{headers['host']}{self.path}", headers, body))
            page = json.dumps(
                {"modelSummaries": [], "nextToken": None if "nextToken" in self.path else CURSOR}
            )
            self.send_response(200 if self.command == "GET" else 400)
            self.end_headers()
            self.wfile.write(page.encode())

        do_GET = do_POST = answer

        def log_message(self, format: str, *args: object) -> None:
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server, tempfile.TemporaryDirectory() as home:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        env = {
            "HOME": home,
            "AWS_ACCESS_KEY_ID": KEY_ID,
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_SESSION_TOKEN": token or "",
            "AWS_REGION": REGION,
            "AWS_EC2_METADATA_DISABLED": "true",
            "BEDROCK_BASE_URL": f"http://127.0.0.1:{server.server_port}",
        }
        run = subprocess.run(
            [program, "bedrock", *arguments], env=env, cwd=home, capture_output=True, timeout=60, check=False
        )
        server.shutdown()
    if not received:
        sys.exit(f"No request arrived for {arguments}: {run.stderr.decode()}")
    return received


def check(sent: Sent, token: str | None) -> None:
    named = re.search(r"SignedHeaders=([^,]+)", sent.headers["authorization"])
    names = named[1].split(";") if named else []
    required = {"host", "x-amz-date", *(["x-amz-security-token"] if token else [])}
    if not required <= {*names} or sent.headers.get("x-amz-security-token") != token:
        sys.exit(f"{sent.url}: it signs {names}, and must sign {sorted(required)}")
    signed = Sent(sent.method, sent.url, {name: sent.headers[name] for name in names}, sent.body)
    expected = botocore_authorization(signed, token)
    if sent.headers["authorization"] != expected:
        sys.exit(f"{sent.url}\n   prill: {sent.headers['authorization']}\nbotocore: {expected}")


def build() -> str:
    command = ["cargo", "build", "-q", "-p", "prill-providers", "--example", "ask", "--message-format=json"]
    lines = subprocess.run(
        command, cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True
    ).stdout.splitlines()
    return str(next(path for line in lines if (path := json.loads(line).get("executable"))))


def main() -> None:
    if sys.argv[1:] == ["--vectors"]:
        print(json.dumps(vectors(), indent=2, ensure_ascii=False))
        return
    if json.loads((ROOT / "crates/providers/src/cloud/sigv4_vectors.json").read_bytes()) != vectors():
        sys.exit("sigv4_vectors.json is not what botocore gives; write it again with --vectors.")
    program = build()
    count = 0
    for token in (None, TOKEN):
        for arguments in [*([model] for model in MODELS), []]:
            for sent in record(program, arguments, token):
                check(sent, token)
                count += 1
    print(f"botocore agrees with {count} signed requests.")


if __name__ == "__main__":
    main()
