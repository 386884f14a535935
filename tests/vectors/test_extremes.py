"""Every claim of the corpus is measured again here, with integers and apart from the search."""

import itertools
import re
import subprocess

import pytest

from edlab import corpus
from edlab.build.assets import asset
from edlab.core import curve
from edlab.core.curve import L
from edlab.corpus import Record
from edlab.vectors import extremes

SEARCHES = {"secret", "key", "nonce", "signature", "challenge", "fraction", "point"}


def value_of(record):
    """The value, and the bits of it that vary."""
    facts, name = extremes.case_of(record).facts, record.value
    signed = facts.signed
    if name[-1] in "xy":
        point = (facts.r if name[0] == "R" else facts.a).point
        return point.affine()["xy".index(name[-1])], 0, 255
    if name in "aS":
        return (extremes.keys_of(record).scalar, 3, 254) if name == "a" else (facts.s, 0, 252)
    head = (
        extremes.keys_of(record).prefix
        if name[0] == "r"
        else signed.signature[:32] + signed.public_key
    )
    wide = curve.hash_to_int(head, signed.message)
    halves = {".low": (wide % 2**256, 0, 256), ".high": (wide >> 256, 0, 256)}
    return halves.get(name[1:], (wide % L, 0, 252))


def longest(flags):
    return max(len(list(run)) for flag, run in itertools.groupby(flags) if flag)


def measure(record):
    value, low, high = value_of(record)
    if "/" in record.value:
        a, steps = L if record.value == "h/L" else 8 * L, []
        while value >> 128:
            steps.append((a // value, value.bit_length() // 16 * 16))
            a, value = value, a % value
        if record.trait == "quotient-bits":
            return max(q for q, band in steps if band == record.at).bit_length()
        return len(steps) if "steps" in record.trait else longest(q == 1 for q, _ in steps)
    bits = f"{value:0256b}"[::-1]
    digit = "0" if record.trait.startswith("zero") else "1"
    if record.trait.endswith(("up", "down")):
        rest = bits[record.at : high] if "up" in record.trait else bits[low : record.at][::-1]
        return len(rest) - len(rest.lstrip(digit))
    if record.trait.endswith("bits"):
        return bits[low:high].count(digit)
    equal = record.trait == "equal-pairs"
    return sum((a == b) == equal for a, b in itertools.pairwise(bits[low:high]))


def test_each_record_has_what_it_says():
    assert [r for r in corpus.records() if measure(r) != r.measure] == []


def test_the_cases_are_the_signatures_of_rfc_8032():
    for record in corpus.records()[::97]:
        signed, keys = extremes.case_of(record).signed, extremes.keys_of(record)
        assert curve.verify(signed.public_key, signed.signature, signed.message)
        assert keys is None or keys.sign(signed.message) == signed.signature


@pytest.mark.parametrize(
    ("values", "searches", "least"),
    [
        (["a", "r", "h", "S"], ["secret", "nonce", "challenge"], 28),
        (["A.y", "R.y", "x", "y"], ["key", "signature", "point"], 21),
    ],
)
def test_every_limb_edge_has_long_runs(values, searches, least):
    radices = (8, 16, 21, 25.5, 32, 51, 52, 64)
    edges = {-int(-radix * i // 1) for radix in radices for i in range(1, 32)} & {*range(40, 216)}
    runs = {(r.value, r.trait, r.at): r.measure for r in corpus.records() if r.search in searches}
    traits = ("zeros-up", "ones-up", "zeros-down", "ones-down")
    assert min(runs[key] for key in itertools.product(values, traits, edges)) >= least


def test_the_corpus_reaches_the_depths_that_make_corpus_states():
    recipe = (asset("vectors") / "corpus.mk").read_text()
    stated = {name: int(depth) for name, depth in re.findall(r" ([a-z]+)-(\d\d)\b", recipe)}
    reached = dict.fromkeys(SEARCHES, 0)
    for record in corpus.records():
        reached[record.search] = max(reached[record.search], record.counter.bit_length())
    assert reached == stated


@pytest.mark.parametrize("fraction", ["h/L", "h/8L"])
def test_a_quotient_overflows_32_bits_early_and_late_in_each_fraction(fraction):
    bands = {
        r.at
        for r in corpus.records()
        if r.value == fraction and r.trait == "quotient-bits" and r.measure > 32
    }
    assert bands >= {*range(128, 209, 16)}


@pytest.mark.slow
def test_the_search_finds_the_same_whatever_the_processor(tmp_path):
    found = []
    for name, flags in (("native", "-O3 -march=native"), ("plain", "-O1")):
        depths = " ".join(f"{search}-14" for search in sorted(SEARCHES))
        options = [f"CORPUS={tmp_path / name}.txt", f"CORPUS_WORK={tmp_path / name}"]
        options += [f"CORPUS_FLAGS={flags}", f"CORPUS_SEARCHES={depths}"]
        subprocess.run(
            ["make", "-s", "-C", asset("vectors").parent, "corpus", *options], check=True
        )
        found.append([*map(Record.parse, (tmp_path / f"{name}.txt").read_text().splitlines())])
    assert found[0] == found[1]
    assert {record.search for record in found[0]} == SEARCHES
    assert all(measure(record) == record.measure for record in found[0])
