"""`edlab prove`, as a user meets it."""

import subprocess

import pytest
from proving import needs

from edlab.core.errors import InputError
from edlab.target import targetfile

SOURCE = """
typedef unsigned long limb;
void fe_mul(limb *out, const limb *a, const limb *b) {
    unsigned __int128 t[5] = {0};
    for (int i = 0; i < 5; i++)
        for (int j = 0; j < 5; j++)
            t[(i + j) % 5] += (unsigned __int128)a[i] * (i + j < 5 ? b[j] : 19 * b[j]);
    for (int i = 0; i < 9; i++) {
        t[(i + 1) % 5] += (t[i % 5] >> 51) * (i == 4 ? 19 : 1);
        t[i % 5] &= (1ul << 51) - 1;
    }
    for (int i = 0; i < 5; i++) out[i] = t[i];
}
"""
CONTRACT = """
[[prove]]
function = "fe_mul"
computes = "a * b"
limbs = [51, 51, 51, 51, 51]
input_bits = 54
output_bits = 52
"""


@pytest.fixture
def prove(edlab, tmp_path):
    def run(text):
        (tmp_path / "target.toml").write_text(text)
        return edlab("prove", ".", report=True)

    (tmp_path / "fe.c").write_text(SOURCE)
    return run


def counts(run):
    data = run.check("prove.arithmetic")["data"]
    return run.code, data["proved"], data["refuted"], data["unproved"]


def test_a_source_needs_only_its_contract(prove):
    run = prove('sources = ["fe.c"]' + CONTRACT)
    assert counts(run) == (0, 1, 0, 0), run.said
    assert run.report["targets"][0]["files"][0]["path"].endswith("fe.c")


@pytest.mark.slow
def test_objects_archives_and_shared_libraries_are_read(prove, tmp_path):
    build = "cc -O2 -fPIC -c fe.c && ar rc fe.a fe.o && cc -shared fe.o -o fe.so && strip fe.so"
    subprocess.run(build, shell=True, check=True, cwd=tmp_path)
    run = prove('libs = ["fe.o", "fe.a", "fe.so"]' + CONTRACT)
    assert counts(run) == (0, 3, 0, 0), run.said


def test_a_contract_that_is_too_wide_fails_with_an_input(prove):
    run = prove('sources = ["fe.c"]' + CONTRACT.replace("54", "60"))
    assert counts(run) == (1, 0, 1, 0), run.said
    (finding,) = run.check("prove.arithmetic")["findings"]
    assert finding["inputs"][0].keys() == {"a", "b", "out"}
    assert finding["location"]["file"].endswith("fe.c")


def test_a_function_that_is_not_there_is_no_pass(prove):
    run = prove('sources = ["fe.c"]' + CONTRACT + CONTRACT.replace("fe_mul", "fe_gone"))
    assert counts(run) == (4, 1, 0, 1), run.said
    assert run.check("prove.arithmetic")["status"] == "inconclusive"


@pytest.mark.slow
def test_a_target_may_leave_its_contracts_to_another(edlab, tmp_path):
    (tmp_path / "fe.c").write_text(SOURCE)
    (tmp_path / "fe.toml").write_text('sources = ["fe.c"]' + CONTRACT)
    (tmp_path / "target.toml").write_text('command = ["true"]\nproofs = ["fe.toml"]')
    assert counts(edlab("prove", ".", report=True)) == (0, 1, 0, 0)


def test_a_target_without_contracts_is_told_so(edlab):
    run = edlab("prove", "nettle")
    assert (run.code, "has no [[prove]] table" in run.said) == (2, True)


@needs("adx")
@pytest.mark.parametrize("name", ["libsodium", "openssl"])
@pytest.mark.slow
def test_the_systems_libraries_are_proved_from_their_archives(edlab, name):
    run = edlab("prove", name, report=True)
    code, proved, *others = counts(run)
    assert (code, proved >= 2, others) == (0, True, [0, 0]), run.said


@pytest.mark.parametrize(
    ("right", "wrong", "complaint"),
    [
        ('"a * b"', '"a / b"', "not a sum of products"),
        ('"a * b"', '"b"', "must use a"),
        ('"a * b"', '"a * a * b"', "two operands at most"),
        ("input_bits = 54", "input_bits = 54\nlimb_bytes = 4", "do not fit in 4 bytes"),
        ("input_bits = 54", "input_max = [1, 2]", "does not repeat evenly"),
        ("input_bits = 54", 'layout = "6x43"', "must be one of 5x51"),
        ("input_bits = 54", 'input_below = "p - p"', "must be positive"),
    ],
)
def test_a_bad_contract_is_refused(tmp_path, right, wrong, complaint):
    (path := tmp_path / "target.toml").write_text(CONTRACT.replace(right, wrong))
    with pytest.raises(InputError, match=complaint):
        targetfile.read(path)
