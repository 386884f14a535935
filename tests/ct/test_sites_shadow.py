"""The native taint follows a secret through each kind of instruction, and no further."""

import platform

import pytest
from snippets import ALL_LANES, AVX2, AVX512, CPU, PAIR, X86_64, leaks, target

from edlab.ct.sites import code, harness, shadow
from edlab.ct.sites.engines.native import Native
from edlab.ct.sites.tracer import Tracer

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="it uses x86-64's code")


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
_INDICES = f"{ALL_LANES} mov $-2, %eax; vpbroadcastd %eax, %zmm3; vpxor %xmm0, %xmm0, %xmm0;"
_LANES = "2056(%rdi, %zmm3, 4)"
_GATHER = f"{_INDICES} vpgatherdd {_LANES}, %zmm0{{%k1}}; vmovd %xmm0, %eax"
_SCATTER = f"movq $0, 2048(%rdi); {_INDICES} vpscatterdd %zmm17, {_LANES}{{%k1}};"
# k2 has the second of the lanes alone. xmm1 has no secret, and 2048(%rdi) has 16 secret bytes.
_SECOND = (
    f"{ALL_LANES} mov $2, %eax; kmovw %eax, %k2; pxor %xmm1, %xmm1; vmovdqu32 %xmm17, 2048(%rdi);"
)
_MASKED_MOVES = {
    "clean_masked_over": "vmovdqu8 %xmm1, 2048(%rdi){%k2}; mov 2049(%rdi), %al",
    "leak_masked_beside": "vmovdqu8 %xmm1, 2048(%rdi){%k2}; mov 2050(%rdi), %al",
    "leak_masked_in": "movq $0, 2056(%rdi); vmovdqu64 %xmm17, 2048(%rdi){%k2}; mov 2063(%rdi), %al",
    "clean_masked_out": "movq $0, 2048(%rdi); vmovdqu32 %xmm17, 2048(%rdi){%k2};"
    "mov 2051(%rdi), %al",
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
    "leak_by_mask": _then(f"{ALL_LANES} vptestmd %zmm17, %zmm17, %k2; kmovw %k2, %eax"),
    "leak_merged": _then(
        f"{ALL_LANES} kxorw %k2, %k2, %k2; vpxord %zmm1, %zmm1, %zmm1;"
        "vmovdqa32 %zmm1, %zmm17{%k2}; vmovd %xmm17, %eax"
    ),
    "leak_scaled_offset": _then(f"{ALL_LANES} vmovdqu64 %zmm17, 2048(%rdi); mov 2108(%rdi), %al"),
    "clean_zeroed": _then(f"{ALL_LANES} vpxord %zmm17, %zmm17, %zmm17; vmovd %xmm17, %eax"),
}


def _saved(save, between, restore):
    """Only xmm1 is secret as the state is saved on the stack, and only xmm2 as it is restored."""
    return _then(
        "push %rbp; mov %rsp, %rbp; sub $4096, %rsp; and $-64, %rsp; xor %edx, %edx;"
        + "".join(f"mov %rdx, {at}(%rsp);" for at in range(512, 576, 8))
        + f"pxor %xmm2, %xmm2; movq %rsi, %xmm1; mov $0xe7, %eax; {save} (%rsp);"
        f"pxor %xmm1, %xmm1; movq %rsi, %xmm2; {between}; {restore}; leave"
    )


def _states(save, restore):
    back = f"{restore} (%rsp);"
    return {
        f"leak_{save}_restored": _saved(save, "nop", f"{back} movq %xmm1, %rax"),
        f"clean_{save}_restored": _saved(save, "nop", f"{back} movq %xmm2, %rax"),
        f"leak_{save}_read": _saved(save, "nop", "mov 176(%rsp), %al"),
        f"clean_{save}_read": _saved(save, "nop", "mov 192(%rsp), %al"),
        f"leak_{save}_edited": _saved(save, "mov %sil, 160(%rsp)", f"{back} movq %xmm0, %rax"),
    }


def _wide_states(save):
    """Their last lanes lie in components whose places depend on the format."""
    fill = f"{ALL_LANES} vpxord %zmm3, %zmm3, %zmm3; vmovdqa64 %zmm17, %zmm4; {save}"
    swap = "vmovdqa64 %zmm17, %zmm3; vpxord %zmm4, %zmm4, %zmm4; vpxord %zmm17, %zmm17, %zmm17"
    read = "mov $0xe7, %%eax; xrstor (%%rsp); vmovdqu64 %%zmm%d, (%%rsp); mov 60(%%rsp), %%al"
    return {
        f"{kind}_{save}_{number}": _saved(fill, swap, read % number)
        for kind, number in (("leak", 4), ("leak", 17), ("clean", 3))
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
        (_states("fxsave", "fxrstor"), "sse2"),
        (_states("xsave", "xrstor") | _states("xsavec", "xrstor"), "xsavec"),
        (_wide_states("xsave") | _wide_states("xsavec"), "avx512bw"),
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
