"""Benchmark libedlab under each compiler, and rewrite the figures of docs/speed.md."""

import argparse
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from edlab.bench.contenders import OPTIONAL_PEERS, PEERS
from edlab.bench.suite import BATCH_SIZES, LARGEST_BATCH, Options
from edlab.render import plots
from edlab.report.baseline import read_report
from edlab.report.model import Check, Report, Table

ROOT = Path(__file__).resolve().parents[1]
PAGE = ROOT / "docs/speed.md"
START, END = "<!-- figures: written by `make speed-page` -->", "<!-- end of the figures -->"
PROCESSORS_END = "<!-- end of the processors -->"
SIZES = (*BATCH_SIZES, LARGEST_BATCH)
RACES = Options(batch_sizes=SIZES).races()
OPTIONS = ["--rounds", "500", "--batch", ",".join(map(str, SIZES))]
OPTIONS += ["--peers", ",".join(PEERS + OPTIONAL_PEERS)]
SPEED_ONLY = ["--only", ",".join(dict.fromkeys(race.operation for race in RACES))]


def _checks(report: Report) -> dict[str, Check]:
    return {check.id: check for check in report.targets[0].checks}


def _compiler(report: Report) -> str:
    banner = report.targets[0].compiler or ""
    version = re.search(r"\d+\.\d+\.\d+", banner)
    return f"{'clang' if 'clang' in banner else 'gcc'} {version[0] if version else ''}"


def _grid(columns: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    lines = (f"| {' | '.join(row)} |" for row in [columns, ["---"] * len(columns), *rows])
    return "\n".join(lines)


def _markdown(table: Table) -> str:
    return f"{table.title}:\n\n{_grid(table.columns, table.rows)}".replace("*", r"\*")


def _speedup(check: Check) -> str:
    return "{speedup:.2f}× ({quartiles[0]:.2f} to {quartiles[1]:.2f}) {peer}".format(**check.data)


def _speedups(reports: Sequence[Report]) -> str:
    first = reports[0]
    peers = _checks(first)["bench.peers"].data
    commit = subprocess.check_output(["git", "rev-parse", "--short", "HEAD"], cwd=ROOT, text=True)
    rows = [
        [race.title, *(_speedup(_checks(report)[race.check.id]) for report in reports)]
        for race in RACES
    ]
    return (
        f"Commit `{commit.strip()}` on {first.cpu}, with\n"
        f"`{first.command.partition(' --json')[0]}`.\n"
        f"Peers: {', '.join(f'{name} ({version})' for name, version in peers['ran'].items())}.\n"
        f"Not run: {', '.join(peers['absent']) or 'none'}.\n\n"
        + _grid(["Operation", *map(_compiler, reports)], rows)
    )


def _with_processor(page: str, name: str, speedups: str) -> str:
    """The page with this processor's section last, and no older one of that name."""
    older = rf"### {re.escape(name)}\n.*?(?=### |{PROCESSORS_END})"
    page = re.sub(older, "", page, count=1, flags=re.DOTALL)
    return page.replace(PROCESSORS_END, f"### {name}\n\n{speedups}\n\n{PROCESSORS_END}")


def _paragraphs(processor: str, reports: Sequence[Report]) -> Iterator[str]:
    first, checks = reports[0], _checks(reports[0])
    growth = (_checks(report)[f"bench.batch-{LARGEST_BATCH}"].data for report in reports)
    costs = " and ".join(f"{data['cost_over_batch_1024']:.2f}×" for data in growth)
    yield (
        f"These are from the {processor}. In a batch of {LARGEST_BATCH:,}, a signature costs "
        f"{costs}\nwhat it does in batches of 1,024. The tables are from the run with "
        f"{_compiler(first)}."
    )
    yield _markdown(first.tables[0])
    yield "![Cost per signature against batch size](speed.png)"
    for name in ("memory", "builds", "cortex-m4"):
        yield _markdown(checks[f"bench.{name}"].tables[0])
    yield f"The Cortex-M4 compiler is {checks['bench.cortex-m4'].data['compiler']}."


def main() -> None:
    clangs = filter(shutil.which, [*(f"clang-{n}" for n in range(30, 13, -1)), "clang"])
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--processor", required=True, help="its name, as the page heads it")
    parser.add_argument("compilers", nargs="*", default=["gcc", *[*clangs][:1]], metavar="CC")
    parser.add_argument("--reuse", action="store_true", help="take the last run's reports")
    arguments = parser.parse_args()
    reports: list[Report] = []
    for compiler in arguments.compilers:
        path = ROOT / f"out/speed/{Path(compiler).name}.json"
        command = [sys.executable, "-m", "edlab.cli", "bench", *OPTIONS, "--json", str(path)]
        command += SPEED_ONLY if reports else []
        if not arguments.reuse and subprocess.call(command, env={**os.environ, "CC": compiler}):
            sys.exit(f"The benchmark did not pass with {compiler}; {PAGE.name} is unchanged.")
        reports.append(read_report(path))

    page = _with_processor(PAGE.read_text(), arguments.processor, _speedups(reports))
    head, _, rest = page.partition(START)
    figures = "\n\n".join([START, *_paragraphs(arguments.processor, reports), END])
    PAGE.write_text(head + figures + rest.partition(END)[2])
    plot = next(plot for check in _checks(reports[0]).values() for plot in check.plots)
    PAGE.with_suffix(".png").write_bytes(plots.to_png(plot))


if __name__ == "__main__":
    main()
