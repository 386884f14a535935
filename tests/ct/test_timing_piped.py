"""ct.timing on targets that speak the protocol. Only gross leaks are timed."""

import pytest
from misbehaving import planted

from edlab.core.context import Context
from edlab.core.curve import KeyPair
from edlab.ct import timing
from edlab.ct.timing import design
from edlab.ct.timing.design import POOL
from edlab.ct.timing.piped import PipedStopwatch
from edlab.target import catalog
from edlab.target.session import Session

KEY = KeyPair.from_seed(bytes(range(32)))
# It signs in earnest only where the lab checks, and is slow for a short nonce or scalar.
GROSS = """
import hashlib
if operation == "sign" and any(fields[1]):
    expanded = hashlib.sha512(fields[0]).digest()
    if curve.hash_to_int(expanded[32:], fields[1]) % curve.L < 2**246 or expanded[31] & 63 == 0:
        time.sleep(0.0005)
    return f"ok {bytes(32).hex()} {bytes(64).hex()}"
"""
CLOCKED = """
if operation == "hello":
    return "ok 1 sign time-sign"
if operation == "time-sign":
    started = time.perf_counter_ns()
    time.sleep(0.02)
    each = (time.perf_counter_ns() - started) // (len(fields) // 2)
    return "ok" + f" {{int({claim}):016x}} {{bytes(64).hex()}}" * {count}
"""


def test_a_leak_is_caught_through_the_pipes_of_an_adapter_that_knows_no_clock(tmp_path):
    check = timing.check(catalog.resolve(str(planted(tmp_path, GROSS))), Context(), budget=12)
    assert check.status == "fail"
    assert check.findings[0].data["class"] == "short nonce"
    assert check.findings[0].data["ns"]["low"] > 100_000
    assert check.data["coverage"]["paths"] == ["through its pipes"]


@pytest.mark.parametrize(
    ("claim", "is_believed"), [("each", True), ("each / 1000", False), ("each * 1000", False)]
)
def test_a_clock_in_another_unit_is_not_believed(tmp_path, claim, is_believed):
    body = CLOCKED.format(claim=claim, count="(len(fields) // 2)")
    with Session(catalog.resolve(str(planted(tmp_path, body)))) as session:
        method = PipedStopwatch(session, KEY).method
    assert (method == "by the target's own clock") == is_believed


@pytest.mark.parametrize(
    ("body", "status", "said"),
    [
        (CLOCKED.format(claim="each", count=1), "error", "timed 1 of"),
        ('if operation == "sign": os.abort()', "error", "was killed by SIGABRT"),
        ('if operation == "sign": return "error no key"', "error", "failed to sign. no key"),
        ('if operation == "hello": return "ok 1 verify"', "skipped", "does not sign"),
    ],
)
def test_a_target_that_cannot_be_timed_says_why(tmp_path, body, status, said):
    check = timing.check(catalog.resolve(str(planted(tmp_path, body))), Context())
    assert check.status == status
    assert said in check.summary


@pytest.mark.parametrize(
    "name",
    ["pynacl", *(pytest.param(n, marks=pytest.mark.slow) for n in ("go", "noble", "bouncycastle"))],
)
def test_each_server_times_its_adapter(name):
    messages = [bytes([n]) * 32 for n in range(3)]
    with Session(catalog.resolve(name)) as session:
        reply = session.request("time-sign", *(f for m in messages for f in (KEY.seed, m)))
    assert reply.fields[1::2] == tuple(map(KEY.sign, messages))
    assert all(0 < int.from_bytes(taken) < session.waited_ns for taken in reply.fields[::2])


def test_an_adapter_that_keeps_its_last_key_meets_no_class_of_one_key():
    groups = design.keying(Context().random("keys"), None, tries=POOL).groups
    assert all(len({seed for seed, _ in group.pool}) == POOL for group in groups)
