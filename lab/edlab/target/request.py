"""A request of the line protocol, and what its fields mean."""

from collections.abc import Iterable
from dataclasses import dataclass

from edlab.core import curve
from edlab.target.protocol import Signed

_SIGNED = ("public_key", "signature", "message")
_FIELDS = {
    "verify": _SIGNED,
    "batch": _SIGNED,
    "verify-ctx": ("public_key", "signature", "context", "message"),
    "verify-ph": ("public_key", "signature", "context", "message"),
    "verify-long": ("public_key", "signature", "zeros", "message"),
    "sign": ("seed", "message"),
    "sign-ctx": ("seed", "context", "message"),
    "sign-ph": ("seed", "context", "message"),
    "sign-long": ("seed", "zeros", "message"),
    "sign-own": ("message",),
    "sign-with-key": ("seed", "public_key", "message"),
}
_LENGTHS = {"public_key": (32,), "signature": (64,), "seed": (32,), "context": range(256)}


@dataclass(frozen=True)
class Request:
    """`optional` is the reason why a sound target may decline it, if there is one.

    `manner` tells the lab's own server for native targets how to make the call: see server.c.
    """

    operation: str = "verify"
    fields: tuple[bytes, ...] = ()
    optional: str = ""
    manner: str = ""

    @property
    def words(self) -> str:
        return f"{self.manner} {self.operation}".lstrip()

    @property
    def names(self) -> tuple[str, ...]:
        """Those of the fields, which a batch repeats."""
        return _FIELDS.get(self.operation, ("field",))

    def items(self) -> list[dict[str, bytes]]:
        names, fields = self.names, self.fields
        starts = range(0, len(fields), len(names))
        return [dict(zip(names, fields[start:], strict=False)) for start in starts]

    def inputs(self) -> list[dict[str, str]]:
        return [{name: field.hex() for name, field in item.items()} for item in self.items()]

    @property
    def is_well_formed(self) -> bool:
        fields = (pair for item in self.items() for pair in item.items() if pair[0] in _LENGTHS)
        return all(len(field) in _LENGTHS[name] for name, field in fields)

    @property
    def length(self) -> int:
        """That of the last message."""
        zeros = curve.to_int(self.fields[-2]) if "zeros" in self.names else 0
        return zeros + len(self.fields[-1]) if self.fields else 0


def batch_of(members: Iterable[Signed]) -> Request:
    fields = (field for one in members for field in (one.public_key, one.signature, one.message))
    return Request("batch", tuple(fields))
