"""How signers write a scalar as digits, and what each digit adds to it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from edlab.core import curve


class Recoding(Protocol):
    """A scalar is the sum of its digits' terms, modulo L."""

    def digits(self, scalars: Iterable[int]) -> NDArray[Any]:
        """Scalars × digits, for scalars below L."""

    def term(self, place: int, digit: int) -> int: ...


@dataclass(frozen=True)
class Radix:
    """The lowest digit comes first. Signed ones run from −2^(bits−1) to 2^(bits−1) − 1."""

    bits: int
    is_signed: bool

    def digits(self, scalars: Iterable[int]) -> NDArray[Any]:
        half, shifts = self.is_signed << self.bits - 1, range(0, 256, self.bits)
        raised = (k + sum(half << shift for shift in shifts) for k in scalars)
        rows = [[(k >> shift) % (1 << self.bits) - half for shift in shifts] for k in raised]
        return np.array(rows, np.int8 if self.is_signed else np.uint8)

    def term(self, place: int, digit: int) -> int:
        return digit << self.bits * place


@dataclass(frozen=True)
class Comb:
    """What libedlab's comb reads at each step, in order: the signs of the terms under its teeth.

    An odd k is the sum of n terms ±2^i, whose signs are the bits of (k + 2^n − 1) / 2.
    """

    combs: int
    teeth: int
    spacing: int

    def digits(self, scalars: Iterable[int]) -> NDArray[Any]:
        terms = self.combs * self.teeth * self.spacing
        odd = (k + (1 - k % 2) * curve.L for k in scalars)
        signs = b"".join(((k + 2**terms) // 2).to_bytes(36, "little") for k in odd)
        bits = np.unpackbits(np.frombuffer(signs, np.uint8), bitorder="little").reshape(-1, 288)
        grid = bits[:, :terms].reshape(-1, self.combs, self.teeth, self.spacing)
        digits = np.packbits(grid, axis=2, bitorder="little")[:, :, 0, ::-1]
        return digits.transpose(0, 2, 1).reshape(len(bits), -1)

    def term(self, place: int, digit: int) -> int:
        turn, comb = divmod(place, self.combs)
        lowest = (comb * self.teeth + 1) * self.spacing - 1 - turn
        signs = (2 * (digit >> tooth & 1) - 1 for tooth in range(self.teeth))
        return sum(sign << lowest + tooth * self.spacing for tooth, sign in enumerate(signs))

    def is_in(self, image: bytes) -> bool:
        """Whether firmware holds its table, whose last comb's first entry is (y + x) / 2."""
        first = self.term(self.spacing * self.combs - 1, 1 << self.teeth - 1)
        half_sum = sum(curve.base_times(first).affine()) * pow(2, -1, curve.P) % curve.P
        return curve.to_bytes(half_sum) in image


BYTES = Radix(8, is_signed=False)
COMBS = {"digit": Comb(17, 5, 3), "digit-small": Comb(2, 4, 32), "digit-large": Comb(52, 5, 1)}
OF_THE_NONCE: dict[str, Recoding] = {"radix16": Radix(4, is_signed=True), **COMBS}
