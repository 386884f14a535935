"""Faults in verification, in an audit, and within a function's callees."""

import json
import shlex
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from firmware_kit import firmware
from in_process import run as edlab

from edlab import api
from edlab.binary import symbols
from edlab.build.assets import asset
from edlab.build.platforms import PLATFORMS
from edlab.core import curve
from edlab.core.context import Context
from edlab.core.errors import InputError
from edlab.target import catalog
from edlab.target.protocol import Signed
from edlab.target.session import honest_signature
from edlab.traces.emulator.signer import Signer, calls_in
from edlab.traces.faults import sites, suite, verification
from edlab.traces.faults.campaign import Campaign
from edlab.traces.faults.sites import FaultModel
from edlab.traces.faults.verification import forgeries, run_campaign
from edlab.traces.firmware.device import Phase

SKIPS = (FaultModel.SKIP,)
COMPARE = "edlab_curve_compare_vartime"
HARDENED_SOURCE = "impl/src/verify_hardened.c"
HOOKS = "-DEDLAB_PHASE_HOOKS"
GLUE = """
#include "edlab_target.h"
#include <edlab/ed25519.h>
edlab_status edlab_target_load(uint8_t *key, const uint8_t *seed) {{ return EDLAB_UNSUPPORTED; }}
edlab_status edlab_target_sign(uint8_t *s, const uint8_t *m, size_t n) {{ return EDLAB_ERROR; }}
{prelude}
edlab_status edlab_target_verify(const uint8_t *key, size_t key_length, const uint8_t *signature,
                                 size_t signature_length, const uint8_t *message, size_t length) {{
    {body}
}}
"""
HARDENED = "edlab_verify_hardened(key, signature, message, length, EDLAB_POLICY_STRICT)"
VERDICT = f"return (edlab_status)({HARDENED} ^ EDLAB_HARDENED_VALID ^ EDLAB_OK);"
# As in a chain of trust, a valid answer comes just before. The neutral element signs for itself.
CHAIN = f"""static const uint8_t neutral[64] = {{1}};
if (edlab_verify_hardened(neutral, neutral, key, 0, EDLAB_POLICY_ZIP215) != EDLAB_HARDENED_VALID)
    return EDLAB_ERROR;
{VERDICT}"""
EXAMPLE = f"""#include <stdio.h>
#include <string.h>
static volatile edlab_status status;
#define puts(text) (void)(__builtin_strcmp(text, "started") ? 0 : (status = EDLAB_OK))
#define main static __attribute__((unused)) example
#include "{asset("impl/examples/secure_boot.c")}"
"""
BOOT = """memcpy(next.public_key, key, 32), memcpy(next.signature, signature, 64);
next.image = message, next.length = length, status = EDLAB_REJECT;
boot();
return status;"""
BUILDS = [("gcc", "-O2"), ("gcc", "-Os"), ("gcc", "-O0"), ("clang-19", "-O2")]


def run(built, **options):
    return run_campaign(built, Campaign(**options), Context())


def verifier(folder, body, prelude="", cc="gcc", level="-O2"):
    """The glue and the hardened verifier are built as asked, and the rest as in `edlab`."""
    (folder / "glue.c").write_text(GLUE.format(body=body, prelude=prelude))
    platform, sources = PLATFORMS["cortex-m4"], [folder / "glue.c", asset(HARDENED_SOURCE)]
    flags = [level, "-g", f"-I{asset('impl/include')}", f"-I{asset('adapters')}"]
    own = platform.toolchain(cc).compile(sources, [*flags, "-ffunction-sections"])
    library = catalog.resolve("edlab").objects(platform.toolchain(), [HOOKS])
    rest = [path for path in library if path.name not in {one.name for one in own}]
    (folder / "empty.c").write_text("typedef int nothing;")
    objects = json.dumps([str(path) for path in (*own, *rest)])
    (folder / "target.toml").write_text(f'sources = ["empty.c"]\nlibs = {objects}')
    return firmware(str(folder))


def offer_only(monkeypatch, name, forge):
    monkeypatch.setattr(verification, "forgeries", lambda honest: {name: forge(honest)})


