"""The firmware itself: on each emulated chip, under QEMU, and as a target of the other suites."""

import shutil
import time
from dataclasses import replace
from types import SimpleNamespace

import pytest
from chipwhisperer.capture.targets import SimpleSerial2
from firmware_kit import PLANTED, firmware, rfc8032_vectors
from hypothesis import given
from hypothesis import strategies as st

from edlab.core.errors import BuildError, InputError
from edlab.core.process import Child
from edlab.target import catalog
from edlab.traces.emulator.machine import Machine
from edlab.traces.firmware import image
from edlab.traces.firmware.chips import chips
from edlab.traces.firmware.device import Device
from edlab.traces.firmware.simpleserial import GlitchError, decode_reply, encode_request
from edlab.traces.firmware.target import firmware_of


def booted(built):
    machine = Machine(built)
    machine.boot()
    return machine


@pytest.fixture(scope="module")
def machine():
    return booted(firmware())


@pytest.mark.parametrize("chip", chips())
def test_each_image_sets_its_board_up_and_passes_the_vectors_that_fit(chip):
    built = firmware(chip=chip)
    device = Device(booted(built))
    identity = device.identify()
    assert (identity.checksum, identity.has_clock) == (built.checksum, True)
    vectors = [v for v in rfc8032_vectors() if len(v[2]) + 98 <= identity.input_bytes]
    assert len(vectors) == (4 if chip == "stm32f030" else 5)
    for seed, public_key, message, signature in vectors:
        assert (device.load(seed), device.sign(message)) == (public_key, signature)
        assert device.verify(public_key, signature, message)
        assert not device.verify(public_key, signature, message + b"!")


def test_the_nano_s_image_takes_the_small_profile_and_fits_the_smaller_part():
    built = firmware(chip="stm32f030")
    assert built.name == "edlab:small" and len(built.image) <= built.chip.assured_flash


@pytest.mark.parametrize("chip", chips())
def test_without_the_scope_s_clock_the_firmware_still_starts_and_says_so(chip):
    machine = Machine(firmware(chip=chip), has_clock=False)
    with pytest.raises(BuildError, match="did not set up the external clock"):
        machine.boot()
    assert not Device(machine).identify().has_clock


@pytest.mark.parametrize(
    ("wiring", "fault"),
    [({"trigger_pin": 7}, "crashed"), ({"uart_function": 1}, "the UART's pins")],
)
def test_the_register_model_notices_firmware_for_another_wiring(wiring, fault):
    chip = firmware().chip
    rewired = chip.model_copy(update={"model": chip.model.model_copy(update=wiring)})
    with pytest.raises(BuildError, match=fault):
        booted(replace(firmware(), chip=rewired))


@given(st.binary(max_size=249))
def test_requests_are_framed_as_the_chipwhisperer_package_frames_them(data):
    theirs, sent = SimpleSerial2(), []
    theirs.write = lambda frame: sent.append(bytes(frame))
    theirs.send_cmd("s", 0, data)
    assert sent == [encode_request("s", data)]


@pytest.mark.parametrize(
    ("frame", "error"),
    [
        (encode_request("?", b""), 1),
        (encode_request("t", b"\x09"), 1),
        (encode_request("t", b"\x01")[:-2] + b"\x55\0", 2),
        (encode_request("l", b"short"), 4),
        (encode_request("v", b"\x20\x40"), 4),
        (b"\x01" * 300 + b"\0", 4),
        (b"\x09abcde\0", 5),
        (encode_request("s", b"no key yet"), 0x10),
    ],
)
def test_a_bad_request_gets_its_error(frame, error):
    machine = booted(firmware())
    machine.write(frame)
    assert decode_reply(machine.receive()) == ("e", bytes([error]))


@given(st.binary(max_size=600))
def test_the_firmware_works_after_any_noise_on_the_line(machine, noise):
    machine.write(noise + b"\0")
    machine.run()
    machine.read()
    seed, public_key, *_ = rfc8032_vectors()[0]
    assert Device(machine).load(seed) == public_key


def test_more_than_the_buffer_holds_is_refused_and_forgotten(machine):
    device = Device(machine)
    seed, _, message, signature = rfc8032_vectors()[1]
    device.load(seed)
    with pytest.raises(GlitchError, match="error 4"):
        device.sign(bytes(2049))
    assert device.sign(message) == signature


