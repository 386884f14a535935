"""Each engine sees every way in which its processor forms an address, and invents none."""

import ctypes
import platform
import re
import subprocess
from pathlib import Path

import pytest

from edlab.build.toolchain import Toolchain
from edlab.core.errors import MissingToolError
from edlab.core.process import BreakdownError
from edlab.ct.sites import cells, code, harness, matrix, shadow
from edlab.ct.sites.buffer import Mode, Pattern, Patterns, Trouble
from edlab.ct.sites.cases import Case
from edlab.ct.sites.engines.linux import Linux
from edlab.ct.sites.engines.native import Native
from edlab.ct.sites.engines.valgrind import Valgrind
from edlab.ct.sites.steps import Call, CallSequence, Step
from edlab.ct.sites.tracer import Tracer
from edlab.resolve import resolve

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="it uses x86-64's code")

CPU = Path("/proc/cpuinfo").read_text().split()
LOAD = CallSequence((Step(Call.LOAD),))
PAIR = Case(bytes([1]) * 32, b"", LOAD), Case(bytes([70]) * 32, b"", LOAD)

# Each snippet is a function of a table and a secret, which is 1 in one run and 70 in the other.
# It has them in its first two argument registers; on i386, in eax and edx.
X86_64 = {
    "leak_base": "add %rsi, %rdi; mov (%rdi), %al",
    "leak_index": "mov %rsi, %r9; mov 64(%rdi, %r9, 4), %eax",
    "leak_no_base": "add %rdi, %rsi; mov 0(, %rsi, 1), %al",
    "leak_store": "movb $1, (%rdi, %rsi)",
    "leak_unused": "mov (%rdi, %rsi), %eax; xor %eax, %eax",
    "leak_vector": "movdqu (%rdi, %rsi), %xmm0",
    "leak_branch": "cmp $9, %rsi; jb 1f; nop; 1:",
    "leak_loop": "mov %rsi, %rcx; 1: loop 1b",
    "leak_jump": "lea 1f(%rip), %rax; and $1, %esi; add %rsi, %rax; jmp *%rax; 1: nop; nop",
    "leak_stack": "mov %rsp, %rdx; sub %rsi, %rsp; push %rax; mov %rdx, %rsp",
    "leak_count": "mov %rsi, %rcx; rep stosb",
    "leak_bit": "bt %rsi, (%rdi)",
    "clean_lea": "lea (%rdi, %rsi, 8), %rax; nopl (%rdi, %rsi)",
    "clean_select": "cmp $9, %rsi; cmovb (%rdi), %rax; setb 8(%rdi)",
    "clean_data": "mov %rsi, (%rdi); add (%rdi), %rsi; push %rsi; pop %rax",
    "clean_relative": "add table(%rip), %rsi; cmpb $1, table(%rip); mov %fs:0, %rax",
}
_SPREAD = "vmovd %esi, %xmm1; vpbroadcastd %xmm1, %ymm1; vpcmpeqd %ymm2, %ymm2, %ymm2;"
AVX2 = {
    "leak_gather": f"{_SPREAD} vpgatherdd %ymm2, (%rdi, %ymm1, 4), %ymm0",
    "leak_last_lane": f"{_SPREAD} vpxor %xmm3, %xmm3, %xmm3; vpblendd $128, %ymm1, %ymm3, %ymm3;"
    "vpgatherdd %ymm2, (%rdi, %ymm3, 4), %ymm0",
    "leak_masked": f"{_SPREAD} vpslld $31, %ymm1, %ymm1; vpmaskmovd (%rdi), %ymm1, %ymm0",
    "clean_masked": f"{_SPREAD} vpmaskmovd %ymm1, %ymm2, (%rdi)",
    "clean_gather": f"{_SPREAD} vpxor %xmm3, %xmm3, %xmm3; vpgatherdd %ymm2, (%rdi, %ymm3), %ymm1",
}
_ALL = "kxnorw %k1, %k1, %k1; vpbroadcastd %esi, %zmm17;"
AVX512 = {
    "leak_wide": "vmovdqu64 64(%rdi, %rsi), %zmm20",
    "leak_mask": "kmovw %esi, %k2; vmovdqu32 (%rdi), %zmm0{%k2}",
    "leak_scatter": f"{_ALL} vpscatterdd %zmm0, (%rdi, %zmm17, 4){{%k1}}",
    "leak_high_lane": f"{_ALL} mov $32768, %eax; kmovw %eax, %k2;"
    "vmovdqa32 %zmm17, %zmm3{%k2}{z}; vpgatherdd (%rdi, %zmm3, 4), %zmm0{%k1}",
    "leak_blend": "kmovw %esi, %k2; vpblendmq (%rdi), %zmm1, %zmm0{%k2}",
    "clean_compare": "kmovw %esi, %k2; vpcmpeqd (%rdi), %zmm1, %k1{%k2}",
    "clean_shuffle": "kmovw %esi, %k2; vpermq (%rdi), %zmm1, %zmm0{%k2}",
    "clean_spare_bits": "shl $8, %esi; kmovw %esi, %k2; vmovdqu64 (%rdi), %zmm0{%k2}",
    "clean_broadcast": "kmovw %esi, %k2; vpaddq (%rdi){1to8}, %zmm1, %zmm0{%k2}",
    "clean_blend": "kmovw %esi, %k2; vmovdqu32 (%rdi), %zmm1; vmovdqa32 %zmm1, %zmm0{%k2}",
    "clean_public_mask": f"{_ALL} vmovdqu32 %zmm17, (%rdi){{%k1}}",
}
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


