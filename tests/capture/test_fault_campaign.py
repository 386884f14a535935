"""The fault campaign: what it finds, what it must not, and that each recovery is real."""

import random
import shlex

import pytest
from firmware_kit import PLANTED, firmware, planted

from edlab.core import curve
from edlab.core.context import Context
from edlab.core.curve import KeyPair, L
from edlab.core.errors import InputError
from edlab.report.model import Status
from edlab.traces.faults.campaign import Campaign
from edlab.traces.faults.recovery import is_guessable
from edlab.traces.faults.signing import run_campaign
from edlab.traces.faults.sites import FaultModel


def run(built, **options):
    return run_campaign(built, Campaign(**options), Context())


@pytest.fixture(scope="module")
def plain():
    return run(firmware(), count=1000)


def test_the_plain_build_gives_its_key_away_in_all_three_ways(plain):
    assert plain.status is Status.FAIL
    assert all(plain.data["kinds"][kind] for kind in ("same-r", "same-nonce", "weak-nonce"))
    outcomes = plain.data["outcomes"]
    assert sum(outcomes.values()) == 1000
    assert all(outcomes[name] for name in ("no_effect", "crash", "no_recovery_found"))


def test_each_finding_has_the_test_key_and_a_source_line(plain):
    for finding in plain.findings:
        public_key = curve.base_times(curve.to_int(bytes.fromhex(finding.data["scalar"]))).encode()
        assert public_key.hex() == finding.inputs[0]["public_key"]
        assert finding.location.function and finding.location.line


def test_a_faulted_r_gives_the_key_from_public_values_alone(plain):
    finding = next(finding for finding in plain.findings if finding.kind == "same-nonce")
    fields = {name: bytes.fromhex(text) for name, text in finding.inputs[0].items()}
    keys, message = KeyPair.from_seed(fields["seed"]), fields["message"]
    (h, s), (other_h, other_s) = (
        (curve.hash_to_int(one[:32], keys.public_key, message), curve.to_int(one[32:]))
        for one in (keys.sign(message), fields["signature"])
    )
    assert (s - other_s) * pow(h - other_h, -1, L) % L == keys.scalar % L


def test_a_finding_s_command_repeats_it(plain, edlab):
    finding = plain.findings[0]
    again = edlab(*shlex.split(finding.repeat.partition("edlab ")[2]), report=True)
    (repeated,) = again.check("faults.signing")["findings"]
    assert (again.code, repeated["key"], repeated["inputs"]) == (1, finding.key, finding.inputs)


def test_faults_in_the_glue_of_signing_show_the_rarer_recoveries():
    said = ""
    for function in ("edlab_sign_message", "edlab_hash_to_scalar", "edlab_prehash_update"):
        check = run(firmware(), function=function, count=300, models=(FaultModel.SKIP,))
        said += " ".join(finding.summary for finding in check.findings)
    assert "holds the scalar or the nonce" in said
    assert "does not depend on the key" in said or "repeats for another message" in said


def test_verifying_a_signature_stops_all_but_weak_nonces():
    check = run(planted("verified"), count=1000)
    assert {finding.kind for finding in check.findings} == {"weak-nonce"}
    assert check.data["outcomes"]["refused"] > 300


@pytest.mark.slow
@pytest.mark.parametrize(("off", "kind"), [("no-check", "same-r"), ("one-nonce", "weak-nonce")])
def test_without_either_countermeasure_the_hardened_build_falls(off, kind):
    assert run(firmware(f"edlab:hardened+{off}"), count=2000).data["kinds"][kind]


@pytest.mark.parametrize("count", [600, pytest.param(20_000, marks=pytest.mark.slow)])
def test_the_hardened_build_reveals_nothing(count):
    check = run(firmware("edlab:hardened"), count=count)
    assert (check.status, check.findings) == (Status.PASS, [])
    assert check.data["outcomes"]["refused"] > count // 3
    assert "harmless" not in check.summary and "a sample of" in check.summary


def test_an_exhaustive_campaign_tries_each_skip_and_each_bit_written():
    check = run(planted("plain"), count=None, function="known")
    assert check.data["total"] == check.data["possible"] == 15 + 11 * 32
    assert check.findings == [] and "They are all" in check.summary


def test_a_signer_that_does_not_work_is_not_judged():
    assert "a wrong signature" in run(planted("wrong")).summary


@pytest.mark.parametrize(
    ("command", "said"),
    [
        (("faults", f"{PLANTED}:wrong"), "Its firmware does not sign rightly"),
        (("capture", f"{PLANTED}:wrong", "-o", "set"), "Its firmware does not sign rightly"),
        (("faults", "edlab", "-n", "40"), "An emulated fault gives away its key"),
    ],
)
def test_broken_firmware_and_a_recovered_key_each_get_their_headline(edlab, command, said):
    done = edlab(*command)
    assert done.code == 1 and said in done.said and "traces leak" not in done.said


def test_only_short_values_at_a_byte_offset_can_be_guessed():
    draw = random.Random(0)
    assert all(is_guessable(sign * draw.getrandbits(64) << 400) for sign in (1, -1, 0))
    assert not any(is_guessable(draw.getrandbits(bits) | 1) for bits in (90, 200, 252) * 100)


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"only": "skip"}, "takes skip:INDEX"),
        ({"only": "skip:999999999"}, "no instruction"),
        ({"only": "flip:5:r15:0"}, "r0 to r14"),
        ({"function": "absent"}, "no function named"),
    ],
)
def test_a_bad_request_names_its_cause(options, said):
    with pytest.raises(InputError, match=said):
        run(firmware(), **options)


@pytest.mark.parametrize(
    ("target", "said"), [("openssl", "already built"), (f"{PLANTED}:mute", "not sign")]
)
def test_a_target_that_cannot_be_faulted_exits_with_the_reason(edlab, target, said):
    done = edlab("faults", target)
    assert done.code == 3 and said in done.said
