"""Real libraries. `make test` takes one in each language; the rest are `slow`."""

import pytest
from modelled import CONTEXT, corpus
from releases import need_release

from edlab.core import curve
from edlab.malleability import suite
from edlab.malleability.transcript import Transcript
from edlab.target import catalog
from edlab.target.protocol import Outcome, Signed
from edlab.target.session import Session

# The name of the rule, whether it leaves cases unexplained, and SUF-CMA, BS and SBS.
QUICK = {
    "wolfssl": (None, False, [False, False, False]),
    "go": ("openssl", False, [True, False, False]),
    "pynacl": ("libsodium", False, [True, True, True]),
}
SLOW = {
    "node": ("openssl", False, [True, False, False]),
    "jdk": (None, False, [False, False, False]),
    "dalek": ("openssl", False, [True, False, False]),
    "libsodium": ("libsodium", False, [True, True, True]),
    "openssl": ("openssl", False, [True, False, False]),
    "nettle": (None, False, [True, False, False]),
    "libgcrypt": (None, False, [False, False, False]),
    "botan": ("ref10", False, [False, False, False]),
    "cryptopp": (None, False, [False, False, False]),
    "dalek:strict": ("libsodium", False, [True, True, True]),
    "dalek:legacy": ("ref10", False, [False, False, False]),
    "zebra": ("zip215", False, [True, False, False]),
    "bouncycastle": ("strict", False, [True, True, True]),
    "bouncycastle:1.66": (None, False, [True, False, False]),
    "i2p": (None, True, [False, False, False]),
    "pyca": ("openssl", False, [True, False, False]),
    "pycryptodome": ("rfc8032", False, [True, False, False]),
    "python-ecdsa": (None, True, [True, False, False]),
    "noble": ("zip215", False, [True, False, False]),
    "tweetnacl": (None, False, [False, False, False]),
}
# Releases that are no longer malleable.
MENDED = {
    ("wolfssl", "5.7.2"): (None, False, [True, False, False]),
    ("botan", "2.19.5"): ("openssl", False, [True, False, False]),
    ("jdk", "21.0.13"): (None, False, [True, False, False]),
}


def signed(inputs):
    return Signed(**{name: bytes.fromhex(value) for name, value in inputs.items()})


def classify(name):
    target = catalog.resolve(name)
    with Session(target) as session:
        transcript = Transcript(session, CONTEXT, corpus(), name)
        checks = suite.classify(transcript, suite.observe(transcript), session.operations)
        return target, {check.id.removeprefix("classify."): check for check in checks}


def wolfssl_compares_s_wrongly(session, checks):
    assert checks["rule"].data["details"]["s"].endswith("2^252 + 2^128 ≤ S < 2^252 + 2^248")
    honest, other = map(signed, checks["suf-cma"].data["witness"])
    assert curve.verify(honest.public_key, honest.signature, honest.message)
    assert curve.to_int(other.signature[32:]) == curve.to_int(honest.signature[32:]) + curve.L


def dalek_batches_differently(session, checks):
    assert checks["batch"].status == "info"
    assert checks["rule"].data["axes"]["batch"] == "depends on its companions or its coefficients"
    for finding in checks["batch"].findings:
        members = [signed(inputs) for inputs in finding.inputs]
        assert session.batch(members).accepted != all(session.verify(m).accepted for m in members)


def pynacl_trusts_a_supplied_key(session, checks):
    assert [finding.data for finding in checks["signer"].findings] == [{"recovered": True}]


def libgcrypt_aborts(session, checks):
    (crash,) = (f for f in checks["robustness"].findings if f.key == "crash:verify:a-small-order")
    assert session.verify(signed(crash.inputs[0])).outcome is Outcome.CRASH
    assert checks["rule"].data["axes"]["h"] == "all 512 bits"


ALSO = {
    "wolfssl": wolfssl_compares_s_wrongly,
    "dalek": dalek_batches_differently,
    "pynacl": pynacl_trusts_a_supplied_key,
    "libgcrypt": libgcrypt_aborts,
}


@pytest.mark.parametrize("name", [*QUICK, *(pytest.param(n, marks=pytest.mark.slow) for n in SLOW)])
def test_the_rule_and_witnesses_of(name):
    target, checks = classify(name)
    properties = [checks[key].data for key in ("suf-cma", "bs", "sbs")]
    rule = checks["rule"].data
    found = (rule["name"], bool(rule["unexplained"]), [data["holds"] for data in properties])
    with Session(target) as session:
        for data in properties:
            assert all(session.verify(signed(one)).accepted for one in data.get("witness", ()))
        mended = MENDED.get((name, need_release(name)))
        assert found == (mended or (QUICK | SLOW)[name])
        if name in ALSO and not mended:
            ALSO[name](session, checks)
