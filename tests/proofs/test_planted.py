"""Right code is proved, and wrong code never is."""

import shutil

import pytest
from proving import P, copy_library, library, needs, verdict

from edlab.proofs import lift, prover
from edlab.target import catalog

ADX, CARRY = "x86/field_64_impl.h", "adc $0, %[t1]; adc $0, %[t2]; adc $0, %[t3]"
FAULTS = [
    ("adx", "fe_mul", ADX, CARRY, "adc $0, %[t1]; adc $0, %[t2]"),
    ("adx", "fe_square", ADX, CARRY, "adc $0, %[t1]; add $0, %[t2]; adc $0, %[t3]"),
    ("adx", "fe_mul", ADX, "adox %[low], %[t7]; adc $0, %[t7]", "adox %[low], %[t7]"),
    ("adx", "fe_mul", ADX, "adox %[zero], %[t4]; adc $0, %[t4]", "adc $0, %[t4]"),
    ("adx", "fe_square", ADX, "adc $0, %[t5]; adc $0, %[t6]", "adc $0, %[t5]"),
    ("adx", "fe_add", ADX, "; add %[wrap], %[t0]", ""),
    ("adx", "fe_sub_loose", ADX, 'and $38, %[wrap]; sub %[wrap], %[t0]"', '"'),
    ("adx", "fe_pack", ADX, "nineteen[4] = {19}", "nineteen[4] = {18}"),
    ("field51", "fe_pack", "field_limbs.c", "word carry = 19;", "word carry = 18;"),
    ("field51", "fe_mul", "field_51.c", "carry_once(r, t);", "__builtin_memcpy(r, t, 40);"),
    ("field25", "fe_sub_loose", "field_limbs.c", "subtract(t, a, b, 8)", "subtract(t, a, b, 2)"),
    ("field25", "fe_sub", "field_limbs.c", "r->limb, a, b, 2)", "r->limb, a, b, 1)"),
    ("scalar64", "scalar_reduce", "scalar.c", "scalar_sub(r, r, &group_order);", ""),
]


def plant(folder, file, right, wrong):
    path = copy_library(folder) / "impl/src" / file
    assert right in path.read_text()
    path.write_text(path.read_text().replace(right, wrong))
    return folder


@needs("adx")
@pytest.mark.parametrize(("variant", "function", "file", "right", "wrong"), FAULTS)
def test_a_planted_fault_is_refuted(tmp_path, variant, function, file, right, wrong):
    found = verdict(library(variant, plant(tmp_path, file, right, wrong)), function)
    assert found.outcome == "refuted", found


@needs("adx")
def test_the_witness_of_a_dropped_carry_is_a_wrong_product(tmp_path):
    found = verdict(library("adx", plant(tmp_path, *FAULTS[0][2:])), "fe_mul")
    a, b, out = (int.from_bytes(bytes.fromhex(one), "little") for one in found.witness.values())
    assert (a * b - out) % P


@pytest.mark.parametrize(
    ("variant", "function", "platform"),
    [
        pytest.param("adx", "fe_mul", None, marks=needs("adx")),
        pytest.param("adx", "fe_add", None, marks=needs("adx")),
        pytest.param("ifma4", "square", None, marks=needs("avx512ifma")),
        pytest.param("avx2", "_pack", None, marks=needs("avx2")),
        ("field51", "fe_pack", None),
        pytest.param("scalar64", "scalar_reduce", None, marks=pytest.mark.slow),
        ("field51", "fe_mul", "aarch64"),
        ("field32", "fe_mul", "cortex-m4"),
    ],
)
def test_our_own_code_is_proved(variant, function, platform):
    if platform == "aarch64" and not shutil.which("aarch64-linux-gnu-gcc"):
        pytest.skip("there is no compiler for AArch64")
    assert verdict(library(variant), function, platform).outcome == "proved"


def small(folder, body, before="", contract=""):
    """A sum of two numbers of two limbs."""
    (folder / "f.c").write_text(
        f"typedef unsigned long w;\n{before}\nvoid f(w *r, const w *a, const w *b) {{ {body} }}\n"
    )
    (folder / "target.toml").write_text(
        'sources = ["f.c"]\n[[prove]]\nfunction = "f"\ncomputes = "a + b"\nlimbs = [51, 51]\n'
        f"input_bits = 52\noutput_bits = 53\n{contract}"
    )
    return catalog.resolve(str(folder))


