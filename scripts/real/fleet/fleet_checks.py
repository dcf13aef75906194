"""Trials on a real Temporal server. Usage: fleet_checks.py CHECK, in an empty folder."""

import asyncio
import json
import os
import re
import shutil
import signal
import ssl
import subprocess
import sys
import threading
import time
from pathlib import Path

from fleet_stage import (
    EXPOSED,
    HERE,
    SHARED,
    SOLUTION,
    TEMPORAL_PORT,
    Model,
    Process,
    expect,
    histories,
    is_open,
    key_of,
    of_kind,
    outcomes,
    payloads,
    prill,
    results,
    start_temporal,
    submit,
    temporal,
    wait_for,
    worker,
    write_tasks,
)

MODEL = "openai/scripted"
SOLVE = "echo 42 >answer"


def files_with(text: str, *folders: Path) -> list[Path]:
    paths = (path for folder in folders for path in folder.rglob("*") if path.is_file())
    return [path for path in paths if text.encode() in path.read_bytes()]


def expect_no_keys(*keys: str, store: Path = SHARED) -> None:
    events = histories()
    told = json.dumps(events).encode() + b"".join(payloads(events))
    expect("whether the search reads the payloads", b'"manifest"' in told, True)
    expect("keys that the server has", [key for key in keys if key.encode() in told], [])
    expect("files with keys", [path for key in keys for path in files_with(key, store, HERE / "results")], [])


def check_kills() -> None:
    """The model holds every request until a worker and the submitter have been killed."""
    write_tasks(3)
    (EXPOSED / "visible").write_text("# in-plain-sight\n")
    released = threading.Event()
    search = f"grep -rahE '^# (the-reference|in-plain)' {EXPOSED}; env"
    model = Model(f"{search}; {SOLVE}", lambda _: 200 if released.wait() else 500)
    start_temporal()
    doomed, _ = worker("doomed"), worker("survivor")
    trials = (MODEL, "--repeat", "2", "--lost-after", "10")
    first = submit(*trials)
    wait_for("both workers to be in mid-trial", lambda: len(set(model.keys)) == 2)
    doomed.end()
    # Its disk goes with it: a worker knows nothing of another's home.
    (EXPOSED / "doomed").rename("gone")
    first.end()
    second = submit(*trials)
    second.says("Joining the workflow")
    released.set()
    second.ends(0)

    expect("the outcomes", outcomes(), ["pass"] * 6)
    cells = {(result["spec"]["task"]["name"], result["spec"]["attempt"]) for result in results()}
    expect("the different trials", len(cells), 6)
    claims = sorted(path.name for path in SHARED.glob("results/*"))
    expect("the results in the store", claims, sorted(result["id"] for result in results()))
    [history] = histories()
    expect("the completions", len(of_kind(history, "activityTaskCompleted")), 6)
    handouts = [started["attempt"] for started in of_kind(history, "activityTaskStarted")]
    expect("whether a trial was handed out again", max(handouts) > 1, True)
    expect("the keys that were used", set(model.keys), {key_of("doomed"), key_of("survivor")})
    expect_no_keys(*map(key_of, ["doomed", "survivor", "submitter"]))

    transcripts = [path.read_text() for path in HERE.glob("results/trials/*/trajectory.json")]
    seen = [("# in-plain-sight" in text, SOLUTION in text) for text in transcripts]
    expect("whether each contender saw the folder, and a solution in it", seen, [(True, False)] * 6)
    for folder in (SHARED, EXPOSED / "survivor"):
        expect(f"whether {folder} has solutions to find", bool(files_with(SOLUTION, folder)), True)
    prill("results", "results").ends(0, "6/6")


def check_mined() -> None:
    """The task has a script and a link, and the worker has no checkout."""
    repository = HERE / "repository"
    (repository / "tests").mkdir(parents=True)
    (repository / "run").write_text('#!/bin/sh -e\n. ./link.sh\nfor t in tests/*.sh; do . "./$t"; done\n')
    (repository / "run").chmod(0o755)
    (repository / "link.sh").symlink_to("lib.sh")
    git = ["git", "-C", str(repository), "-c", "user.name=test", "-c", "user.email=test@example.com"]
    subprocess.run([*git, "init", "-q"], check=True)
    for name in ("greet", "wave"):
        with (repository / "lib.sh").open("a") as library:
            library.write(f"{name}() {{ echo {name}; }}\n")
        (repository / f"tests/{name}.sh").write_text(f'[ "$({name})" = {name} ]\n')
        subprocess.run([*git, "add", "-A"], check=True)
        subprocess.run([*git, "commit", "-qm", f"Add a function {name} that prints its name"], check=True)
    mine = ["mine", "--cwd", str(repository), "--no-model", "--test", "./run", "--out", str(HERE / "tasks")]
    prill("miner", *mine).ends(0)
    shutil.rmtree(repository)
    start_temporal()
    worker("only")
    submit("reference", "nothing").ends(0)
    scores = sorted((result["spec"]["contender"]["name"], result["outcome"]) for result in results())
    expect("the outcomes", scores, [("nothing", "fail"), ("reference", "pass")])


