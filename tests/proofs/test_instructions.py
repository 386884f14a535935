"""Each instruction's model against a real run, on operands and flags at their extremes.

A proof's own concrete runs would miss a model that is wrong only on a rare carry.
"""

from functools import cache
from random import Random

import pytest
from proving import compiled, needs

from edlab.proofs import terms
from edlab.proofs.calls import Placement, Signature
from edlab.proofs.execute import execute
from edlab.proofs.lift import Function
from edlab.target import catalog

CASES = 150
# Each frame loads registers and flags from the operand, and stores them in the result.
X86 = (
    ".intel_syntax noprefix\n.type NAME, @function\nNAME: mov rax, [rsi]; mov rcx, [rsi + 8]\n"
    "mov rdx, [rsi + 16]; mov r8, [rsi + 24]; add r8, [rsi + 32]\nBODY\n"
    "mov [rdi], rax; mov [rdi + 8], rcx; mov [rdi + 16], rdx\n"
    + "".join(
        f"mov eax, 0; set{flag} al; mov [rdi + {24 + 8 * n}], rax\n"
        for n, flag in enumerate("cozs")
    )
    + "ret\n"
)
AVX = (
    ".intel_syntax noprefix\n.type NAME, @function\nNAME: vmovdqu ymm0, [rsi]\n"
    "vmovdqu ymm1, [rsi + 32]; vmovdqu ymm2, [rsi + 64]; mov rax, [rsi + 8]\nBODY\n"
    "vmovdqu [rdi], ymm0; vmovdqu [rdi + 32], ymm1; vmovdqu [rdi + 64], ymm2; ret\n"
)
AARCH64 = (
    ".type NAME, %function\nNAME: ldp x2, x3, [x1]; ldp x4, x5, [x1, #16]; ldr x6, [x1, #32]\n"
    "adds x5, x5, x6\nBODY\nstp x2, x3, [x0]; str x4, [x0, #16]; cset x2, cs; cset x3, vs\n"
    "stp x2, x3, [x0, #24]; cset x2, eq; cset x3, mi; stp x2, x3, [x0, #40]; ret\n"
)
THUMB = (
    ".syntax unified\n.thumb\n.type NAME, %function\nNAME: push {r4-r7}; ldm r1, {r2-r6}\n"
    "adds r5, r6\nBODY\nstm r0!, {r2-r4}\n"
    + "".join(
        f"mov.w r2, #0; it {flag}; mov{flag} r2, #1; stm r0!, {{r2}}\n"
        for flag in ("cs", "vs", "eq", "mi")
    )
    + "pop {r4-r7}; bx lr\n"
)
NEON_64 = (
    ".type NAME, %function\nNAME: ldp q0, q1, [x1]; ldr q2, [x1, #32]; ldr x2, [x1, #8]\nBODY\n"
    "stp q0, q1, [x0]; str q2, [x0, #32]; ret\n"
)
NEON_32 = (
    ".syntax unified\n.thumb\n.fpu neon\n.type NAME, %function\nNAME: vldmia r1, {d16-d21}\n"
    "ldrd r2, r3, [r1, #8]\nBODY\nvstmia r0, {d16-d21}; bx lr\n"
)


def each(names, *operands):
    return [f"{name} {one}" for name in names.split() for one in operands]


