"""The vector fields and the formulas over them hold up to the bounds of their contract."""

import random
import signal
import subprocess
from dataclasses import replace

import pytest
from lib_builds import BUILDS, COMMON, IMPL, load_lanes, need_cpu
from lib_layouts import EDGES, LAYOUTS

from edlab.build.toolchain import Toolchain
from edlab.core.curve import P, to_int

TEN = replace(LAYOUTS[25], size=8)
FIVE = replace(LAYOUTS[51], loose=[2**52 - 1] * 5)
ROUNDS = 300
every_width = pytest.mark.parametrize(
    ("build", "lanes"), [("avx2", 4), ("avx512", 8), ("ifma", 4), ("ifma", 8)]
)


class Field:
    def __init__(self, build, lanes):
        self.library, self.lanes = load_lanes(build, lanes), lanes
        self.layout = FIVE if build == "ifma" else TEN
        self.loose = self.layout.loose
        self.product = [2**10 * (2**51 - 19)] * 5 if build == "ifma" else TEN.tight
        self.rng = random.Random(20)

    def _limbs(self, limits):
        rng = self.rng
        return rng.choice(
            [
                limits,
                [0] * len(limits),
                self.layout.spread(rng.choice(EDGES)),
                [rng.choice([0, 1, n - 1, n]) for n in limits],
                [rng.randint(0, n) for n in limits],
            ]
        )

    def draw(self, limits):
        """An element for each lane: their values, and their limbs."""
        elements = [self.layout.pack(self._limbs(limits)) for _ in range(self.lanes)]
        return list(map(self.layout.value, elements)), b"".join(elements)

    def call(self, name, count, *inputs):
        results = self.library.output(f"shim_{name}", 32 * count, *inputs)
        return [to_int(results[i : i + 32]) for i in range(0, len(results), 32)]


def sum_and_double(point, addend):
    """The formulas are identities of polynomials, so the inputs need not be on the curve."""
    x, y, z, t = point
    a, b, d, c = (left * right for left, right in zip((y - x, y + x, z, t), addend, strict=True))
    added = (b - a, d - c, d + c, b + a)
    doubled = (2 * x * y, 2 * z * z - y * y + x * x, y * y - x * x, y * y + x * x)
    return [v % P for e, f, g, h in (added, doubled) for v in (e * f, g * h, f * g, e * h)]


@every_width
@pytest.mark.parametrize(
    ("name", "bound", "model"),
    [
        ("products", "loose", lambda a, b: (a * b, a * a, a)),
        ("sums", "product", lambda a, b: (a, a + b, a - b)),
    ],
)
def test_each_lane_computes_on_its_own_elements_and_packs_them_below_p(
    build, lanes, name, bound, model
):
    field = Field(build, lanes)
    for _ in range(ROUNDS):
        (first, a), (second, b) = (field.draw(getattr(field, bound)) for _ in range(2))
        expected = [value % P for results in map(model, first, second) for value in results]
        assert field.call(f"lanes_{name}", 3 * lanes, a, b) == expected


@every_width
def test_each_lane_adds_and_doubles_its_own_point(build, lanes):
    field = Field(build, lanes)
    for _ in range(ROUNDS // 3):
        point, p = zip(*(field.draw(field.product) for _ in range(4)), strict=True)
        cached, q = zip(*(field.draw(field.loose) for _ in range(4)), strict=True)
        total, difference, product, z2 = cached
        addends = zip(difference, total, z2, product, strict=True)
        results = map(sum_and_double, zip(*point, strict=True), addends)
        expected = [value for lane in results for value in lane]
        assert field.call("lanes_formulas", 8 * lanes, b"".join(p), b"".join(q)) == expected


@pytest.mark.parametrize("build", ["avx2", "ifma"])
def test_one_point_is_added_and_doubled_across_four_lanes(build):
    field = Field(build, 4)
    for _ in range(ROUNDS):
        (point, p), (addend, q) = field.draw(field.product), field.draw(field.loose)
        assert field.call("parallel_formulas", 8, p, q) == sum_and_double(point, addend)


@pytest.mark.parametrize("build", ["avx2", "ifma"])
@pytest.mark.parametrize(("planted", "ending"), [((), 0), (("-DPLANTED_BIAS",), -signal.SIGABRT)])
def test_the_formulas_keep_to_the_contract_in_the_worst_case(build, planted, ending):
    need_cpu(build)
    field = ["-DLANES_IFMA"] if build == "ifma" else []
    flags = [*COMMON, "-O1", "-ffunction-sections", *BUILDS[build], *field, *planted]
    objects = Toolchain().compile([IMPL / "tests/worst_lanes.c", IMPL / "src/tables.c"], flags)
    program = Toolchain().link(objects, ["-Wl,--gc-sections"])
    done = subprocess.run([program], capture_output=True)
    assert done.returncode == ending, done.stderr
