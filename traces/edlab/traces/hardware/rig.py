"""A ChipWhisperer with its target board: every call into the chipwhisperer package is here."""

import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, redirect_stdout, suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edlab.core.errors import InputError, LabError
from edlab.core.process import Closing
from edlab.traces.firmware.chips import BAUD, Chip
from edlab.traces.firmware.image import Firmware
from edlab.traces.firmware.simpleserial import GlitchError
from edlab.traces.hardware import intelhex, package
from edlab.traces.hardware.scopes import Scope
from edlab.traces.hardware.window import Fit, Window

CLIPPED, FAINT = "clipped", "faint"

_POLL_SECONDS = 0.001
_RESET_SECONDS = 0.05
_MAX_REPLY_BYTES = 1024
_CONNECT = """Check that:
  - the USB cable carries data, and `lsusb -d 2b3e:` lists the scope;
  - --board names the scope that you have, and --serial picks one if there are several;
  - no notebook or other program has it open;
  - you may open it: NewAE's udev rules are installed, and you have logged in again since.
Without a scope, --board emulated runs the same firmware."""
_FLASH = (
    "Check the 20-pin cable, the board's power and clock jumper, that --chip names its chip, and "
    "on a CW308 that BOOT0 is wired to PDIC."
)
_RESUME = "Check its USB cable. The traces so far are saved, and --resume goes on."


@contextmanager
def _explained(what: str, advice: str) -> Iterator[None]:
    """The package raises libusb's errors, OSError, ValueError and even Warning."""
    try:
        yield
    except LabError:
        raise
    except Exception as error:
        said = str(error).strip().rstrip(".") or type(error).__name__
        raise LabError(f"{what}: {said}{'' if said.endswith('?') else '.'}\n{advice}") from error


