"""Gives prill a long goal in a 32,000-token window, with a scripted model on loopback. Needs Linux.

long      One process from start to end. From 600 rounds on, it compares the cost of early and late rounds.
kills     With sub-agents too. prill gets `kill -9` at seeded points, and is resumed each time.
sabotage  A short `kills` whose settings, log and files are damaged. It passes if every check fails.
"""

import argparse
import shutil
import sys
import tempfile
import threading
import time
from pathlib import Path

from audit import LEAST_ROUNDS_TO_COMPARE, Audit
from kills import schedule
from playbook import Playbook
from provider import Provider
from sabotage import SabotagedTrial
from trial import Stuck, Trial
from verdicts import Claim, Verdicts

PARTS = ["long", "kills", "sabotage"]
LEAST_ROUNDS = 60


def soak(part: str, options: argparse.Namespace) -> bool:
    sizes = {"long": (options.rounds, 0), "sabotage": (LEAST_ROUNDS, 1)}
    rounds, kills = sizes.get(part, (options.rounds, options.kills))
    print(f"== {part}, seed {options.seed}", flush=True)
    folder, verdicts, started = Path(tempfile.mkdtemp(prefix="prill-soak.")), Verdicts(), time.monotonic()
    with Provider(Playbook(rounds, options.seed, has_children=kills > 0), verdicts) as provider:
        threading.Thread(target=provider.serve_forever, daemon=True).start()
        kind = SabotagedTrial if part == "sabotage" else Trial
        trial = kind(options.binary.resolve(), folder, provider, options.allowed_loss)
        try:
            exit_code = trial.run(schedule(kills, rounds, options.seed))
        except Stuck as stuck:
            verdicts.check(Claim.COMPLETE, False, f"after {len(trial.deaths)} kills, {stuck}")
            exit_code = 1
        finally:
            provider.shutdown()
    Audit(trial, verdicts).run(exit_code)

    left_out = set[Claim]() if kills else {Claim.OUTPUT, Claim.CHILDREN}
    if kills or rounds < LEAST_ROUNDS_TO_COMPARE:
        left_out.add(Claim.STEADY)
    claims = [claim for claim in Claim if claim not in left_out]
    holding = verdicts.show(claims)
    has_passed = all(verdicts.faults[claim] for claim in claims) if part == "sabotage" else all(holding)
    print(f"{part} {'passed' if has_passed else 'FAILED'} in {time.monotonic() - started:.0f} s.", flush=True)
    if has_passed:
        shutil.rmtree(folder, ignore_errors=True)
    else:
        print(f"The project, prill's home and its output are kept in {folder}.")
    return has_passed


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="scripts/soak", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("binary", type=Path, help="the prill to test")
    parser.add_argument("--only", choices=PARTS, action="append", help="default: every part")
    parser.add_argument("--rounds", type=int, default=2000, help="the main agent's; default: %(default)s")
    parser.add_argument("--kills", type=int, default=100, help="default: %(default)s")
    parser.add_argument("--seed", type=int, default=1, help="default: %(default)s")
    parser.add_argument(
        "--allowed-loss",
        type=float,
        default=1.3,
        metavar="SECONDS",
        help="of output, at a kill; default: %(default)s",
    )
    options = parser.parse_args()
    if not shutil.which(options.binary.resolve()):
        parser.error(f"{options.binary} is not a program; name a build of prill")
    if options.rounds < LEAST_ROUNDS or options.kills < 1:
        parser.error(f"it takes at least {LEAST_ROUNDS} rounds and one kill")
    outcomes = [soak(part, options) for part in options.only or PARTS]
    return 0 if all(outcomes) else 1


if __name__ == "__main__":
    sys.exit(main())
