"""An SSH agent (draft-ietf-sshm-ssh-agent). It signs with the key that is named, or with test keys.

A test key is added for one request and then removed. It has a short lifetime too, in case this
process is killed in between.
"""

import base64
import hashlib
import os
import socket
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from itertools import groupby

from edlab.core.curve import KeyPair

SUCCESS, LIST, SIGN, SIGNED, REMOVE, ADD_CONSTRAINED = 6, 11, 13, 14, 18, 25
LIFETIME = b"\x01" + (60).to_bytes(4)
TYPE = b"ssh-ed25519"
COMMENT = "edlab temporary test key"


def strings(*parts: bytes) -> bytes:
    return b"".join(len(part).to_bytes(4) + part for part in parts)


def split(data: bytes) -> Iterator[bytes]:
    while data:
        end = 4 + int.from_bytes(data[:4])
        yield data[4:end]
        data = data[end:]


def ask(kind: int, body: bytes, expected: int) -> bytes:
    agent.sendall(strings(bytes([kind]) + body))
    if not (reply := replies.read(int.from_bytes(replies.read(4)))):
        sys.exit("the agent closed the connection")
    if reply[0] != expected:
        raise RuntimeError(f"the agent refused request {kind}")
    return reply[1:]


def held() -> dict[bytes, bytes]:
    """The agent's Ed25519 public keys, with their comments."""
    parts = [*split(ask(LIST, b"", LIST + 1)[4:])]
    pairs = zip(parts[::2], parts[1::2], strict=False)
    return {blob[-32:]: comment for blob, comment in pairs if blob == strings(TYPE, blob[-32:])}


def signature_of(public_key: bytes, message: bytes) -> bytes:
    (blob,) = split(ask(SIGN, strings(strings(TYPE, public_key), message) + bytes(4), SIGNED))
    _, signature = split(blob)
    return signature


keys_of = cache(KeyPair.from_seed)


@contextmanager
def added(seed: bytes) -> Iterator[bytes]:
    """An agent is given both halves of a key, so the public one is the lab's."""
    public_key = keys_of(seed).public_key
    if public_key in at_start:  # A published test key may be one of the user's, and stays.
        yield public_key
        return
    key = strings(TYPE, public_key, seed + public_key, COMMENT.encode())
    ask(ADD_CONSTRAINED, key + LIFETIME, SUCCESS)
    try:
        yield public_key
    finally:
        ask(REMOVE, strings(strings(TYPE, public_key)), SUCCESS)


def _sign(seed: bytes, message: bytes) -> tuple[bytes, bytes]:
    with added(seed) as public_key:
        return public_key, signature_of(public_key, message)


def _time_sign(*fields: bytes) -> tuple[bytes, ...]:
    """Adding a key counts towards its first signature. The lab's own arithmetic does not."""
    for seed in fields[::2]:
        keys_of(seed)
    timed: list[bytes] = []
    for seed, pairs in groupby(zip(fields[::2], fields[1::2], strict=True), lambda pair: pair[0]):
        started = time.perf_counter_ns()
        with added(seed) as public_key:
            for _, message in pairs:
                signature = signature_of(public_key, message)
                timed += [(time.perf_counter_ns() - started).to_bytes(8), signature]
                started = time.perf_counter_ns()
    return tuple(timed)


def _sign_own(message: bytes) -> tuple[bytes, bytes]:
    return own, signature_of(own, message)


def fingerprint(public_key: bytes) -> str:
    digest = hashlib.sha256(strings(TYPE, public_key)).digest()
    return f"SHA256:{base64.b64encode(digest).decode().rstrip('=')}"


def forgets_test_keys() -> bool:
    try:
        with added(os.urandom(32)) as public_key:
            pass
    except RuntimeError:
        return False
    return public_key not in held()


path, is_named, name = sys.argv[2].partition("?key=")
agent = socket.socket(socket.AF_UNIX)
replies = agent.makefile("rb")
try:
    os.chdir(sys.argv[3])
    agent.connect(path)
    # A key that a stopped run left is not the user's, and may expire at any moment.
    at_start = [key for key, comment in held().items() if comment != COMMENT.encode()]
except (OSError, RuntimeError) as error:
    sys.exit(f"no agent answers at {path}: {error}")
by_name = {fingerprint(public_key): public_key for public_key in at_start}
listed = f"its Ed25519 keys are: {', '.join(by_name) or 'none'}"
if is_named:
    own = by_name.get(name) or sys.exit(f"the agent has no such key; {listed}")
    sign_own = _sign_own
elif forgets_test_keys():
    sign, time_sign = _sign, _time_sign
else:
    sys.exit(
        f"the agent would not take and then drop a key called '{COMMENT}', so check that none "
        f"is left, and name a key with ?key=SHA256:…; {listed}"
    )
