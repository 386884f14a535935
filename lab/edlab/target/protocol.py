"""The words of the line protocol: requests as bytes, and replies as values."""

import re
from dataclasses import dataclass
from enum import StrEnum

VERSION = 1
MAX_REPLY_BYTES = 1 << 20
TIME_SIGN = "time-sign"
SIGN_OWN = "sign-own"
# Why the lab answers `unsupported` in a target's place.
NOT_ITS_ROLE = "outside the role that the target declares"
TOO_LONG = "longer than the target file's `max_message`"

# The lengths of the fields that follow `ok`, for the operations that have any.
_REPLY_FIELDS = {
    "sign": (32, 64),
    "sign-ctx": (32, 64),
    "sign-ph": (32, 64),
    "sign-long": (32, 64),
    "sign-with-key": (64,),
    SIGN_OWN: (32, 64),
    TIME_SIGN: (8, 64),  # For each signature.
}
# These operations, and this manner of any, are answered with text.
_TEXT = ("version", "trespasses", "raced:")
_QUOTED = 200


class Outcome(StrEnum):
    OK = "ok"
    REJECT = "reject"
    UNSUPPORTED = "unsupported"
    ERROR = "error"
    CRASH = "crash"
    HANG = "hang"
    NONSENSE = "nonsense"


@dataclass(frozen=True)
class Signed:
    """What a verifier is asked about. The lengths may be wrong on purpose."""

    public_key: bytes
    signature: bytes
    message: bytes

    def to_hex(self) -> dict[str, str]:
        return {
            "public_key": self.public_key.hex(),
            "message": self.message.hex(),
            "signature": self.signature.hex(),
        }


@dataclass(frozen=True)
class Reply:
    """`detail` is an exception's text, or what the lab saw of a breakdown."""

    outcome: Outcome
    fields: tuple[bytes, ...] = ()
    detail: str = ""

    @property
    def accepted(self) -> bool:
        return self.outcome is Outcome.OK

    @property
    def refused(self) -> bool:
        return self.outcome in (Outcome.REJECT, Outcome.ERROR)

    @property
    def broke_down(self) -> bool:
        """The target crashed, hung or talked nonsense, so it gave no verdict."""
        return self.outcome in (Outcome.CRASH, Outcome.HANG, Outcome.NONSENSE)


def quote(said: bytes | bytearray) -> str:
    """A target's words, short and safe to show."""
    return repr(said[:_QUOTED].decode(errors="replace")) + "…" * (len(said) > _QUOTED)


def encode_request(operation: str, fields: tuple[bytes, ...]) -> bytes:
    return " ".join([operation, *(field.hex() or "-" for field in fields)]).encode() + b"\n"


def decode_reply(operation: str, line: bytes) -> Reply:
    """A manner, which only the lab's own server knows, may come before the operation's name."""
    lengths = _REPLY_FIELDS.get(operation.rpartition(" ")[2], ())
    said = line.decode(errors="replace").split()
    wanted = lengths * max(1, len(said) // 2) if operation == TIME_SIGN else lengths
    match said:
        case ["reject" | "unsupported" as word]:
            return Reply(Outcome(word))
        case ["error", *words]:
            return Reply(Outcome.ERROR, detail=" ".join(words)[:_QUOTED])
        case ["ok", *words] if operation.startswith(_TEXT):
            return Reply(Outcome.OK, detail=" ".join(words)[:_QUOTED])
        case ["ok", *words] if len(words) == len(wanted) and all(map(_is_hex, words, wanted)):
            return Reply(Outcome.OK, tuple(map(bytes.fromhex, words)))
    expected = " and ".join(f"{length} bytes" for length in lengths)
    form = f"`ok` with {expected} in hex" if lengths else "`ok` or `reject`"
    return Reply(Outcome.NONSENSE, detail=f"answered {quote(line)} to `{operation}`, not {form}")


def _is_hex(word: str, length: int) -> bool:
    return len(word) == 2 * length and re.fullmatch("[0-9a-fA-F]*", word) is not None
