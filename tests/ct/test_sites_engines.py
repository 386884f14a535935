"""Each engine sees every way in which its processor forms an address, and invents none."""

import ctypes
import platform
import re
import subprocess
from pathlib import Path

import pytest
from snippets import AVX2, AVX512, CPU, PAIR, SPREAD, X86_64, leaks, target

from edlab.build.toolchain import Toolchain
from edlab.core.errors import MissingToolError
from edlab.core.process import BreakdownError
from edlab.ct.sites import cells, code, harness, matrix
from edlab.ct.sites.buffer import Mode, Pattern, Patterns, Trouble
from edlab.ct.sites.engines.linux import Linux
from edlab.ct.sites.engines.native import Native
from edlab.ct.sites.engines.valgrind import Valgrind
from edlab.ct.sites.tracer import Tracer

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="it uses x86-64's code")

# These are as in snippets.py.
I386 = {
    "leak_index": "mov (%eax, %edx, 4), %eax",
    "leak_translate": "xchg %eax, %ebx; xchg %eax, %edx; xlat; mov %edx, %ebx",
    "leak_branch": "cmp $9, %edx; jb 1f; nop; 1:",
    "leak_vector": "movdqu (%eax, %edx), %xmm0",
    "clean_select": "cmp $9, %edx; cmovb (%eax), %ecx; lea (%eax, %edx), %eax",
}
AARCH64 = {
    "leak_index": "ldr x0, [x0, x1, lsl 3]",
    "leak_extended": "strb w2, [x0, w1, uxtw]",
    "leak_pair": "add x0, x0, x1; ldp x2, x3, [x0, 16]",
    "leak_vector": "add x0, x0, x1; ld1 {v0.16b}, [x0]",
    "leak_branch": "tbz x1, 0, 1f; nop; 1:",
    "clean_high_half": "lsl x1, x1, 32; ldrb w0, [x0, w1, uxtw]",
    "clean_afterwards": "ld1 {v0.16b}, [x0], x1",
    "clean_select": "cmp x1, 9; csel x0, x0, x1, lo; str x1, [sp, -16]!; ldr x1, [sp], 16",
}
THUMB = {
    "leak_index": "ldrb r0, [r0, r1]",
    "leak_shifted": "ldr r0, [r0, r1, lsl #2]",
    "leak_multiple": "lsls r1, #2; adds r0, r1; ldm r0, {r2, r3}",
    "leak_conditional": "cmp r1, #9; it lo; ldrlo r0, [r0]",
    "leak_return": "cmp r1, #9; it lo; bxlo lr; nop",
    "clean_select": "cmp r1, #9; it lo; movlo r0, r1",
}
NEON = {"leak_vector": "add r0, r1; vld1.8 {d0}, [r0]", "clean_vector": "vld4.8 {d0-d3}, [r0], r1"}
A32 = {
    "leak_right": "ldrb r0, [r0, r1, lsr #6]",
    "leak_half": "lsl r1, #1; ldrh r0, [r0, r1]",
    "clean_right": "ldrb r0, [r0, r1, lsr #7]",
    "clean_afterwards": "ldrb r2, [r0], r1",
}


def differing(engine):
    """The functions in which the two runs part."""
    with engine:
        tracer = Tracer(engine)
        tracer.see_planted()
        for mode, case in zip((Mode.REFERENCE, Mode.COMPARE), PAIR, strict=True):
            engine.buffer.order(mode)
            assert engine.run(case).ending is None
        engine.buffer.align()
        assert engine.buffer.head.finished and not engine.buffer.head.trouble
        return {code.function_name(tracer.place(note[1])) for note in engine.buffer.notes()}


def emulated(built, program):
    """As the x86-64 column runs on another machine."""
    return Linux(built, program, Path("/usr"))


@pytest.mark.parametrize(
    ("start", "snippets", "feature"),
    [
        (Native, X86_64, "sse2"),
        (Native, AVX2, "avx2"),
        (Native, AVX512, "avx512f"),
        (Valgrind.start, X86_64, "sse2"),
        (Valgrind.start, AVX2, "avx2"),
        (emulated, X86_64, "sse2"),
    ],
)
def test_x86_64(tmp_path, start, snippets, feature):
    if feature not in CPU:
        pytest.skip(f"this processor has no {feature}")
    built = target(tmp_path, snippets)
    assert differing(start(built, harness.build(built))) == leaks(snippets)


