"""What to time: the classes of an experiment, and the pool of inputs that each draws from.

Classes differ in a secret alone. Their messages, public keys and signatures all look uniform, so
time that depends on public values cannot follow them. The fixed class is the exception.
"""

import hashlib
import math
import random
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from edlab.core.curve import KeyPair, to_bytes
from edlab.ct import nonces
from edlab.ct.nonces import INPUT_BYTES, Shape
from edlab.ct.timing.statistics import Mask

STEP_CYCLES = 10
CALL = np.dtype([("seed", "u1", 32), ("message", "u1", 32), ("delay_steps", "=u4")])
POOL = 1024
# Each chosen input is the best of 256: eight leading zeros, or 24 set bits too few or too many.
TRIES = 256 * POOL

# Multiples of the smallest delay, and their shares of the run. None has more than a secret class,
# so a leak as large as a delay that was found had at least the same chance.
_DELAYS = {1: 1.0, 3: 1.0, 10: 1.0, 30: 0.5, 100: 0.5, 1000: 0.5}
_SMALLEST_DELAY = 1 / 3000  # Of a call's time, at most.
# A hedged signer's secret classes are the extremes of a reference large enough to fill them.
_HEDGED_SHARE = 8
_KEPT_BY_SHAPE = 1 / 8

Pair = tuple[bytes, bytes]
Calls = NDArray[np.void]


class Role(StrEnum):
    REFERENCE = "reference"
    CONTROL = "control"
    SECRET = "secret"
    FIXED = "fixed"
    PLANTED = "planted"


@dataclass(frozen=True)
class Group:
    """A class: pairs of a seed and a message (POOL, if the lab chose them), and its share."""

    name: str
    role: Role
    pool: Sequence[Pair]
    share: float = 1.0
    delay: int = 0


