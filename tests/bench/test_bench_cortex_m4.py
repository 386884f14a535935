import subprocess

import pytest

from edlab.bench import cortex_m4, cycles
from edlab.binary.bare import BareProgram, EmulationError
from edlab.core.context import Context
from edlab.target import catalog

# 2 + 5 n + 3 instructions of both widths, one of them conditional, and 72 bytes of stack.
PROGRAM = """
    .syntax unified
    .thumb
    .global count, transfers, fault
    .thumb_func
count:
    sub sp, #72
    str r0, [sp]
1:  add.w r1, r1, #1000
    subs r0, #1
    it eq
    moveq r2, r1
    bne 1b
    add sp, #72
    mov r0, r2
    bx lr
    .thumb_func
transfers:
    push {r4-r6, lr}    @ 5 cycles
    str r0, [sp]        @ 2
    ldr r1, [sp]        @ 2
    ldr r2, [sp]        @ 1, behind a load
    ldr r3, [r2]        @ 2, since it waits for its address
    ldrd r2, r3, [r0]   @ 3
    umaal r0, r1, r2, r3 @ 1
    pop {r4-r6, pc}     @ 5, and 2 for the jump
    .thumb_func
fault:
    ldr r0, [r0]
    bx lr
"""


@pytest.fixture
def program(tmp_path):
    command = "arm-none-eabi-gcc -mcpu=cortex-m4 -nostdlib -e count -x assembler - -o program"
    subprocess.run(command.split(), input=PROGRAM, text=True, cwd=tmp_path, check=True)
    return BareProgram(tmp_path / "program", "cortex-m4")


def test_a_known_loop_is_counted_exactly(program):
    for turns in (100, 1, 7):
        call = program.call("count", turns, 0, trace=True)
        assert (call.result, call.instructions) == (1000 * turns, 5 * turns + 5)
        assert len(call.stack) == 72
        assert cycles.estimate(program.binary, call) == call.instructions + 1 + 2 * turns
    assert program.flash == 46


def test_loads_and_stores_take_their_documented_cycles(program):
    assert cycles.estimate(program.binary, program.call("transfers", bytes(8), trace=True)) == 23


def test_a_fault_is_an_error_and_not_a_count(program):
    with pytest.raises(EmulationError, match="faulted"):
        program.call("fault", 0x5000_0000)


def test_libedlab_is_within_its_budgets_for_small_devices():
    """These are counts, which no load can change."""
    check = cortex_m4.check(catalog.resolve("edlab"), Context())
    assert check.data["emulated"]
    assert "emulated" in check.summary
    medium, small, verifier = check.data["builds"].values()
    assert medium["sign"]["instructions"] <= 240_000
    assert medium["verify"]["instructions"] <= 700_000
    assert small["flash"] <= 10 * 1024
    assert max(small[name]["stack"] for name in ("keygen", "sign", "verify")) <= 1536
    assert "sign" not in verifier
    assert verifier["flash"] < small["flash"]


def test_a_wrong_result_fails(tmp_path):
    glue = tmp_path / "glue.c"
    functions = {"load": 0x55, "sign": 0x55, "verify": 0x4F}
    glue.write_text(
        "".join(f"int edlab_target_{f}() {{return {r};}}" for f, r in functions.items())
    )
    check = cortex_m4.check(catalog.resolve(str(glue)), Context())
    assert (check.status, "accepted a forgery" in check.summary) == ("fail", True)


def test_a_library_for_the_host_is_skipped():
    check = cortex_m4.check(catalog.resolve("libsodium"), Context())
    assert (check.status, "sodium" in check.summary) == ("skipped", True)


@pytest.mark.slow
def test_a_variant_is_measured_as_itself():
    check = cortex_m4.check(catalog.resolve("edlab:verify-only"), Context())
    assert list(check.data["builds"]) == ["edlab:verify-only"]