def target(folder, snippets, *, ending="ret", mode=""):
    lines = [".text", mode]
    for name, text in snippets.items():
        lines += [f".globl {name}; .type {name}, %function; {name}:", text, ending]
        lines.append(f".size {name}, . - {name}")
    declared = "".join(f"ABI void {name}(void *, unsigned long);\n" for name in snippets)
    calls = "".join(f"{name}(table, seed[0]);\n" for name in snippets)
    (folder / "glue.c").write_text(f"""
        #ifdef __i386__
        #define ABI __attribute__((regparm(2), visibility("hidden")))
        #else
        #define ABI __attribute__((visibility("hidden")))
        #endif
        _Alignas(64) char table[4096];
        {declared}
        int edlab_target_load(char *key, const unsigned char *seed) {{ {calls} return 0; }}
        int edlab_target_sign(void) {{ return 0; }}
    """)
    (folder / "snippets.s").write_text("\n".join([*lines, '.section .note.GNU-stack, ""\n']))
    (folder / "target.toml").write_text('sources = ["glue.c", "snippets.s"]')
    return resolve(str(folder / "target.toml"))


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


def leaks(snippets):
    return {name for name in snippets if name.startswith("leak_")}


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


def _then(route):
    """A route that takes the secret from rsi to rax, and then a look-up by rax."""
    return f"{route}; movzbl %al, %eax; mov (%rdi, %rax), %al"


def _byte_of_sum(addition, number):
    """Of a vector whose first byte alone is secret."""
    return _then(
        "pxor %xmm0, %xmm0; movdqu %xmm0, 2048(%rdi); mov %sil, 2048(%rdi);"
        f"movdqu 2048(%rdi), %xmm0; {addition} %xmm0, %xmm0; movdqu %xmm0, 2048(%rdi);"
        f"mov {2048 + number}(%rdi), %al"
    )


