"""Make cases from points whose logarithms are known, so that any of them can sign."""

import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count

from edlab.core import curve
from edlab.core.curve import BASE, KeyPair, L
from edlab.target.protocol import Signed
from edlab.vectors import model, validity
from edlab.vectors.points import Element


@dataclass(frozen=True, eq=False)
class Case:
    """`origin` is the honest signature that it was made from without the secret key, if any."""

    family: str
    facts: model.Facts
    origin: "Case | None" = None

    @property
    def signed(self) -> Signed:
        return self.facts.signed

    @cached_property
    def analysis(self) -> validity.Analysis:
        return validity.analyse(self.facts)

    def altered(self, family: str, **fields: bytes) -> "Case":
        """What anyone could make of this case, by replacing some of its fields."""
        known = filter(None, (self.facts.a, self.facts.r))
        origin = None if self.analysis.traits else self
        return Case(family, model.examine(replace(self.signed, **fields), *known), origin)

    def with_s(self, family: str, s: int) -> "Case":
        return self.altered(family, signature=self.signed.signature[:32] + curve.to_bytes(s))


def assemble(family: str, a: Element, r: Element, s: int, message: bytes) -> Case:
    signed = Signed(a.encoding, r.encoding + curve.to_bytes(s), message)
    return Case(family, model.Facts(signed, a, r, s))


def response(a: Element, r: Element, message: bytes) -> int:
    """The S that is right for the prime-order parts, under the usual hash."""
    return (r.log + curve.hash_to_int(r.encoding, a.encoding, message) * a.log) % L


def sign(family: str, a: Element, r: Element, message: bytes) -> Case:
    return assemble(family, a, r, response(a, r, message), message)


def key_pair(seed: bytes) -> tuple[KeyPair, Element]:
    """RFC 8032's keys, and the public one as a point that can sign."""
    pair = KeyPair.from_seed(seed)
    point = curve.decode(pair.public_key)
    assert point
    return pair, Element(pair.public_key, point, (pair.scalar % L, 0))


def flipped(field: bytes, bit: int) -> bytes:
    return (curve.to_int(field) ^ 1 << bit).to_bytes(len(field), "little")


class CaseMaker:
    """Seeded draws and searches."""

    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)

    def element(self) -> Element:
        return Element.make(self.random.randrange(1, L))

    def messages(self) -> Iterator[bytes]:
        stem = self.random.randbytes(6)
        return (stem + number.to_bytes(3) for number in count())

    def honest(self, family: str = "honest") -> Case:
        return sign(family, self.element(), self.element(), self.random.randbytes(16))

    def honest_with_s(self, wanted: Callable[[int], bool]) -> Case:
        a, r = self.element(), self.element()
        return sign("honest", a, r, next(m for m in self.messages() if wanted(response(a, r, m))))

    def element_with(self, wanted: Callable[[bytes], bool]) -> Element:
        """A point of prime order whose encoding is wanted."""
        element = self.element()
        while not wanted(element.encoding):
            element = Element.make(element.log + 1, prime_part=element.point + BASE)
        return element

    def off_curve(self) -> bytes:
        while curve.decode(encoding := self.random.randbytes(32)):
            pass
        return encoding
