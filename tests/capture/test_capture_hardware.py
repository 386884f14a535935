"""The hardware path, through the chipwhisperer package's own classes over a fake USB device."""

import io
import logging
import subprocess
import sys
from pathlib import Path
from unittest.mock import create_autospec

import chipwhisperer
import numpy as np
import pytest
from chipwhisperer.capture.utils.IntelHex import IntelHex
from chipwhisperer.logging import chipwhisperer_loggers
from fake_usb import plug_in
from firmware_kit import firmware, planted

from edlab.core import curve
from edlab.core.context import Context
from edlab.core.errors import InputError, LabError
from edlab.traces.capture.plans import Plan
from edlab.traces.capture.request import Request
from edlab.traces.capture.run import capture
from edlab.traces.hardware import intelhex, package, window
from edlab.traces.hardware.scopes import SCOPES
from edlab.traces.store import open_set
from edlab.traces.streaming.run import assess


class Bench:
    def __init__(self, monkeypatch, path, board, image=None, *, flashed=True):
        self.board, self.path = board, path / "set"
        self.firmware = image or firmware(chip=SCOPES[board].chip)
        self.usb = plug_in(monkeypatch, board, self.firmware)
        if flashed:
            self.usb.board.flash = bytearray(self.firmware.image)

    def capture(self, count=3, **options):
        options = {"phase": "response", "plan": Plan.RANDOM_MESSAGE} | options
        request = Request(count, board=self.board, **options)
        return capture(self.firmware, request, self.path, Context())[0]

    def rehearse(self, **options):
        """How many signatures come before the first trace."""
        self.capture(1, **options)
        self.path = self.path.with_name("second")
        before, self.usb.board.signatures = self.usb.board.signatures - 1, 0
        return before

    def stored(self):
        traces = open_set(self.path)
        columns = (traces.column(name) for name in ("public_key", "signature", "message"))
        assert all(curve.verify(*map(bytes, row)) for row in zip(*columns, strict=True))
        return traces.read(slice(None), slice(None))


@pytest.fixture
def bench(monkeypatch, tmp_path):
    return lambda *arguments, **options: Bench(monkeypatch, tmp_path, *arguments, **options)


@pytest.fixture
def logged_errors():
    """The package only logs a wrong attribute, or a setting that it could not make."""
    records = []
    handler = logging.Handler(logging.ERROR)
    handler.emit = lambda record: records.append(record.getMessage())
    for logger in chipwhisperer_loggers:
        logger.addHandler(handler)
    yield records
    for logger in chipwhisperer_loggers:
        logger.removeHandler(handler)


@pytest.mark.parametrize(
    ("board", "phase", "fit", "chosen"),
    [
        ("nano", "response", None, None),
        ("nano", "nonce", None, "decimate"),
        ("lite", "response", None, None),
        ("lite", "nonce", None, "stitch"),
        ("lite", "nonce", "decimate", "decimate"),
        ("pro", "response", None, None),
        ("pro", "scalarmult", None, "stream"),
        ("husky", "response", None, None),
        ("husky", "scalarmult", None, "stream"),
        ("husky-plus", "scalarmult", "stitch", "stitch"),
    ],
)
def test_a_trace_is_the_signal_of_the_whole_phase(bench, logged_errors, board, phase, fit, chosen):
    rig = bench(board)
    check = rig.capture(2, phase=phase, fit=fit)
    scope, signal, trace = check.data["scope"], rig.usb.signals[-1], rig.stored()[-1]
    assert (scope["fit"], check.data["origin"], check.data["counters"]) == (chosen, "measured", {})
    expected = signal[:: round(rig.usb.per_cycle() / scope["samples_per_cycle"])]
    assert expected.std() > 1
    np.testing.assert_array_equal(trace[: len(expected)], expected)
    assert board == "nano" or len(trace) == len(expected)
    assert logged_errors == []


def test_a_part_of_a_phase_starts_at_its_offset(bench):
    rig = bench("lite")
    rig.capture(phase="nonce", offset=1001, samples=500)
    np.testing.assert_array_equal(rig.stored()[-1], rig.usb.signals[-1][1001:1501])


