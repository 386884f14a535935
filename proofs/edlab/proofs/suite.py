"""The check `prove.arithmetic`: every contract of a target, on every copy of its function."""

from collections import Counter
from collections.abc import Iterator
from importlib.util import find_spec
from typing import TYPE_CHECKING

from edlab.build.platforms import PLATFORMS
from edlab.build.toolchain import Toolchain
from edlab.core.context import Context
from edlab.core.errors import MissingToolError
from edlab.core.hashes import file_hash
from edlab.proofs.programs import Copy, Programs
from edlab.report.checks import ARITHMETIC
from edlab.report.model import Check, Coverage, Finding, Location, Status, Table, status_of
from edlab.runner import Step
from edlab.target.contract import Contract
from edlab.target.target import Target

if TYPE_CHECKING:
    from edlab.proofs.prover import Verdict

PLATFORM_NAMES = ("x86-64", "aarch64", "armv7", "cortex-m4")
_OUTCOMES = ("proved", "refuted", "unproved")
_MISSING = "there is no such function; the compiler may have inlined it, or the file is stripped"
_UNTYPED = "its symbol is chosen by the loader (an IFUNC), or lacks `.type NAME, %function`"


def toolchains(
    target: Target, platform: str | None, compiler: str | None
) -> tuple[Toolchain, Toolchain]:
    """What compiles and what links. Only gcc has a linker for the other processors."""
    if other := PLATFORMS[platform] if platform else target.foreign:
        return other.toolchain(compiler or "gcc"), other.toolchain()
    return Toolchain((compiler,)) if compiler else target.toolchain, target.toolchain


def steps(
    target: Target, context: Context, *, platform: str | None = None, compiler: str | None = None
) -> list[Step]:
    """No step, if the target has no contracts."""
    options = [*(["--platform", platform] * bool(platform)), *(["--cc", compiler] * bool(compiler))]
    repeat = context.repeat("prove", target.argument, *map(str, options))

    def work() -> Iterator[Check]:
        if not (find_spec("pypcode") and find_spec("z3")):
            raise MissingToolError(
                "proofs need pypcode and Z3 (pip install '.[proofs]', in a clone)"
            )
        programs = Programs(target, *toolchains(target, platform, compiler))
        yield _check(target, context, programs, repeat)

    return [Step([ARITHMETIC], work)] if target.file.prove else []


def _check(target: Target, context: Context, programs: Programs, repeat: str) -> Check:
    from edlab.proofs.execute import is_native
    from edlab.proofs.prover import Verdict, prove

    results: list[tuple[Contract, Copy | None, Verdict]] = []
    with context.progress("Proving", len(target.file.prove)) as advance:
        for contract in target.file.prove:
            copies = programs.copies(contract)
            for copy in copies:
                random = context.random(f"prove {contract.function}")
                verdict = copy.symbol and prove(copy.binary, copy.symbol, contract, random)
                results.append((contract, copy, verdict or Verdict("unproved", _UNTYPED)))
            if not copies:
                results.append((contract, None, Verdict("unproved", _MISSING)))
            advance(1)
    counts = Counter[str](verdict.outcome for _, _, verdict in results)
    findings = [_finding(*one, repeat) for one in results if one[2].outcome != "proved"]
    copies = [copy for _, copy, _ in results if copy]
    coverage = Coverage(
        operations=[*dict.fromkeys(c.function for c, _, v in results if v.outcome == "proved")],
        paths=[*dict.fromkeys(map(_place, copies))],
        declined={"unproved": counts["unproved"]} if counts["unproved"] else {},
    )
    summary = f"{counts['proved']} of {len(results)} contracts are proved for every input"
    summary += "".join(f", {counts[one]} {one}" for one in _OUTCOMES[1:] if counts[one])
    summary += f". The code is that of {'; '.join(coverage.paths)}." if copies else "."
    if not all(is_native(copy.binary) for copy in copies):
        summary += " Its concrete runs were emulated."
    rows = [
        [c.function, f"{c.computes} mod {c.modulus}", _place(copy) if copy else "", v.outcome]
        for c, copy, v in results
    ]
    data = {
        **{outcome: counts[outcome] for outcome in _OUTCOMES},
        "coverage": coverage.model_dump(),
        "files": [{"path": str(path), "sha256": file_hash(path)} for path in programs.files],
    }
    table = Table(title="Contracts", columns=["Function", "Computes", "Code", "Verdict"], rows=rows)
    return ARITHMETIC.result(
        status_of(findings), summary, data=data, findings=findings, tables=[table]
    )


def _place(copy: Copy) -> str:
    return f"{copy.origin or 'its sources'}, for {copy.binary.architecture}"


def _finding(contract: Contract, copy: Copy | None, verdict: "Verdict", repeat: str) -> Finding:
    location = Location(function=contract.function)
    if copy and verdict.at is not None:
        location = copy.binary.frames([verdict.at])[verdict.at][0]
        location.module = copy.origin or None
    summary = f"{contract.function} is {verdict.outcome}: {verdict.reason}."
    if copy and copy.symbol and verdict.at is not None:
        place = f"{verdict.at - copy.symbol.address:+#x}"
        summary += f" The proof stuck at `{copy.binary.disassembly(verdict.at)}` ({place})."
    is_refuted = verdict.outcome == "refuted"
    return Finding(
        kind=verdict.outcome,
        status=Status.FAIL if is_refuted else Status.INCONCLUSIVE,
        key=" ".join(
            filter(None, (contract.function, contract.computes, copy.origin if copy else ""))
        ),
        summary=summary,
        why="A wrong result on a rare input can refuse a good signature, or give away a key."
        if is_refuted
        else "It may be right, but no proof was found, and no counterexample either.",
        fix="Mend the code; or, if no caller can pass such limbs, narrow the contract."
        if is_refuted
        else "Check the contract's bounds, and the prover's limits in docs/proofs.md.",
        repeat=repeat,
        location=location,
        inputs=[verdict.witness] if verdict.witness else [],
    )
