"""Seeded mutations of our compiled arithmetic. One that changes a result must not be proved.

A mutation removes an instruction, or flips one bit of it. Whether a proved mutant is wrong is
judged apart from the proof: by running it on 20,000 extreme inputs, against Python's integers.
"""

import copy
from collections import Counter
from dataclasses import replace
from random import Random

import pytest
from proving import compiled, library, needs

from edlab.proofs import prover
from mutants.proving import is_right

BUILDS = [
    *((name, None) for name in ("adx", "adx", "field51", "field25", "field32", "avx2")),
    ("field51", "aarch64"),
    ("umaal", "cortex-m4"),
]
NOP = {"x86-64": b"\x90", "aarch64": bytes.fromhex("1f2003d5"), "arm": bytes.fromhex("00bf")}
CONTROL = ("ret", "push", "pop", "call", "j", "b", "cb", "nop", "endbr")


def mutate(binary, symbol, random):
    """A flip must give an instruction of the same length, of a kind that the function has."""
    listed = binary.decode_quickly(symbol.address, symbol.size)
    plain = [one for one in listed if not one[2].startswith(CONTROL) or one[2] in ("btr", "bic")]
    while plain:
        address, size, *before = random.choice(plain)
        code, nop = bytearray(binary.read(address, size)), NOP[binary.architecture]
        if removed := random.random() < 0.3:
            code = nop * (size // len(nop))
        else:
            code[random.randrange(size)] ^= 1 << random.randrange(8)
        mutant = copy.copy(binary)
        mutant.segments = [patched(one, address, bytes(code)) for one in binary.segments]
        _, length, *after = next(mutant.decode_quickly(address, size), (0, 0, ""))
        if removed or (length == size and after != before and after[0] in {i[2] for i in plain}):
            return mutant, f"{' '.join(before)} -> {' '.join(after)}"
    return None, ""


def patched(segment, address, code):
    at, content = address - segment.address, segment.content
    if not 0 <= at < len(content):
        return segment
    return replace(segment, content=content[:at] + code + content[at + len(code) :])


@pytest.mark.slow
@needs("adx")
def test_no_wrong_mutant_is_proved_and_most_are_refuted():
    random, tally = Random(0), Counter()
    functions = [one for name, platform in BUILDS for one in compiled(library(name), platform)]
    while tally.total() < 200:
        contract, code = random.choice(functions)
        mutant, change = mutate(code.binary, code.symbol, random)
        if mutant is None:
            continue
        found = prover.prove(mutant, code.symbol, contract, Random(0))
        tally[found.outcome] += 1
        if found.outcome != "refuted":
            print(found.outcome, mutant.architecture, contract.function, change, found.reason)
        if found.outcome == "proved":
            assert is_right(mutant, code.symbol, contract, Random(1)), change
    print(dict(tally))
    assert tally["refuted"] >= tally["unproved"]