@pytest.mark.parametrize("board", ["nano", "lite"])
def test_a_blank_stm32_is_flashed_through_its_bootloader_and_only_once(bench, board):
    rig = bench(board, flashed=False)
    rig.capture(1)
    rig.capture(2, resume=True)
    assert (rig.usb.board.flash, rig.usb.board.flashed) == (rig.firmware.image, 1)
    assert len(rig.stored()) == 2


def test_an_image_of_over_64_kib_survives_the_package_s_hex_reader():
    image = np.random.default_rng(0).bytes(70_001)
    records = IntelHex(io.StringIO(intelhex.encode(image, 0x0800_0000)))
    assert (records.minaddr(), bytes(records.tobinarray())) == (0x0800_0000, image)


def test_a_sam4s_is_flashed_through_its_programmer(bench, monkeypatch):
    rig = bench("husky", flashed=False)
    programmer = create_autospec(chipwhisperer.programmers.SAM4SProgrammer)

    def program(filename, memtype, verify):
        records = IntelHex(filename)
        assert (records.minaddr(), verify) == (0x400000, True)
        rig.usb.board.flash = bytearray(records.tobinarray())
        rig.usb.baud = 115200

    programmer.return_value.program.side_effect = program
    monkeypatch.setattr(chipwhisperer.programmers, "SAM4SProgrammer", programmer)
    assert rig.capture().data["traces"] == 3


@pytest.mark.parametrize("board", ["nano", "lite", "husky"])
def test_glitches_are_retried_and_counted_and_leave_no_mark_on_the_set(bench, board):
    rig = bench(board)
    first = rig.rehearse()
    mishaps = ["missed trigger", "bad crc", None, "cut reply", None, "hang", "missed trigger"]
    rig.usb.board.glitches = dict(enumerate(mishaps, first))
    counters = rig.capture().data["counters"]
    assert counters == {"missed_triggers": 2, "bad_crcs": 1, "cut_replies": 1, "timeouts": 1}
    glitched, rig.path, rig.usb.board.glitches = rig.stored(), rig.path.with_name("clean"), {}
    rig.capture()
    np.testing.assert_array_equal(glitched, rig.stored())


def test_an_overflow_that_only_the_husky_s_error_register_shows_is_retried(bench):
    rig = bench("husky")
    rig.usb.board.glitches = {rig.rehearse() + 1: "overflow"}
    assert rig.capture().data["counters"] == {"scope_errors": 1}


@pytest.mark.parametrize("board", ["nano", "lite", "husky"])
def test_clipping_is_counted_and_warned_of(bench, board):
    rig = bench(board)
    rig.usb.board.glitches = {rig.rehearse() + 1: "clip"}
    (finding,) = rig.capture().findings
    assert (finding.key, finding.summary[:15]) == ("clipped", "1 of the traces")


def test_the_gain_is_lowered_until_nothing_clips_unless_the_user_sets_it(bench):
    rig = bench("lite")
    rig.usb.loudness = 3
    check = rig.capture()
    assert check.data["scope"]["gain_db"] < 25 and not check.findings
    assert rig.capture(gain=25, overwrite=True).data["counters"] == {"clipped": 3}
    with pytest.raises(InputError, match="Valid range"):
        rig.capture(gain=99, overwrite=True)


@pytest.mark.parametrize("board", ["nano", "lite", "husky"])
def test_a_pulled_cable_keeps_the_traces_so_far_and_the_capture_resumes(bench, board):
    rig = bench(board)
    rig.usb.board.glitches = {rig.rehearse() + 2: "disconnect"}
    with pytest.raises(LabError, match=r"(?s)lost the ChipWhisperer.*--resume"):
        rig.capture(4)
    kept = rig.stored()
    assert len(kept) == 2
    rig.usb.plugged = True
    assert rig.capture(4, resume=True).data["traces"] == 4
    np.testing.assert_array_equal(rig.stored()[:2], kept)


def test_a_nano_draws_a_clock_phase_that_does_not_clip_and_resumes_in_the_same(bench):
    rig = bench("nano")
    rig.usb.phases = (9, 1, 2)
    assert not rig.capture(1).findings
    rig.usb.phases = (2, 9, 1)
    rig.capture(2, resume=True)
    assert rig.usb.phases[0] == 1


