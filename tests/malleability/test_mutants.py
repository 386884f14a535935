"""The rules of `make mutants`, and the fates that it gives to faults whose fates are known."""

import pytest

from edlab.core.context import Context
from mutants import planting, rules
from mutants.campaign import Bench, Fate


@pytest.mark.parametrize(
    ("rule", "source", "planted"),
    [
        ("dropped carry", "r = (t & M) + carry;", ["r = (t & M);"]),
        ("dropped carry", '"adc $0, %[t1];"', ['"nop;"']),
        ("comparison off by one", "a->n < b >> c", ["a->n <= b >> c"]),
        ("comparison off by one", "a >= b", ["a > b"]),
        ("missing step", "{\n    fe_carry(r, f(a));\n}", ["{\n    ;\n}"]),
        ("missing check", "return a && !f(b);", ["return !f(b);", "return a;"]),
        ("missing check", "if (f(a)) {", ["if (0) {"]),
        ("wrong constant", "t1 * 0x13", ["t1 * 20", "t1 * 18"]),
        ("narrow type", "double_word sum = a;", ["word sum = a;"]),
    ],
)
def test_each_rule_plants_its_fault(rule, source, planted):
    assert [edit.applied(source) for edit in rules.edits(source) if edit.rule == rule] == planted


def test_comments_directives_and_assertions_are_left_alone():
    assert list(rules.edits("/* a < 1 */\n#if A > 2\n    CHECK(f(a) < 3);\n")) == []


def test_every_area_has_mutants_enough_in_a_seeded_order():
    for area in planting.AREAS:
        listed = list(planting.mutants(area, 0))
        assert len(listed) > 60 and len(set(map(str, listed))) == len(listed)
        assert listed == list(planting.mutants(area, 0)) != list(planting.mutants(area, 1))


@pytest.mark.slow
def test_each_fate_is_told_from_the_others(tmp_path):
    bench = Bench("FIELD_51", tmp_path, Context())

    def fate(file, old, new):
        start = planting.source_of(file).index(old)
        edit = rules.Edit("chosen", start, start + len(old), new)
        result = bench.examine(planting.Mutant(planting.AREAS[0], file, file, edit))
        return result.fate, result.check

    length = "state->private_length << 3"
    assert fate("sha512.c", length, "<<") == (Fate.BROKEN, "")
    assert fate("sha512.c", length, f"({length})") == (Fate.SAME, "")
    assert fate("sha512.c", length, "0") == (Fate.FAILED, "vectors.wycheproof")
    assert fate("sha512.c", length, f"({length}) % (1 << 27)") == (Fate.FAILED, "classify.limits")
    assert fate("sha512.c", length, f"({length}) % (1ull << 32)") == (Fate.MISSED, "")
    assert fate("sha512.c", "private_length >> 61", "private_length >> 62") == (Fate.SILENT, "")
    assert fate("verify.c", "key.small_order &&", "0 &&")[0] is Fate.NOTED