@pytest.mark.parametrize(
    ("column", "snippets", "ending", "mode"),
    [
        ("i386", I386, "ret", ""),
        ("aarch64", AARCH64, "ret", ""),
        ("armv7", THUMB | NEON, "bx lr", ".syntax unified; .fpu neon; .thumb"),
        ("armv7", THUMB | NEON | A32, "bx lr", ".syntax unified; .fpu neon; .arm"),
        ("cortex-m4", THUMB, "bx lr", ".syntax unified; .thumb"),
    ],
)
def test_foreign_code(tmp_path, column, snippets, ending, mode):
    (cell,) = cells.select([f"gcc/{column}/O2"])
    try:
        engine = matrix.start_engine(target(tmp_path, snippets, ending=ending, mode=mode), cell)
    except MissingToolError as error:
        pytest.skip(str(error))
    assert differing(engine) == leaks(snippets)


@pytest.mark.parametrize("start", [Valgrind.start, emulated])
def test_a_fork_is_trouble_to_an_emulating_engine(tmp_path, start):
    built = target(tmp_path, {"forks": "push %rax; call fork@PLT; pop %rax"})
    with start(built, harness.build(built)) as engine:
        engine.buffer.order(Mode.REFERENCE)
        engine.run(PAIR[0])
        assert engine.buffer.head.trouble & Trouble.THREADS


def test_unicorn_notices_rewritten_code(tmp_path):
    built = target(
        tmp_path, {"twice": "call 1f; incb 2f(%rip); jmp 1f; 1: .byte 0xb0; 2: .byte 0; ret"}
    )
    with emulated(built, harness.build(built)) as engine:
        engine.buffer.order(Mode.REFERENCE)
        engine.run(PAIR[0])
        assert engine.buffer.head.trouble & Trouble.REWRITTEN


def test_unicorn_names_the_system_call_that_it_refused(tmp_path):
    built = target(tmp_path, {"asks": "mov $149, %eax; syscall; mov $99, %eax; syscall; ud2"})
    with emulated(built, harness.build(built)) as engine, pytest.raises(BreakdownError) as raised:
        engine.warm_up(PAIR[0])
    assert "SIGILL" in str(raised.value) and str(raised.value).endswith("the numbers 99")


@pytest.mark.parametrize(
    ("store", "feature"),
    [
        ("vmovdqu %ymm0, 32(%rdi)", "avx2"),
        ("vmovdqu %xmm0, (%rdi); vextracti128 $1, %ymm0, table + 16(%rip)", "avx2"),
        ("vpbroadcastd %esi, %zmm16; vmovdqu64 %zmm16, 128(%rdi)", "avx512f"),
    ],
)
def test_the_native_engine_finds_the_vector_store_that_completes_a_value(tmp_path, store, feature):
    if feature not in CPU:
        pytest.skip(f"this processor has no {feature}")
    built = target(tmp_path, {"stores": f"{SPREAD} vmovdqa %ymm1, %ymm0; {store}"})
    with Native(built, harness.build(built)) as engine:
        tracer = Tracer(engine)
        value = bytes([70, 0, 0, 0]) * 8
        engine.buffer.order(Mode.FIND, Patterns([[Pattern(value, value)]], anywhere=[0]))
        engine.run(PAIR[1])
        (index,) = {note[1] for note in engine.buffer.notes()}
        assert code.decode(tracer.place(index)).mnemonic == store.split("; ")[-1].split()[0]


@pytest.mark.parametrize("library", ["libc.so.6", "libsodium.so"])
def test_the_decoder_agrees_with_objdump_on_every_length(library):
    toolchain = Toolchain.default()
    objects = toolchain.compile([harness.source("engines/x86.c")], ["-O2", "-fPIC"])
    decode = ctypes.CDLL(str(toolchain.link(objects, ["-shared"], name="x86.so"))).x86_decode
    decode.restype, decoded = ctypes.c_bool, ctypes.create_string_buffer(256)
    path = subprocess.check_output(["cc", f"-print-file-name={library}"], text=True).strip()
    listing = subprocess.check_output(["objdump", "-dw", "--insn-width=15", path], text=True)
    instructions = dict(re.findall(r"(?m)^ +\w+:\t([\w ]+?) *\t(.*)", listing))
    refused = set()
    for text, assembly in instructions.items():
        encoding = bytes.fromhex(text).removeprefix(b"\x9b") or b"\x9b"  # objdump joins FWAIT on.
        if decode(decoded, encoding + bytes(16), True):
            assert decoded.raw[0] == len(encoding), assembly
        else:
            refused.add(assembly.split()[0])
    assert len(instructions) > 10_000 and refused <= {"xbegin", "xabort"}