_NEW_FLAGS = "movl $0x1f80, 2048(%rdi); ldmxcsr 2048(%rdi);"
_FLAGS = "stmxcsr 2048(%rdi); mov 2048(%rdi), %al"
# Ways for a secret to travel, and ways for it to be left behind. 2048(%rdi) is spare memory.
ROUTES = {
    "leak_flag": _then("cmp $9, %rsi; setb %al"),
    "leak_carry_past_inc": _then("cmp $9, %rsi; inc %rdx; sbb %eax, %eax"),
    "leak_select": _then("xor %eax, %eax; mov $1, %edx; cmp $9, %rsi; cmovb %edx, %eax"),
    "leak_not_selected": _then("mov %esi, %eax; xor %edx, %edx; cmovnz %edx, %eax"),
    "leak_stack": _then("push %rsi; pop %rax"),
    "leak_high_byte": _then("mov %esi, %edx; mov %dl, %ah; mov $0, %al; shr $8, %eax"),
    "leak_product": _then("mov $-1, %rax; mul %rsi; mov %rdx, %rax"),
    "leak_relative": _then("mov %sil, table + 2048(%rip); mov 2048(%rdi), %al"),
    "leak_string": _then(
        "mov %sil, 2053(%rdi); mov %rdi, %rdx; lea 2048(%rdi), %rsi; add $2100, %rdi;"
        "mov $8, %ecx; rep movsb; mov %rdx, %rdi; mov 2105(%rdi), %al"
    ),
    "leak_x87": _then("push %rsi; fildq (%rsp); fld1; faddp; fistpq (%rsp); pop %rax"),
    "leak_inexact": _then(f"cvtsi2ss %rsi, %xmm0; {_FLAGS}"),
    "clean_exact": _then(f"{_NEW_FLAGS} pxor %xmm0, %xmm0; cvtsi2ss %rdi, %xmm0; {_FLAGS}"),
    "leak_rare": "cmp $200, %rsi; jne 1f; nop; 1:",
    "leak_swapped": _then("xor %eax, %eax; xchg %rsi, %rax"),
    "clean_swapped": _then("mov %rsi, %rax; xor %edx, %edx; xchg %rax, %rdx"),
    "clean_cpuid": _then("push %rbx; mov %esi, %ecx; xor %eax, %eax; cpuid; pop %rbx"),
    "clean_xor": _then("mov %esi, %eax; xor %eax, %eax"),
    "clean_all_ones": _then("mov %esi, %eax; or $-1, %eax"),
    "clean_overwritten": _then("mov %sil, 2048(%rdi); movb $0, 2048(%rdi); mov 2048(%rdi), %al"),
    "clean_neighbour": _then(
        "movq $0, 2056(%rdi); mov %rsi, 2048(%rdi); movdqu 2048(%rdi), %xmm0;"
        "movdqu %xmm0, 2080(%rdi); mov 2088(%rdi), %al"
    ),
    "leak_wide_lane": _byte_of_sum("paddq", 7),
    "leak_same_lane": _byte_of_sum("paddd", 3),
    "clean_other_lane": _byte_of_sum("paddd", 4),
    "leak_rotation": "mov %esi, %ecx; rcr %cl, %rax",
    "clean_rotation": "rcr $1, %rsi",
    "clean_counter": "mov $3, %ecx; 1: adc %rsi, %rax; dec %ecx; jnz 1b",
}
# The low half of xmm1 is secret, and so is the high half of xmm2.
_HALVES = "movq %rsi, %xmm1; pxor %xmm2, %xmm2; movlhps %xmm1, %xmm2; xor %edx, %edx;"
_MOVES = {
    "leak_low": "movq %xmm1, %rax",
    "clean_low": "movq %xmm2, %rax",
    "leak_high": "movhlps %xmm2, %xmm1; movd %xmm1, %eax",
    "clean_high": "movhlps %xmm1, %xmm2; movq %xmm2, %rax",
    "leak_in_place": "movhlps %xmm2, %xmm2; movq %xmm2, %rax",
    "leak_left_alone": "movhlps %xmm1, %xmm2; pextrq $1, %xmm2, %rax",
    "clean_extracted": "pextrw $3, %xmm2, %eax",
    "leak_stored": "movhps %xmm2, 2048(%rdi); mov 2048(%rdi), %al",
    "clean_stored": "movlps %xmm2, 2048(%rdi); mov 2048(%rdi), %al",
    "leak_loaded": "mov %rsi, 2048(%rdi); movhps 2048(%rdi), %xmm1; pextrb $8, %xmm1, %eax",
    "leak_inserted": "pinsrd $3, %esi, %xmm1; pextrb $12, %xmm1, %eax",
    "leak_beside": "pinsrq $1, %rdx, %xmm1; movq %xmm1, %rax",
    "clean_replaced": "pinsrq $0, %rdx, %xmm1; movq %xmm1, %rax",
    "leak_paired": "punpcklqdq %xmm1, %xmm2; pextrq $1, %xmm2, %rax",
    "clean_paired": "punpcklqdq %xmm2, %xmm1; pextrq $1, %xmm1, %rax",
    "clean_converted": "cvtsi2sd %rdx, %xmm2; mulsd %xmm2, %xmm2; sqrtsd %xmm2, %xmm1;"
    "movq %xmm1, %rax",
    "leak_above_sum": "addsd %xmm2, %xmm2; pextrq $1, %xmm2, %rax",
    "leak_least": "minsd %xmm2, %xmm1; cvtsd2ss %xmm1, %xmm2; cvttss2si %xmm2, %eax",
    "leak_above_float": "psllq $32, %xmm1; cvtsi2ss %edx, %xmm1; pextrd $1, %xmm1, %eax",
    "leak_by_mmx": "movq %rsi, %mm0; movq %mm0, %rax; emms; shr $8, %rax",
}
PIECES = {name: _then(_HALVES + moves) for name, moves in _MOVES.items()}
SSE4A = {
    "leak_field_inserted": _then(_HALVES + "insertq $0, $8, %xmm1, %xmm2; movq %xmm2, %rax"),
    "leak_field_extracted": _then(_HALVES + "extrq $0, $8, %xmm1; movq %xmm1, %rax"),
    "clean_field": _then(_HALVES + "pxor %xmm1, %xmm1; extrq $0, $8, %xmm1; movq %xmm1, %rax"),
}
_UPPER = "vmovq %rsi, %xmm1; vpbroadcastq %xmm1, %ymm1; %s; vmovdqu %ymm1, 2048(%rdi);"
ZEROED = {
    name: _then(_UPPER.replace("%s", zeroing) + f"mov {2048 + at}(%rdi), %al")
    for name, zeroing, at in (
        ("leak_lower_half", "vzeroupper", 8),
        ("leak_upper_half", "nop", 16),
        ("clean_upper_half", "vzeroupper", 16),
        ("clean_whole", "vzeroall", 0),
    )
}
# Only the last eight bytes of ymm1 are secret, and so is 2048(%rdi).
_LAST_LANE = (
    "vpxor %xmm0, %xmm0, %xmm0; vpxor %xmm2, %xmm2, %xmm2; vpinsrq $1, %rsi, %xmm2, %xmm2;"
    "vmovdqa %ymm0, %ymm1; vinserti128 $1, %xmm2, %ymm1, %ymm1; vmovdqu %xmm2, 2040(%rdi);"
)
HALVES = {
    name: _then(f"{_LAST_LANE} {step}; vmovdqu %ymm1, 2080(%rdi); mov {2080 + at}(%rdi), %al")
    for name, step, at in (
        ("leak_inserted", "nop", 24),
        ("clean_below", "nop", 23),
        ("leak_shifted", "vpsrlq $9, %ymm1, %ymm1", 31),
        ("clean_shifted", "vpsrlq $9, %ymm1, %ymm1", 23),
        ("leak_count", "vpsrldq $8, %xmm2, %xmm2; vpsrlq %xmm2, %ymm0, %ymm1", 31),
        ("leak_shuffled", "vpshufd $27, %ymm1, %ymm1", 16),
        ("clean_shuffled", "vpalignr $8, %ymm1, %ymm1, %ymm1", 15),
        ("leak_across", "vpermq $27, %ymm1, %ymm1", 0),
        ("leak_loaded", "vinserti128 $0, 2048(%rdi), %ymm1, %ymm1", 0),
        ("leak_kept", "vinserti128 $0, %xmm0, %ymm1, %ymm1", 24),
        ("clean_replaced", "vinserti128 $1, %xmm0, %ymm1, %ymm1", 24),
        ("leak_from_other", "vmovdqa %ymm1, %ymm3; vinserti128 $0, %xmm0, %ymm3, %ymm1", 24),
    )
}
DRAWS = {"leak_drawn": _then("rdrand %rax"), "clean_retried": "1: rdrand %rax; jnc 1b"}
# Each index is -2, so each lane lies at 2048(%rdi).
_INDICES = f"{_ALL} mov $-2, %eax; vpbroadcastd %eax, %zmm3; vpxor %xmm0, %xmm0, %xmm0;"
_LANES = "2056(%rdi, %zmm3, 4)"
_GATHER = f"{_INDICES} vpgatherdd {_LANES}, %zmm0{{%k1}}; vmovd %xmm0, %eax"
_SCATTER = f"movq $0, 2048(%rdi); {_INDICES} vpscatterdd %zmm17, {_LANES}{{%k1}};"
# k2 has the second of the lanes alone. xmm1 has no secret, and 2048(%rdi) has 16 secret bytes.
_SECOND = f"{_ALL} mov $2, %eax; kmovw %eax, %k2; pxor %xmm1, %xmm1; vmovdqu32 %xmm17, 2048(%rdi);"
_MASKED_MOVES = {
    "clean_masked_over": "vmovdqu8 %xmm1, 2048(%rdi){%k2}; mov 2049(%rdi), %al",
    "leak_masked_beside": "vmovdqu8 %xmm1, 2048(%rdi){%k2}; mov 2050(%rdi), %al",
    "leak_masked_in": "movq $0, 2056(%rdi); vmovdqu64 %xmm17, 2048(%rdi){%k2}; mov 2063(%rdi), %al",
    "clean_masked_out": "movq $0, 2048(%rdi); vmovdqu32 %xmm17, 2048(%rdi){%k2}; mov 2051(%rdi), %al",
    "leak_masked_load": "vmovdqu16 2048(%rdi), %xmm1{%k2}{z}; vpextrb $3, %xmm1, %eax",
    "clean_masked_load": "vmovdqu16 2048(%rdi), %xmm1{%k2}{z}; vpextrb $4, %xmm1, %eax",
    "leak_masked_kept": "vmovdqu32 (%rdi), %xmm17{%k2}; vmovd %xmm17, %eax",
}
WIDE_ROUTES = {
    **{name: _then(_SECOND + moves) for name, moves in _MASKED_MOVES.items()},
    "leak_gathered": _then(f"mov %esi, 2048(%rdi); {_GATHER}"),
    "clean_not_gathered": _then(f"movl $0, 2048(%rdi); mov %esi, 2052(%rdi); {_GATHER}"),
    "leak_scattered": _then(f"{_SCATTER} mov 2051(%rdi), %al"),
    "clean_not_scattered": _then(f"{_SCATTER} mov 2052(%rdi), %al"),
    "leak_by_mask": _then(f"{_ALL} vptestmd %zmm17, %zmm17, %k2; kmovw %k2, %eax"),
    "leak_merged": _then(
        f"{_ALL} kxorw %k2, %k2, %k2; vpxord %zmm1, %zmm1, %zmm1;"
        "vmovdqa32 %zmm1, %zmm17{%k2}; vmovd %xmm17, %eax"
    ),
    "leak_scaled_offset": _then(f"{_ALL} vmovdqu64 %zmm17, 2048(%rdi); mov 2108(%rdi), %al"),
    "clean_zeroed": _then(f"{_ALL} vpxord %zmm17, %zmm17, %zmm17; vmovd %xmm17, %eax"),
}


@pytest.mark.parametrize(
    ("snippets", "feature"),
    [
        (X86_64, "sse2"),
        (ROUTES, "sse2"),
        (PIECES, "sse4_1"),
        (SSE4A, "sse4a"),
        (ZEROED, "avx2"),
        (HALVES, "avx2"),
        (DRAWS, "rdrand"),
        (AVX2, "avx2"),
        (AVX512 | WIDE_ROUTES, "avx512bw"),
    ],
)
def test_the_native_taint_follows_a_secret_and_nothing_else(tmp_path, snippets, feature):
    if feature not in CPU:
        pytest.skip(f"this processor has no {feature}")
    # It takes every bit of a mask to count.
    left_out = ("clean_spare_bits", "clean_broadcast")
    kept = {name: text for name, text in snippets.items() if name not in left_out}
    built = target(tmp_path, kept)
    with Native(built, harness.build(built)) as engine:
        tracer = Tracer(engine)
        shadow.follow(tracer, PAIR[1], shadow.Order())
        assert {code.function_name(one.place) for one in tracer.sightings()} == leaks(kept)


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
    built = target(tmp_path, {"stores": f"{_SPREAD} vmovdqa %ymm1, %ymm0; {store}"})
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
