"""Targets that only verify, only sign or hold their key, and those that merely lack an answer."""

import pytest
from misbehaving import planted

from edlab import api
from edlab.core.context import Context
from edlab.malleability import own_key
from edlab.malleability.transcript import Transcript
from edlab.target import catalog, roles
from edlab.target.session import Session

OWN_KEY = """
import hashlib
if operation == "hello":
    return "ok 1 sign-own"
keys, (message,) = curve.keys_of(bytes(range(1, 33))), fields
fault.count = getattr(fault, "count", 0) + 1
nonce = {nonce}
commitment = curve.base_times(nonce % curve.L).encode()
s = (nonce + curve.challenge(commitment, keys.public_key, message) * keys.scalar) % curve.L
return f"ok {{keys.public_key.hex()}} {{(commitment + curve.to_bytes({s})).hex()}}"
"""


def holder(folder, nonce="keys.nonce(message)", s="s"):
    return planted(folder, OWN_KEY.format(nonce=nonce, s=s))


def test_a_target_that_only_verifies_can_pass_but_not_what_it_lacks():
    skip = ["classify", "faults"]
    result = api.audit("edlab:verify-only", skip=skip)
    assert result.passed, str(result)
    assert result.report["targets"][0]["roles"] == ["verifier"]
    assert result.check("ct.taint")["status"] == "skipped"
    assert api.audit("edlab:verify-only", skip=skip, require=["taint"]).exit_code == 4


@pytest.mark.slow
def test_a_signer_that_holds_its_key_can_pass(tmp_path):
    result = api.audit(holder(tmp_path))
    assert result.passed, str(result)
    signer = result.check("classify.signer")
    assert (signer["status"], signer["required"]) == ("pass", True)
    assert result.check("classify.suf-cma")["status"] == "skipped"


@pytest.mark.parametrize(
    ("fault", "key"),
    [
        ({"nonce": "int.from_bytes(os.urandom(64))"}, None),
        ({"nonce": "keys.nonce(message[:-1])"}, "nonce-reused"),
        ({"nonce": "curve.hash_to_int(message)"}, "nonce-public"),
        ({"nonce": "keys.nonce(b'') + fault.count"}, "nonce-public"),
        ({"s": "s + (len(message) == 111)"}, "equation-fails"),
        ({"s": "s + curve.L"}, "s-out-of-range"),
    ],
)
def test_what_a_public_key_shows_is_found_and_no_signature_is_told(tmp_path, fault, key):
    with Session(catalog.resolve(str(holder(tmp_path, **fault)))) as session:
        check = own_key.check(Transcript(session, Context(), EMPTY))
    assert [finding.key for finding in check.findings] == [f"sign-own:{key}"] * bool(key)
    assert check.status == ("fail" if key else "pass")
    assert all(inputs.keys() == {"message"} for f in check.findings for inputs in f.inputs)


class EMPTY:
    cases = ()


@pytest.mark.parametrize(
    "body",
    [
        'if operation == "hello": return "ok 1 version"',
        'if operation == "verify": return "unsupported"',
    ],
)
def test_a_want_of_answers_is_no_role(tmp_path, body):
    result = api.audit(planted(tmp_path, body), skip=["classify", "ct"])
    assert (result.exit_code, result.report["targets"][0]["roles"]) == (4, None)


@pytest.mark.parametrize("offered", ["verify sign-ph", "sign batch", "sign verify-ph"])
def test_a_part_of_a_role_is_not_the_lack_of_it(tmp_path, offered):
    path = planted(tmp_path, f'if operation == "hello": return "ok 1 {offered}"')
    with Session(catalog.resolve(str(path))) as session:
        assert roles.declared(session) is None


SIGNS_DIGESTS = """
#include "edlab_target.h"
edlab_status edlab_target_load(uint8_t *key, const uint8_t *seed) { return EDLAB_OK; }
edlab_status edlab_target_sign(uint8_t *signature, const uint8_t *message, size_t length) {
    return length == 32 ? EDLAB_OK : EDLAB_UNSUPPORTED;
}
edlab_status edlab_target_verify(const uint8_t *key, size_t a, const uint8_t *signature, size_t b,
                                 const uint8_t *message, size_t length) { return EDLAB_REJECT; }
"""


def test_glue_that_signs_only_digests_is_still_a_signer(tmp_path):
    (tmp_path / "glue.c").write_text(SIGNS_DIGESTS)
    with Session(catalog.resolve(str(tmp_path / "glue.c"))) as session:
        assert roles.declared(session) is None


@pytest.mark.slow
def test_to_accept_its_refusals_gives_no_verdict_on_a_signer(tmp_path):
    path = planted(tmp_path, 'return "ok 1 sign-own" if operation == "hello" else "error locked"')
    accept = '[[accept]]\ncheck = "classify.signer"\nkey = "sign-own:refused"\nreason = "Busy."\n'
    path.write_text(path.read_text() + accept)
    assert api.audit(path).exit_code == 4


def test_glue_that_the_lab_chose_declares_nothing():
    declaring = catalog.resolve("edlab:verify-only")
    guessed = type(declaring)("x", "x", declaring.folder, declaring.file, has_guessed_glue=True)
    with Session(guessed) as session:
        assert roles.declared(session) is None


def test_a_declared_limit_of_length_is_covered_and_not_tried(tmp_path):
    path = planted(tmp_path, 'if fields and len(fields[-1]) > 2000: return "unsupported"')
    path.write_text(path.read_text() + "max_message = 2000\n")
    with Session(catalog.resolve(str(path))) as session:
        assert session.sign(bytes(32), bytes(2000)).accepted
        assert "max_message" in session.sign(bytes(32), bytes(2001)).detail
