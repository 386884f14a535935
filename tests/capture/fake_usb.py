"""A ChipWhisperer and its board at the level of libusb, so that all the package's classes are real.

The board is the emulator. Time is virtual: it passes with each USB transfer and each sleep.
"""

import datetime
import re
import struct
import sys
import threading
import time
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import chipwhisperer
import numpy as np
import usb1

from edlab.traces.emulator.machine import Machine, Stop
from edlab.traces.hardware.scopes import SCOPES

# The product id, the product's name, its folder in the package, and its FPGA's type.
PRODUCTS = {
    "nano": (0xACE0, "ChipWhisperer Nano", "cwnano", None),
    "lite": (0xACE2, "ChipWhisperer Lite", "cwlite", 8),
    "pro": (0xACE3, "ChipWhisperer CW1200", "cw1200", 9),
    "husky": (0xACE5, "ChipWhisperer Husky", "cwhusky", 10),
    "husky-plus": (0xACE6, "ChipWhisperer Husky Plus", "cwhuskyplus", 11),
}
SERIAL_BUFFER = 200
ACK = b"\x79"


class Board:
    """A chip with ST's serial bootloader. `glitches` maps a signature's number to its mishap."""

    def __init__(self, firmware):
        self.firmware, self.flash, self.flashed = firmware, bytearray(), 0
        self.has_clock, self.glitches, self.signatures = True, {}, 0
        self.machine = self.bootloader = None
        self.said = bytearray()

    def reset(self, boot0=False):
        self.machine, self.bootloader = None, self._bootloader() if boot0 else None
        if boot0:
            next(self.bootloader)
        elif self.flash:
            firmware = replace(self.firmware, image=bytes(self.flash))
            self.machine = Machine(firmware, has_clock=self.has_clock)
            self.machine.run()

    def hear(self, data, baud, parity):
        """The leakage of the triggered phase, if these bytes set one off."""
        if self.bootloader and parity == 2:
            for byte in data:
                self.bootloader.send(byte)
        if not self.machine or (baud, parity) != (230400, 0):
            return None
        self.machine.write(bytes(data))
        leakage = glitch = None
        if self.machine.run(stop_at_edge=True) is Stop.EDGE:
            leakage = self.machine.record(1 << 23).samples.copy()
            self.machine.run()
            glitch = self.glitches.get(self.signatures)
            self.signatures += 1
        self.said += self._spoil(bytearray(self.machine.read()), glitch)
        del self.said[SERIAL_BUFFER:]
        return None if leakage is None else (leakage, glitch)

    def _spoil(self, reply, glitch):
        if glitch == "bad crc":  # Change a byte of data, and so no code of the framing.
            codes, position = set(), 0
            while reply[position]:
                codes.add(position)
                position += reply[position]
            position = min(set(range(5, 60)) - codes)
            reply[position] = reply[position] % 255 + 1
        if glitch == "hang":
            self.machine = None
        return {"cut reply": reply[:30], "hang": b""}.get(glitch, reply)

    def _bootloader(self):
        def take(count):
            data = bytearray()
            while len(data) < count:
                data.append((yield))
            return data

        def address():
            data = yield from take(5)
            self.said += ACK
            return int.from_bytes(data[:4]) - self.firmware.chip.flash.start

        while (yield) != 0x7F:
            pass
        self.said += ACK
        while True:
            command, _ = yield from take(2)
            self.said += ACK
            if command == 0x00:
                self.said += b"\x01\x31\x44" + ACK
            elif command == 0x02:
                self.said += b"\x01\x04\x22" + ACK
            elif command == 0x44:
                yield from take(3)
                self.flash, self.flashed = bytearray(), self.flashed + 1
                self.said += ACK
            elif command == 0x31:
                start = yield from address()
                data = yield from take((yield) + 2)
                self.flash[start : start + len(data) - 1] = data[:-1]
                self.said += ACK
            elif command == 0x11:
                start = yield from address()
                length, _ = yield from take(2)
                self.said += ACK + self.flash[start : start + length + 1]


