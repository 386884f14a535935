"""Phases that are calls, thinned traces, and messages from a template."""

import numpy as np
import pytest
from firmware_kit import firmware, planted

from edlab.core.context import Context
from edlab.core.errors import InputError
from edlab.traces import calls
from edlab.traces.analysis.view import select
from edlab.traces.capture.plans import Plan
from edlab.traces.capture.request import Request
from edlab.traces.capture.run import capture
from edlab.traces.store import open_set


def captured(path, phase="all", **options):
    request = Request(2, Plan.RANDOM_KEY, phase, noise=0, **options)
    capture(planted("plain"), request, path, Context())
    return open_set(path)


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    return captured(tmp_path_factory.mktemp("whole") / "set")


@pytest.mark.parametrize(
    "phase", ["edlab_hash_to_scalar", "edlab_hash_to_scalar:2", "comb_select:40"]
)
def test_a_call_is_captured_as_it_stands_in_the_whole_trace(whole, tmp_path, phase):
    (span,) = select(whole, phase).spans
    part = captured(tmp_path / "set", phase)
    np.testing.assert_array_equal(part.read(), whole.read()[:, span.start : span.stop])
    assert [(one.name, one.end) for one in part.info.phases] == [(phase, len(span))]


@pytest.mark.parametrize(
    ("phase", "said"),
    [("edlab_hash_to_scalar:3", "numbered 1 to 2"), ("nonse", "are of: .*edlab_sign")],
)
def test_a_call_that_is_never_made_is_refused(whole, phase, said):
    with pytest.raises(InputError, match=said):
        select(whole, phase)


def test_a_rust_function_is_named_by_the_end_of_its_path():
    names = ["<a::Hash>::update::<&[u8]>", "<a::Rehash>::update", "<a::Hash>::update::<u8>"]
    made = [calls.Call(name, index, index + 1, 0, []) for index, name in enumerate(names)]
    assert calls.named(calls.Call("", 0, 3, 0, made), "Hash::update:2") is made[2]


def test_a_thinned_trace_keeps_the_first_calls_of_every_stage(whole, tmp_path):
    thin = captured(tmp_path / "set", thin=whole.samples // 2)
    kept = np.concatenate(calls.thinned(whole.sample_map.whole, whole.samples // 2))
    assert whole.samples // 4 < thin.samples <= whole.samples // 2
    np.testing.assert_array_equal(thin.read(), whole.read()[:, kept])
    for phase in ("edlab_hash_to_scalar:2", "edlab_scalar_mul_add", "comb_select"):
        assert select(thin, phase).samples > 0.3 * select(whole, phase).samples


def test_unmarked_code_has_its_longest_calls_as_bands(whole):
    names = [band.name for band in whole.sample_map.bands]
    assert (names[0], names.count("edlab_hash_to_scalar")) == ("edlab_hash_to_scalar", 2)


def test_a_set_knows_its_comb_by_the_table_in_the_firmware(whole, tmp_path):
    capture(firmware(chip="stm32f030"), Request(1, samples=9), tmp_path / "set", Context())
    assert (whole.info.combs, open_set(tmp_path / "set").info.combs) == (["digit"], ["digit-small"])


def test_a_template_fixes_some_bytes_of_each_message():
    schedule = Request(2, Plan.RANDOM_MESSAGE, message_template="C0de 00{3} ??{8}").schedule(
        Context()
    )
    first, second = (schedule.inputs(index).message for index in range(2))
    assert (first[:5], second[:5], len(first)) == (b"\xc0\xde\0\0\0", first[:5], 13)
    assert first[5:] != second[5:]


@pytest.mark.parametrize("text", ["", "c0d", "0x12 ??", "00", "??{99999}"])
def test_a_bad_template_is_refused(text):
    with pytest.raises(InputError, match="--message-template"):
        Request(2, message_template=text).schedule(Context())


def test_a_call_that_an_empty_message_does_not_make_can_be_a_phase(whole, tmp_path):
    last = sum(call.function == "sha512_compress" for call in whole.sample_map.whole.walk())
    assert captured(tmp_path / "set", f"sha512_compress:{last}").count == 2


def test_a_call_that_only_some_signatures_make_is_no_fault_of_the_signer(tmp_path):
    request = Request(20, Plan.RANDOM_MESSAGE, "branch_on:2")
    with pytest.raises(InputError, match="only some signatures make that call"):
        capture(planted("some-calls"), request, tmp_path / "set", Context())
