"""Run the campaign, keep each result as a line of JSON, and print the shares as Markdown."""

import argparse
import json
import os
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from edlab.core.context import Context
from edlab.report.checks import WYCHEPROOF
from mutants import planting, proving
from mutants.campaign import Bench, Fate, Result
from mutants.planting import Area

_LEAST_SHARE = 0.95


def run(
    areas: Sequence[Area], each: int, seed: int, known: dict[str, Result], folder: Path
) -> Iterator[Result]:
    """In every area, mutants until `each` of them have changed the machine code."""
    bench = cache(lambda build: Bench(build, folder / build, Context()))
    for area in areas:
        built = 0
        for mutant in planting.mutants(area, seed):
            if built == each:
                break
            yield (result := known.get(str(mutant)) or bench(area.build).examine(mutant))
            built += result.is_built


def _row(name: str, results: Sequence[Result]) -> str:
    exposed = sum(result.is_exposed for result in results)
    by_wycheproof = sum(r.fate == Fate.FAILED and r.check == WYCHEPROOF.id for r in results)
    caught = (by_wycheproof, sum(result.is_caught for result in results))
    shares = " | ".join(f"{number} ({number / max(exposed, 1):.1%})" for number in caught)
    return f"| {name} | {sum(result.is_built for result in results)} | {exposed} | {shares} |"


def summary(areas: Sequence[Area], results: Sequence[Result]) -> Iterator[str]:
    yield "| Area | Planted | Exposed | Wycheproof alone | A default audit |\n|---|---|---|---|---|"
    for area in areas:
        yield _row(area.name, [result for result in results if result.area == area.name])
    yield _row("All", results) + "\n"
    fates = Counter(f"{result.fate} {result.check}".strip() for result in results)
    yield from (f"{number:5} {fate}" for fate, number in fates.most_common())
    yield from (f"Missed: {result.mutant}" for result in results if result.fate == Fate.MISSED)


def prove_survivors(areas: Sequence[Area], seed: int, results: Sequence[Result]) -> bool:
    """Prints each one's verdict. Returns whether the prover was right about them all."""
    silent, verdicts = {one.mutant for one in results if one.fate == Fate.SILENT}, []
    for mutant in (one for area in areas for one in planting.mutants(area, seed)):
        if str(mutant) in silent:
            verdicts.append(proving.verdict(mutant))
            print(f"{mutant}\n    {verdicts[-1]}", flush=True)
    print(dict(Counter(verdict.partition(":")[0] for verdict in verdicts)))
    return proving.WRONGLY_PROVED not in verdicts


def main() -> int:
    parser = argparse.ArgumentParser(prog="mutants", description=__doc__)
    parser.add_argument("results", type=Path, help="the file to write")
    parser.add_argument("--each", type=int, default=26, help="mutants in each area")
    parser.add_argument("--seed", type=int, default=0, help="chooses the mutants")
    parser.add_argument("--resume", action="store_true", help="keep the results in the file")
    parser.add_argument("--prove", action="store_true", help="only the fields, and with proofs")
    options = parser.parse_args()
    areas = [area for area in planting.AREAS if area.proofs or not options.prove]
    is_resumed = options.resume and options.results.exists()
    lines = options.results.read_text().splitlines() if is_resumed else []
    known = {fields["mutant"]: Result(**fields) for fields in map(json.loads, lines)}
    options.results.parent.mkdir(parents=True, exist_ok=True)
    results = []
    with TemporaryDirectory() as folder, options.results.open("a" if known else "w") as file:
        os.environ["EDLAB_CACHE"] = f"{folder}/cache"  # No mutant is built twice.
        for result in run(areas, options.each, options.seed, known, Path(folder)):
            results.append(result)
            if result.mutant not in known:
                print(json.dumps(asdict(result)), file=file, flush=True)
                print(f"{result.mutant}: {result.fate} {result.check}", file=sys.stderr)
        print("\n".join(summary(areas, results)))
        if options.prove and not prove_survivors(areas, options.seed, results):
            return 1
    return sum(r.is_caught for r in results) < _LEAST_SHARE * sum(r.is_exposed for r in results)


if __name__ == "__main__":
    sys.exit(main())