class Rig(Closing):
    """It is also the serial link to the firmware, whose replies may take `seconds`."""

    def __init__(self, model: Scope, chip: Chip, serial: str | None) -> None:
        self.model = model
        self.seconds = 1.0
        self._window = Window(0, 0)
        self._received = b""
        self._scope: Any = None
        self._cw = package.load()
        try:
            with _explained(f"cannot open a {model.title}", _CONNECT):
                self._scope = self._cw.scope(name=model.product, sn=serial)
                self._set_up(chip)
                self._target = self._cw.target(self._scope, self._cw.targets.SimpleSerial2)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        with suppress(Exception):  # It may be unplugged, or never have been opened.
            self._scope.dis()

    def flash(self, firmware: Firmware) -> None:
        chip = firmware.chip
        what = f"cannot flash the {chip.description}"
        chatter = redirect_stdout(sys.stderr)  # Standard output is for the report.
        with tempfile.TemporaryDirectory() as folder, chatter, _explained(what, _FLASH):
            path = str(Path(folder, "firmware.hex"))
            Path(path).write_text(intelhex.encode(firmware.image, chip.flash.start))
            self._cw.program_target(
                self._scope, getattr(self._cw.programmers, chip.programmer), path
            )
            self._target.baud = BAUD  # The programmer has changed it.

    def reset(self) -> None:
        """Restart the target, and forget all that it has said."""
        with self._connected():
            for level in ("low", "high_z"):
                self._scope.io.nrst = level
                time.sleep(_RESET_SECONDS)
            self._target.reset_comms()
            self._target.flush()
        self._received = b""

    def send(self, command: str, data: bytes) -> None:
        with self._connected():
            self._target.send_cmd(command, 0, bytearray(data))

    def receive(self) -> bytes:
        """Frames are read here: the package's readers wait too briefly, or ignore a bad CRC."""
        deadline = time.monotonic() + self.seconds
        while b"\0" not in self._received.lstrip(b"\0"):
            waiting = self._await_reply(deadline)
            if not waiting and not self._received:
                raise GlitchError("timeouts", f"the board gave no reply in {self.seconds:.1f} s")
            if not waiting or len(self._received) > _MAX_REPLY_BYTES:
                raise GlitchError("cut_replies", "a reply was cut short or garbled")
            with self._connected():
                self._received += self._target.read(waiting).encode("latin-1")
        frame, _, self._received = self._received.lstrip(b"\0").partition(b"\0")
        return frame

    def set_gain(self, decibels: float) -> None:
        with self._connected():
            try:
                self._scope.gain.db = decibels
            except ValueError as error:
                raise InputError(f"--gain: {error}") from None

    def draw_clock_phase(self) -> None:
        """Restart the Nano's clocks, which interrupts the target's."""
        with self._connected():
            self._scope.reset_clock_phase()

    def set_window(self, window: Window) -> None:
        self._window = window
        with self._connected():
            adc = self._scope.adc
            if not self.model.has_fpga:
                adc.clk_freq = self._scope.io.clkout / window.step
            else:
                if window.fit is Fit.STREAM:
                    self._sample_once_a_cycle(self._scope.clock)
                    adc.stream_mode = True
                adc.decimate = window.step if window.fit is Fit.DECIMATE else 1
                adc.timeout = self.seconds
            adc.samples = window.piece_samples

    @contextmanager
    def armed(self, piece: int) -> Iterator[None]:
        """Capture one piece of the window, around the sending of a command."""
        window = self._window
        with self._connected():
            if self.model.has_fpga:
                offset = window.offset + piece * window.piece_samples
                self._scope.adc.offset = (
                    offset // window.step if window.fit is Fit.STREAM else offset
                )
            if self.model.is_husky:
                self._scope.adc.clear_clip_errors()
            self._scope.arm()
        yield
        # capture() allows for neither decimation nor, on the Nano, a late trigger.
        replied = window.fit is Fit.STREAM or self._await_reply(time.monotonic() + self.seconds)
        with self._connected():
            failed = self._scope.capture()
        if not replied:
            raise GlitchError("timeouts", f"the board gave no reply in {self.seconds:.1f} s")
        if failed:
            raise GlitchError("missed_triggers", "the scope saw no trigger")

    def last_trace(self, warnings: Counter[str]) -> NDArray[np.int16]:
        wanted = self._window.piece_samples
        with self._connected():
            trace = np.array(self._scope.get_last_trace(as_int=True), np.int16)[:wanted]
            errors = (self.model.is_husky and self._scope.adc.errors) or ""
        said = {error.strip() for error in errors.split(",")} - {""}
        if grave := sorted(said - {"ADC clipped", "gain too low error"}):
            raise GlitchError("scope_errors", f"the scope reported {', '.join(grave)}")
        if len(trace) < wanted:
            raise GlitchError(
                "scope_errors", f"the scope gave {len(trace):,} of {wanted:,} samples"
            )
        if "ADC clipped" in said or trace.min() == 0 or trace.max() == 2**self.model.bits - 1:
            warnings[CLIPPED] = 1
        elif said:
            warnings[FAINT] = 1
        return trace

    def trigger_length(self) -> int:
        """In samples at the ADC's present rate. The Nano cannot tell."""
        with self._connected():
            return int(self._scope.adc.trig_count)

    def _set_up(self, chip: Chip) -> None:
        if not self.model.has_fpga:
            self._scope.default_setup()
            return
        self._scope.default_setup(verbose=False)
        if self.model.can_stream:
            self._scope.adc.stream_mode = False
        if chip.hertz != self._scope.DEFAULT_CLOCKGEN_FREQ:
            self._scope.clock.clkgen_freq = chip.hertz
        self._await_lock(self._scope.clock)

    def _sample_once_a_cycle(self, clock: Any) -> None:
        """Four samples a cycle are more than USB can stream."""
        if self.model.is_husky:
            clock.adc_mul = 1
            if clock.adc_mul != 1:  # The package only logs a failure.
                raise LabError(f"the {self.model.title}'s ADC clock cannot be slowed to stream")
        else:
            clock.adc_src = "clkgen_x1"
        self._await_lock(clock)

    def _await_lock(self, clock: Any) -> None:
        for _ in range(10):
            if clock.adc_locked:
                return
            clock.reset_adc()
            time.sleep(_RESET_SECONDS)
        raise LabError(f"the {self.model.title}'s ADC clock does not lock: plug it in again")

    def _await_reply(self, deadline: float) -> int:
        """How many bytes are waiting; none if the time ran out."""
        with self._connected():
            while not (waiting := self._target.in_waiting()) and time.monotonic() < deadline:
                time.sleep(_POLL_SECONDS)
        return int(waiting)

    def _connected(self) -> AbstractContextManager[None]:
        return _explained(f"lost the {self.model.title}", _RESUME)
