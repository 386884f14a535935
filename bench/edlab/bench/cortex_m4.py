"""Instructions, flash and stack on an emulated Cortex-M4. Its cycles are only estimated."""

import random
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from edlab.bench import cycles
from edlab.bench.driver import CORE_OPERATIONS, KEYGEN, MESSAGE_BYTES, SIGN, VERIFY
from edlab.bench.speed import TITLES
from edlab.binary.bare import BareProgram, Call, EmulationError
from edlab.build.platforms import PLATFORMS, bare_link_flags
from edlab.core.context import Context
from edlab.core.curve import KeyPair
from edlab.core.errors import BuildError
from edlab.report.checks import CORTEX_M4
from edlab.report.model import Check, Status, Table
from edlab.target.seam import SeamStatus
from edlab.target.target import Target

_PLATFORM = PLATFORMS["cortex-m4"]
_CASES = 4
_LOAD, _SIGN, _VERIFY = "edlab_target_load", "edlab_target_sign", "edlab_target_verify"


def _expect(condition: bool, otherwise: str) -> None:
    if not condition:
        raise EmulationError(f"it {otherwise}")


def _verify(program: BareProgram, public_key: bytes, signature: bytes, message: bytes) -> Call:
    return program.call(_VERIFY, public_key, 32, signature, 64, message, len(message), trace=True)


def _calls(program: BareProgram, draws: random.Random) -> Iterator[tuple[str, Call]]:
    """Each operation that the program offers, on one case, with its results checked."""
    key, message = KeyPair.from_seed(draws.randbytes(32)), draws.randbytes(MESSAGE_BYTES)
    load = program.call(_LOAD, bytes(32), key.seed, trace=True)
    if load.result != SeamStatus.UNSUPPORTED:
        is_right = load.result == SeamStatus.OK and load.buffers[0] == key.public_key
        _expect(is_right, "made a wrong public key")
        yield KEYGEN, load
        sign = program.call(_SIGN, bytes(64), message, len(message), trace=True)
        is_valid = sign.result == SeamStatus.OK and key.has_signed(message, sign.buffers[0])
        _expect(is_valid, "made a wrong signature")
        yield SIGN, sign
    verify = _verify(program, key.public_key, key.sign(message), message)
    if verify.result != SeamStatus.UNSUPPORTED:
        _expect(verify.result == SeamStatus.OK, "refused an honest signature")
        yield VERIFY, verify


def _measure(target: Target, draws: random.Random) -> dict[str, Any]:
    """Flash holds all that the seam's required functions reach, the C library's part included."""
    toolchain, flags = _PLATFORM.toolchain(), bare_link_flags(_VERIFY, _LOAD, _SIGN)
    path = target.link([], name="cortex-m4.elf", toolchain=toolchain, link_flags=flags)
    program, calls = BareProgram(path, _PLATFORM.name), defaultdict(list)
    for _ in range(_CASES):
        for operation, call in _calls(program, draws):
            calls[operation].append(call)
    key = KeyPair.from_seed(draws.randbytes(32))
    forged = _verify(program, key.public_key, key.sign(b"signed"), b"forged")
    _expect(forged.result != SeamStatus.OK, "accepted a forgery")
    return {"flash": program.flash} | {
        operation: {
            "instructions": max(call.instructions for call in made),
            "estimated_cycles": max(cycles.estimate(program.binary, call) for call in made),
            "stack": max(len(call.stack) for call in made),
        }
        for operation, made in calls.items()
    }


def _row(name: str, figures: dict[str, Any]) -> list[str]:
    cell = "{instructions:,} / {estimated_cycles:,} / {stack:,}"
    cells = (
        cell.format(**figures[operation]) if operation in figures else ""
        for operation in CORE_OPERATIONS
    )
    return [name, *cells, f"{figures['flash']:,}"]


def check(target: Target, context: Context) -> Check:
    """The variants that the target's file names for small devices, or else the target itself."""
    variants = [
        target.with_variant(target.file.variants[name], f"{target.name}:{name}")
        for name in target.file.bench.cortex_m4
    ]
    builds = {}
    for subject in variants or [target]:
        try:
            with context.progress(f"Emulating {subject.name} on a Cortex-M4", None):
                builds[subject.name] = _measure(subject, context.random("bench cortex-m4"))
        except BuildError as error:
            complaint = re.search(r"(?:error|/ld): (.*)", str(error))
            cause = complaint[1] if complaint else error
            return CORTEX_M4.skipped(f"it cannot be built for a Cortex-M4: {cause}")
        except EmulationError as error:
            summary = f"{subject.name}, on an emulated Cortex-M4: {error}"
            return CORTEX_M4.result(Status.FAIL, summary)

    name, figures = next(iter(builds.items()))
    counts = [f"{figures[op]['instructions']:,} to {op}" for op in (SIGN, VERIFY) if op in figures]
    table = Table(
        title="Emulated Cortex-M4: instructions / estimated cycles / bytes of stack, "
        f"the most in {_CASES} cases",
        columns=["Build", *(TITLES[operation] for operation in CORE_OPERATIONS), "Flash"],
        rows=[_row(*build) for build in builds.items()],
    )
    return CORTEX_M4.result(
        Status.INFO,
        f"emulated instructions of {name}: {' and '.join(counts) or 'none'}",
        data={"emulated": True, "compiler": _PLATFORM.toolchain().version, "builds": builds},
        tables=[table],
    )
