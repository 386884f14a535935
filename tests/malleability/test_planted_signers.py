import hashlib
import random

import pytest
from modelled import CRASH, FEW, Modelled

from edlab.core import curve
from edlab.core.curve import KeyPair, L
from edlab.malleability import signer
from edlab.target.protocol import Outcome, Reply
from edlab.vectors import random_cases
from edlab.vectors.cases import Scheme


def signature(keys, message, nonce, public_key=None):
    r = curve.base_times(nonce).encode()
    h = curve.hash_to_int(r, public_key or keys.public_key, message)
    return r + curve.to_bytes((nonce + h * keys.scalar) % L)


def examine(size=FEW, **operations):
    target = Modelled(size=size)
    vars(target).update(operations, operations=[name.replace("_", "-") for name in operations])
    transcript = target.transcript()
    check = signer.check(transcript, target.operations)
    return check, {finding.key for finding in check.findings}


def with_nonce(choose):
    def sign(seed, message):
        keys = KeyPair.from_seed(seed)
        return keys.public_key, signature(keys, message, choose(keys, message))

    return sign


def test_the_rfc_signer_passes():
    check, _ = examine(sign=Modelled().sign)
    assert (check.status, check.data["nonces"]) == ("pass", {"Ed25519": "deterministic"})


def test_a_hedged_signer_is_told_apart_and_does_not_fail():
    draws = random.Random(0)
    check, keys = examine(sign=with_nonce(lambda *_: draws.randrange(L)))
    assert (check.status, keys, check.data["nonces"]) == (
        "info",
        {"sign:hedged"},
        {"Ed25519": "hedged"},
    )


DRAWS = random.Random(0)


@pytest.mark.parametrize(
    ("choose", "key"),
    [
        (lambda keys, message: curve.hash_to_int(message), "sign:other-nonce"),
        (lambda keys, message: keys.nonce(message[:32]), "sign:nonce-reused"),
        (lambda *_: 2**200 * DRAWS.randrange(1, 256) + 5**80, "sign:nonce-reused"),
        (lambda *_: DRAWS.getrandbits(128), "sign:nonce-biased"),
        (lambda *_: DRAWS.getrandbits(251), "sign:nonce-biased"),
    ],
)
def test_a_weak_nonce_fails(choose, key):
    check, keys = examine(sign=with_nonce(choose))
    assert check.status == "fail"
    assert key in keys


def test_1_wrong_signature_in_256_fails():
    target = Modelled(size=random_cases.SIZE)
    right = {k.seed: c.signed for k, c in zip(*_fresh(target), strict=True)}

    def sign(seed, message):
        known = right.get(seed)
        usable = known and known.message == message
        key, made = (known.public_key, known.signature) if usable else target.sign(seed, message)
        return key, made[:32] + bytes(32) if made[5] == 0 else made

    check, keys = examine(random_cases.SIZE, sign=sign)
    assert (check.status, keys) == ("fail", {"sign:invalid"})


def _fresh(target):
    fresh = target.transcript().corpus.fresh
    return fresh.keys, fresh.honest


def test_a_signer_that_crashes_does_not_pass():
    check, _ = examine(sign=lambda seed, m: CRASH if len(m) > 1000 else Modelled().sign(seed, m))
    assert check.status == "inconclusive"


@pytest.mark.parametrize("outcome", [Outcome.ERROR, Outcome.UNSUPPORTED])
def test_declining_a_special_seed_is_a_note(outcome):
    check, keys = examine(sign=lambda s, m: Modelled().sign(s, m) if any(s) else Reply(outcome))
    assert (check.status, keys) == ("info", {"sign:declined"})


@pytest.mark.parametrize(
    ("outcome", "status"), [(Outcome.ERROR, "fail"), (Outcome.UNSUPPORTED, "inconclusive")]
)
def test_declining_ordinary_seeds_is_no_pass(outcome, status):
    check, _ = examine(sign=lambda s, m: Reply(outcome) if s[0] % 4 == 1 else Modelled().sign(s, m))
    assert check.status == status


def test_a_target_that_only_verifies_is_skipped():
    assert examine()[0].status == "skipped"


def trusting(seed, key, message):
    keys = KeyPair.from_seed(seed)
    return (signature(keys, message, keys.nonce(message), key),)


def hashing_the_key(seed, key, message):
    keys = KeyPair.from_seed(seed)
    return (signature(keys, message, keys.nonce(key + message), key),)


def checking(seed, key, message):
    return key == KeyPair.from_seed(seed).public_key and trusting(seed, key, message)


def deriving(seed, key, message):
    return (KeyPair.from_seed(seed).sign(message),)


def test_a_trusted_public_key_gives_away_the_secret():
    check, keys = examine(sign_with_key=trusting)
    assert (check.status, keys) == ("info", {"sign-with-key:trusted"})
    assert check.findings[0].data["recovered"]


@pytest.mark.parametrize("sign_with_key", [hashing_the_key, checking, deriving])
def test_safe_uses_of_a_supplied_key_pass(sign_with_key):
    assert examine(sign_with_key=sign_with_key)[0].status == "pass"


def test_a_context_that_is_cut_short_is_caught():
    def verify_ctx(key, made, context, message):
        return curve.verify(key, made, message, Scheme("ctx", context[:127]).dom)

    check, keys = examine(verify_ctx=verify_ctx, verify=curve.verify)
    assert (check.status, keys) == ("fail", {"verify-ctx:refused an honest signature"})


def test_a_prehash_signer_without_its_domain_is_caught():
    def sign_ph(seed, context, message):
        return Modelled().sign(seed, hashlib.sha512(message).digest())

    assert examine(sign_ph=sign_ph)[1] == {"sign-ph:invalid"}
