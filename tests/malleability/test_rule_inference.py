import random

import pytest
from modelled import Modelled, corpus, policy_with, random_rule

from edlab.core.curve import L
from edlab.malleability import suite, witnesses
from edlab.malleability.table import CaseTable, as_set
from edlab.vectors import generator, model, policies, random_cases
from edlab.vectors.points import SMALL_ORDER


def properties_of(rule):
    """SUF-CMA, BS and SBS, read off the axes and not off any case."""
    names = {axis: value.name for axis, value in rule.values.items()}
    exact = names["long_signature"] == names["short_signature"] == "refused"
    suf = exact and names["s_bits"] == "all read" and rule.values["s"].window[1] <= L
    weak_key_passes = any(
        f"a {encoding.hex()}" not in rule.refuses
        and not (key.has_large_y and names["a_large_y"] == "refused")
        and not (key.has_negative_zero and names["a_negative_zero"] == "refused")
        and not (key.torsion and names["a_mixed_order"] != "allowed")
        for encoding, key in SMALL_ORDER.items()
    )
    exact_key = names["long_key"] == names["short_key"] == "refused"
    return [suf, not weak_key_passes, not weak_key_passes and exact_key]


@pytest.mark.parametrize("rules", [40, pytest.param(200, marks=pytest.mark.slow)])
def test_random_rules_are_inferred_and_their_properties_judged(rules):
    unseen = CaseTable(
        [c.facts for c in (*generator.generate(1), *random_cases.generate(1, 256).cases)]
    )
    draws, outcomes = random.Random(2020), set()
    for _ in range(rules):
        target = Modelled(random_rule(draws))
        transcript = target.transcript()
        verifier = suite.observe(transcript)
        assert not verifier.unexplained(), target.rule
        assert unseen.accepted(verifier.fit.rule) == unseen.accepted(target.rule), target.rule
        checks = witnesses.checks(transcript, verifier.fit.rule)
        assert [check.data["holds"] for check in checks] == properties_of(target.rule), target.rule
        assert all(target.accepts_both(check.data.get("witness", ())) for check in checks)
        outcomes.add(tuple(properties_of(target.rule)))
    assert len(outcomes) == 6  # All that can occur, since SBS implies BS.


def test_the_table_agrees_with_the_model():
    draws = random.Random(1)
    for rule in [random_rule(draws) for _ in range(20)]:
        expected = as_set(model.accepts(rule, case.facts) for case in corpus().training)
        assert corpus().table.accepted(rule) == expected


@pytest.mark.parametrize("name", policies.known())
def test_each_policy_is_named(name):
    rule = Modelled(name).classify(policy=name)["rule"]
    assert (rule.status, rule.data["name"], rule.data["unexplained"]) == ("pass", name, 0)


def test_a_hidden_axis_is_not_guessed():
    axes = Modelled("libsodium").classify()["rule"].data["axes"]
    hidden = {axis for axis, value in axes.items() if value == "unobservable"}
    assert hidden - {"batch", "signer"} == {
        f"{p}_{x}" for p in "ar" for x in ("large_y", "negative_zero", "hashed")
    }


def test_a_rule_that_is_no_policy_gets_no_name():
    rule = Modelled(policy_with("rfc8032", equation="cofactorless")).classify()["rule"]
    assert (rule.status, rule.data["name"], rule.data["unexplained"]) == ("info", None, 0)
    assert rule.data["row"] == "VVVVXXXXXXXX"


def test_a_rule_outside_the_axes_is_not_forced_to_fit():
    def no_torsion_of_order_4(facts):
        return False if any(facts.solved) and facts.a.torsion in (2, 6) else None

    rule = Modelled("strict", no_torsion_of_order_4).classify()["rule"]
    assert (rule.status, rule.data["name"]) == ("info", None)
    assert rule.data["unexplained"] == sum(f.data["count"] for f in rule.findings) > 0
    assert rule.data["axes"]["equation"] == "cofactored"


def test_one_odd_verdict_costs_the_name_but_not_the_rule():
    odd = corpus().training[4].signed
    rule = Modelled("zip215", lambda f: False if f.signed == odd else None).classify()["rule"]
    assert (rule.data["name"], rule.data["unexplained"]) == (None, 1)
    assert rule.data["nearest"] == "close to zip215"
    assert rule.findings[0].inputs == [odd.to_hex()]


def test_a_policy_fails_on_each_axis_that_differs():
    rule = Modelled("openssl").classify(policy="zip215")["rule"]
    assert rule.status == "fail"
    assert {f.data["axis"] for f in rule.findings} == {"equation", "r_large_y", "r_negative_zero"}


def test_accepting_s_equal_to_l_is_a_fault_though_it_forges_nothing():
    def off_by_one(facts):
        return bool(facts.solved[0]) if facts.s == L and not facts.marks & WRONG_LENGTH else None

    checks = Modelled("zip215", off_by_one).classify()
    assert checks["suf-cma"].data["holds"] is True
    assert checks["rule"].status == "fail"
    assert checks["rule"].data["details"]["s"] == "faulty comparison: accepts L ≤ S < L + 1"


WRONG_LENGTH = {"signature short", "key short"}
