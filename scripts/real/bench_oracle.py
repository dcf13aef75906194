"""Holds the bench to cupel or to SciPy. It works in the current folder, which is also its home."""

import json
import math
import os
import random
import subprocess
import sys
from pathlib import Path
from statistics import mean
from typing import Any

from scipy import stats
from steady_server import SteadyServer

PRILL = [os.environ["PRILL_BIN"], "--set", "discovery.ports=[]", "bench"]
CUPEL = [str(Path(sys.executable).with_name("cupel"))]


def run(command: list[str], **variables: str) -> str:
    clean = {"HOME": str(Path.cwd()), "PATH": os.environ["PATH"], "COLUMNS": "250", **variables}
    return subprocess.run(command, env=clean, check=True, stdout=subprocess.PIPE, text=True).stdout


def with_cupel() -> None:
    home = Path(".cupel").resolve()
    home.mkdir()
    common = {"category": "math", "prompt": "Größe: 2 + 2?", "rubric": {"3": "4"}}
    prompts = [{"id": n, "title": f"Is it {n}", "checks": [{"number": n}], **common} for n in (4, 5)]
    (home / "set.json").write_text(json.dumps({"name": "shared", "prompts": prompts}))
    (home / "config.yml").write_text("eval_set: set.json\noutput_dir: ./eval-results\n")
    settings = ["--config", str(home / "config.yml")]
    url = f"{SteadyServer(0).url}/chat/completions"
    run([*PRILL, "run", *settings, "--models", "by-prill"], LLM_API_URL=url)
    (ours,) = home.glob("eval-results/eval_by-prill_*.json")
    listing = run([*CUPEL, "results", "--list"])
    assert "by-prill" in listing and "3/6" in listing, listing
    assert "Is it 5" in run([*CUPEL, "results", str(ours)])

    run([*CUPEL, "run", *settings, "--models", "by-cupel"], LLM_API_URL=url)
    (theirs,) = home.glob("eval-results/eval_by-cupel_*.json")
    hashes = [json.loads(file.read_text())["eval_set"]["hash"] for file in (ours, theirs)]
    assert hashes[0] == hashes[1], hashes
    runs = json.loads(run([*PRILL, "results", *settings, "--list", "--json"]))
    assert sorted((it["model"], it["cases"]) for it in runs) == [("by-cupel", 2), ("by-prill", 2)], runs


def agree(ours: dict[str, Any], low: float, high: float, floor: float) -> None:
    for own, theirs in (ours["low"], max(low, floor)), (ours["high"], min(high, 1)):
        assert math.isclose(own, 100 * theirs, abs_tol=1e-6), (ours, low, high)


def with_scipy() -> None:
    chance = random.Random(1)
    for prompts, levels, repeats in (
        (8, [0, 1, 2, 3], 1),
        (24, [0, 3], 1),
        (30, [0, 3, 3], 4),
        (2000, [1, 2, 3], 2),
    ):
        folder = Path(f"runs-{prompts}")
        folder.mkdir()
        shares = {}
        for model in "a", "b":
            scores = [chance.choices(levels, k=prompts) for _ in range(repeats)]
            shares[model] = [mean(own) / 3 for own in zip(*scores, strict=True)]
            for repeat, own in enumerate(scores):
                results = [{"id": id, "score": score} for id, score in enumerate(own)]
                (folder / f"eval_{model}_r{repeat}.json").write_text(
                    json.dumps({"model": model, "results": results})
                )
        where = ["--json", "--output-dir", str(folder)]
        (group,) = json.loads(run([*PRILL, "results", *where]))["groups"]
        assert len(group["rows"]) == 2
        for row in group["rows"]:
            values = shares[row["model"]]
            if set(values) <= {0, 1}:
                wilson = stats.binomtest(int(sum(values)), prompts).proportion_ci(method="wilson")
                agree(row["score"], wilson.low, wilson.high, 0)
            else:
                student = stats.ttest_1samp(values, 0).confidence_interval()
                agree(row["score"], float(student.low), float(student.high), 0)
        paired = stats.ttest_rel(shares["a"], shares["b"]).confidence_interval()
        comparison = json.loads(run([*PRILL, "compare", "a", "b", *where]))
        agree(comparison["difference"], float(paired.low), float(paired.high), -1)


if __name__ == "__main__":
    {"cupel": with_cupel, "scipy": with_scipy}[sys.argv[1]]()