X86_CODE = [
    *each("add adc sub sbb cmp and or xor test", "rax, rcx", "eax, ecx", "al, cl", "rax, -1"),
    *each("adc sbb", "rax, rax", "eax, 0"),
    *each("adcx adox imul cmovc cmovo cmovle cmova xchg xadd", "rax, rcx", "eax, ecx"),
    *each("mulx andn", "rax, rcx, rcx", "eax, ecx, ecx", "rax, rax, rcx", "rdx, rax, rdx"),
    *each("mul imul neg not inc dec bswap", "rcx", "ecx"),
    *each("shl shr sar rol ror bt btr bts", "rax, 1", "rax, 63", "eax, 31"),
    *each("rcl rcr", "rax, 1"),
    *each("shld shrd", "rax, rcx, 1", "rax, rcx, 51", "eax, ecx, 13"),
    *each("rorx imul", "rax, rcx, 19", "eax, ecx, 19"),
    *(f"mov edx, {n}; {name} rax, rcx, rdx" for name in ("shlx", "sarx", "bzhi") for n in (51, 65)),
    *("lea eax, [rcx + 8 * rdx - 1]", "movsxd rax, ecx", "movzx eax, ch", "cqo", "cdq", "cdqe"),
]
_PAIRS = "paddq psubd pmuludq pmuldq pmulld pandn pxor punpckldq punpckhqdq"
AVX_CODE = [
    *each(_PAIRS, "xmm0, xmm1"),
    *each(_PAIRS.replace(" ", " v").replace("p", "vp", 1), "ymm0, ymm1, ymm2", "xmm0, xmm1, [rsi]"),
    *each("psllq psrld psrad pslldq psrldq", "xmm0, 7", "xmm0, 64"),
    *each("pshufd shufps shufpd", "xmm0, xmm1, 0x9d"),
    *each("vshufps vshufpd", "xmm0, xmm1, xmm2, 0x9e"),
    *each("vpbroadcastq vpbroadcastd vpmovzxdq", "ymm0, xmm1"),
    *("movq xmm0, rax", "vmovd xmm0, eax", "movhps xmm0, [rsi + 64]", "pinsrq xmm0, rax, 1"),
    *("vinserti128 ymm0, ymm1, xmm2, 1", "vextracti128 xmm0, ymm1, 1", "vzeroupper"),
]
AARCH64_CODE = [
    *each("adds adcs subs sbcs adc sbc ands bics orn eon mul", "x2, x3, x4", "w2, w3, w4"),
    *each("adcs sbcs", "x2, x2, xzr", "x2, x3, x2", "x2, xzr, xzr"),
    *each("adds subs", "x2, x3, x4, lsr #51", "x2, x3, w4, sxtw #2", "x2, x3, w4, uxtw"),
    *each("negs ngcs cmn cmp tst", "x2, x3"),
    *each("umulh smulh", "x2, x3, x4"),
    *each("madd msub", "x2, x3, x4, x2"),
    *each("umaddl smaddl umsubl", "x2, w3, w4, x2"),
    *each("csel csinc csinv csneg", "x2, x3, x4, cs", "w2, w3, w4, le"),
    *each("ubfx sbfx ubfiz sbfiz bfi bfxil", "x2, x3, #13, #26", "w2, w3, #6, #26"),
    *("extr x2, x3, x4, #51", "asr x2, x3, #63", "movk x2, #7, lsl #48", "sxtw x2, w3"),
]
THUMB_CODE = [
    *each("adds adcs subs sbcs ands bics eors", "r2, r3", "r2, r2", "r2, r3, r4", "r2, r3, #-1"),
    *each("adcs sbcs rsbs", "r2, r3, #0", "r2, r3, r4, lsr #31", "r2, r3, r2, lsl #1"),
    *each("adc sbc orn orrs ands", "r2, r3, r4, asr #7", "r2, r3, #0x80000000"),
    *each("umull umlal umaal smull smlal mla mls", "r2, r3, r4, r2", "r2, r3, r4, r4"),
    *each("eors bics orns", "r2, r3, r4, lsl #1", "r2, r3, #0xff000000"),
    *each("movs mvns tst teq", "r2, r3, lsr #1", "r2, #0xff000000"),
    *each("lsls lsrs asrs rors", "r2, r3, #1", "r2, r4, #31"),
    *each("ubfx sbfx bfi", "r2, r3, #6, #26"),
    *each("cmp cmn tst negs rrxs muls uxth sxth", "r2, r3"),
    *(
        "it cs; adccs r2, r3",
        "ite hi; addhi r2, r3; subls r2, r4",
        "itt lt; cmplt r2, r3; mvnlt r2, r3",
    ),
]
NEON_64_CODE = [
    *each("add sub", "v0.2d, v1.2d, v2.2d", "v0.2d, v1.2d, v0.2d", "v0.2s, v1.2s, v2.2s"),
    *each("umull umlal", "v0.2d, v1.2s, v2.2s", "v0.2d, v0.2s, v2.2s"),
    *each("shl ushr usra", "v0.2d, v1.2d, #26", "v0.2d, v0.2d, #1", "v0.2s, v1.2s, #1"),
    *each("and orr eor", "v0.16b, v1.16b, v2.16b"),
    *("mul v0.2s, v1.2s, v2.2s", "xtn v0.2s, v1.2d", "xtn v0.2s, v0.2d", "neg v0.2d, v1.2d"),
    *("dup v0.2d, x2", "mov v0.d[1], x2", "movi v0.2s, #19", "movi v0.2d, #0xffffff"),
    "ld1 {v1.16b, v2.16b}, [x1]",
]
NEON_32_CODE = [
    *each("vadd.i64 vsub.i64 vand vorr veor", "q8, q9, q10", "d16, d17, d16"),
    *each("vadd.i32 vmul.i32", "q8, q9, q10", "d17, d16, d20"),
    *each("vmull.u32 vmlal.u32 vmull.s32 vmlal.s32", "q8, d18, d21", "q8, d17, d16"),
    *each("vshl.i64 vshr.u64 vshr.s64 vsra.u64 vshl.i32", "q8, q9, #26", "d16, d17, #1"),
    *each("vmov.i32", "q8, #0", "d17, #19", "q8, #0x3ffff", "d16, #0xff000000"),
    *("vmov.i64 q8, #0xff00000000ffffff", "vmovn.i64 d17, q8", "vshr.u64 q8, q9, #64"),
    *("vmov d17, r2, r3", "vmov.32 d17[1], r2", "vmov r2, r3, d21; vmov d16, r3, r2"),
    *("vld1.64 {d18, d19}, [r1]!; vldr d16, [r1, #8]", "vpush {d16, d17}; vpop {d20, d21}"),
    *(
        "vst1.64 {d20, d21}, [r0]; vldr d18, [r0, #8]",
        "vld1.8 {d18-d21}, [r1]",
        "vmov.f64 d16, d21",
    ),
    *("vmov.32 ip, d21[1]; vmov.32 d16[0], ip", "vmov d0, d21; vmov r2, s1; vmov d16, r2, r3"),
]
# The platform, the frame, the instructions, and the width and number of the limbs.
FAMILIES = {
    "x86-64": ("x86-64", X86, X86_CODE, 64, 7),
    "avx2": ("x86-64", AVX, AVX_CODE, 64, 12),
    "aarch64": ("aarch64", AARCH64, AARCH64_CODE, 64, 7),
    "thumb": ("cortex-m4", THUMB, THUMB_CODE, 32, 7),
    "neon-64": ("aarch64", NEON_64, NEON_64_CODE, 64, 6),
    "neon-32": ("armv7", NEON_32, NEON_32_CODE, 64, 6),
}


