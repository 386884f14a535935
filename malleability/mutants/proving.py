"""Put the field mutants that no known input exposes to the prover."""

import shutil
from collections.abc import Iterator
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from edlab.binary.symbols import Binary, Symbol
from edlab.build.assets import asset
from edlab.proofs import prover, search, suite
from edlab.proofs.calls import Signature
from edlab.proofs.execute import execute
from edlab.proofs.programs import Programs
from edlab.target import catalog
from edlab.target.contract import Contract
from mutants.planting import Mutant, source_of

WRONGLY_PROVED = "proved, but wrong"
_CASES = 20_000


def is_right(binary: Binary, symbol: Symbol, contract: Contract, random: Random) -> bool:
    """Judged apart from any proof: by real runs on extreme inputs, against Python's integers."""
    signature = Signature(contract)
    placements = list(signature.placements())
    for placement in placements:
        cases = search.extreme_cases(signature, random, _CASES // len(placements) // contract.lanes)
        results = execute(binary, symbol, signature, placement, cases)
        if any(signature.breach(c, placement, r) for c, r in zip(cases, results, strict=True)):
            return False
    return True


def _functions(root: Path, variant: str) -> Iterator[tuple[Binary, Symbol, Contract]]:
    target = catalog.resolve(f"{root}/proofs/libedlab:{variant}")
    programs = Programs(target, *suite.toolchains(target, None, None))
    for contract in target.file.prove:
        (copy,) = programs.copies(contract)
        yield copy.binary, copy.binary.required_symbol(contract.function), contract


def _code(binary: Binary) -> list[bytes]:
    return [one.content for one in binary.sections if one.is_code or one.name == ".rodata"]


def verdict(mutant: Mutant) -> str:
    """A mutant that leaves the proved code as it was has not been looked at, and is not proved."""
    original = next(_functions(asset("impl").parent, mutant.area.proofs))[0]
    with TemporaryDirectory() as folder:
        for part in ("impl/src", "impl/include", "proofs/libedlab"):
            shutil.copytree(asset(part), Path(folder, part))
        changed = mutant.edit.applied(source_of(mutant.file))
        Path(folder, "impl/src", mutant.file).write_text(changed)
        functions = list(_functions(Path(folder), mutant.area.proofs))
    if _code(functions[0][0]) == _code(original):
        return "not seen: it changes no code that has a contract"
    for binary, symbol, contract in functions:
        found = prover.prove(binary, symbol, contract, Random(0))
        if found.outcome != "proved":
            return f"{found.outcome}: {contract.function}: {found.reason}"
    return "proved" if all(is_right(*one, Random(1)) for one in functions) else WRONGLY_PROVED