class Usb:
    """The context, the device and its handle in one. `signals` has all that reached the ADC."""

    def __init__(self, name, firmware):
        self.product_id, self.product, folder, self.fpga_type = PRODUCTS[name]
        self.folder = Path(chipwhisperer.__file__).parent / "hardware/firmware" / folder
        self.model, self.board = SCOPES[name], Board(firmware)
        self.plugged, self.loudness, self.seconds, self.signals = True, 1, 0.0, []
        self.baud = self.parity = None
        self.armed, self.adc, self.boot0, self.in_reset = False, None, False, False
        self.address, self.sent = 0, {}

    def getDeviceIterator(self, skip_on_error):
        return [self] if self.plugged else []

    def open(self):
        return self

    def close(self):
        pass

    def getVendorID(self):
        return 0x2B3E

    def getProductID(self):
        return self.product_id

    def getProduct(self):
        return self.product

    def getSerialNumber(self):
        return "4242"

    def _transfer(self):
        self.seconds += 0.001
        if not self.plugged:
            raise usb1.USBErrorNoDevice

    def controlWrite(self, kind, request, value, index, data, timeout):
        self._transfer()
        data = bytes(data)
        if request in (0x10, 0x11, 0x12, 0x13):
            self.address = struct.unpack_from("<I", data, 4)[0]
            if request == 0x13:
                self.write_memory(self.address, data[8:])
        elif request == 0x1A:
            if triggered := self.board.hear(data, self.baud, self.parity):
                self._triggered(*triggered)
        elif (request, value) == (0x1B, 0x10):
            self.baud, _, self.parity = struct.unpack_from("<IBB", data)
        else:
            self.sent[request] = data
            self.command(request, value, data)

    def controlRead(self, kind, request, value, index, length, timeout):
        self._transfer()
        said = self.board.said
        if request == 0x12:
            return self.read_memory(self.address, length)
        if request == 0x17:
            return bytearray(
                map(int, re.findall(r"\d+", (self.folder / "version.txt").read_text()))
            )
        if request == 0x1A:
            data, said[:length] = said[:length], b""
            return data
        if request == 0x1B:
            return bytearray([len(said) if value == 0x14 else 0, 0, 0, 0])
        return bytearray(self.query(request)).ljust(length, b"\0")[:length]

    def bulkRead(self, endpoint, length, timeout):
        self._transfer()
        return self.read_memory(self.address, length)

    def bulkWrite(self, endpoint, data, timeout):
        self.write_memory(self.address, bytes(data))

    def set_reset(self, is_low):
        if self.in_reset and not is_low:
            self.board.reset(self.boot0)
        self.in_reset = is_low

    def _triggered(self, leakage, glitch):
        self.plugged = glitch != "disconnect"
        top = 2**self.model.bits - 1
        swing = self.amplification() * (50 if glitch == "clip" else 1) * self.loudness
        signal = np.clip(top // 2 + swing * np.minimum(leakage, 40), 0, top).astype(np.int64)
        signal = np.repeat(signal, self.per_cycle())
        self.signals.append(signal)
        if self.armed and glitch != "missed trigger":
            offset, step, samples = self.window()
            assert samples <= self.model.memory or self.streams()
            taken = signal[offset::step][:samples]
            self.adc = np.pad(taken, (0, samples - len(taken)), constant_values=top // 2)
            self.captured(len(signal), glitch)

    def streams(self):
        return False


class NanoUsb(Usb):
    """Each phase of its clock amplifies by another factor. The first is the present one."""

    phases = (1,)

    def command(self, request, value, data):
        if (request, value) == (0x22, 0xF0):
            self.phases = (*self.phases[1:], self.phases[0])
        elif request == 0x29:
            self.armed, self.adc = True, None
        elif request == 0x25 and data[0] == 0x10 and value != 1:
            self.boot0 = value == 4
        elif request == 0x25 and data[0] == 0x40 and value != 1:
            self.set_reset(value == 3)

    def query(self, request):
        return [self.adc is not None] if request == 0x29 else self.sent.get(request, b"")

    def read_memory(self, address, length):
        return bytearray(self.adc[:length].astype(np.uint8))

    def amplification(self):
        return self.phases[0]

    def per_cycle(self):
        return 1

    def window(self):
        step = self.sent[0x28][0] // self.sent[0x27][0]
        return 0, step, struct.unpack("<I", self.sent[0x2A])[0]

    def captured(self, length, glitch):
        self.armed = False


class FpgaUsb(Usb):
    """The Lite, the Pro and the Husky: a file of registers, of which a few are alive."""

    def __init__(self, name, firmware):
        super().__init__(name, firmware)
        defines = re.findall(
            r"`define\s+(\w+)\s+(\d+)\b", (self.folder / "registers.v").read_text()
        )
        self.names = {int(number): name for name, number in reversed(defines)}
        self.registers, self.pll = defaultdict(bytes), defaultdict(int)
        self.errors, self.transfers, self.ready = 0, [], threading.Event()
        self._set("VERSION_ADDR", self.fpga_type << 11)
        self._set("SYSTEMCLK_ADDR", 96_000_000)
        self._set("ADCFREQ_ADDR", int(4 * 7.37e6 * 2**23 / 96e6))
        self._set("SAMPLES_ADDR", self.model.memory + 45)
        self._set("MAX_SAMPLES_ADDR", self.model.memory)
        self._set("SAD_REF_SAMPLES", 192)

    def _set(self, name, value):
        self.registers[name] = value.to_bytes(4, "little")

    def _get(self, name):
        return int.from_bytes(self.registers[name], "little")

    def command(self, request, value, data):
        if request == 0x29 and data[0] == 1:
            self.pll[data[1]] = data[3] | data[4] << 8

    def query(self, request):
        if request == 0x29:  # The Husky's PLL, which is always locked.
            register = self.sent[0x29][1]
            return struct.pack("<BH", 2, self.pll[register] | (register == 7) << 11)
        return [request == 0x15]  # The FPGA is programmed.

    def write_memory(self, address, data):
        name = self.names.get(address, address)
        if name == "SETTINGS_ADDR":
            if data[0] & ~self._get(name) & 8:
                self.armed, self.adc = True, None
                self.ready.clear()
            if data[0] & 0x40 and self.armed:  # A forced trigger.
                self.adc = np.zeros(self.window()[2], np.int64)
                self.captured(0, None)
        elif name == "FIFO_STAT":
            self.errors = 0
        elif str(name).endswith("DRP_ADDR"):  # A window on the registers of a clock generator.
            window, inner = name.replace("ADDR", "DATA"), (name, data[0] & 0x7F)
            target, source = (inner, window) if data[0] & 0x80 else (window, inner)
            self.registers[target] = self.registers[source]
        elif name == "CW_IOROUTE_ADDR":
            self.boot0 = data[6] >> 4 & 3 == 3
            self.set_reset(data[6] & 3 == 1)
        self.registers[name] = data

    def read_memory(self, address, length):
        name = self.names.get(address, address)
        value = bytearray(self.registers[name]).ljust(length, b"\0")[:length]
        if name == "STATUS_ADDR":
            value[0] = self.armed | (self.adc is not None) << 1
        elif name == "ADVCLOCK_ADDR":
            value[0] |= 0xE0
            value[3] |= 2
        elif name == "FIFO_STAT":
            value[0] = self.errors
        elif name == "RECONFIG_REG":
            value[0] = 0
        elif name == "ADCREAD_ADDR":
            value = bytearray(self._packed()).ljust(length, b"\0")[:length]
        return value

    def _packed(self):
        if self.model.is_husky:
            first, second = np.pad(self.adc, (0, len(self.adc) % 2)).reshape(-1, 2).T
            triples = [first >> 4, first << 4 | second >> 8, second]
            return np.stack(triples, 1).astype(np.uint8).tobytes()
        triples = np.pad(self.adc, (0, -len(self.adc) % 3)).reshape(-1, 3)
        return b"\xac" + (triples @ [1, 1 << 10, 1 << 20]).astype(">u4").tobytes()

    def amplification(self):
        return 1 + self._get("GAIN_ADDR") // 4

    def per_cycle(self):
        if self.model.is_husky:  # The ratio of two of the PLL's output dividers.
            return (self.pll[0x25] & 0x3FFF) // (self.pll[0x31] & 0x3FFF)
        return 1 if self._get("ADVCLOCK_ADDR") & 2 else 4

    def streams(self):
        return self._get("SETTINGS_ADDR") & 0x10

    def window(self):
        return self._get("OFFSET_ADDR"), self._get("DECIMATE_ADDR") + 1, self._get("SAMPLES_ADDR")

    def captured(self, length, glitch):
        self.armed = False
        self.errors = {"overflow": 0x08, "clip": 0x20}.get(glitch, 0)
        self._set("TRIGGER_DUR_ADDR", length)
        self.ready.set()

    def bulkRead(self, endpoint, length, timeout):
        if not self.streams():
            return super().bulkRead(endpoint, length, timeout)
        if threading.current_thread() is threading.main_thread():
            raise usb1.USBErrorTimeout
        self.ready.wait()
        data = self._packed()[1:]
        blocks = b"".join(b"\xac" + data[i : i + 4095] for i in range(0, len(data), 4095))
        for _ in range(len(blocks), length, 4096):
            blocks = blocks.ljust(-(-len(blocks) // 4096) * 4096, b"\0") + b"\xac"
        return blocks.ljust(length, b"\0")[:length]

    def getTransfer(self):
        self.transfers.append(Transfer())
        return self.transfers[-1]

    def handleEvents(self):
        self.ready.wait()
        data, transfers, self.transfers = self._packed(), self.transfers, []
        for transfer in transfers:
            transfer.data, data = data[: transfer.size], data[transfer.size :]
            transfer.callback(transfer)


class Transfer:
    data = None

    def setBulk(self, endpoint, size, callback):
        self.size, self.callback = size, callback

    def submit(self):
        pass

    def isSubmitted(self):
        return self.data is None

    def getStatus(self):
        return usb1.TRANSFER_COMPLETED

    def getActualLength(self):
        return len(self.data)

    def getBuffer(self):
        return self.data


def plug_in(monkeypatch, name, firmware):
    usb = (NanoUsb if name == "nano" else FpgaUsb)(name, firmware)

    def sleep(seconds):
        usb.seconds += seconds
        for thread in threading.enumerate():
            if type(thread).__name__.startswith("StreamMode") and usb.ready.is_set():
                thread.join()

    def now():
        return datetime.datetime.min + datetime.timedelta(seconds=usb.seconds)

    clock = SimpleNamespace(**vars(time) | {"sleep": sleep, "monotonic": lambda: usb.seconds})
    calendar = SimpleNamespace(datetime=SimpleNamespace(now=now))
    timed = ("chipwhisperer.", "edlab.traces.hardware", "edlab.traces.capture.measured")
    for module in [module for key, module in sys.modules.items() if key.startswith(timed)]:
        for real, virtual in ((time, clock), (datetime, calendar)):
            if getattr(module, real.__name__, None) is real:
                monkeypatch.setattr(module, real.__name__, virtual)
    monkeypatch.setattr(usb1, "USBContext", lambda: usb)
    return usb
