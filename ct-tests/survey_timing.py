"""Time each target, and write the timing table of docs/survey.md: `make survey-timing`."""

import argparse
from pathlib import Path

from edlab.core.context import Context
from edlab.ct import suite, timing
from edlab.report.model import Check, Status
from edlab.runner import Runner
from edlab.target import catalog

PAGE = Path(__file__).parents[1] / "docs/survey.md"
START, END = "<!-- make survey-timing: start -->", "<!-- make survey-timing: end -->"


def result(check: Check) -> str:
    if check.status is Status.FAIL:
        return " ".join(f"**{finding.summary.partition(' (')[0]}.**" for finding in check.findings)
    if check.status is Status.PASS:
        return f"No leak above {check.data['bound_ns']:,} ns"
    return f"{check.status.capitalize()}: {check.summary.partition(':')[0].partition('. ')[0]}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="+")
    parser.add_argument("--budget", type=float, default=timing.DEFAULT_BUDGET, metavar="SECONDS")
    options, runner = parser.parse_args(), Runner(Context())
    rows = ["| Target | Version | Timed | Timing |", "|---|---|---|---|"]
    for target in map(catalog.resolve, options.targets):
        steps = suite.steps(target, runner.context, tools=["timing"], budget=options.budget)
        entry = runner.examine(target, steps)
        check = entry.checks[-1]
        method = ", ".join(check.data.get("coverage", {}).get("paths", []))
        rows.append(f"| {entry.name} | {entry.version} | {method} | {result(check)} |")
        print(rows[-1], flush=True)
    footer = f"A budget of {options.budget:g} seconds each, on {runner.report.cpu}."
    before, rest = PAGE.read_text(encoding="utf-8").split(START)
    table = "\n".join(rows)
    PAGE.write_text(f"{before}{START}\n\n{table}\n\n{footer}\n\n{END}{rest.split(END)[1]}")


if __name__ == "__main__":
    main()
