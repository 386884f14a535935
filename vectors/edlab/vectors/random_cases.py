"""Many fresh signatures and what can be made of each, for faults that seldom show."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import cycle

from edlab.core.curve import KeyPair, L, hash_to_int
from edlab.vectors.making import Case, CaseMaker, flipped, key_pair, sign
from edlab.vectors.points import SMALL_ORDER, Element

# A fault that shows on 1 signature in 256 escapes this many with probability (255/256)^1280 = 0.7%.
SIZE = 1280


@dataclass(frozen=True)
class RandomCases:
    """`honest` holds RFC 8032's signature by each of `keys`; `cases` includes them."""

    keys: tuple[KeyPair, ...]
    honest: tuple[Case, ...]
    cases: tuple[Case, ...]


@lru_cache(maxsize=2)
def generate(seed: int, size: int = SIZE) -> RandomCases:
    maker = CaseMaker(seed)
    keys, honest, cases = [], [], []
    for number, weak in zip(range(size), cycle(SMALL_ORDER.values())):
        pair, a = key_pair(maker.random.randbytes(32))
        message = maker.random.randbytes(number % 257)
        r = Element.make(pair.nonce(message))
        case = sign("honest", a, r, message)
        keys.append(pair)
        honest.append(case)
        cases += [case, *_alterations(maker, case, number)]
        message = next(m for m in maker.messages() if _torsion_cancels(weak, r, m))
        cases.append(sign("weak key", weak, r, message))
        cases.append(sign("torsion", _any_form(maker, a), _any_form(maker, r), message))
    return RandomCases(tuple(keys), tuple(honest), tuple(cases))


def _torsion_cancels(a: Element, r: Element, message: bytes) -> bool:
    """Whether h·A has no torsion, h reduced or not, so that no cofactor is needed."""
    h = hash_to_int(r.encoding, a.encoding, message)
    return h * a.torsion % 8 == 0 == h % L * a.torsion % 8


def _any_form(maker: CaseMaker, base: Element) -> Element:
    if maker.random.getrandbits(1):
        return maker.random.choice(list(SMALL_ORDER.values()))
    return Element.make(base.log, maker.random.randrange(8), base.point)


def _alterations(maker: CaseMaker, case: Case, number: int) -> Iterator[Case]:
    s, signature, message = case.facts.s, case.signed.signature, case.signed.message
    yield case.with_s("scalar", s + L)
    yield case.with_s("scalar", s + (2 + number % 13) * L)
    yield case.with_s("scalar", s | 1 << 255)
    yield case.altered("length", signature=signature + b"\0")
    yield case.altered("false", signature=flipped(signature, number % 512))
    other = flipped(message, maker.random.randrange(8 * len(message))) if message else b"\0"
    yield case.altered("false", message=other)
