"""Each field backend against Python's integers. The checked builds also assert every bound."""

import ctypes
import random
import signal
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from lib_builds import load, seeded
from lib_layouts import EDGES, LAYOUTS, LOOSE_EDGES

from edlab.core.curve import P, to_bytes

every_field = pytest.mark.parametrize("build", ["field51", "field25", "medium", "adx"])


OPERATIONS = {
    "add": ("tight", 2, lambda a, b: a + b),
    "sub": ("tight", 2, lambda a, b: a - b),
    "sub_loose": ("loose", 2, lambda a, b: a - b),
    "mul": ("loose", 2, lambda a, b: a * b),
    "square": ("loose", 1, lambda a: a * a),
    "carry": ("loose", 1, lambda a: a),
    "negate": ("loose", 1, lambda a: -a),
    "invert": ("loose", 1, lambda a: pow(a, P - 2, P)),
    "pow_p58": ("loose", 1, lambda a: pow(a, (P - 5) // 8, P)),
}


def layout_of(library):
    return LAYOUTS[ctypes.c_int.in_dll(library.c, "shim_field").value]


def check_operation(library, name, inputs):
    layout, model = layout_of(library), OPERATIONS[name][2]
    result = library.output(f"shim_fe_{name}", len(inputs[0]), *inputs)
    expected = model(*map(layout.value, inputs)) % P
    assert layout.value(result) % P == expected
    assert library.output("shim_fe_to_bytes", 32, result) == to_bytes(expected)
    for aliased in range(len(inputs) if name != "pow_p58" else 0):
        buffers = [ctypes.create_string_buffer(element, len(element)) for element in inputs]
        getattr(library.c, f"shim_fe_{name}")(buffers[aliased], *buffers)
        assert buffers[aliased].raw == result


@every_field
@pytest.mark.parametrize("name", OPERATIONS)
@seeded(40)
@given(data=st.data())
def test_operation_matches_the_model_also_in_place(build, name, data):
    library = load(build)
    bounds, arity, _ = OPERATIONS[name]
    elements = layout_of(library).elements(bounds)
    check_operation(library, name, [data.draw(elements) for _ in range(arity)])


@every_field
@pytest.mark.parametrize("name", OPERATIONS)
def test_operation_on_every_pair_of_edges(build, name):
    library = load(build)
    layout, (bounds, arity, _) = layout_of(library), OPERATIONS[name]
    values = EDGES + (LOOSE_EDGES if bounds == "loose" else [])
    edges = [layout.pack(limbs) for limbs in [getattr(layout, bounds), *map(layout.spread, values)]]
    for first in edges:
        for second in edges if arity == 2 else [None]:
            check_operation(library, name, [first, second][:arity])


@pytest.mark.parametrize("build", ["medium", "adx"])
def test_full_words_carry_across_runs_of_ones_and_zeros(build):
    library, rng = load(build), random.Random(3)
    pieces = [0, 0, 1, 2**31, 2**32 - 38, 2**32 - 2, 2**32 - 1, 2**32 - 1, 2**32 - 1]
    for _ in range(3000):
        a, b = (to_bytes(sum(rng.choice(pieces) << 32 * i for i in range(8))) for _ in range(2))
        check_operation(library, "mul", [a, b])
        check_operation(library, "sub_loose", [a, b])
        check_operation(library, "square", [a])


@pytest.mark.parametrize("build", ["field51", "adx"])
def test_division_steps_invert_sparse_and_dense_values(build):
    library = load(build)
    layout = layout_of(library)
    for bit in range(255):
        for value in (2**bit, 2**bit - 1, P - 2**bit, pow(2, -bit, P), P // 3 >> bit):
            result = library.output("shim_fe_invert", 40, layout.pack(layout.spread(value)))
            inverse = layout.value(result[: layout.size * len(layout.positions)])
            assert inverse * value % P == (value != 0)


@every_field
@seeded(40)
@given(value=st.sampled_from(EDGES + LOOSE_EDGES) | st.integers(0, 2**256 - 1))
def test_bytes_lose_the_top_bit_and_come_back_canonical(build, value):
    library = load(build)
    element = library.output("shim_fe_from_bytes", 40, to_bytes(value))
    assert library.output("shim_fe_to_bytes", 32, element) == to_bytes(value % 2**255 % P)


@every_field
def test_the_checked_build_stops_at_a_limb_out_of_bounds(build):
    library = load(build)
    layout = layout_of(library)
    element = layout.pack([limit + 1 for limit in layout.tight])
    call = f"CDLL({str(library.path)!r}).shim_fe_add(bytes(40), {element!r}, {element!r})"
    done = subprocess.run(
        [sys.executable, "-Sc", f"from ctypes import CDLL; {call}"], capture_output=True
    )
    assert done.returncode == -signal.SIGABRT
    assert b"fe_is_tight" in done.stderr


@pytest.mark.parametrize("build", ["field51", "field25"])
@pytest.mark.parametrize("name", ["add", "sub", "sub_loose"])
def test_the_checked_build_refuses_a_loose_result_as_tight_whatever_its_value(build, name):
    calls = (
        f"c = CDLL({str(load(build).path)!r}); r = create_string_buffer(40); "
        f"c.shim_fe_{name}(r, bytes(40), bytes(40)); "
        "c.shim_fe_mul(create_string_buffer(40), r, r); print('loose', flush=True); "
        "c.shim_fe_add(r, r, r)"
    )
    command = [sys.executable, "-Sc", f"from ctypes import *; {calls}"]
    done = subprocess.run(command, capture_output=True)
    assert (done.returncode, done.stdout) == (-signal.SIGABRT, b"loose\n")
    assert b"fe_is_tight" in done.stderr
