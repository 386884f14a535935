"""Each gadget of the masked signer alone. `make campaign-gadgets` takes a million traces."""

import numpy as np
import pytest
from gadget_leakage import FIXED, GADGETS, IN_THE_CLEAR, Gadget, halves

TRACES = 4096
IN_C = "edlab:masked+no-assembly"


@pytest.mark.parametrize("name", GADGETS)
def test_a_gadget_is_right_and_leaks_at_first_order_only_without_its_masks(name):
    gadget = Gadget(name)
    for fixed in FIXED:
        result = gadget.t_test(TRACES, fixed)
        assert result.kinds(gadget.secret_t(result)) == set()
        assert name not in IN_THE_CLEAR or result.kinds(result.first)
    bare = gadget.t_test(100, 0, masked=False)
    assert len(bare.kinds(bare.first)) == 5


def test_the_second_order_finds_the_adders_shares_but_in_no_single_word():
    result = Gadget("add").t_test(10 * TRACES, 0)
    assert result.kinds(result.second) == {"operand"}


@pytest.mark.parametrize("name", [name for name in GADGETS if "sigma" in name])
def test_a_linear_gadget_is_invertible(name):
    basis = []
    for row in map(int, GADGETS[name][1](np.uint64(1) << np.arange(64, dtype=np.uint64))):
        for known in basis:
            row = min(row, row ^ known)
        basis.append(row)
    assert all(basis)


def test_the_adders_output_has_a_mask_that_its_inputs_do_not_decide():
    gadget, rng = Gadget("add"), np.random.default_rng(1)
    states = gadget.states(rng, 256, None)[0]
    states[:, 16:24] = states[0, 16:24]
    masks = np.ascontiguousarray(gadget.outputs(states)[:, 0:4:2]).view(np.uint64)
    ones = np.unpackbits(halves(masks).view(np.uint8), axis=1).sum(axis=0)
    assert ones.min() > 90 and ones.max() < 166


@pytest.mark.slow
@pytest.mark.parametrize("name", GADGETS)
def test_the_gadgets_in_c_give_the_same_shares(name):
    pair = Gadget(name), Gadget(name, IN_C)
    made = [one.outputs(one.states(np.random.default_rng(1), 256, None)[0]) for one in pair]
    assert np.array_equal(*made)


@pytest.mark.slow
def test_the_adder_in_c_leaks_by_its_transitions_alone():
    result = Gadget("add", IN_C).t_test(TRACES, 0)
    assert "register" in result.kinds(result.first) and "weight" not in result.kinds(result.first)
