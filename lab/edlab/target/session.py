"""A conversation with a target in a child process, which is restarted when it breaks down."""

import math
import re
import time
from collections.abc import Iterable
from functools import cache

from edlab.core.curve import KeyPair, to_int
from edlab.core.errors import BuildError, TargetLostError
from edlab.core.process import BreakdownError, Child, Closing, CrashError
from edlab.target import protocol
from edlab.target.protocol import Outcome, Reply, Signed
from edlab.target.request import Request, batch_of
from edlab.target.target import Target

_RESTARTS = 3
_BANNER_LINES = 100
_FIELDS_PER_LIMIT = 3 * 512
_MEBIBYTES_PER_LIMIT = 16
_HELLO = re.compile(rb"\s*ok\s+(\d{1,9})((?:\s+\S+)*)\s*")


@cache
def honest_signature() -> Signed:
    """A signature that every Ed25519 verifier accepts."""
    keys, message = KeyPair.from_seed(bytes(range(32))), b"edlab"
    return Signed(keys.public_key, keys.sign(message), message)


class Session(Closing):
    """Use as `with Session(target) as session:`. Raises BuildError if the target will not start.

    A crash, a hang or nonsense is returned as a Reply, and the next request restarts the target.
    That request raises TargetLostError if the target fails an honest signature three times running.
    """

    def __init__(self, target: Target) -> None:
        self.target = target
        self.operations: frozenset[str] = frozenset()
        self.banner: list[str] = []
        self.waited_ns = 0  # From sending the last request to having its whole reply.
        self._child: Child | None = None
        try:
            self._start()
        except BreakdownError as error:
            self.close()
            printed = f" It printed {self.banner[0]} first." if self.banner else ""
            raise BuildError(
                f"{target.name} did not answer `hello`: it {error}.{printed}"
            ) from None
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        """The next request, if there is one, goes to a new process."""
        if self._child is not None:
            self._child.close()
            self._child = None

    def verify(self, case: Signed) -> Reply:
        return self.request("verify", case.public_key, case.signature, case.message)

    def batch(self, cases: Iterable[Signed]) -> Reply:
        return self.request("batch", *batch_of(cases).fields)

    def sign(self, seed: bytes, message: bytes) -> Reply:
        """The fields of an accepted reply are the public key and the signature."""
        return self.request("sign", seed, message)

    def request(self, operation: str, *fields: bytes) -> Reply:
        """Any operation of the protocol. One that `hello` did not offer is never sent."""
        name, longest = operation.rpartition(" ")[2], self.target.file.max_message
        if name not in self.operations:
            excuse = protocol.NOT_ITS_ROLE * (name in self.target.lacks)
            return Reply(Outcome.UNSUPPORTED, detail=excuse)
        if longest and Request(name, fields).length > longest:
            return Reply(Outcome.UNSUPPORTED, detail=protocol.TOO_LONG)
        if self._child is None:
            self._restart()
        try:
            return self._exchange(operation, *fields)
        except BreakdownError as error:
            self.close()
            outcome = Outcome.NONSENSE
            if isinstance(error, CrashError):
                outcome = Outcome.HANG if error.ending is None else Outcome.CRASH
            return Reply(outcome, detail=str(error))

    def _start(self) -> None:
        child = Child(self.target.command, cwd=self.target.folder, limit=protocol.MAX_REPLY_BYTES)
        self._child, self.banner = child, []
        child.send(b"hello\n", self.target.file.startup_timeout)
        while not (hello := _HELLO.fullmatch(line := _next_line(child))):
            self.banner.append(protocol.quote(line))
            if len(self.banner) > _BANNER_LINES:
                detail = f"flooded its output with more than {_BANNER_LINES} other lines"
                raise BreakdownError(detail)
        if int(hello[1]) != protocol.VERSION:
            detail = f"speaks version {int(hello[1])} of the protocol, not {protocol.VERSION}"
            raise BreakdownError(detail)
        self.operations = frozenset(hello[2].decode(errors="replace").split()) - self.target.lacks

    def _restart(self) -> None:
        case = honest_signature()
        for _ in range(_RESTARTS):
            try:
                self._start()
                if "verify" not in self.operations:
                    return
                if self._exchange("verify", case.public_key, case.signature, case.message).accepted:
                    return
                reason = "refused it"
            except BreakdownError as error:
                reason = str(error)
            self.close()
        raise TargetLostError(
            f"{self.target.name} failed an honest signature after each of {_RESTARTS} restarts; "
            f"the last time it {reason}"
        )

    def _exchange(self, operation: str, *fields: bytes) -> Reply:
        assert self._child is not None
        _expect_silence(self._child)
        self._child.forget_stderr()  # What it said of earlier requests is not why it dies now.
        seconds = self.target.file.timeout * _weight(operation, fields)
        request = protocol.encode_request(operation, fields)
        started = time.perf_counter_ns()
        self._child.send(request, seconds)
        line = _next_line(self._child)
        self.waited_ns = time.perf_counter_ns() - started
        reply = protocol.decode_reply(operation, line)
        if reply.broke_down:
            raise BreakdownError(reply.detail)
        _expect_silence(self._child)
        return reply


def _weight(operation: str, fields: tuple[bytes, ...]) -> int:
    """How many times the target's time limit a request may take."""
    if operation.startswith("raced:"):
        return 4
    zeros = to_int(fields[-2]) if operation.endswith("-long") else 0
    mebibytes = (zeros + sum(map(len, fields))) >> 20
    return 1 + len(fields) // _FIELDS_PER_LIMIT + math.ceil(mebibytes / _MEBIBYTES_PER_LIMIT)


def _expect_silence(child: Child) -> None:
    """A spare line would be taken for the verdict on the next case."""
    if child.has_output() and child.output.strip():
        raise BreakdownError(f"wrote {protocol.quote(child.output)} without being asked")


def _next_line(child: Child) -> bytes:
    """Blank lines are passed over."""
    return next(line for line in iter(child.read_line, None) if line.strip())
