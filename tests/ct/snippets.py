"""A few instructions that may use a secret, and a target that runs each of them."""

from pathlib import Path

from edlab.ct.sites.cases import Case
from edlab.ct.sites.steps import Call, CallSequence, Step
from edlab.resolve import resolve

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
SPREAD = "vmovd %esi, %xmm1; vpbroadcastd %xmm1, %ymm1; vpcmpeqd %ymm2, %ymm2, %ymm2;"
AVX2 = {
    "leak_gather": f"{SPREAD} vpgatherdd %ymm2, (%rdi, %ymm1, 4), %ymm0",
    "leak_last_lane": f"{SPREAD} vpxor %xmm3, %xmm3, %xmm3; vpblendd $128, %ymm1, %ymm3, %ymm3;"
    "vpgatherdd %ymm2, (%rdi, %ymm3, 4), %ymm0",
    "leak_masked": f"{SPREAD} vpslld $31, %ymm1, %ymm1; vpmaskmovd (%rdi), %ymm1, %ymm0",
    "clean_masked": f"{SPREAD} vpmaskmovd %ymm1, %ymm2, (%rdi)",
    "clean_gather": f"{SPREAD} vpxor %xmm3, %xmm3, %xmm3; vpgatherdd %ymm2, (%rdi, %ymm3), %ymm1",
}
ALL_LANES = "kxnorw %k1, %k1, %k1; vpbroadcastd %esi, %zmm17;"
AVX512 = {
    "leak_wide": "vmovdqu64 64(%rdi, %rsi), %zmm20",
    "leak_mask": "kmovw %esi, %k2; vmovdqu32 (%rdi), %zmm0{%k2}",
    "leak_scatter": f"{ALL_LANES} vpscatterdd %zmm0, (%rdi, %zmm17, 4){{%k1}}",
    "leak_high_lane": f"{ALL_LANES} mov $32768, %eax; kmovw %eax, %k2;"
    "vmovdqa32 %zmm17, %zmm3{%k2}{z}; vpgatherdd (%rdi, %zmm3, 4), %zmm0{%k1}",
    "leak_blend": "kmovw %esi, %k2; vpblendmq (%rdi), %zmm1, %zmm0{%k2}",
    "clean_compare": "kmovw %esi, %k2; vpcmpeqd (%rdi), %zmm1, %k1{%k2}",
    "clean_shuffle": "kmovw %esi, %k2; vpermq (%rdi), %zmm1, %zmm0{%k2}",
    "clean_spare_bits": "shl $8, %esi; kmovw %esi, %k2; vmovdqu64 (%rdi), %zmm0{%k2}",
    "clean_broadcast": "kmovw %esi, %k2; vpaddq (%rdi){1to8}, %zmm1, %zmm0{%k2}",
    "clean_blend": "kmovw %esi, %k2; vmovdqu32 (%rdi), %zmm1; vmovdqa32 %zmm1, %zmm0{%k2}",
    "clean_public_mask": f"{ALL_LANES} vmovdqu32 %zmm17, (%rdi){{%k1}}",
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


def leaks(snippets):
    return {name for name in snippets if name.startswith("leak_")}