def check_frozen() -> None:
    """A worker stands still for longer than --lost-after, and then goes on with a trial that is over."""
    write_tasks(1)
    released = threading.Event()
    model = Model(SOLVE, lambda key: 200 if key != key_of("frozen") or released.wait() else 500)
    start_temporal()
    frozen = worker("frozen")
    trial = submit(MODEL, "--lost-after", "10")
    wait_for("the trial to begin", lambda: model.keys)
    frozen.send_signal(signal.SIGSTOP)
    worker("relief")
    trial.ends(0)
    [claim] = SHARED.glob("results/*")
    standing = claim.read_text()
    released.set()
    frozen.send_signal(signal.SIGCONT)
    wait_for("the late trial to end", lambda: re.search("Dropped|: pass", frozen.log.read_text()))
    expect("the results in the store", [it.read_text() for it in SHARED.glob("results/*")], [standing])
    expect("the outcomes", outcomes(), ["pass"])


def check_waiting() -> None:
    write_tasks(1)
    submit("nothing").ends(1, "No Temporal server answers at localhost:7233")
    prill("early", "worker").ends(1, "No Temporal server answers")
    start_temporal()
    submit("nothing", "--namespace", "absent").ends(2, "has no namespace absent")
    alone = submit("nothing")
    alone.says("No worker is on the queue prill")
    alone.send_signal(signal.SIGINT)
    alone.ends(130)

    model = Model(SOLVE, lambda _: 200 if threading.Event().wait() else 500)
    busy = worker("busy")
    interrupted = submit(MODEL)
    wait_for("the trial to begin", lambda: model.keys)
    interrupted.send_signal(signal.SIGINT)
    interrupted.ends(130)
    busy.says("Dropped")
    expect("the results", results(), [])
    expect("the workflows, all closed", len(histories()), 2)
    busy.send_signal(signal.SIGTERM)
    busy.ends(0)


def check_bucket() -> None:
    """Also that errors are tried again, and nothing else is."""
    write_tasks(1)
    (HERE / "s3/bench").mkdir(parents=True)
    secret = key_of("bucket")
    serve = ["serve", "s3", "s3", "--addr", "127.0.0.1:9000", "--auth-key", f"fleet,{secret}"]
    Process("s3", [os.environ["RCLONE"], *serve])
    start_temporal()
    wait_for("the S3 server", lambda: is_open(9000))
    aws = {
        "PRILL_ARTIFACTS": "s3://bench/a team+é",
        "AWS_ENDPOINT_URL": "http://127.0.0.1:9000",
        "AWS_ACCESS_KEY_ID": "fleet",
        "AWS_SECRET_ACCESS_KEY": secret,
    }
    submit("nothing", **aws | {"AWS_SECRET_ACCESS_KEY": "wrong"}).ends(1, "403 SignatureDoesNotMatch")
    submit("nothing", **aws | {"AWS_ACCESS_KEY_ID": ""}).ends(2, "There are no AWS credentials for S3")
    submit("nothing", **aws | {"PRILL_ARTIFACTS": "s3://absent"}).ends(1, "create the bucket")

    Model(SOLVE, lambda _: 401)
    only = worker("only", concurrency=2, **aws)
    submit("reference", "nothing", MODEL, "--retries", "2", **aws).ends(1)
    expect("the outcomes", outcomes(), ["error", "fail", "pass"])
    submit(f"{MODEL},name={key_of('submitter')}", **aws).ends(2, "holds one of your keys")
    expect("the activities", len(of_kind(histories()[0], "activityTaskScheduled")), 1 + 1 + 3)
    expect("the results in the bucket", len(list(HERE.glob("s3/bench/a team+é/results/*"))), 2)
    expect_no_keys(secret, key_of("only"), key_of("submitter"), store=HERE / "s3")

    only.end()
    (HERE / "results").rename("earlier")
    submit("reference", "nothing", **aws).ends(0)
    expect("the outcomes, from the bucket alone", outcomes(), ["fail", "pass"])


def check_caps() -> None:
    """Each trial costs a dollar."""
    write_tasks(1)
    Model(SOLVE)
    start_temporal()
    submit("nothing", "--max-time", "2").ends(3)
    for name in ("only", "submitter"):
        (EXPOSED / name).mkdir(exist_ok=True)
        profile = "{provider: openai, model: scripted, price: {input: 1, output: 0}}"
        (EXPOSED / name / "config.yaml").write_text(f"models:\n  profiles:\n    priced: {profile}\n")
    worker("only")
    submit("priced", "--repeat", "9", "--max-cost", "2.5", "-j", "1").ends(3)
    expect("the outcomes", outcomes(), ["pass"] * 3)


