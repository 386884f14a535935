import hashlib
import random

import pytest
from modelled import CRASH, HANG, Modelled, policy_with

from edlab.core.curve import L
from edlab.report.model import Report, TargetReport
from edlab.report.verdict import judge
from edlab.target.protocol import Outcome, Reply
from edlab.vectors import model, policies, random_cases


def seldom(*fields):
    """True for 1 input in 256."""
    return hashlib.sha256(b"".join(fields)).digest()[0] == 0


def now_and_then(lenient, *names):
    """A verifier that follows a more lenient rule for 1 value in 256 of these fields."""

    def fault(facts):
        rare = seldom(*(getattr(facts.signed, name) for name in names))
        return model.accepts(lenient, facts) if rare else None

    return Modelled("strict", fault, random_cases.SIZE)


def test_the_sweep_finds_1_in_256_99_times_in_100():
    assert (255 / 256) ** random_cases.SIZE < 0.01


@pytest.mark.parametrize(
    ("change", "field"),
    [
        ({"s": "below 2^253"}, "signature"),
        ({"s": "below 2^253"}, "public_key"),
        ({"s_bits": "top bit masked"}, "signature"),
        ({"long_signature": "one zero byte ignored"}, "signature"),
    ],
)
def test_rare_malleability_gets_a_witness(change, field):
    target = now_and_then(policy_with("strict", **change), field)
    checks = target.classify()
    honest, other = checks["suf-cma"].data["witness"]
    assert checks["suf-cma"].status == "fail"
    assert target.accepts_both([honest, other])
    assert Modelled("strict").accepts_both([honest])
    assert {name for name in honest if honest[name] != other[name]} == {"signature"}
    assert checks["rule"].data["name"] is None
    assert not any(f.data.get("forgery") for check in checks.values() for f in check.findings)


@pytest.mark.parametrize("fields", [["signature"], ["signature", "message"]])
def test_a_weak_key_that_seldom_passes_gets_a_witness(fields):
    target = now_and_then(policies.find("openssl"), *fields)
    checks = target.classify()
    first, second = checks["bs"].data["witness"]
    assert target.accepts_both([first, second])
    assert {name for name in first if first[name] != second[name]} == {"message"}
    assert (checks["bs"].status, checks["sbs"].data["holds"]) == ("info", False)


def test_seldom_refusing_an_honest_signature_fails():
    target = Modelled(
        "strict", lambda f: False if seldom(f.signed.signature) else None, random_cases.SIZE
    )
    rule = target.classify()["rule"]
    assert rule.status == "fail"
    assert "fault:refused:honest" in [finding.key for finding in rule.findings]


def test_a_hash_that_drops_the_end_of_long_messages_is_a_forgery():
    class Truncating(Modelled):
        def verify(self, key, signature, message):
            return super().verify(key, signature, message[:256])

    checks = Truncating().classify()
    assert checks["rule"].status == checks["suf-cma"].status == "fail"
    assert checks["bs"].data["holds"] is False
    report = Report(targets=[TargetReport(name="it", checks=list(checks.values()))])
    assert judge(report).sentence.startswith("It accepts forgeries (classify.rule, classify.suf")


def test_a_comparison_that_skips_one_bit_of_r_fails():
    def sloppy(facts):
        signature = facts.signed.signature
        if len(signature) == 64 and facts.a and facts.a.known and not any(facts.solved):
            h = model.curve.hash_to_int(signature[:32], facts.a.encoding, facts.signed.message)
            r = model.curve.base_times(facts.s - h * facts.a.log).encode()
            return model.curve.to_int(r) ^ model.curve.to_int(signature[:32]) == 1 << 255
        return None

    rule = Modelled("strict", sloppy).classify()["rule"]
    assert [f.key for f in rule.findings if f.status == "fail"] == ["fault:accepted:equation-fails"]


def test_a_long_key_breaks_strong_binding_only():
    checks = Modelled(policy_with("strict", long_key="trailing bytes ignored")).classify()
    assert [checks[name].data["holds"] for name in ("suf-cma", "bs", "sbs")] == [True, True, False]


def test_verdicts_that_change_give_no_rule():
    coin = random.Random(0)
    checks = Modelled(
        "strict", lambda f: False if "r torsion" in f.marks and coin.random() < 0.1 else None
    ).classify()
    assert (checks["rule"].status, checks["rule"].data["name"]) == ("inconclusive", None)
    assert [finding.kind for finding in checks["robustness"].findings] == ["flaky"]


def test_a_crash_is_reported_with_its_input_and_the_run_goes_on():
    identity = b"\1" + bytes(31)
    checks = Modelled(
        "zip215", lambda f: CRASH if f.signed.public_key == identity else None
    ).classify()
    crashes = checks["robustness"].findings
    assert checks["robustness"].status == "fail"
    assert {finding.inputs[0]["public_key"] for finding in crashes} == {identity.hex()}
    assert checks["rule"].data["axes"]["a_small_order"] == "allowed"
    assert checks["rule"].data["axes"]["bad_input"] == "abort"
    assert checks["bs"].data["holds"] is False


def test_hanging_on_a_kind_of_input_costs_few_hangs_and_leaves_no_pass():
    checks = Modelled("strict", lambda f: HANG if f.s >= L else None).classify()
    assert checks["robustness"].data["breakdowns"] <= 6
    assert "left out" in checks["robustness"].summary
    assert (checks["suf-cma"].status, checks["suf-cma"].data["holds"]) == ("inconclusive", None)


def test_hanging_at_random_stops_the_run():
    checks = Modelled("strict", lambda f: HANG if f.s % 50 == 7 else None).classify()
    assert checks["robustness"].data["breakdowns"] == 6
    assert {checks[name].status for name in ("rule", "suf-cma", "bs", "sbs")} == {"inconclusive"}


def test_an_adapter_that_dodges_weak_keys_gets_no_verdict_on_binding():
    dodge = Reply(Outcome.UNSUPPORTED)
    checks = Modelled("strict", lambda f: dodge if f.a and f.a.is_small else None).classify()
    assert checks["bs"].status == checks["sbs"].status == "inconclusive"
    assert checks["rule"].data["name"] is None
    assert checks["rule"].data["axes"]["a_small_order"] == "unobservable"


@pytest.mark.parametrize("answer", [True, False, Reply(Outcome.UNSUPPORTED)])
def test_a_target_with_one_answer_has_no_property(answer):
    checks = Modelled("strict", lambda _: answer).classify()
    assert not {checks[name].status for name in ("rule", "suf-cma", "bs", "sbs")} & {"pass"}
    assert checks["rule"].data["name"] is None


@pytest.mark.parametrize(
    ("declines", "passing"),
    [
        (lambda f: f.s >= L and f.signed.signature[40] < 64, {"bs", "sbs"}),
        (lambda f: not model.accepts(policies.find("strict"), f), set()),
    ],
)
def test_no_check_passes_on_cases_that_were_declined(declines, passing):
    target = Modelled("strict", lambda f: Reply(Outcome.UNSUPPORTED) if declines(f) else None)
    checks = target.classify()
    assert {name for name, check in checks.items() if check.status == "pass"} <= passing
    assert (checks["suf-cma"].status, checks["rule"].data["name"]) == ("inconclusive", None)
    assert checks["suf-cma"].data["coverage"]["declined"]["well-formed, but declined"] > 0
