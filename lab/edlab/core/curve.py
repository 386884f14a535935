"""Ed25519 over big integers, as RFC 8032 defines it: slow, plain and not constant time.

The curve is −x² + y² = 1 + d·x²·y² over GF(p). Points are (X : Y : Z : T) with x = X/Z, y = Y/Z and
T = XY/Z, added by the complete formulas of Hisil, Wong, Carter and Dawson (2008).
"""

import hashlib
from dataclasses import dataclass
from functools import cache, lru_cache

from gmpy2 import mpz

P = 2**255 - 19
L = 2**252 + 27742317777372353535851937790883648493
D = -121665 * pow(121666, -1, P) % P
SQRT_MINUS_ONE = pow(2, (P - 1) // 4, P)

# Coordinates become GMP's integers, which act as Python's and are several times as fast.
_P: int = mpz(P)
_D: int = mpz(D)


def to_int(data: bytes) -> int:
    return int.from_bytes(data, "little")


def to_bytes(value: int) -> bytes:
    return value.to_bytes(32, "little")


@dataclass(frozen=True, eq=False, slots=True)
class Point:
    x: int
    y: int
    z: int
    t: int

    def __add__(self, other: "Point") -> "Point":
        a = (self.y - self.x) * (other.y - other.x) % _P
        b = (self.y + self.x) * (other.y + other.x) % _P
        c = 2 * _D * self.t * other.t % _P
        d = 2 * self.z * other.z % _P
        e, f, g, h = b - a, d - c, d + c, b + a
        return Point(e * f % _P, g * h % _P, f * g % _P, e * h % _P)

    def __neg__(self) -> "Point":
        return Point(-self.x % _P, self.y, self.z, -self.t % _P)

    def __sub__(self, other: "Point") -> "Point":
        return self + -other

    def __rmul__(self, scalar: int) -> "Point":
        """The scalar is not reduced mod L, since the point may have a small-order part."""
        if scalar < 0:
            return -scalar * -self
        multiples = [IDENTITY, self]
        while len(multiples) <= min(scalar, 15):
            multiples.append(multiples[-1] + self)
        result = IDENTITY
        for digit in f"{scalar:x}":
            result = result.double(4) + multiples[int(digit, 16)]
        return result

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Point)
            and (self.x * other.z - other.x * self.z) % _P == 0
            and (self.y * other.z - other.y * self.z) % _P == 0
        )

    def __hash__(self) -> int:
        return hash(self.affine())

    def double(self, times: int = 1) -> "Point":
        x, y, z = self.x, self.y, self.z
        for _ in range(times):
            xx, yy = x * x % _P, y * y % _P
            e, g, h = 2 * x * y % _P, yy - xx, yy + xx
            f = (2 * z * z - g) % _P
            x, y, z = e * f % _P, g * h % _P, f * g % _P
        return Point(x, y, z, e * h % _P) if times else self

    def affine(self) -> tuple[int, int]:
        inverse = pow(self.z, -1, _P)
        return int(self.x * inverse % _P), int(self.y * inverse % _P)

    def encode(self) -> bytes:
        x, y = self.affine()
        return to_bytes(y | (x & 1) << 255)


def square_root(square: int) -> int | None:
    """Either root of a reduced field element, if it has any."""
    root = pow(square, (_P + 3) // 8, _P)
    if root * root % _P != square:
        root = root * SQRT_MINUS_ONE % _P
    return root if root * root % _P == square else None


@lru_cache(maxsize=4096)
def decode(encoding: bytes) -> Point | None:
    """The point that 32 bytes name, if any. Non-canonical encodings are accepted.

    The encoding was canonical exactly when `point.encode()` gives it back.
    """
    sign, y = divmod(to_int(encoding), 2**255)
    y %= _P
    x = square_root((y * y - 1) * pow(_D * y * y + 1, -1, _P) % _P)
    if x is None:
        return None
    if x & 1 != sign:
        x = -x % _P
    return Point(x, y, 1, x * y % _P)


IDENTITY = Point(0, 1, 1, 0)
BASE = decode(to_bytes(4 * pow(5, -1, P) % P)) or IDENTITY


@cache
def _base_row(position: int) -> list[Point]:
    step = BASE.double(6 * position)
    row = [IDENTITY]
    for _ in range(63):
        row.append(row[-1] + step)
    return row


def base_times(scalar: int) -> Point:
    """`scalar * BASE`, from a table."""
    scalar %= L
    return sum((_base_row(i)[scalar >> 6 * i & 63] for i in range(43)), IDENTITY)


def hash_to_int(*parts: bytes) -> int:
    """SHA-512 as a 512-bit integer, not yet reduced."""
    return to_int(hashlib.sha512(b"".join(parts)).digest())


def domain(context: bytes, *, prehashed: bool) -> bytes:
    """What Ed25519ctx and Ed25519ph put in front of every hash input (dom2 in RFC 8032)."""
    return b"SigEd25519 no Ed25519 collisions" + bytes([prehashed, len(context)]) + context


def challenge(signature: bytes, public_key: bytes, message: bytes, dom: bytes = b"") -> int:
    """The h of S = r + h·a. Of the signature it needs only R."""
    return hash_to_int(dom, signature[:32], public_key, message) % L


def divide(dividend: int, divisor: int) -> int:
    """Modulo L, as when two signatures with one nonce give a = (S − S′) / (h − h′).

    Division by zero, where the equations are not independent, gives zero, which is no key.
    """
    return dividend * pow(divisor, -1, L) % L if divisor % L else 0


@dataclass(frozen=True)
class KeyPair:
    seed: bytes
    scalar: int
    prefix: bytes
    public_key: bytes

    @classmethod
    def from_seed(cls, seed: bytes) -> "KeyPair":
        expanded = hashlib.sha512(seed).digest()
        scalar = to_int(expanded[:32]) & (2**254 - 8) | 2**254
        return cls(seed, scalar, expanded[32:], base_times(scalar).encode())

    def nonce(self, message: bytes, dom: bytes = b"") -> int:
        return hash_to_int(dom, self.prefix, message) % L

    def sign(self, message: bytes, dom: bytes = b"") -> bytes:
        nonce = self.nonce(message, dom)
        commitment = base_times(nonce).encode()
        h = challenge(commitment, self.public_key, message, dom)
        return commitment + to_bytes((nonce + h * self.scalar) % L)

    def recover_nonce(self, message: bytes, signature: bytes, dom: bytes = b"") -> int:
        """The nonce behind a signature, r = S − h·a, however the signer chose it."""
        h = challenge(signature, self.public_key, message, dom)
        return (to_int(signature[32:]) - h * self.scalar) % L

    def has_signed(self, message: bytes, signature: bytes, dom: bytes = b"") -> bool:
        """As `verify`, but the private key brings it down to one fixed-base multiplication."""
        commitment = base_times(self.recover_nonce(message, signature, dom)).encode()
        return to_int(signature[32:]) < L and commitment == signature[:32]


keys_of = lru_cache(maxsize=64)(KeyPair.from_seed)


def verify(public_key: bytes, signature: bytes, message: bytes, dom: bytes = b"") -> bool:
    """The check that every honest signature passes: S < L, and R is the encoding of SB − hA."""
    point = decode(public_key) if len(public_key) == 32 else None
    if point is None or len(signature) != 64 or to_int(signature[32:]) >= L:
        return False
    h = challenge(signature, public_key, message, dom)
    return (base_times(to_int(signature[32:])) - h * point).encode() == signature[:32]