@dataclass(frozen=True)
class Design:
    """An experiment. Its inputs are numbered through the groups' pools, in order.

    The groups start with the reference, the control, and one for each Shape. `secrets` has the
    value of each secret for the first inputs, which the splits divide. `hedged_key` is set
    if nonces cannot be chosen, and are sorted into their classes after signing.
    """

    name: str
    activity: str
    loads_key: bool
    groups: Sequence[Group]
    secrets: Mapping[str, Sequence[bytes]]
    hedged_key: KeyPair | None = None

    @cached_property
    def pairs(self) -> list[Pair]:
        return [pair for group in self.groups for pair in group.pool]

    @cached_property
    def calls(self) -> Calls:
        calls = np.zeros(len(self.pairs), CALL)
        pairs = _rows(map(b"".join, self.pairs))
        calls["seed"], calls["message"] = np.hsplit(pairs, 2)
        calls["delay_steps"] = np.repeat([g.delay // STEP_CYCLES for g in self.groups], POOL)
        return calls

    @cached_property
    def masks(self) -> Mask:
        """For each group, which inputs are its own."""
        sizes = [len(group.pool) for group in self.groups]
        return np.eye(len(sizes), dtype=np.bool_).repeat(sizes, axis=1)

    @property
    def uniform(self) -> Mask:
        """The inputs of the reference and the control."""
        return np.asarray(self.masks[0] | self.masks[1])

    @property
    def known(self) -> Mask:
        """The inputs whose secrets are listed."""
        return np.arange(len(self.pairs)) < max(map(len, self.secrets.values()), default=0)

    @cached_property
    def splits(self) -> tuple[list[str], Mask]:
        """More ways to divide the known inputs: by each bit of each secret, and by its weight."""
        names: list[str] = []
        sides = [np.zeros((0, listed := int(self.known.sum())), np.bool_)]
        for secret, values in self.secrets.items():
            bits = np.unpackbits(_rows(values), axis=1, bitorder="little").T
            weight = bits.sum(axis=0)
            names += [f"bit {index} of the {secret} set" for index in range(len(bits))]
            names.append(f"many bits of the {secret} set")
            sides += [bits == 1, weight[None] > np.median(weight)]
        return names, np.pad(np.concatenate(sides), ((0, 0), (0, len(self.pairs) - listed)))

    def draw(self, rng: np.random.Generator, count: int) -> NDArray[np.int32]:
        shares = np.array([group.share for group in self.groups])
        groups = rng.choice(len(shares), count, p=shares / shares.sum())
        return np.asarray(groups * POOL + rng.integers(POOL, size=count), np.int32)

    def sort(self, inputs: NDArray[np.int32], signatures: Sequence[bytes]) -> NDArray[np.int32]:
        """The inputs, with a hedged signer's moved to the class that their nonce belongs to."""
        if self.hedged_key is None:
            return inputs
        groups, places = np.divmod(inputs, POOL)
        (loose,) = np.nonzero(np.isin(groups, [0, *range(2, 2 + len(Shape))]))
        messages = [self.groups[0].pool[place][1] for place in places[loose]]
        found = [
            self.hedged_key.recover_nonce(message, signatures[position])
            for message, position in zip(messages, loose.tolist(), strict=True)
        ]
        groups[loose] = 0
        best = nonces.extremes(found, round(len(found) * _KEPT_BY_SHAPE))
        for group, shape in enumerate(Shape, 2):
            groups[loose[best[shape]]] = group
        return np.asarray(groups * POOL + places, np.int32)


def signing(
    key: KeyPair,
    rng: random.Random,
    cycles: float | None,
    *,
    hedged: bool = False,
    tries: int = TRIES,
) -> Design:
    """One key, and messages chosen by their nonces.

    `cycles` is about how long a call takes. It is None where the lab cannot run code beside the
    call, and the design then has no classes with planted delays.
    """
    reference, control = _uniform(rng, key.seed), _uniform(rng, key.seed)
    if hedged:
        chosen = dict.fromkeys(Shape, reference)
        secrets = {}
    else:
        found = nonces.messages(key, rng, POOL, tries)
        chosen = {shape: [(key.seed, message) for message in found[shape]] for shape in Shape}
        uniform = [message for _, message in reference + control]
        secrets = {
            "nonce": [to_bytes(key.nonce(message)) for message in uniform],
            # Some libraries multiply by the hash without reducing it.
            "nonce's hash": [hashlib.sha512(key.prefix + message).digest() for message in uniform],
        }
    groups = [
        Group("random message", Role.REFERENCE, reference, _HEDGED_SHARE if hedged else 2),
        Group("same class again", Role.CONTROL, control),
        *(Group(f"{shape} nonce", Role.SECRET, chosen[shape]) for shape in Shape),
        Group("fixed message", Role.FIXED, _uniform(rng, key.seed)[:1] * POOL),
        *_planted(rng, cycles, key.seed),
    ]
    return Design("sign", "signing", False, groups, secrets, key if hedged else None)


def keying(rng: random.Random, cycles: float | None, tries: int = TRIES) -> Design:
    """A new key for every signature, from seeds chosen by their scalars."""
    reference, control = _uniform(rng), _uniform(rng)
    found = nonces.seeds(rng, POOL, tries)
    chosen = {s: [(seed, rng.randbytes(INPUT_BYTES)) for seed in found[s]] for s in Shape}
    groups = [
        Group("random key", Role.REFERENCE, reference, share=2),
        Group("same class again", Role.CONTROL, control),
        *(Group(f"{shape} scalar", Role.SECRET, chosen[shape]) for shape in Shape),
        # An adapter may keep its last key, which would make this class alone faster.
        *[Group("fixed key and message", Role.FIXED, _uniform(rng)[:1] * POOL)]
        * (cycles is not None),
        *_planted(rng, cycles),
    ]
    seeds = [seed for seed, _ in reference + control]
    hashes = [hashlib.sha512(seed).digest() for seed in seeds]
    secrets = {
        "seed": seeds,
        "scalar": [digest[:32] for digest in hashes],
        "prefix": [digest[32:] for digest in hashes],
    }
    return Design("key", "loading a key and signing", True, groups, secrets)


def _uniform(rng: random.Random, seed: bytes | None = None) -> list[Pair]:
    return [(seed or rng.randbytes(INPUT_BYTES), rng.randbytes(INPUT_BYTES)) for _ in range(POOL)]


def _planted(rng: random.Random, cycles: float | None, seed: bytes | None = None) -> list[Group]:
    if cycles is None:
        return []
    smallest = 10 ** int(math.log10(max(cycles * _SMALLEST_DELAY, STEP_CYCLES)))
    delays = {multiple * smallest: share for multiple, share in _DELAYS.items()}
    return [
        Group(f"{delay:,} cycles planted", Role.PLANTED, _uniform(rng, seed), share, delay)
        for delay, share in delays.items()
    ]


def _rows(values: Iterable[bytes]) -> NDArray[np.uint8]:
    return np.array([np.frombuffer(value, np.uint8) for value in values])
