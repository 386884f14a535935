"""A PKCS#11 token, named by an RFC 7512 URI. The PIN comes from EDLAB_PKCS11_PIN.

The session is read-only, so every key that this makes is a session object, which the token drops
when the process ends. It uses no stored key but the one that the URI names.
"""

import os
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import unquote, unquote_to_bytes

try:
    import pkcs11
except ImportError:
    sys.exit("this target needs an extra: pip install 'edlab[pkcs11]'")
from pkcs11 import Attribute, KeyType, Mechanism, ObjectClass, exceptions

from edlab.core.curve import keys_of

CURVE = {Attribute.KEY_TYPE: KeyType.EC_EDWARDS, Attribute.EC_PARAMS: b"\x06\x03\x2b\x65\x70"}
TEMPORARY = {Attribute.TOKEN: False, Attribute.LABEL: "edlab temporary test key"}
KNOWN = {"token", "serial", "manufacturer", "model", "object", "id", "type", "module-path"}


def parse(uri: str) -> dict[str, str]:
    path, _, query = uri.partition("?")
    pairs = (part.partition("=") for part in (*path.split(";"), *query.split("&")) if part)
    fields = {name: value for name, _, value in pairs}
    if unknown := fields.keys() - KNOWN:
        sys.exit(f"the URI may have {', '.join(sorted(KNOWN))}, but not {min(unknown)}")
    if "module-path" not in fields:
        sys.exit("the URI must end in ?module-path=MODULE.so")
    return fields


def find_token(module: Any, uri: dict[str, str]) -> Any:
    def describe(token: Any) -> dict[str, str]:
        names = ("token", "serial", "manufacturer", "model")
        values = (token.label, token.serial.decode(), token.manufacturer_id, token.model)
        return dict(zip(names, values, strict=True))

    tokens = [token for token in module.get_tokens() if token.label]
    named = [t for t in tokens if all(unquote(uri.get(k, v)) == v for k, v in describe(t).items())]
    if len(named) != 1 or not uri.keys() & {"token", "serial"}:  # A wrong PIN could lock another.
        labels = ", ".join(token.label for token in tokens) or "none"
        sys.exit(f"the URI must name one token by `token` or `serial`; the module has {labels}")
    return named[0]


def point_of(public: Any) -> bytes:
    """Tokens differ in whether they wrap it in a DER string."""
    return bytes(public[Attribute.EC_POINT][-32:])


class Slot:
    """One temporary object at a time, which is kept for as long as its bytes stay the same."""

    def __init__(self, template: Callable[[bytes], dict[Attribute, Any]]) -> None:
        self.template = template
        self.held: dict[bytes, Any] = {}

    def get(self, value: bytes) -> Any:
        if value not in self.held:
            while self.held:
                self.held.popitem()[1].destroy()
            self.held[value] = session.create_object(self.template(value) | CURVE | TEMPORARY)
        return self.held[value]

    def works(self, value: bytes) -> bool:
        try:
            self.get(value)
        except exceptions.PKCS11Error:
            return False
        return True


def private_key(seed: bytes) -> dict[Attribute, Any]:
    return {Attribute.CLASS: ObjectClass.PRIVATE_KEY, Attribute.VALUE: seed, Attribute.SIGN: True}


def public_key(point: bytes) -> dict[Attribute, Any]:
    fields = {Attribute.CLASS: ObjectClass.PUBLIC_KEY, Attribute.VERIFY: True}
    return fields | {Attribute.EC_POINT: bytes([4, len(point)]) + point}


def own_pair() -> tuple[Any, Any]:
    """The pair that the URI names, or else a temporary one, for a token that imports no key."""
    if not uri.keys() & {"object", "id"}:
        parameters = session.create_domain_parameters(KeyType.EC_EDWARDS, CURVE, local=True)
        pair: tuple[Any, Any] = parameters.generate_keypair(
            mechanism=Mechanism.EC_EDWARDS_KEY_PAIR_GEN, store=False
        )
        return pair
    label = unquote(uri["object"]) if "object" in uri else None
    identity = unquote_to_bytes(uri["id"]) if "id" in uri else None
    public, private = (
        session.get_key(kind, KeyType.EC_EDWARDS, label, identity)
        for kind in (ObjectClass.PUBLIC_KEY, ObjectClass.PRIVATE_KEY)
    )
    return public, private


def version() -> str:
    return f"{token.manufacturer_id} {token.model} {'.'.join(map(str, module.library_version))}"


def _sign(seed: bytes, message: bytes) -> tuple[bytes, bytes]:
    """A token does not give out an imported key's public half, so that is the lab's."""
    return keys_of(seed).public_key, signers.get(seed).sign(message, mechanism=Mechanism.EDDSA)


def _time_sign(*fields: bytes) -> tuple[bytes, ...]:
    """The lab's own arithmetic is not constant time, so it stays off the clock."""
    timed: list[bytes] = []
    for seed, message in zip(fields[::2], fields[1::2], strict=True):
        started = time.perf_counter_ns()
        signature = signers.get(seed).sign(message, mechanism=Mechanism.EDDSA)
        timed += [(time.perf_counter_ns() - started).to_bytes(8), signature]
    return tuple(timed)


def _sign_own(message: bytes) -> tuple[bytes, bytes]:
    return point_of(own[0]), own[1].sign(message, mechanism=Mechanism.EDDSA)


def _verify(point: bytes, signature: bytes, message: bytes) -> bool | None:
    if len(point) > 127:  # The DER string above has room for no more.
        return None
    return bool(verifiers.get(point).verify(message, signature, mechanism=Mechanism.EDDSA))


uri = parse(sys.argv[2])
signers, verifiers = Slot(private_key), Slot(public_key)
test_key = keys_of(bytes(range(32)))
try:
    module = pkcs11.lib(str(Path(sys.argv[3], unquote(uri["module-path"]))))
    token = find_token(module, uri)
    session = token.open(user_pin=os.environ.get("EDLAB_PKCS11_PIN"))
    if uri.keys() & {"object", "id"} or not signers.works(test_key.seed):
        own, sign_own = own_pair(), _sign_own
    else:
        sign, time_sign = _sign, _time_sign
    if verifiers.works(test_key.public_key):
        verify = _verify
except (exceptions.PKCS11Error, RuntimeError) as error:
    hint = "" if "EDLAB_PKCS11_PIN" in os.environ else "; EDLAB_PKCS11_PIN is not set"
    sys.exit(f"the token could not be used: {error!r}{hint}")
