"""Measure ct.timing on signers in four managed runtimes: `make ct-calibrate-runtimes`."""

import argparse
import sys
from collections import Counter
from pathlib import Path

from edlab.core.context import Context
from edlab.ct import timing
from edlab.report.model import Status
from edlab.target import catalog, identity

RUNTIMES = Path(__file__).with_name("runtimes")
LANGUAGES = ("python", "node", "java", "go")
LEAST_FOUND = 0.9


def statuses(language: str, variant: str, runs: int, budget: float) -> Counter[Status]:
    target = catalog.resolve(f"{RUNTIMES / language}.toml:{variant}")
    checks = [timing.check(target, Context(seed), budget=budget) for seed in range(runs)]
    found = Counter(check.status for check in checks)
    bounds = sorted(check.data["bound_ns"] for check in checks if check.status is Status.PASS)
    said = ", ".join(f"{number} {status}" for status, number in found.items())
    print(f"{language}, {variant}: {said}" + f"; bounds in ns {bounds}" * bool(bounds), flush=True)
    return found


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("languages", nargs="*", default=LANGUAGES)
    parser.add_argument("--planted-runs", type=int, default=10, metavar="N")
    parser.add_argument("--clean-runs", type=int, default=20, metavar="N")
    parser.add_argument("--budget", type=float, default=timing.DEFAULT_BUDGET, metavar="SECONDS")
    options = parser.parse_args()
    print(f"On {identity.cpu_name()}, with a budget of {options.budget:g} seconds")
    is_met = True
    for language in options.languages:
        planted = statuses(language, "planted", options.planted_runs, options.budget)
        clean = statuses(language, "clean", options.clean_runs, options.budget)
        is_met &= planted[Status.FAIL] >= LEAST_FOUND * options.planted_runs
        is_met &= not (clean[Status.FAIL] or clean[Status.ERROR])
    print("Every goal is met." if is_met else "A goal is missed.")
    return 0 if is_met else 1


if __name__ == "__main__":
    sys.exit(main())