def evaluator(case):
    """A term's value, or None if it is unknown."""

    @cache
    def value(term):
        operands = [*map(value, term.operands)]
        if term.kind == "unknown" or None in operands:
            return None
        match term.kind, operands:
            case "constant", []:
                found = term.number
            case "input", []:
                found = case[term.number]
            case "part", [a]:
                found = a >> term.number
            case "join", [a, b]:
                found = a | b << term.operands[0].width
            case "extend", [a]:
                found = a - 2 * (a & 1 << term.operands[0].width - 1)
            case _:
                found = terms._FOLD[term.kind](*operands)
        return found & terms.mask(term.width)

    return value


def extreme(random, bits):
    near = random.choice((0, 0, 1 << bits - 1, 1 << bits // 2, 1 << bits // 2 - 1))
    value = near + random.choice((-2, -1, -1, 0, 0, 1))
    return random.getrandbits(bits) if random.random() < 0.2 else value % (1 << bits)


@pytest.mark.slow
@needs("adx")
@pytest.mark.parametrize("family", FAMILIES)
def test_the_models_agree_with_real_runs(tmp_path, family):
    (platform, frame, bodies, bits, count), random = FAMILIES[family], Random(0)
    source, head = "", 'sources = ["f.s"]'
    for n, body in enumerate(bodies):
        source += frame.replace("NAME", f"f{n}").replace("BODY", body)
        head += f'\n[[prove]]\nfunction = "f{n}"\ncomputes = "a"\nlimbs = {[bits] * count}'
    (tmp_path / "f.s").write_text(source)
    (tmp_path / "target.toml").write_text(head)
    functions, wrong = compiled(catalog.resolve(str(tmp_path)), platform), []
    for body, (contract, copy) in zip(bodies, functions, strict=True):
        signature, inputs = Signature(contract), [terms.variable(n, bits) for n in range(count)]
        size, function = signature.output_bytes, Function(copy.binary, copy.symbol)
        try:
            result = function.run(signature.offsets(Placement()), [inputs], size)
        except terms.StuckError as error:
            wrong.append((body, str(error)))
            continue
        limbs = [result.read(at, bits // 8) for at in range(0, size, bits // 8)]
        cases = [[extreme(random, bits) for _ in inputs] for _ in range(CASES)]
        runs = execute(copy.binary, copy.symbol, signature, Placement(), cases)
        for case, real in zip(cases, runs, strict=True):
            model = [*map(evaluator(case), limbs)]
            if None in model[:3] or any(
                x not in (y, None) for x, y in zip(model, real, strict=True)
            ):
                wrong.append((body, [*map(hex, case[:5])], model, real))
                break
    assert not wrong, "\n".join(map(str, wrong))
