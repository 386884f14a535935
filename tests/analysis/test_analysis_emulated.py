import pytest
import zarr
from synthetic import study

from edlab.build.assets import asset
from edlab.core.context import Context
from edlab.core.curve import KeyPair
from edlab.report.gate import Gate, enforce
from edlab.report.model import Status, TargetReport
from edlab.runner import Runner
from edlab.target import catalog
from edlab.traces import suite
from edlab.traces.analysis import tvla
from edlab.traces.capture.plans import Plan
from edlab.traces.capture.request import Request
from edlab.traces.capture.run import capture
from edlab.traces.firmware.device import Phase

GLUE = """\
#include "edlab_target.h"
#include <edlab/ed25519.h>

static edlab_keypair keypair;
static volatile uint32_t secret;

edlab_status edlab_target_load(uint8_t public_key[32], const uint8_t seed[32]) {
    secret = 0 - (uint32_t)(seed[0] & 1);
    edlab_keypair_from_seed(&keypair, seed);
    edlab_keypair_public(public_key, &keypair);
    return EDLAB_OK;
}

edlab_status edlab_target_sign(uint8_t signature[64], const uint8_t *message, size_t length) {
    (void)secret; /* planted */
    for (volatile int i = 0; i < 100; i++) {
    }
    edlab_sign(signature, &keypair, message, length);
    return EDLAB_OK;
}

edlab_status edlab_target_verify(const uint8_t *key, size_t key_length, const uint8_t *signature,
                                 size_t signature_length, const uint8_t *message, size_t length) {
    return EDLAB_UNSUPPORTED;
}
"""


def planted_target(folder, glue):
    (folder / "glue.c").write_text(glue)
    (folder / "planted.toml").write_text(
        f'name = "planted"\nsources = ["glue.c", "{asset("impl/src")}/*.c"]\n'
        f'include = ["{asset("impl/include")}"]\n'
    )
    return catalog.resolve(str(folder / "planted.toml"))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("planted")


@pytest.fixture
def assess(monkeypatch):
    """The audit's step, cut to the instructions before the real signer starts."""
    monkeypatch.setattr(suite, "MOST_SAMPLES", 300)

    def assess(target, required=False):
        steps, gate = suite.steps(target, Context()), Gate(["power.tvla"] * required)
        check, _ = Runner(Context()).measure(TargetReport(name="target"), steps, gate).checks
        return check

    return assess


def test_a_planted_leak_is_traced_to_its_line(folder, assess):
    check = assess(planted_target(folder, GLUE))
    (finding,) = check.findings
    assert (check.status, check.required, finding.key) == (Status.INFO, False, "edlab_target_sign")
    assert "planted" in GLUE.splitlines()[finding.location.line - 1]
    assert len(check.data["lines"]) == 1
    assert "emulated" in check.summary
    assert assess(planted_target(folder, GLUE), required=True).status is Status.FAIL


def test_a_clean_start_of_a_longer_signature_is_no_pass(folder, assess):
    check = assess(planted_target(folder, GLUE.replace("(void)secret;", "")))
    assert (check.status, check.findings) == (Status.INCONCLUSIVE, [])
    assert "300 were kept" in check.summary


def test_a_target_that_cannot_be_firmware_is_skipped_with_the_reason(assess):
    check = assess(catalog.resolve("libsodium"), required=True)
    assert (check.status, check.required) == (Status.SKIPPED, True)
    assert "C sources" in check.summary


def test_fixed_against_fixed_passes_on_the_emulated_board(tmp_path):
    request = Request(200, Plan.FIXED_VS_FIXED, Phase.RESPONSE)
    capture(catalog.resolve("edlab"), request, tmp_path / "set", Context())
    check = tvla.check(study(tmp_path / "set"))
    assert check.status is Status.PASS
    enforce(check)  # Its classes cannot differ, so it meets no requirement.
    assert check.status is Status.INCONCLUSIVE


@pytest.mark.slow
def test_the_command_recovers_the_prefix_of_a_set_whose_seeds_are_zeroed(edlab, tmp_path):
    for plan in (Plan.RANDOM_KEY, Plan.RANDOM_MESSAGE):
        request = Request(250, plan, Phase.NONCE, samples=6000)
        capture(catalog.resolve("edlab"), request, tmp_path / plan, Context())
    seeds = zarr.open_group(tmp_path / "random-message")["seed"]
    prefix = KeyPair.from_seed(seeds[0].tobytes()).prefix
    seeds[:] = 0
    run = edlab("analyse", "random-message", "--profile", "random-key", report=True)
    assert (run.code, run.check("power.nonce")["data"]["prefix"]) == (0, prefix.hex())
    assert "emulated" in run.said
    run = edlab("analyse", "random-key", report=True)
    assert "sha512" in run.check("power.snr")["findings"][0]["location"]["file"]
