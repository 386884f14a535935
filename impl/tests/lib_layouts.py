"""How each field lays out its limbs, and elements that lean toward their bounds."""

from dataclasses import dataclass

from hypothesis import strategies as st

from edlab.core.curve import P, to_int

EDGES = [0, 1, 2, 18, 19, 37, 38, 39, P - 1, P, P + 1, 2**255 - 1, 2**255, 2**255 + 2**11 - 1]
LOOSE_EDGES = [2 * P - 1, 2 * P, 2 * P + 1, 2**256 - 39, 2**256 - 2, 2**256 - 1]


@dataclass(frozen=True)
class Layout:
    """The limbs of a backend, and the contract's bounds on them."""

    size: int
    positions: list
    tight: list
    loose: list

    def value(self, element):
        limbs = (element[i : i + self.size] for i in range(0, len(element), self.size))
        return sum(to_int(limb) << at for limb, at in zip(limbs, self.positions, strict=True))

    def pack(self, limbs):
        return b"".join(limb.to_bytes(self.size, "little") for limb in limbs)

    def spread(self, value):
        ends = [*self.positions[1:], 300]
        return [value % 2**end >> at for at, end in zip(self.positions, ends, strict=True)]

    def elements(self, bounds):
        """Limbs at and near their bounds, and values at and near multiples of p."""
        limits = getattr(self, bounds)
        limbs = st.tuples(*(st.sampled_from([0, 1, n - 1, n]) | st.integers(0, n) for n in limits))
        uniform = st.randoms(use_true_random=True).map(lambda r: [r.randint(0, n) for n in limits])
        edges = map(self.spread, EDGES + (LOOSE_EDGES if bounds == "loose" else []))
        return (st.sampled_from([limits, *edges]) | limbs | uniform).map(self.pack)


SATURATED = Layout(32, [0], [2**255 + 2**11 - 1], [2**256 - 1])
RADICES = [2**26, 2**25] * 5
LAYOUTS = {
    51: Layout(8, [51 * i for i in range(5)], [2**51 + 2**18] * 5, [2**53] * 5),
    25: Layout(
        4,
        [(51 * i + 1) // 2 for i in range(10)],
        [radix * 65 // 64 for radix in RADICES],
        [radix * 49 // 16 for radix in RADICES],
    ),
    32: SATURATED,
    64: SATURATED,
}
