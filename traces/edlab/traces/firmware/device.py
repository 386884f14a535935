"""The firmware's commands, over any serial link."""

import struct
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from enum import StrEnum
from typing import Protocol

from edlab.core.errors import LabError, MissingToolError
from edlab.target.seam import SeamStatus
from edlab.traces.firmware.simpleserial import MAX_DATA, GlitchError, decode_reply

ACCEPTED = b"\1"

_NO_STATUS = 0x11
_IDENTITY = struct.Struct("<BBHI64s")
_REFUSALS: dict[int, str] = {
    _NO_STATUS: "a value that is no edlab_status",
    **{status: f"EDLAB_{status.name}" for status in SeamStatus if status is not SeamStatus.OK},
}

Watch = AbstractContextManager[object]


class Phase(StrEnum):
    """What the trigger goes around, in the order of the firmware's numbers."""

    ALL = "all"
    NONCE = "nonce"
    SCALARMULT = "scalarmult"
    RESPONSE = "response"


class Link(Protocol):
    def send(self, command: str, data: bytes) -> None: ...

    def receive(self) -> bytes:
        """The next frame, without its final zero. Raises GlitchError if none comes."""


class RefusedError(LabError):
    """The glue did not return EDLAB_OK."""

    def __init__(self, code: int) -> None:
        super().__init__(code)
        self.code = code
        self.is_status = code != _NO_STATUS

    def __str__(self) -> str:
        return f"the glue returned {_REFUSALS[self.code]}"

    def raise_if_unsupported(self) -> None:
        if self.code == SeamStatus.UNSUPPORTED:
            raise MissingToolError(f"the target does not sign: {self}") from None


@dataclass(frozen=True)
class Identity:
    protocol: int
    has_clock: bool
    has_reseed: bool
    input_bytes: int
    checksum: int
    version: str


class Device:
    """Each command raises GlitchError or RefusedError unless the firmware completed it."""

    def __init__(self, link: Link) -> None:
        self._link = link

    def identify(self) -> Identity:
        reply = self._call("i", reply_length=_IDENTITY.size)
        protocol, features, input_bytes, checksum, version = _IDENTITY.unpack(reply)
        text = " ".join(version.rstrip(b"\0").decode(errors="replace").splitlines()[:1])
        return Identity(protocol, features & 1 > 0, features & 2 > 0, input_bytes, checksum, text)

    def load(self, seed: bytes) -> bytes:
        """Load a private key, and return its public key."""
        self._call("l", seed)
        return self._call("g", reply_length=32)

    def reseed(self, entropy: bytes) -> None:
        self._call("n", entropy)

    def choose(self, phase: Phase) -> None:
        self._call("t", bytes([list(Phase).index(phase)]))

    def sign(self, message: bytes, watch: Watch | None = None) -> bytes:
        """`watch` is entered before the last frame is sent, and left before the reply is read."""
        self.start_signing(message, watch)
        return self.signature()

    def start_signing(self, message: bytes, watch: Watch | None = None) -> None:
        self._request("s", message, watch)

    def signature(self) -> bytes:
        return self._reply(64)

    def verify(self, public_key: bytes, signature: bytes, message: bytes) -> bool:
        self.start_verifying(public_key, signature, message)
        return self.verdict() == ACCEPTED

    def start_verifying(self, public_key: bytes, signature: bytes, message: bytes) -> None:
        lengths = bytes([len(public_key), len(signature)])
        self._request("v", lengths + public_key + signature + message)

    def verdict(self) -> bytes:
        return self._reply(1)

    def _call(self, command: str, data: bytes = b"", reply_length: int = 0) -> bytes:
        self._request(command, data)
        return self._reply(reply_length)

    def _request(self, command: str, data: bytes, watch: Watch | None = None) -> None:
        while len(data) > MAX_DATA:
            self._call("a", data[:MAX_DATA])
            data = data[MAX_DATA:]
        with watch or nullcontext():
            self._link.send(command, data)

    def _reply(self, length: int) -> bytes:
        command, data = decode_reply(self._link.receive())
        result = b""
        if command == "r":
            result = data
            command, data = decode_reply(self._link.receive())
        if command == "e" and len(data) == 1 and data[0]:
            if data[0] in _REFUSALS:
                raise RefusedError(data[0])
            kind = "bad_crcs" if data[0] == 2 else "bad_requests"
            raise GlitchError(kind, f"the firmware answered with SimpleSerial error {data[0]}")
        if (command, data, len(result)) != ("e", b"\0", length):
            raise GlitchError("cut_replies", "a reply was not the one that was due")
        return result