def unreduced(honest):
    """It is refused at once, which makes a campaign short."""
    s = curve.to_bytes(curve.to_int(honest.signature[32:]) + curve.L)
    return replace(honest, signature=honest.signature[:32] + s)


def extended(honest):
    """It is valid if one bit of its length is lost."""
    return replace(honest, message=honest.message + bytes(64))


def test_no_forgery_is_valid():
    offered = forgeries(honest_signature()).values()
    assert not any(curve.verify(one.public_key, one.signature, one.message) for one in offered)


def test_a_plain_verifier_falls_at_a_line_and_the_fault_repeats():
    check = run(firmware("edlab:verify-only"), function=COMPARE, models=SKIPS)
    assert (check.status, check.data["outcomes"]["accepted"] > 0) == ("fail", True)
    (finding,) = check.findings
    assert finding.location.file.endswith((".c", ".h")) and finding.location.line
    forged = Signed(**{name: bytes.fromhex(text) for name, text in finding.inputs[0].items()})
    assert not curve.verify(forged.public_key, forged.signature, forged.message)
    code, said = edlab(*shlex.split(finding.repeat)[1:])
    assert code == 1 and "Of 1 emulated fault, 1 got" in said
    assert check.plots[0].spans


@pytest.mark.parametrize(("yes", "falls_to"), [(0, {"moved"}), (7, {"replayed"})])
def test_a_skipped_store_is_tried_after_a_reset_and_after_an_acceptance(tmp_path, yes, falls_to):
    """Only the skip of the store in `keep` can leave the value that the glue takes for yes."""
    prelude = """static volatile int left;
        __attribute__((naked, noinline)) static void keep(volatile int *to, int value) {
            __asm__("str r1, [r0]; bx lr; udf #0");
        }"""
    valid = f"{HARDENED} == EDLAB_HARDENED_VALID"
    body = f"""keep(&left, {valid} ? {yes} : 1);
        edlab_status status = left == {yes} ? EDLAB_OK : EDLAB_REJECT;
        left += left == 0;
        return status;"""
    check = run(verifier(tmp_path, body, prelude), function="keep", models=SKIPS)
    assert {*check.findings[0].data["forgeries"]} & {"moved", "replayed"} == falls_to


def test_a_table_that_a_skip_left_empty_gives_no_acceptance():
    check = run(firmware("edlab:verify-only"), function="edlab_window_multiples", models=SKIPS)
    assert (check.status, check.data["total"]) == ("pass", check.data["possible"])


@pytest.mark.parametrize("function", ["edlab_target_verify", "edlab_verify_hardened"])
def test_no_skip_in_the_hardened_verifiers_own_code_is_accepted(function):
    assert run(firmware("edlab:hardened"), function=function, models=SKIPS).status == "pass"


@pytest.mark.slow
@pytest.mark.parametrize(("cc", "level"), BUILDS)
def test_no_skip_brings_back_an_earlier_valid_answer(tmp_path, monkeypatch, cc, level):
    offer_only(monkeypatch, "zeros", lambda honest: replace(honest, signature=bytes(64)))
    built = verifier(tmp_path, CHAIN, cc=cc, level=level)
    check = run(built, function="edlab_verify_hardened", models=SKIPS)
    assert (check.status, check.data["total"]) == ("pass", check.data["possible"])


@pytest.mark.slow
@pytest.mark.parametrize("level", ["-O2", "-Os"])
def test_gcc_reads_the_policy_anew_for_each_verification(tmp_path, monkeypatch, level):
    offer_only(monkeypatch, "unreduced", unreduced)
    check = run(verifier(tmp_path, VERDICT, level=level), function="edlab_verify_hardened")
    assert (check.status, check.data["total"]) == ("pass", check.data["possible"])


@pytest.mark.slow
def test_one_call_falls_to_a_fault_in_its_length(tmp_path, monkeypatch):
    offer_only(monkeypatch, "extended", extended)
    check = run(verifier(tmp_path, VERDICT), function="edlab_target_verify")
    assert check.status == "fail" and check.findings[0].data["fault"].endswith(":6")


