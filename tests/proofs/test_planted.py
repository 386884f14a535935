"""Right code is proved, and wrong code never is."""

import pytest
from proving import P, copy_library, library, needs, verdict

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
        ("neon+thumb", "carry", "armv7"),
        ("umaal", "fe_square", "cortex-m4"),
        ("umaal", "fe_sub_loose", "cortex-m4"),
    ],
)
def test_our_own_code_is_proved(variant, function, platform):
    assert verdict(library(variant), function, platform).outcome == "proved"