SUM = "w x = a[0] + b[0], y = a[1] + b[1];"
STORE = "r[0] = x; r[1] = y;"
RARE = "(a[0] * 3 == 0x123456789abcdul * 3)"


@pytest.mark.parametrize(
    ("body", "before", "outcome", "reason"),
    [
        (SUM + STORE, "", "proved", ""),
        (f"{SUM} x += a[0] == 0x123456789abcd; {STORE}", "", "refuted", "not a + b"),
        (f'{SUM} if {RARE} __asm__ volatile("nop"); {STORE}', "", "unproved", "a branch"),
        (f"{SUM} x += g; {STORE}", "w g;", "unproved", "reads outside"),
        (f"{SUM} g(); {STORE}", "void g(void);", "unproved", "not in its file"),
        (f"{SUM} x += t[x & 1]; {STORE}", "extern const w t[];", "unproved", "an address"),
        (f"{SUM} {STORE} r[2] = 0;", "", "unproved", "writes outside"),
        (f"{SUM} x += a[2] >> 8 != 0xa5a5a5a5a5a5a5; {STORE}", "", "unproved", "reads outside"),
        (f"{SUM} r[0] = x; (void)y;", "", "refuted", "not a + b"),
        (
            f'{SUM} {STORE} __asm__("lfence; cpuid" ::: "rax", "rbx", "rcx", "rdx");',
            "",
            "unproved",
            "",
        ),
        (f'{SUM} {STORE} __asm__("inc %r15");', "", "unproved", "preserve R15"),
        ("r[0] = a[0]; r[1] = a[1]; r[0] += b[0]; r[1] += b[1];", "", "refuted", "when out = b"),
    ],
)
@needs("sse2")
def test_what_is_not_modelled_is_never_proved(tmp_path, body, before, outcome, reason):
    found = verdict(small(tmp_path, body, before), "f")
    assert (found.outcome, reason in found.reason) == (outcome, True), found


@pytest.mark.parametrize(("condition", "outcome"), [("cs", "proved"), ("cc", "refuted")])
def test_a_conditional_thumb_instruction_is_modelled(tmp_path, condition, outcome):
    (tmp_path / "f.s").write_text(
        ".syntax unified\n.thumb\n.type f, %function\nf: ldr r3, [r1]; ldr r12, [r2]\n"
        "ldr r1, [r1, #4]; ldr r2, [r2, #4]; add r1, r2; adds r3, r12\n"
        f"it {condition}; add{condition} r1, #1; strd r3, r1, [r0]; bx lr\n"
    )
    (tmp_path / "target.toml").write_text(
        'sources = ["f.s"]\n[[prove]]\nfunction = "f"\ncomputes = "a + b"\nlimbs = [32, 32]\n'
        'input_max = ["2^32 - 1", 1000]'
    )
    assert verdict(catalog.resolve(str(tmp_path)), "f", "cortex-m4").outcome == outcome


def test_a_contract_may_rule_out_aliasing(tmp_path):
    body = "r[0] = a[0]; r[1] = a[1]; r[0] += b[0]; r[1] += b[1];"
    assert verdict(small(tmp_path, body, contract="aliasing = false"), "f").outcome == "proved"


def test_a_wrong_model_of_an_instruction_is_caught_by_the_real_run(tmp_path, monkeypatch):
    """The code subtracts and the model adds, so the algebra alone would call it a sum."""
    body = 'w x = a[0] - b[0], y = a[1] + b[1]; __asm__("" : "+r"(x), "+r"(y));' + STORE
    add = lift._OPERATIONS["INT_ADD"]
    monkeypatch.setitem(lift._OPERATIONS, "INT_SUB", add)
    monkeypatch.setattr(prover._Attempt, "refute", lambda *_: None)
    found = verdict(small(tmp_path, body), "f")
    assert (found.outcome, found.reason) == (
        "unproved",
        "the symbolic run disagrees with a real one",
    )