@pytest.mark.slow
@pytest.mark.parametrize(("cc", "level"), BUILDS)
@pytest.mark.parametrize("forge", [extended, unreduced])
def test_the_secure_boot_example_starts_no_false_image(tmp_path, monkeypatch, forge, cc, level):
    offer_only(monkeypatch, forge.__name__, forge)
    built = verifier(tmp_path, BOOT, EXAMPLE, cc, level)
    for function in ("boot", "verify_image"):
        check = run(built, function=function)
        assert [finding.summary for finding in check.findings] == []
        assert (check.status, check.data["total"]) == ("pass", check.data["possible"])


def test_with_its_answer_made_a_bool_the_hardened_verifier_falls(tmp_path):
    prelude = "__attribute__((noipa)) static bool is_valid(uint32_t a) { return a == 0x6a35c95c; }"
    built = verifier(tmp_path, f"return is_valid({HARDENED}) ? EDLAB_OK : EDLAB_REJECT;", prelude)
    assert run(built, function="is_valid", models=SKIPS).status == "fail"


@pytest.mark.slow
def test_the_hardened_verifier_passes_a_default_campaign_that_the_plain_one_fails():
    assert run(firmware("edlab:hardened")).status == "pass"
    assert run(firmware("edlab")).status == "fail"


@pytest.mark.parametrize(
    ("status", "said"), [("REJECT", "refused an honest signature"), ("OK", "accepted `r-is-a`")]
)
def test_a_verifier_that_is_wrong_with_no_fault_fails(tmp_path, status, said):
    check = run(verifier(tmp_path, f"return EDLAB_{status};"))
    assert check.status == "fail" and said in check.summary


def test_a_sample_that_misses_instructions_is_no_pass():
    assert run(firmware("edlab:hardened"), count=20).status == "inconclusive"


@pytest.mark.slow
def test_callees_are_faulted_only_on_request():
    built, name = firmware("edlab:verify-only"), "edlab_point_has_small_order"
    alone, whole = (run(built, function=name, callees=c, count=5).data for c in (False, True))
    assert 20 * alone["possible"] < whole["possible"] < 400 * alone["possible"]
    with pytest.raises(InputError, match="verification runs no function named"):
        run(built, function="edlab_sign")


def test_calls_nest_and_each_instruction_is_in_its_own_function():
    built = firmware("edlab:verify-only")
    board, binary = Signer(built, Phase.ALL), symbols.load(built.elf)
    board.start_verifying(honest_signature())
    recording = board.record(300_000)
    names = np.full(len(recording.addresses), "", object)
    for call in calls_in(recording, built).walk():
        assert all(call.start <= one.start < one.end <= call.end for one in call.callees)
        names[call.start : call.end] = call.function
    for index in range(100, len(names), 97):
        assert (
            names[index]
            == binary.function_at(int(recording.addresses[index])).name.partition(".")[0]
        )


def test_in_an_audit_a_successful_fault_is_critical_and_fails_only_if_required(monkeypatch):
    few = replace(suite._SHORT, function=COMPARE, models=SKIPS)
    monkeypatch.setattr(suite, "_SHORT", few)
    skip = ["vectors", "classify"]
    result = api.audit("edlab:verify-only", skip=skip)
    check = result.check("faults.verification")
    assert (result.exit_code, check["status"]) == (0, "info")
    assert check["findings"][0]["severity"] == "critical"
    assert api.audit("edlab:verify-only", skip=skip, require=["verification"]).exit_code == 1


def test_a_long_run_s_sample_still_has_each_instruction_s_ends(monkeypatch):
    addresses = np.array([2, *[4, 6, 8] * 3000, 10], np.uint32)
    recording = SimpleNamespace(addresses=addresses, slots=np.zeros(len(addresses), np.uint8))
    decoder = SimpleNamespace(written=lambda address: [0] * (address == 6))
    monkeypatch.setattr(sites, "_STRETCH", 1000)
    long = sites.FaultSites(recording, decoder, addresses > 0)
    assert long.count(tuple(sites.FaultModel)) == 9002 + 32 * 3000
    ends = long.sample([sites.FaultModel.SKIP], 8, 0, set())
    assert [fault.index for fault in ends] == [0, 1, 2, 3, 8998, 8999, 9000, 9001]
    assert len(set(long.sample(tuple(sites.FaultModel), 1000, 0))) == 1000
    assert [fault.index for fault in long.every([sites.FaultModel.SKIP])] == [*range(9002)]
