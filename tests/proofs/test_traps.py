"""Small functions that invite a wrong verdict. Most of them add two numbers of two limbs.

Each table is one program, so that it is compiled once.
"""

import subprocess

import pytest
from proving import needs, verdict, verdicts

from edlab.proofs import prover
from edlab.proofs.operations import OPERATIONS
from edlab.target import catalog

pytestmark = needs("adx")

CONTRACT = 'computes = "a + b"\nlimbs = [51, 51]\ninput_bits = 52\noutput_bits = 53\n'
THUMB_CONTRACT = 'computes = "a + b"\nlimbs = [32, 32]\ninput_max = ["2^32 - 1", 1000]\n'
HEAD = """#include <string.h>
typedef unsigned long w;
extern const w table[];
void elsewhere(void), optional(void) __attribute__((weak));
static volatile w global = 7;
static __thread volatile w local = 7;
"""
BRANCH = 'if (a[0] * 3 == 0x123456789abcdul * 3) __asm__ volatile("nop");'
IN_PLACE = "r[0] = a[0]; r[1] = a[1]; r[0] += b[0]; r[1] += b[1]; return;"
WIDER = "r[2] = 0; r[1] = 0; r[0] = a[0] + b[0]; r[1] = a[1] + b[1]; return;"
OVERLAP = 'w t[3] = {x, x, y}, n = 16; __asm__("" : "+r"(n)); memcpy(t, t + 1, n); y = t[1];'
THREE_LIMBS = "output_limbs = [51, 51, 51]\n"

# What comes between the sums and their stores, the verdict, its reason, and more of the contract.
IN_C = [
    ("", "proved", ""),
    ("x += a[0] == 0x123456789abcd;", "refuted", "not a + b"),
    ("x += (a[0] * 0x9e3779b97f4a7c15 + b[1]) >> 1 == 0x1234567812345678;", "unproved", "lost"),
    (BRANCH, "unproved", "a branch"),
    ("x += global;", "unproved", "reads outside"),
    (BRANCH + "x += global - 7;", "unproved", "a branch"),
    (BRANCH + "x += local - 7;", "unproved", "a branch"),
    ("elsewhere();", "unproved", "not in its file"),
    ("x += !optional;", "unproved", "does not settle"),
    ("x += table[x & 1];", "unproved", "does not settle"),
    ("x += a[x & 1] >> 60;", "unproved", "an address"),
    ("r[2] = 0;", "unproved", "writes outside"),
    ("if (r != a) *(volatile w *)a = 0;", "unproved", "writes outside"),
    ("x += a[2] >> 8 != 0xa5a5a5a5a5a5a5;", "unproved", "reads outside"),
    ("r[0] = x; return;", "refuted", "not a + b"),
    (OVERLAP, "unproved", "not modelled"),
    (IN_PLACE, "refuted", "when out = b"),
    (IN_PLACE, "proved", "", "aliasing = false"),
    (WIDER, "proved", "", THREE_LIMBS),
    (WIDER, "refuted", "when out = b", THREE_LIMBS + "aliasing = true"),
    ("x += a == b && r != a;", "refuted", "when a = b"),
    ("x += a == b;", "refuted", "when a = b", "aliasing = false"),
    ("x += (w)a & 8;", "unproved", "where its arguments lie"),
    ("x += r > a;", "unproved", "where its arguments lie"),
]
IN_X86 = [
    ("mov [rsp - 128], r8; mov r8, [rsp - 128]", "proved", ""),
    ("mov [rsp - 136], r8; mov r8, [rsp - 136]", "unproved", "does not give"),
    ("mov rax, rsp; not rax; and eax, 16; add r8, rax", None, ""),
    ("xor eax, eax; bt r8, 3; adox r8, rax", "unproved", "does not give"),
    ("xor eax, eax; imul rax, r9; setne al; add r8, rax", None, ""),
    ("vextracti128 xmm0, ymm5, 1; vmovq rax, xmm0; add r8, rax", None, ""),
    ("lfence; push rbx; cpuid; pop rbx", "unproved", "not modelled"),
    ("inc r15", "unproved", "preserve R15"),
    ("std", "unproved", "preserve DF"),
]
IN_AARCH64 = [
    ("stp x3, x4, [sp, #-16]!; ldp x3, x4, [sp], #16", "proved", ""),
    ("str x3, [sp, #-16]; ldr x3, [sp, #-16]", "unproved", "does not give"),
    ("mov w0, w0", "unproved", "writes outside"),
    ("fmov d8, x3", "unproved", "preserve d8"),
    ("msr tpidr_el0, x3", "unproved", "preserve tpidr_el0"),
]
IN_THUMB = [
    ("it cs; addcs r1, #1", "proved", ""),
    ("it cc; addcc r1, #1", "refuted", ""),
    ("itt cs; addcs r1, #2; subcs r1, #1", "proved", ""),
    ("ite cs; addcs r1, #1; addcc r1, #1", "refuted", ""),
    ("adc r1, #0; push {r3}; add sp, #4; ldr r3, [sp, #-4]", "unproved", "does not give"),
    ("adc r1, #0; vmov s16, r3", "unproved", "preserve d8"),
]
C_FUNCTION = (
    "void NAME(w *r, const w *a, const w *b) {\n"
    "w x = a[0] + b[0], y = a[1] + b[1]; BODY r[0] = x; r[1] = y; }\n"
)
X86_FUNCTION = (
    ".intel_syntax noprefix\n.globl NAME\n.type NAME, @function\n"
    "NAME: mov r8, [rsi]; mov r9, [rsi + 8]; add r8, [rdx]; add r9, [rdx + 8]\n"
    "BODY\nmov [rdi], r8; mov [rdi + 8], r9; ret\n"
)
AARCH64_FUNCTION = (
    ".type NAME, %function\nNAME: ldp x3, x4, [x1]; ldp x5, x6, [x2]\n"
    "add x3, x3, x5; add x4, x4, x6\nBODY\nstp x3, x4, [x0]; ret\n"
)
THUMB_FUNCTION = (
    ".syntax unified\n.thumb\n.fpu fpv4-sp-d16\n.type NAME, %function\n"
    "NAME: ldr r3, [r1]; ldr r12, [r2]; ldr r1, [r1, #4]; ldr r2, [r2, #4]\n"
    "add r1, r2; adds r3, r12\nBODY\nstrd r3, r1, [r0]; bx lr\n"
)