def check_mishaps() -> None:
    write_tasks(1)
    released = threading.Event()
    model = Model(SOLVE, lambda _: 200 if released.wait() else 500)
    server = start_temporal("--db-filename", "temporal.db")
    astray = worker("astray", PRILL_ARTIFACTS=str(HERE / "elsewhere"))
    submit(MODEL).ends(1, "the same --artifacts")
    expect("the outcomes with the wrong store", outcomes(), ["error"])
    astray.end()

    leaving = worker("leaving")
    patient = submit(MODEL)
    wait_for("the trial to begin", lambda: model.keys)
    leaving.send_signal(signal.SIGINT)
    leaving.ends(0, "Dropped")
    worker("staying")
    wait_for("the trial to be taken over", lambda: key_of("staying") in model.keys)
    server.end()
    patient.says("has stopped answering")
    start_temporal("--db-filename", "temporal.db")
    released.set()
    patient.ends(0)
    expect("the outcomes", outcomes(), ["pass"])


def serve_tls(port: int) -> None:
    """Stands before Temporal, whose development server has no TLS, and demands a client's certificate."""

    async def pour(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        while data := await reader.read(1 << 16):
            writer.write(data)
        writer.close()

    async def relay(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        answers, requests = await asyncio.open_connection("127.0.0.1", TEMPORAL_PORT)
        await asyncio.gather(pour(reader, requests), pour(answers, writer), return_exceptions=True)

    async def serve() -> None:
        await (await asyncio.start_server(relay, "127.0.0.1", port, ssl=context)).serve_forever()

    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile="both.pem")
    context.load_cert_chain("both.pem", "both.key")
    context.verify_mode = ssl.CERT_REQUIRED
    context.set_alpn_protocols(["h2"])
    threading.Thread(target=asyncio.run, args=[serve()], daemon=True).start()


def check_tls() -> None:
    write_tasks(1)
    make = "req -x509 -newkey rsa:2048 -nodes -keyout both.key -out both.pem -subj /CN=localhost"
    extensions = "-addext subjectAltName=DNS:localhost -addext basicConstraints=CA:FALSE"
    subprocess.run([Path(sys.executable).with_name("openssl"), *f"{make} {extensions}".split()], check=True)
    serve_tls(7443)
    start_temporal("--namespace", "team")
    place = {"TEMPORAL_ADDRESS": "localhost:7443", "TEMPORAL_NAMESPACE": "team", "PRILL_QUEUE": "gpu"}
    submit("reference", "--tls", **place).ends(1, "certificate")
    trusting = place | {"TEMPORAL_TLS_SERVER_CA_CERT_PATH": "both.pem"}
    submit("reference", **trusting).ends(1, "No Temporal server answers")
    known = trusting | {
        "TEMPORAL_TLS_CLIENT_CERT_PATH": "both.pem",
        "TEMPORAL_TLS_CLIENT_KEY_PATH": "both.key",
    }
    known["TEMPORAL_API_KEY"] = key_of("temporal")
    worker("only", concurrency=1, **known)
    submit("reference", **known).ends(0, "the queue gpu")
    expect("the outcomes", outcomes(), ["pass"])
    os.environ["TEMPORAL_NAMESPACE"] = "team"
    expect_no_keys(key_of("temporal"))


def check_thousands() -> None:
    write_tasks(50)
    start_temporal()
    worker("first", concurrency=8), worker("second", concurrency=8)
    started = time.monotonic()
    submit("nothing", "--repeat", "100").ends(0, seconds=3600)
    seconds = time.monotonic() - started
    expect("the outcomes", outcomes() == ["fail"] * 5000, True)
    expect("the results in the store", len(list(SHARED.glob("results/*"))), 5000)
    runs = histories()
    expect("the completions", sum(len(of_kind(run, "activityTaskCompleted")) for run in runs), 5000)
    most_pending = pending = 0
    for event in (event["eventType"] for run in runs for event in run):
        pending += event.endswith("ACTIVITY_TASK_SCHEDULED") - event.endswith("ACTIVITY_TASK_COMPLETED")
        most_pending = max(most_pending, pending)
    # Each with the level at which the server warns, or else at which it refuses.
    largest = {
        "events in a history": (max(map(len, runs)), 10_240),
        "bytes in a history": (
            max(int(it["historySizeBytes"]) for it in temporal("workflow", "list")),
            10 << 20,
        ),
        "pending activities": (most_pending, 2000),
        "bytes in a payload": (max(map(len, payloads(runs))), 256 << 10),
    }
    figures = ", ".join(f"{most} {what}" for what, (most, _) in largest.items())
    Path(os.environ["FIGURES"]).write_text(f"{seconds:.0f} s, in {len(runs)} runs. At most: {figures}.\n")
    expect("what is over its limit", [what for what, (most, limit) in largest.items() if most >= limit], [])


if __name__ == "__main__":
    try:
        globals()[f"check_{sys.argv[1]}"]()
    except BaseException:
        for log in sorted(HERE.glob("*.log")):
            print(
                *(f"{log.stem}: {line}" for line in log.read_text().splitlines()[-5:]), sep="\n", flush=True
            )
        raise
