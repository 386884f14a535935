"""The masked signer under its judges, and a copy with small leaks that each must be named."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from firmware_kit import firmware

from edlab.build.assets import asset
from edlab.core import curve
from edlab.core.context import Context
from edlab.traces.capture.request import Request
from edlab.traces.emulator.machine import Leakage
from edlab.traces.faults import signing
from edlab.traces.faults.campaign import Campaign
from edlab.traces.faults.execution import Execution
from edlab.traces.firmware.device import Phase
from edlab.traces.streaming import run

# With neither the second nonce nor the self-check, a signature is half as long.
TARGET = f"""sources = ["glue.c", "src/*.c"]
include = ["{asset("impl/include")}"]
cflags = ["-DEDLAB_MASKED", "-DEDLAB_CONTROL_WITHOUT=6"]
"""
PREFIX, SCALAR = "keypair->private_prefix", "SCALAR_OF(keypair)->share"
# Each becomes a function that computes one value, and is called at a place in sign_on_shares.
LEAKS = {
    "prefix_word": ("a[0] ^ a[1]", "BEGIN(NONCE)", f"{PREFIX}, 0"),
    "prefix_bit": ("hide(a[2] & 1) ^ hide(a[3] & 1)", "BEGIN(NONCE)", f"{PREFIX}, 0"),
    "nonce_word": ("a[3] + a[11]", "BEGIN(SCALARMULT)", "&nonce, 0"),
    "scalar_word": ("(a[7] + a[15]) << 4 >> 20", "END(RESPONSE)", f"{SCALAR}, 0"),
    "prefix_and_r": (
        "hide(a[4] & b[0]) ^ hide(a[5] & b[0])",
        "END(RESPONSE)",
        f"{PREFIX}, signature",
    ),
    "s_alone": ("b[9] * b[10]", "END(RESPONSE)", "0, signature"),
}
DEFINITIONS = "#define hide word_barrier\n" + "".join(
    f"static __attribute__((noipa)) word {name}(const void *x, const void *y) {{\n"
    f"    const word *a = x, *b = y;\n    return {value};\n}}\n"
    for name, (value, _, _) in LEAKS.items()
)
KEY, ROUND = "/* ---- The key ---- */", "gadget_big_sigma1(&carry, e);"
REUSE = """if (t == 40) {
    gadget_refresh(&term, f, (const uint32_t[2]){e->half[0].share[0], e->half[1].share[0]});
    gadget_choose(&carry, e, &term, f);
}
"""
MAJORITY = """r11}; mov ip, #0; push {ip}");
    __asm__("ldr r4, [sp]; ldr r4, [r1, #0]");
    __asm__("ldr r5, [sp]; ldr r5, [r1, #4]");
    __asm__("ldr r6, [sp]; ldr r6, [r3, #0]");
    __asm__("ldr r7, [sp]; ldr r7, [r3, #4]");
    __asm__("and r8, ip, ip; eor r8, r4, r6");"""
EDITS = [
    ("sign_masked.c", KEY, DEFINITIONS),
    *(
        ("sign_masked.c", f"PHASE_{place};", f"{name}({given}); end_step(); PHASE_{place};")
        for name, (_, place, given) in LEAKS.items()
    ),
    # A word of the digest has no blind, two inputs have one mask, and the bus is not cleared once.
    ("masked_integers.c", "blind[17] >>= 1;", "blind[17] >>= 1, blind[0] = 0;"),
    ("masked_sha512.c", ROUND, REUSE + ROUND),
    ("gadgets_thumb2.c", MAJORITY, MAJORITY.replace("ldr r5, [sp]; ", "")),
]
GADGETS = {f"edlab_gadget_{name}" for name in ("open", "choose", "majority")}


def assessed(monkeypatch, built):
    """The check, and the functions with a secret sample that leaks at first order or is whole.

    A whole value of average weight escapes the t-test. But no mask moves it, so with no noise it
    is constant under the fixed key. Under random keys its variance must exceed 1, which is what
    the two shares of one bit can give when a single instruction overwrites both, and its kurtosis
    must show that this is not the work of a rare carry.
    """
    judge, seen = run._judge, []
    monkeypatch.setattr(run, "_judge", lambda *given: seen.extend(given) or judge(*given))
    request = Request(460, phase=Phase.ALL, noise=0, leakage=Leakage.FULL, apart=True)
    check, _ = run.assess(built, request, None, Context(), "repeat")
    known, sums, leaking, whole = seen[0].sample_map, seen[2], set(), set()
    for samples, t in sums.first_order():
        halves = sums.accumulator.moments(slice(samples[0], samples[-1] + 1))
        (fixed, varied), _, (_, fourth) = (halves[:2] + halves[2:]).central
        count = sums.classes[1]
        is_whole = (fixed == 0) & (varied > count) & (count * fourth < 20 * varied**2)
        for names, found in ((leaking, np.abs(t) > check.data["threshold"]), (whole, is_whole)):
            secret = samples[found & ~known.is_public(samples)]
            names |= {known.sites[site].function for site in np.unique(known.site[secret])}
    return check, leaking, whole


@pytest.mark.slow
def test_each_planted_leak_is_secret_and_a_function_of_s_is_public(tmp_path, monkeypatch):
    shutil.copytree(asset("impl/src"), tmp_path / "src")
    shutil.copy(asset("adapters/edlab/glue.c"), tmp_path)
    (tmp_path / "target.toml").write_text(TARGET)
    for name, old, new in EDITS:
        path = tmp_path / "src" / name
        assert path.read_text().count(old) == 1
        path.write_text(path.read_text().replace(old, new))
    check, leaking, whole = assessed(monkeypatch, firmware(str(tmp_path)))
    assert check.data["secret_1"] and leaking >= {*LEAKS, *GADGETS} - {"s_alone"}
    assert "s_alone" not in leaking | whole and {"prefix_word", "scalar_word"} <= whole


@pytest.mark.slow
def test_in_the_signer_itself_no_secret_is_whole(monkeypatch):
    check, leaking, whole = assessed(monkeypatch, firmware("edlab:masked"))
    assert (leaking, whole, check.data["side_by_side"]) == (set(), set(), 460)


@pytest.mark.slow
def test_no_fault_in_the_refresh_gives_a_valid_signature_from_another_prefix(monkeypatch):
    others, honest = [], Execution.run

    def watched(execution, *fault):
        made, keys = honest(execution, *fault), curve.keys_of(execution.inputs.seed)
        if isinstance(made, bytes) and made != execution.signature:
            others.append(curve.verify(keys.public_key, made, execution.inputs.message))
        return made

    monkeypatch.setattr(Execution, "run", watched)
    campaign = Campaign(count=400, function="refresh_key")
    check = signing.run_campaign(firmware("edlab:masked"), campaign, Context())
    assert check.status == "pass" and check.data["outcomes"]["refused"] and not any(others)


@pytest.mark.parametrize(("traces", "t", "code"), [(50, 5, 0), (49, 5, 1), (50, 8, 1)])
def test_a_campaign_is_clean_only_with_enough_traces_and_a_low_t(tmp_path, traces, t, code):
    data = {"classes": [traces, 99], "max_t_secret": t, "threshold": 7, "hedged": False}
    tvla = {"id": "power.tvla", "data": data | {"secret": 0, "secret_1": 0}}
    target = {"name": "one", "checks": [tvla, {"id": "power.path", "status": "pass"}]}
    (tmp_path / "report.json").write_text(json.dumps({"targets": [target]}))
    command = [sys.executable, Path(__file__).with_name("first_order.py"), "clean", "report.json"]
    ran = subprocess.run(command, cwd=tmp_path, capture_output=True, check=False)
    assert (ran.returncode, ran.stderr) == (code, b"")
