import pytest
from control_table import RESIDUE
from variant_signers import HEDGED, signer_with

from edlab.core.context import Context
from edlab.ct import residue
from edlab.target import catalog


def check(name):
    return residue.check(catalog.resolve(str(name)), Context(seed=1))


def leaving(folder, statements, prelude="", steps=""):
    """A signer that wipes its stack, and runs `statements` on a heap block `out` that it frees."""
    source = f"""{prelude}
    static void leave(const signing *work) {{
        volatile uint8_t *out = calloc(1, 512);
        {statements}
        free((void *)out);
    }}"""
    return check(signer_with(folder, source, f".after_sign = leave, {steps}"))


@pytest.mark.parametrize(
    "name",
    [
        "edlab",
        "control:clean",
        *(pytest.param(f"edlab:{n}", marks=pytest.mark.slow) for n in ("hardened", "portable")),
    ],
)
def test_our_signers_leave_nothing(name):
    result = check(name)
    assert (result.status, result.findings) == ("pass", [])
    assert result.data["bytes_searched"]["stack"] > 0


@pytest.mark.parametrize("name", RESIDUE)
def test_a_control_is_caught_in_its_place_alone(name):
    place, secrets = RESIDUE[name]
    result = check(f"control:{name}")
    assert result.status == "info"
    assert {finding.data["place"] for finding in result.findings} == {place}
    assert secrets <= {finding.data["secret"] for finding in result.findings}
    assert all(f.why and f.fix and "--tool residue" in f.repeat for f in result.findings)


FORMS = {
    "big-endian": (
        "for (int i = 0; i < 32; i++) out[i ^ 7] = work->key->prefix[i];",
        ("the prefix", "big-endian words", 256),
    ),
    "one word": (
        "for (int i = 0; i < 8; i++) out[99 + i] = work->key->seed[8 + i];",
        ("the seed", "bytes", 64),
    ),
    "scattered limbs": (
        """for (int i = 0; i < 12; i++)
            ((volatile word *)out)[i * 5] = words_window(work->nonce.limb, 21 * i) & 0x1fffff;""",
        ("the nonce", "21-bit limbs", 252),
    ),
    "signed digits": (
        """for (int i = 0, carry = 0; i < 64; i++) {
            int digit = signer_digit(&work->nonce, i) + carry;
            carry = digit > 7;
            out[i] = digit - 16 * carry;
        }""",
        ("the nonce", "signed radix-16 digits", 256),
    ),
    "unreduced": (
        """uint8_t data[64];
        memcpy(data, work->key->prefix, 32);
        memcpy(data + 32, work->message.bytes, 32);
        sha512((uint8_t *)out, data, 64);""",
        ("the nonce's unreduced hash", "bytes", 512),
    ),
    "moved by realloc": (
        """for (int i = 0; i < 32; i++) out[64 + i] = work->key->prefix[i];
        for (size_t size = 1024, before = (size_t)out; before == (size_t)out; size += 512) {
            signer_sink = (size_t)malloc(size); /* Sooner or later, this is in the way. */
            out = realloc((void *)out, size);
        }
        for (int i = 0; i < 32; i++) out[64 + i] = 0;""",
        ("the prefix", "bytes", 256),
    ),
}


@pytest.mark.parametrize("case", FORMS)
def test_a_secret_is_found_in_the_form_that_it_was_left_in(tmp_path, case):
    statements, expected = FORMS[case]
    (finding,) = leaving(tmp_path, statements).findings
    assert (finding.data["value"], finding.data["form"], finding.data["bits"]) == expected


def test_public_values_are_no_residue(tmp_path):
    statements = """for (int i = 0; i < 64; i++) out[i] = work->signature[i];
    for (int i = 0; i < 32; i++) out[64 + i] = work->key->public_key[i];"""
    assert leaving(tmp_path, statements).status == "pass"


def test_a_hedged_nonce_is_found(tmp_path):
    result = leaving(
        tmp_path, "scalar_store((uint8_t *)out, &work->nonce);", HEDGED, ".nonce = hedge"
    )
    assert result.data["hedged"]
    assert [finding.key for finding in result.findings] == ["sign:heap:nonce"]


def test_a_search_that_misses_the_planted_copy_is_no_pass(monkeypatch):
    monkeypatch.setattr(residue, "forms", lambda value, bits: [])
    assert check("control:stack-residue").status == "inconclusive"
