import json
import random
from collections import Counter

import pytest

from edlab import corpus
from edlab.core import curve
from edlab.core.curve import BASE, IDENTITY, L, P
from edlab.vectors import export, extremes, generator, model, policies, readers
from edlab.vectors.points import SMALL_ORDER
from edlab.vectors.rule import AXES, Rule
from edlab.vectors.validity import Trait, Validity


@pytest.fixture(scope="module")
def cases():
    return generator.generate(0)


def collapsed(point):
    return IDENTITY if 4 * point == IDENTITY else point


def plain_verifier(names, signed):
    """The arithmetic written out with points, as a library would do it."""
    encodings = {"a": signed.public_key, "r": signed.signature[:32]}
    a, r = (curve.decode(encoding) for encoding in encodings.values())
    s = curve.to_int(signed.signature[32:])
    if a is None or r is None or s >= L:
        return False
    for name, point in (("a", a), ("r", r)):
        if names[f"{name}_hashed"] == "re-encoded":
            encodings[name] = point.encode()
    h = curve.hash_to_int(encodings["r"], encodings["a"], signed.message)
    h = h % L if names["h"] == "reduced mod L" else h
    left = curve.base_times(s)
    match names["equation"]:
        case "cofactorless":
            return left == r + h * a
        case "cofactored":
            return 8 * left == 8 * (r + h * a)
        case "multiplied by 4":
            return 4 * left == 4 * (r + h * a)
        case "cofactored, 8h reduced first":
            return 8 * left == 8 * r + (8 * h % L) * a
    return left == collapsed(collapsed(r) + collapsed(h * a))


def test_the_model_agrees_with_plain_curve_arithmetic(cases):
    draws, verdicts = random.Random(0), Counter()
    lenient = {k: axis.values[-1].name for k, axis in AXES.items() if k[:2] in ("a_", "r_")}
    for case in draws.sample([case for case in cases if case.family != "length"], 500):
        names = {
            k: draws.choice(AXES[k].values).name for k in ("equation", "h", "a_hashed", "r_hashed")
        }
        expected = plain_verifier(names, case.signed)
        assert model.accepts(Rule.named(**lenient | names), case.facts) == expected
        verdicts[expected] += 1
    assert min(verdicts.values()) > 150


def test_known_logarithms_change_nothing_but_the_speed(cases):
    for case in random.Random(0).sample(cases, 200):
        from_bytes = model.examine(case.signed)
        assert (from_bytes.solved, from_bytes.marks) == (case.facts.solved, case.facts.marks)


def test_there_are_8_small_points_in_14_encodings():
    points = [curve.decode(encoding) for encoding in SMALL_ORDER]
    assert (len(points), len(set(points))) == (14, 8)
    assert all(8 * point == IDENTITY != BASE + point for point in points)
    assert sum(curve.to_int(encoding) % 2**255 >= P for encoding in SMALL_ORDER) == 4


def test_the_set_covers_what_it_promises(cases):
    zip215 = [case for case in cases if case.family == "zip215"]
    assert len({case.signed for case in zip215}) == 196
    assert all(model.accepts(policies.find("zip215"), case.facts) for case in zip215)
    assert {trait for case in cases for trait in case.analysis.traits} == set(Trait)
    valid_but_for_s = {case.facts.s for case in cases if case.facts.solved[0]}
    assert {edge + step for edge in (L, 2**253, 2**255) for step in (-1, 0, 1)} <= valid_but_for_s
    assert {s >> 248 for s in valid_but_for_s} == set(range(256))


def test_every_policy_accepts_the_honest_cases_and_none_the_false(cases):
    for case in cases:
        verdicts = {model.accepts(rule, case.facts) for rule in policies.known().values()}
        if case.analysis.validity in (Validity.HONEST, Validity.FALSE):
            assert verdicts == {case.analysis.validity is Validity.HONEST}


def test_a_seed_fixes_the_set(cases):
    again = generator.generate.__wrapped__(0)
    assert [case.signed for case in again] == [case.signed for case in cases]


def test_the_export_reads_back_and_gives_each_policys_verdict(cases, tmp_path):
    path = tmp_path / "cases.json"
    path.write_text(export.to_wycheproof(cases, policy=None, version="1", command="edlab generate"))
    document, vectors = json.loads(path.read_text()), readers.read(path).vectors
    exported = (*cases, *(extremes.case_of(record) for record in corpus.records()))
    by_input = {case.signed: case for case in exported if len(case.signed.public_key) == 32}
    assert {vector.signed for vector in vectors} == set(by_input)
    assert [vector.id for vector in vectors] == list(range(1, document["numberOfTests"] + 1))
    tests = [test for group in document["testGroups"] for test in group["tests"]]
    for vector, test in zip(vectors, tests, strict=True):
        accepted = model.accepts(policies.find("openssl"), by_input[vector.signed].facts)
        assert ("AcceptedByOpenssl" in test["flags"]) == accepted
        assert test["result"] in ("acceptable", "valid" if accepted else "invalid")
        assert set(test["flags"]) <= document["notes"].keys()
    seeded = [test for test in tests if "; seed " in test["comment"]]
    assert len(seeded) > 500 and all("ExtremeValue" in test["flags"] for test in seeded)
    for test in seeded[::50]:
        keys = curve.KeyPair.from_seed(bytes.fromhex(test["comment"].split()[-1]))
        assert keys.sign(bytes.fromhex(test["msg"])).hex() == test["sig"]


def test_a_library_passes_the_export_of_its_policy(edlab):
    assert edlab("generate", "--policy", "openssl", "-o", "cases.json").code == 0
    check = edlab("vectors", "openssl", "--file", "cases.json", report=True).check("vectors.file")
    assert (check["status"], check["data"]["unsupported"]) == ("pass", 0)
    assert check["data"]["total"] > 3000