def function(template, body, name="f"):
    return template.replace("NAME", name).replace("BODY", body)


def target(folder, files, head, build="true"):
    for name, text in files.items():
        (folder / name).write_text(text)
    subprocess.run(build, shell=True, check=True, cwd=folder, capture_output=True)
    (folder / "target.toml").write_text(head)
    return catalog.resolve(str(folder))


@pytest.mark.parametrize(
    ("traps", "template", "platform"),
    [
        (IN_C, C_FUNCTION, None),
        (IN_X86, X86_FUNCTION, None),
        (IN_AARCH64, AARCH64_FUNCTION, "aarch64"),
        (IN_THUMB, THUMB_FUNCTION, "cortex-m4"),
    ],
    ids=["c", "x86-64", "aarch64", "thumb"],
)
def test_each_trap_gets_its_verdict(tmp_path, monkeypatch, traps, template, platform):
    """A verdict of None is any but `proved`: whether a real run goes wrong is left to chance."""
    monkeypatch.setattr(prover, "_MORE_CASES", 64)
    name, source = ("f.c", HEAD) if traps is IN_C else ("f.s", "")
    head, contract = f'sources = ["{name}"]', THUMB_CONTRACT if traps is IN_THUMB else CONTRACT
    for n, (body, _, _, *more) in enumerate(traps):
        source += function(template, body, f"trap_{n}")
        head += f'\n[[prove]]\nfunction = "trap_{n}"\n{contract}{"".join(more)}'
    program = target(tmp_path, {name: source}, head)
    for (body, outcome, reason, *_), found in zip(traps, verdicts(program, platform), strict=True):
        assert found.outcome == outcome if outcome else found.outcome != "proved", (body, found)
        assert reason in found.reason, body


RIGHT = HEAD + function(C_FUNCTION, "")
SHARED, ARCHIVE = "cc -O2 -shared -fPIC -Wl,-z,notext f.* -o lib.so", "cc -c ?.?; ar rc lib.a ?.o"
CHOSEN = """static void other(void) {}
static void (*choose(void))(void) { return other; }
static void f(void) __attribute__((ifunc("choose")));
void use(void) { f(); }"""
WEAK = "__attribute__((weak)) w g(void) { return 0; }\n"
DIVISION = 'w one = 1; __asm__("" : "+r"(one)); x /= one;'


@pytest.mark.parametrize(
    ("files", "build", "reason"),
    [
        ({"f.c": HEAD + function(C_FUNCTION, DIVISION + "x += global - 7;")}, SHARED, "modelled"),
        ({"f.s": function(X86_FUNCTION, "movabs rax, offset g; add r8, rax")}, SHARED, "loader"),
        ({"f.c": RIGHT, "g.s": "f: ret\n"}, ARCHIVE, "lacks `.type"),
        ({"f.c": RIGHT, "g.c": CHOSEN}, ARCHIVE, "IFUNC"),
        (
            {"f.c": HEAD + WEAK + function(C_FUNCTION, "x += g();"), "g.c": "int g() {return 1;}"},
            ARCHIVE,
            "not in its file",
        ),
    ],
)
def test_what_a_linker_or_loader_settles_is_unproved(edlab, tmp_path, files, build, reason):
    library = "lib.so" if build is SHARED else "lib.a"
    target(tmp_path, files, f'libs = ["{library}"]\n[[prove]]\nfunction = "f"\n{CONTRACT}', build)
    run = edlab("prove", ".", report=True)
    (finding,) = run.check("prove.arithmetic")["findings"]
    assert (run.code, reason in finding["summary"]) == (4, True), run.said


@pytest.mark.parametrize(("cast", "outcome"), [("", "proved"), ("(unsigned)", "refuted")])
def test_a_signed_limb_needs_a_signed_shift(tmp_path, cast, outcome):
    source = (
        "void f(int *r, const int *a) {"
        f"int x = a[0], y = a[1], c = {cast}x >> 26; r[0] = x - c * (1 << 26); r[1] = y + c; }}"
    )
    head = (
        'sources = ["f.c"]\n[[prove]]\nfunction = "f"\ncomputes = "a"\nlimbs = [26, 25]\n'
        "signed = true\ninput_bits = 28\noutput_bits = 29"
    )
    assert verdict(target(tmp_path, {"f.c": source}, head), "f").outcome == outcome


def test_a_wrong_model_of_an_instruction_is_caught_by_the_real_run(tmp_path, monkeypatch):
    """The code subtracts and the model adds, so the algebra alone would call it a sum."""
    source = function(X86_FUNCTION.replace("add r8", "sub r8"), "")
    monkeypatch.setitem(OPERATIONS, "INT_SUB", OPERATIONS["INT_ADD"])
    monkeypatch.setattr(prover._Attempt, "refute", lambda *_: None)
    head = f'sources = ["f.s"]\n[[prove]]\nfunction = "f"\n{CONTRACT}'
    found = verdict(target(tmp_path, {"f.s": source}, head), "f")
    assert found.reason == "the symbolic run disagrees with a real one"
