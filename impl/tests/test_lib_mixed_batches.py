"""Batches of any cases, under any policy, get the model's verdicts within their buffers."""

import random
import subprocess
from functools import cache

import lib_model as model
import pytest
from lib_builds import COMMON, IMPL, PROCESSOR, SOURCES, WARNINGS, need_programs, program

from edlab.build.toolchain import Toolchain
from edlab.core.curve import L, base_times

pytestmark = pytest.mark.slow

# With R and A before them, these fill a block's room for the padding, or the block itself.
LENGTHS = [0, 1, 1000, *(edge + d for edge in (48, 64, 176, 192, 304, 320) for d in (-1, 0, 1))]
POLICY_COUNT = 64
# The processor's features that each backend needs, and the KiB of stack in docs/library.md.
BACKENDS = {
    "portable": (set(), 8),
    "adx": ({"bmi2", "adx"}, 8),
    "avx2": ({"bmi2", "adx", "avx2"}, 24),
    "avx512": ({"adx", "avx512f"}, 44),
    "ifma": ({"adx", "avx512ifma", "avx512vl"}, 36),
}


@cache
def known_cases():
    """Each case, with a bit for every policy that accepts it."""
    rng, cases = random.Random(3), list(model.edge_cases())
    logs = [(rng.randrange(L), t) for t in model.torsion() + [model.torsion()[0]] * 8]
    points = [((base_times(log) + t).encode(), log) for log, t in logs]
    for length in LENGTHS * 3:
        key, signature, message = model.signed(
            *rng.choice(points), *rng.choice(points), rng.randbytes(length)
        )
        cases += [(key, signature, message), (key, signature, message + b"\0")]

    def accepted_by(case):
        # Five flags only admit encodings, so the equation need be solved only with all five set.
        holds = {c: model.reason(*case, 31 | c) == model.Reason.NONE for c in (0, 32)}
        needed = sum(1 << i for i in range(5) if holds[0] and model.reason(*case, 31 ^ 1 << i))
        return sum((holds[p & 32] and p & needed == needed) << p for p in range(POLICY_COUNT))

    return [(case, accepted_by(case)) for case in cases]


def attempt(command, rounds, largest, cases):
    sent = b"".join(
        key + signature + mask.to_bytes(8, "little") + len(message).to_bytes(4, "little") + message
        for (key, signature, message), mask in cases
    )
    arguments = [*map(str, (*command, rounds, largest))]
    return subprocess.run(arguments, input=sent, capture_output=True, timeout=600)


def forced(backend):
    """Only the choice is forced, so that all backends share one compilation."""
    if not BACKENDS[backend][0] <= PROCESSOR:
        pytest.skip(f"this processor cannot run {backend}")
    toolchain, choice = Toolchain(), IMPL / "src/dispatch.c"
    flags = [*COMMON, *WARNINGS, "-O2"]
    others = [*(path for path in SOURCES if path != choice), IMPL / "tests/mixed_batches.c"]
    objects = toolchain.compile(others, flags)
    objects += toolchain.compile([choice], [*flags, f"-DEDLAB_BACKEND_{backend.upper()}"])
    return toolchain.link(objects, ["-pthread"])


@pytest.mark.parametrize("backend", BACKENDS)
def test_each_backend_gives_the_models_verdicts_in_its_documented_stack(backend):
    done = attempt([forced(backend)], 1000, 26, known_cases())
    assert done.returncode == 0, done.stderr
    name, verdicts, stack = done.stdout.decode().split()
    assert name == backend and int(verdicts) > 20_000
    assert int(stack) <= 1024 * BACKENDS[backend][1]


@pytest.mark.parametrize(
    ("cc", "emulator"),
    [("aarch64-linux-gnu-gcc", "qemu-aarch64"), ("arm-linux-gnueabihf-gcc", "qemu-arm")],
)
def test_neon_gives_the_models_verdicts(cc, emulator):
    need_programs(emulator)
    flags = ("-O2", "-DEDLAB_BACKEND_NEON")
    built = program("mixed_batches.c", *flags, cc=cc, link=["-static", "-pthread"])
    done = attempt([emulator, built], 40, 14, known_cases())
    assert (done.returncode, done.stdout.split()[:1]) == (0, [b"neon"]), done.stderr


def test_a_verdict_that_differs_is_noticed():
    """Here the cofactor is expected to make no difference."""
    blind = [(case, (mask % 2**32) * (2**32 + 1)) for case, mask in known_cases()]
    done = attempt([forced("portable")], 100, 8, blind)
    assert done.returncode == 1 and b"a wrong verdict" in done.stderr
