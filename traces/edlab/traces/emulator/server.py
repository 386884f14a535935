"""Serve an emulated board over the line protocol: `python -m edlab.traces.emulator.server ELF`.

After shipped firmware comes a second file, the server that was linked for it.
"""

import os
import sys
from pathlib import Path

from edlab.core.errors import LabError
from edlab.target import protocol
from edlab.target.seam import SeamStatus
from edlab.traces.emulator.machine import Machine
from edlab.traces.firmware import image, shipped
from edlab.traces.firmware.device import Device, RefusedError
from edlab.traces.firmware.simpleserial import GlitchError

_LONGEST_FIELD = 255


class Server:
    def __init__(self, firmware: image.Firmware) -> None:
        machine = self._machine = Machine(firmware)
        machine.boot()
        self._chip = firmware.chip
        self._device = Device(machine)
        self._identity = self._device.identify()
        if self._identity.has_reseed:
            self._device.reseed(os.urandom(32))

    def answer(self, line: str) -> str:
        operation, *words = line.split() or [""]
        try:
            return self._serve(operation, [bytes.fromhex(word.strip("-")) for word in words])
        except ValueError:
            return "error malformed request"
        except RefusedError as error:
            if error.code == SeamStatus.UNSUPPORTED:
                return "unsupported"
            # Only `error` counts as a rejection, which a value that is no verdict must not.
            return f"error {error}" if error.is_status else str(error)

    def _signs(self) -> bool:
        """Glue declares that it only verifies by declining to load a key."""
        start = self._machine.save()
        try:
            self._device.load(bytes(range(32)))
        except (RefusedError, GlitchError) as error:
            return getattr(error, "code", None) != SeamStatus.UNSUPPORTED
        finally:
            self._machine.restore(start)
        return True

    def _serve(self, operation: str, fields: list[bytes]) -> str:
        """What does not fit the firmware's buffer is unsupported."""
        room = self._identity.input_bytes
        match operation, fields:
            case "hello", []:
                return f"ok {protocol.VERSION} verify{' sign' * self._signs()} version"
            case "version", []:
                return f"ok {self._identity.version} on an emulated {self._chip.description}"
            case "sign", [seed, message] if len(seed) == 32 and len(message) <= room:
                return f"ok {self._device.load(seed).hex()} {self._device.sign(message).hex()}"
            case "verify", [key, signature, message] if (
                max(len(key), len(signature)) <= _LONGEST_FIELD
                and sum(map(len, fields)) + 2 <= room
            ):
                return "ok" if self._device.verify(key, signature, message) else "reject"
        return "unsupported"


def main(path: Path, server: Path | None = None) -> None:
    """If the firmware crashes so does this process, and the lab reports a crash."""
    try:
        board = Server(shipped.read(path, server) if server else image.read(path))
        for line in sys.stdin:
            print(board.answer(line), flush=True)
    except LabError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