class QemuUsart:
    """What SimpleSerial2 needs of a scope's serial port."""

    _usb = SimpleNamespace(check_feature=lambda _: True)

    def __init__(self, child):
        self.child = child

    def init(self, **_):
        pass

    def write(self, data):
        self.child.send(bytes(data), 60)

    def inWaiting(self):
        return len(self.child.output) if self.child.has_output() else 0

    def read(self, length, timeout):
        deadline = time.monotonic() + 60  # Not `timeout`: the machine may be busy.
        while self.inWaiting() < length and time.monotonic() < deadline:
            time.sleep(0.002)
        data, self.child.output[:length] = self.child.output[:length], b""
        return data


@pytest.mark.skipif(not shutil.which("qemu-system-arm"), reason="QEMU is not installed")
def test_the_rfc_vectors_pass_through_the_real_simpleserial_class_into_qemu():
    command = ["qemu-system-arm", "-M", "netduinoplus2", "-display", "none", "-monitor", "none"]
    with Child([*command, "-serial", "stdio", "-kernel", firmware().elf]) as child:
        usart, target = QemuUsart(child), SimpleSerial2()
        target.con(SimpleNamespace(_get_usart=lambda: usart))
        deadline = time.monotonic() + 120
        while not usart.inWaiting():  # QEMU drops what comes before the UART is on.
            assert time.monotonic() < deadline, child.stderr
            target.send_cmd("?", 0, [])
            time.sleep(0.05)
        target.send_cmd("g", 0, [])
        while target.read_cmd("e", 1)[3] != 0x10:
            pass

        def call(command, data, length=0):
            while len(data) > 249:
                call("a", data[:249])
                data = data[249:]
            target.simpleserial_write(command, bytearray(data))
            if not length:
                assert bytes(target.simpleserial_wait_ack()) == b"\0"
                return None
            reply = target.simpleserial_read_witherrors("r", length)
            assert reply["valid"] and bytes(reply["rv"]) == b"\0"
            return bytes(reply["payload"])

        for seed, public_key, message, signature in rfc8032_vectors():
            call("l", seed)
            assert (call("g", b"", 32), call("s", message, 64)) == (public_key, signature)
            fields = b"\x20\x40" + public_key + signature + message
            assert (call("v", fields, 1), call("v", fields + b"!", 1)) == (b"\1", b"\0")


@pytest.mark.parametrize(
    ("target", "reason"),
    [("libsodium", "already built"), ("script.toml", "speaks the line protocol")],
)
def test_what_cannot_be_firmware_is_refused_with_the_reason(tmp_path, monkeypatch, target, reason):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "script.toml").write_text('command = ["true"]')
    with pytest.raises(image.NotPortableError, match=reason):
        firmware_of(catalog.resolve(target))


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("#include <sys/socket.h>", "does not build for"),
        ("char big[9000]; int edlab_target_load(void) { return big[0]++; }", "does not fit in"),
    ],
)
def test_sources_that_do_not_suit_the_chip_are_refused_with_the_reason(tmp_path, source, reason):
    (tmp_path / "glue.c").write_text(
        f"{source}\nvoid edlab_target_sign(void) {{}}\nvoid edlab_target_verify(void) {{}}\n"
    )
    with pytest.raises(image.NotPortableError, match=f"{reason} the STM32F030"):
        firmware_of(catalog.resolve(str(tmp_path / "glue.c")), "stm32f030")


@pytest.mark.parametrize("length", [0, 30, 3000])
def test_a_damaged_elf_file_is_refused(tmp_path, length):
    (tmp_path / "cut.elf").write_bytes(firmware().elf.read_bytes()[:length])
    with pytest.raises(InputError, match=r"cut\.elf"):
        image.read(tmp_path / "cut.elf")


def test_firmware_is_a_target_for_the_vectors(edlab, tmp_path):
    shutil.copy(firmware().elf, tmp_path / "saved image.elf")
    run = edlab("vectors", "saved image.elf", report=True)
    assert run.code == 0 and "emulated" in run.report["targets"][0]["version"]
    assert run.check("vectors.chalkias")["data"]["row"] == "XXVVVVXXXXXX"


@pytest.mark.slow
def test_firmware_is_classified_as_its_library_is(edlab):
    run = edlab("classify", "firmware@sam4s:edlab:zip215", report=True)
    assert run.check("classify.rule")["data"]["name"] == "zip215"


def test_firmware_that_crashes_is_a_crash_of_the_target(edlab):
    run = edlab("vectors", f"firmware:{PLANTED}:deep")
    assert run.code == 1 and "stack overflowed" in run.said