@pytest.mark.slow
def test_a_nano_neither_mixes_clock_phases_nor_advises_a_gain(bench):
    rig = bench("nano")
    rig.usb.phases = (9,)
    assert "no gain to set" in rig.capture(1).findings[0].fix
    rig.usb.phases = (1,)
    with pytest.raises(LabError, match="did not come back to the phase"):
        rig.capture(2, resume=True)
    assert len(rig.stored()) == 1


@pytest.mark.parametrize("board", ["nano", "lite"])
def test_a_t_test_streams_from_a_scope_and_resumes(bench, board):
    rig = bench(board)
    for count in (12, 16):
        request = Request(count, phase="response", board=board, samples=300, resume=True)
        (check,) = assess(rig.firmware, request, rig.path, Context(), "repeat")
    assert (sum(check.data["classes"]), check.data["origin"]) == (16, "measured")


def test_a_trigger_that_never_comes_ends_with_what_to_check(bench):
    rig = bench("lite")
    rig.usb.board.glitches = dict.fromkeys(range(100), "missed trigger")
    with pytest.raises(LabError, match=r"no trigger.*5 tries.*TIO4"):
        rig.capture()
    assert not rig.path.exists()


def test_a_wrong_known_signature_stops_the_capture_before_the_first_trace(bench):
    rig = bench("lite", planted("wrong"))
    with pytest.raises(LabError, match="wrong signature"):
        rig.capture(phase=None)
    assert not rig.path.exists()


def test_a_missing_clock_is_named(bench):
    rig = bench("lite")
    rig.usb.board.has_clock = False
    with pytest.raises(LabError, match="clock does not reach the chip"):
        rig.capture()


def test_with_no_scope_the_message_says_what_to_check(bench):
    rig = bench("husky")
    rig.usb.plugged = False
    with pytest.raises(LabError, match=r"(?s)cannot open a ChipWhisperer-Husky.*cable.*udev"):
        rig.capture()


WITHOUT_SETUPTOOLS = """
import sys

class Absent:
    def find_spec(name, *_):
        if name in ("pkg_resources", "setuptools"):
            raise ModuleNotFoundError(name)

sys.meta_path.insert(0, Absent)
from edlab.traces.hardware import package, rig, scopes
package.load()
assert "pkg_resources" not in sys.modules

import fake_usb, firmware_kit, pytest
firmware = firmware_kit.firmware(chip="sam4s")
fake_usb.plug_in(pytest.MonkeyPatch(), "husky", firmware)
rig.Rig(scopes.SCOPES["husky"], firmware.chip, None).close()
"""


def test_a_husky_opens_without_setuptools():
    subprocess.run(
        [sys.executable, "-c", WITHOUT_SETUPTOOLS], cwd=Path(__file__).parent, check=True
    )


def test_without_the_package_the_advice_is_the_manual_s_command(bench, monkeypatch):
    rig = bench("lite")
    monkeypatch.setitem(sys.modules, "chipwhisperer", None)
    with pytest.raises(LabError, match=package.INSTALL):
        rig.capture()
    assert package.INSTALL in (Path(__file__).parents[2] / "docs/boards.md").read_text()


def test_a_signer_that_does_not_repeat_itself_is_not_stitched(bench):
    rig = bench("lite", planted("unseeded"))
    with pytest.raises(InputError, match="does not repeat itself"):
        rig.capture(phase=None, samples=50_000, fit="stitch")


@pytest.mark.slow
def test_a_randomised_signer_that_takes_a_seed_is_stitched(bench):
    rig = bench("lite", firmware("edlab:hardened"))
    assert rig.capture(2, phase="nonce").data["scope"]["fit"] == "stitch"
    np.testing.assert_array_equal(rig.stored()[-1], rig.usb.signals[-1])


@pytest.mark.parametrize(
    ("board", "offset", "length", "fit", "reason"),
    [
        ("nano", 0, 200_000, None, "cannot stream; it has no offset.*cannot decimate by 4"),
        ("nano", 5, 100, None, "has no offset"),
        ("lite", 0, 24_400 * 8_193, "decimate", "cannot decimate by 8,193"),
        ("lite", 0, 30_000, "stream", "cannot stream"),
        ("lite", 0, 10_000_000, None, "410 runs.*--fit decimate"),
    ],
)
def test_what_a_scope_cannot_hold_is_refused_with_the_reason(board, offset, length, fit, reason):
    with pytest.raises(InputError, match=reason):
        window.choose(SCOPES[board], offset, length, fit, repeats=True)
