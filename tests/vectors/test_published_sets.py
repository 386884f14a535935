import pytest

from edlab.core import curve
from edlab.vectors import model, policies, published
from edlab.vectors.validity import Validity

# Chalkias et al., "Taming the many EdDSAs", and the libraries that the policies are named after.
POLICIES = {
    "strict": ("XXVVVVXXXXXX", []),
    "rfc8032": ("VVVVVVXXXXXX", []),
    "zip215": ("VVVVVVXXXVVV", [151]),
    "libsodium": ("XXXVXXXXXXXX", []),
    "openssl": ("VVVVXXXXXXXV", []),
    "ref10": ("VVVVXXVXXXXV", [63, 85]),
}


@pytest.mark.parametrize("name", POLICIES)
def test_the_model_gives_each_policy_its_published_results(name):
    rule = policies.find(name)
    row = "".join("XV"[model.accepts(rule, v.facts)] for v in published.chalkias().vectors)
    mismatched = [
        v.id
        for v in published.wycheproof().vectors
        if v.expected != "acceptable" and model.accepts(rule, v.facts) != (v.expected == "valid")
    ]
    assert (row, mismatched) == POLICIES[name]


def test_the_rfc_vectors_are_what_its_formulas_give():
    vectors = published.rfc8032().vectors
    assert [v.scheme.name for v in vectors] == [""] * 5 + ["ctx"] * 4 + ["ph"]
    for v in vectors:
        keys = curve.KeyPair.from_seed(v.seed)
        assert keys.public_key == v.signed.public_key
        assert keys.sign(v.scheme.hashed(v.signed.message), v.scheme.dom) == v.signed.signature
        assert v.analysis.validity is Validity.HONEST


def test_the_bytes_of_wycheproof_agree_with_its_labels():
    natures = {
        "valid": {Validity.HONEST},
        "acceptable": {Validity.EDGE},
        "invalid": {Validity.FALSE, Validity.MALLEATED},
    }
    odd = [
        v for v in published.wycheproof().vectors if v.analysis.validity not in natures[v.expected]
    ]
    assert [(v.id, v.analysis.cause) for v in odd] == [(151, "r-non-canonical")]


def test_the_bytes_of_the_chalkias_vectors_say_what_the_paper_says():
    causes = [v.analysis.cause for v in published.chalkias().vectors]
    assert causes == [
        *["a-small-order"] * 2,
        "r-small-order",
        *["a-mixed-order"] * 3,
        *["s-out-of-range"] * 2,
        *["r-non-canonical"] * 2,
        *["a-non-canonical"] * 2,
    ]


def test_libsodium_passes_and_its_fixed_sizes_are_counted_apart(edlab):
    run = edlab("vectors", "libsodium", report=True)
    assert run.code == 0
    assert run.check("vectors.chalkias")["data"]["row"] == "XXXVXXXXXXXX"
    wycheproof = run.check("vectors.wycheproof")
    assert wycheproof["status"] == "pass"
    assert [wycheproof["data"][name] for name in ("total", "unsupported", "mismatched")] == [
        210,
        12,
        [],
    ]
    assert run.check("vectors.rfc8032")["data"]["signed"] >= 5


@pytest.mark.slow
def test_a_policy_difference_is_info_until_a_policy_is_asked_for(edlab):
    run = edlab("vectors", "edlab:zip215", report=True)
    check = run.check("vectors.wycheproof")
    assert (run.code, check["status"], check["data"]["mismatched"]) == (0, "info", [151])
    assert "non-canonical R" in check["findings"][0]["summary"]
    assert run.check("vectors.rfc8032")["data"]["signed"] == 10
    assert edlab("vectors", "edlab:zip215", "--policy", "zip215").code == 0
    assert edlab("vectors", "edlab:zip215", "--policy", "strict").code == 1


@pytest.mark.slow
def test_accepting_a_large_s_is_a_fault(edlab):
    run = edlab("vectors", "edlab:ref10", report=True)
    check = run.check("vectors.wycheproof")
    assert (run.code, check["data"]["mismatched"]) == (1, [63, 85])
    assert {finding["kind"] for finding in check["findings"]} == {"fault"}


def test_an_unknown_policy_is_bad_usage(edlab):
    run = edlab("vectors", "libsodium", "--policy", "lax")
    assert run.code == 2
    assert "choose from strict, rfc8032" in run.said
