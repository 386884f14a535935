"""The microcontroller builds, emulated: right answers, one path for all keys, and a clean stack."""

import random
from itertools import product

import pytest
from lib_builds import COMMON, IMPL, need_programs
from lib_cortex_m import ENTRIES, program

from edlab.binary import symbols
from edlab.build.platforms import PLATFORMS
from edlab.core import curve
from edlab.core.curve import KeyPair

SMALL = "-DEDLAB_PROFILE_SMALL"
MACHINES = {"m4": ("cortex-m4",), "m4-small": ("cortex-m4", SMALL), "m0": ("cortex-m0", SMALL)}
SHIPPED = [("gcc", "-O2", "m4"), ("gcc", "-Os", "m0")]
LEVELS = ("-O0", "-O1", "-O2", "-O3", "-Os")
ALL = product(("gcc", "clang-14", "clang-19", "clang-22"), LEVELS, MACHINES)
INSTRUMENTS = ("-fstack-protector-all", "-fprofile-arcs", "-fprofile-generate")
MESSAGE = bytes(range(150))


def board(cc, level, machine):
    cpu, *flags = MACHINES[machine]
    return program(cpu, level, *flags, cc=cc, entries=(*ENTRIES, "edlab_sign_hardened"))


def secret_calls(board, number, trace=False):
    """Key generation and both signers under one numbered key, with their results checked."""
    model = KeyPair.from_seed(random.Random(number).randbytes(32))
    keygen = board.call("edlab_keypair_from_seed", bytes(96), model.seed, trace=trace)
    arguments = (bytes(64), keygen.buffers[0], MESSAGE, len(MESSAGE))
    plain = board.call("edlab_sign", *arguments, trace=trace)
    hardened = board.call("edlab_sign_hardened", *arguments, model.prefix[::-1], trace=trace)
    assert plain.buffers[0] == model.sign(MESSAGE)
    assert hardened.result == 1 and curve.verify(model.public_key, hardened.buffers[0], MESSAGE)
    return keygen, plain, hardened


@pytest.mark.parametrize(
    ("cc", "level", "machine"), SHIPPED + [pytest.param(*c, marks=pytest.mark.slow) for c in ALL]
)
def test_the_dead_stack_is_the_same_for_two_keys(cc, level, machine):
    emulated = board(cc, level, machine)
    first, second = ([call.stack for call in secret_calls(emulated, key)] for key in (1, 2))
    assert first == second


def test_too_shallow_a_burn_is_noticed():
    emulated = program("cortex-m4", "-O0", SMALL, "-DEDLAB_BURN_BYTES=256")
    seeds = (bytes(32), bytes(range(32)))
    assert len({emulated.call(ENTRIES[0], bytes(96), seed).stack for seed in seeds}) == 2


def test_signing_takes_one_path_and_verification_does_not():
    emulated = board(*SHIPPED[0])
    signing, verifying = set(), set()
    for key in range(3):
        keygen, plain, hardened = secret_calls(emulated, key, trace=True)
        signing.add((keygen.path, plain.path, hardened.path))
        arguments = (keygen.buffers[0][64:], plain.buffers[0], MESSAGE, len(MESSAGE))
        verifying.add(emulated.call("edlab_verify", *arguments, trace=True).path)
    assert (len(signing), len(verifying)) == (1, 3)


@pytest.mark.parametrize(
    ("cc", "flag"),
    [
        *product(("gcc", "clang-14"), INSTRUMENTS),
        ("gcc", "-fsanitize-coverage=trace-pc"),
        ("clang-14", "-fprofile-instr-generate"),
    ],
)
def test_no_canary_or_counter_gets_into_the_assembly(cc, flag):
    need_programs(cc)
    source, toolchain = IMPL / "src/field_32.c", PLATFORMS["cortex-m4"].toolchain(cc)

    def sizes(option):
        (built,) = toolchain.compile([source], [*COMMON, "-ffreestanding", option])
        names = ("mul", "square", "add", "sub_loose")
        return [symbols.load(built).required_symbol(f"edlab_fe_{name}").size for name in names]

    assert sizes(flag) == sizes("-fno-stack-protector")


@pytest.mark.parametrize("cpu", ["cortex-m0", "cortex-m4"])
def test_a_bootloader_verifies(cpu):
    emulated = program(cpu, "-Os", SMALL, "-DEDLAB_VERIFY_ONLY", entries=["edlab_verify"])
    model = KeyPair.from_seed(bytes(32))
    arguments = (model.public_key, model.sign(MESSAGE), MESSAGE)
    assert emulated.call("edlab_verify", *arguments, len(MESSAGE)).result == 1
    assert emulated.call("edlab_verify", *arguments, len(MESSAGE) - 1).result == 0
