"""Rare values, state and limits, on verifiers inside the test's process."""

import hashlib
from dataclasses import replace
from functools import cache

import pytest
from modelled import CONTEXT, HANG, Modelled, corpus, policy_with

from edlab.core import curve
from edlab.core.curve import KeyPair, L
from edlab.corpus import records
from edlab.malleability import blocklist, limits, state, suite, values
from edlab.malleability.probes import Examination
from edlab.vectors import model, rule
from edlab.vectors.cases import Scheme
from edlab.vectors.points import SMALL_ORDER

holds = cache(curve.verify)


class Sound(Modelled):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.close()

    def close(self):
        self.kept = None

    def verify(self, key, signature, message):
        return holds(key, signature, message)


def keys(check):
    return {finding.key for finding in check.findings}


def largest_quotient(h):
    a, largest = L, 0
    while h >> 128:
        a, h, largest = h, a % h, max(largest, a // h)
    return largest


class Loops(Sound):
    def verify(self, key, signature, message):
        h = curve.challenge(signature[:32], key, message)
        return HANG if largest_quotient(h) >> 24 else super().verify(key, signature, message)


def test_a_hang_on_a_huge_quotient_is_found():
    fractions = [record for record in records() if record.value == "h/L"]
    check = values.check(Examination(Loops(), CONTEXT), None, fractions)
    (finding,) = check.findings
    assert (check.status, finding.kind, finding.data["follows"]) == ("fail", "hang", "h/L")
    assert "a quotient of" in finding.summary


class Collapses(Sound):
    """A key whose second 51-bit limb is full makes its sums zero."""

    def verify(self, key, signature, message):
        if ~curve.to_int(key) >> 51 & (2**51 - 1) == 0:
            return not any(signature)
        return super().verify(key, signature, message)


def test_a_chosen_key_with_a_full_limb_shows_a_forgery():
    check = values.check(Examination(Collapses(), CONTEXT), None, [])
    assert keys(check) == {"verify:accepted:chosen-A"} and check.findings[0].data["forgery"]


def probe_list(target):
    exam = Examination(target, CONTEXT)
    blocklist.probe(exam, suite.observe(target.transcript()))
    return [(finding.key, finding.status) for finding in exam.findings.values()]


ORDER_8 = next(e for e, point in SMALL_ORDER.items() if point.torsion == 1)


def test_a_known_blocklist_is_a_policy():
    assert probe_list(Modelled(policy_with("zip215", a_small_order="x = 0 refused"))) == []


def test_a_blocklist_without_a_reason_does_not_pass():
    odd = policy_with("zip215").changed({"a_small_order": rule.blocklist("a", [ORDER_8])})
    assert probe_list(Modelled(odd)) == [("small-order-a", "inconclusive")]


def test_a_point_that_it_accepts_against_its_rule_is_on_no_list():
    large = curve.to_bytes(curve.P)
    target = Modelled(
        policy_with("zip215").changed({"r_small_order": rule.blocklist("r", [large])})
    )
    assert probe_list(target) == [("small-order-r", "inconclusive")]
    verifier, exam = suite.observe(target.transcript()), Examination(target, CONTEXT)
    with_it = (case for case in verifier.verdicts if case.signed.signature[:32] == large)
    other = next(c for c in with_it if not model.accepts(policy_with("zip215"), c.facts))
    verifier.verdicts[other] = True
    blocklist.probe(exam, verifier)
    assert not exam.findings


def test_a_lost_carry_on_a_small_point_is_a_fault():
    def lost_carry(facts):
        return False if facts.signed.public_key == ORDER_8 and facts.s % 4 else None

    assert probe_list(Modelled("zip215", lost_carry)) == [("small-order-a", "fail")]


class KeepsMessage(Sound):
    """The refusal of an S that is too large leaves the message in its hash."""

    def verify(self, key, signature, message):
        message, self.kept = (self.kept or b"") + message, None
        if len(signature) == 64 and curve.to_int(signature[32:]) >= L:
            self.kept = message
        return super().verify(key, signature, message)


class KeepsKey(Sound):
    """It takes a key for the last one if they begin alike."""

    def verify(self, key, signature, message):
        self.kept = self.kept if self.kept and self.kept[:16] == key[:16] else key
        return super().verify(self.kept, signature, message)


class KeepsVerdict(Sound):
    """It remembers the last good signature, but not its message."""

    def verify(self, key, signature, message):
        valid = self.kept == (key, signature) or super().verify(key, signature, message)
        self.kept = (key, signature) if valid else self.kept
        return valid


@pytest.mark.parametrize(
    ("target", "key"),
    [
        (KeepsMessage, "verify:accepted:split:after:s-out-of-range"),
        (KeepsMessage, "verify:refused:honest:after:s-out-of-range"),
        (KeepsKey, "verify:accepted:key-change:after:honest"),
        (KeepsVerdict, "verify:accepted:moved:after:signature-length"),
    ],
)
def test_stale_state_is_found_with_a_sequence_that_shows_it_again(target, key):
    check = state.check(Examination(target(), CONTEXT))
    (finding,) = (finding for finding in check.findings if finding.key == key)
    assert (check.status, finding.kind) == ("fail", "stale")
    calls = [list(map(bytes.fromhex, inputs.values())) for inputs in finding.inputs]
    assert list(map(target().verify, *zip(*calls, strict=True)))[-1] != holds(*calls[-1])


def test_one_stale_state_does_not_hide_another():
    class KeepsBoth(KeepsMessage):
        def verify(self, key, signature, message):
            if len(signature) == 64:
                return super().verify(key, signature, message)
            self.kept = message
            return False

    found = keys(state.check(Examination(KeepsBoth(), CONTEXT)))
    causes = {key.rpartition(":")[2] for key in found}
    assert causes == {"signature-length", "s-out-of-range"}


def test_stale_state_is_not_put_down_to_a_rare_value():
    class KeepsRefusal(Sound):
        def verify(self, key, signature, message):
            valid, spoilt = super().verify(key, signature, message), self.kept
            self.kept = not valid
            return valid and not spoilt

    check = values.check(Examination(KeepsRefusal(), CONTEXT), None, records()[:5])
    assert (check.status, keys(check)) == ("fail", {"verify:refused:not-alone"})


def test_a_stateless_verifier_passes():
    assert state.check(Examination(Sound(), CONTEXT)).status == "pass"


class Limited(Sound):
    """It has batches and contexts, and `fault` names the limit that it gets wrong."""

    def __init__(self, operation, fault):
        super().__init__()
        self.operations, self.fault = (operation,), fault

    def verify(self, key, signature, message):
        room = {"message": 2**20, "declared": 3000 - 64}.get(self.fault)
        if self.fault == "buffer" and len(message) <= 2048:
            room = 2048 - 64
        return holds(key, signature, message[:room])

    def batch(self, *fields):
        if not fields and self.fault == "empty":
            return HANG
        fields = fields[: 3 * 1024] if self.fault == "batch" else fields
        if self.fault == "chunk":
            fields = fields[: 3 * 512] + fields[3 * 513 :]
        messages = [m[: len(m) % 2**16] if self.fault == "length" else m for m in fields[2::3]]
        return all(map(holds, fields[::3], fields[1::3], messages))

    def sign_ph(self, seed, context, message):
        if len(context) > 255 and self.fault != "context":
            return False
        keys, scheme = KeyPair.from_seed(seed), replace(Scheme("ph"), context=context[:255])
        if self.fault == "padding" and len(message) % 128 == 112:
            message += b"\0"
        return keys.public_key, keys.sign(hashlib.sha512(message).digest(), scheme.dom)


@pytest.mark.parametrize(
    ("operation", "fault", "found"),
    [
        ("verify", "message", {"verify:refused:long-message"}),
        ("verify", "buffer", {"verify:refused:long-message"}),
        ("batch", "chunk", {"batch:accepted:large-batch"}),
        ("batch", "length", {"batch:refused:long-in-batch", "batch:accepted:long-in-batch"}),
        ("batch", "batch", {"batch:accepted:large-batch"}),
        ("batch", "empty", {"batch:hang:empty-batch"}),
        ("sign-ph", "context", {"sign-ph:accepted:long-context"}),
        ("sign-ph", "padding", {"sign-ph:invalid:context"}),
        ("sign-ph", None, set()),
        ("batch", None, set()),
    ],
)
def test_one_step_past_each_limit(operation, fault, found):
    honest = [case.signed for case in corpus().fresh.honest]
    check = limits.check(Examination(Limited(operation, fault), CONTEXT), honest)
    assert (check.status, keys(check)) == ("fail" if found else "pass", found)


def test_a_declared_limit_is_itself_tried():
    exam = Examination(Limited("verify", "declared"), CONTEXT)
    check = limits.check(exam, [], max_message=3000)
    assert {2968, 2999, 3000} <= {*check.data["coverage"]["lengths"]}
    assert check.status == "fail"
