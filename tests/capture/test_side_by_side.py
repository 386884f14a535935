"""The replay of one path for many traces must be Unicorn in all but speed."""

import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from firmware_kit import firmware, planted

from edlab.binary import symbols
from edlab.core import authorship
from edlab.core.context import Context
from edlab.traces.capture.plans import Plan
from edlab.traces.capture.request import Request
from edlab.traces.emulator.lockstep import TAINT_LANES, Replay
from edlab.traces.emulator.lowering import UnknownInstructionError
from edlab.traces.emulator.machine import COMPONENTS, STATUS, Apart, Leakage
from edlab.traces.emulator.signer import Signer
from edlab.traces.firmware.device import Phase
from edlab.traces.streaming import run

SHARES = Path(__file__).parent / "glue/shares.toml"
FULL = {"leakage": Leakage.FULL, "apart": True}
EDGES = [0, 1, 31, 32, 33, 255, 256, 2**31 - 1, 2**31, 2**32 - 1]
# Each is followed by a read of the carry. r7 points into RAM.
INSTRUCTIONS = """
adds r0, r1; adcs r1, r2; adc r2, r3, r4, lsl #3; subs r3, #7; sbcs r4, r5; sbc r5, r0, #9
rsbs r0, r1, #0; rsb r1, r2, r3, asr #5; addw r2, r8, #999; subw r3, r9, #999; add r8, r0
cmp r0, r1; cmn r2, r3; tst r4, #0xf0000000; teq r5, r0, lsr #32; ands r0, r1
bics r1, r9, r2, ror #7; orrs r2, r10, #0x00ff00ff; orn r3, r4, r5; eors r4, r11, r12, lsl #1
mvns r5, r0; movs r0, r8; movw r1, #0x1234; movt r2, #0x8765; lsls r3, r4; lsrs r4, r5; asrs r5, r0
rors r0, r1; lsl r1, r9, r10; lsls r2, r11, #5; lsrs r3, r12, #32; asrs r4, r8, #9; ror r5, r9, #3
muls r0, r1; mla r1, r2, r3, r4; mls r2, r3, r4, r5; umull r3, r4, r8, r9; umlal r0, r1, r10, r11
umaal r2, r3, r2, r12; clz r4, r10; uxtb r5, r8; sxth r0, r9; uxtab r1, r2, r3
ubfx r2, r10, #3, #9; sbfx r3, r11, #7, #5; rev r4, r12; bfi r5, r8, #4, #11; bfc r0, #9, #3
adr r1, .+16; ldr r2, [pc, #-8]; str r8, [r7, #1]; strh r9, [r7, #7]; strb r10, [r7], #4
ldrsh r3, [r7, #-1]!; ldrsb r4, [r7, #1]; ldr r5, [r7], #-3; strd r11, r8, [r7, #8]
strd r9, r9, [r7, #8]; ldrd r1, r0, [r7, #4]; stmia r7!, {r0-r2}; ldmdb r7!, {r3, r4}
push {r8, r9}; pop {r0, r1}; movs r2, #1; ldrh r3, [r7, r2, lsl #1]
rrx r0, r8; rrxs r1, r9
"""
CONDITIONS = ["eq", "ne", "cs", "cc", "mi", "pl", "vs", "vc", "hi", "ls", "ge", "lt", "gt", "le"]


class Snippet:
    """Assembly in the place of edlab_sign, and a machine that is about to run it."""

    def __init__(self, folder, lines):
        (folder / "a.s").write_text("\n".join([".syntax unified", ".thumb", *lines, "b .", ""]))
        for command in ("as -mcpu=cortex-m4 a.s -o a.o", "objcopy -O binary a.o a.bin"):
            subprocess.run(f"arm-none-eabi-{command}".split(), cwd=folder, check=True)
        built, code = planted("plain"), (folder / "a.bin").read_bytes()
        address = symbols.load(built.elf).symbol("known").address
        at = address - built.chip.flash.start
        signer = Signer(built, Phase.ALL)
        signer.start(bytes(32), b"", bytes(32))
        while signer.machine.register(15) != address:
            signer.machine.record(1)
        self.blank, self.start = signer.machine.state(), signer.machine.save()
        self.blank[7], self.steps = built.chip.ram.start, len(lines)
        image = built.image[:at] + code + built.image[at + len(code) :]
        self.machine = type(signer.machine)(replace(built, image=image))

    def state(self, rng):
        state, drawn = self.blank.copy(), [*range(7), *range(8, 13)]
        mixed = np.concatenate([EDGES, rng.integers(2**32, size=len(EDGES))])
        state[drawn], state[STATUS] = rng.choice(mixed, len(drawn)), rng.integers(16) << 28
        return state

    def recorded(self, state):
        self.machine.restore(self.start)
        self.machine.set_state(state)
        recording = self.machine.record(self.steps, Apart())
        return recording, Replay(self.machine, recording, np.ones(recording.count, np.bool_))


def test_every_instruction_leaks_and_computes_as_under_unicorn(tmp_path):
    listed = INSTRUCTIONS.strip().replace("\n", ";").split(";")
    snippet = Snippet(tmp_path, [line for one in listed for line in (one, "adc r6, r6, r6")])
    rng = np.random.default_rng(1)
    for _ in range(40):
        recording, replay = snippet.recorded(state := snippet.state(rng))
        assert np.array_equal(replay.trace(state), recording.samples)
        assert np.array_equal(replay.ends(state[None])[0], snippet.machine.state())


def test_a_lane_keeps_to_the_path_only_if_every_condition_agrees(tmp_path):
    lines = [line for one in CONDITIONS for line in (f"it {one}", f"add{one} r0, #1")]
    snippet = Snippet(tmp_path, [*lines, "nop"])
    states = np.tile(snippet.blank, (16, 1))
    states[:, STATUS] = np.arange(16) << 28
    for flags, state in enumerate(states):
        _, replay = snippet.recorded(state)
        assert [i for i in range(16) if replay.ends(states[[flags, i]]) is not None] == [flags]


def test_lanes_with_different_addresses_and_unknown_instructions_are_refused(tmp_path):
    snippet = Snippet(tmp_path, ["ldr r0, [r7]"])
    states = np.tile(snippet.blank, (2, 1))
    states[1, 7] += 4
    assert snippet.recorded(states[0])[1].ends(states) is None
    with pytest.raises(UnknownInstructionError):
        Snippet(tmp_path, ["uadd8 r0, r1, r2"]).recorded(snippet.blank)


@pytest.mark.parametrize("is_public", [False, True])
def test_a_secret_word_taints_all_that_it_reaches_unless_it_is_a_public_value(tmp_path, is_public):
    lines = ["ldr r0, [r7]", "adds r1, r0, #1", "str r1, [r7, #4]", "movs r1, #0", "movs r1, #1"]
    snippet, rng = Snippet(tmp_path, lines), np.random.default_rng(1)
    states = np.tile(snippet.blank, (TAINT_LANES, 1))
    public = rng.integers(256, size=(TAINT_LANES, 8), dtype=np.uint8)
    states[:, STATUS + 1] = public.view(np.uint32)[:, 1]
    states[-1, STATUS + 1] ^= not is_public
    is_secret = np.arange(states.shape[1]) == STATUS + 1
    tainted = ~snippet.recorded(states[0])[1].untainted(states, public, is_secret)
    found = {kind: np.flatnonzero(r).tolist() for kind, r in zip(COMPONENTS, tainted, strict=True)}
    steps = ([0, 1, 2], [0, 1, 3], [0, 2], [2], [1])
    assert list(found.values()) == [[] if is_public else one for one in steps]


@pytest.fixture
def always(monkeypatch):
    monkeypatch.setattr(run, "LEAST_SIDE_BY_SIDE", 0)


def assessed(built, request, state=None):
    return list(run.assess(built, request, state, Context(), "repeat"))


@pytest.mark.slow
def test_without_noise_its_t_is_unicorns_and_large_sums_resume(tmp_path, monkeypatch):
    request = Request(120, offset=2000, samples=1000, noise=0, **FULL)
    plain, _ = assessed(firmware(), request)
    monkeypatch.setattr(run, "LEAST_SIDE_BY_SIDE", 0)
    monkeypatch.setattr(authorship, "MAX_BYTES", 1000)
    assessed(firmware(), replace(request, count=50), tmp_path / "sums.npz")
    fast, _ = assessed(firmware(), replace(request, resume=True), tmp_path / "sums.npz")
    assert (plain.data["side_by_side"], fast.data["side_by_side"]) == (0, 120)
    for kind, figures in plain.data["components"].items():
        for name in ("max_t", "max_t_secret"):
            assert fast.data["components"][kind][name] == pytest.approx(figures[name], rel=1e-4)


@pytest.mark.parametrize("kind", ["clean", "cell"])
def test_with_noise_a_planted_leak_is_named_and_a_clean_routine_passes(always, kind):
    check, _ = assessed(firmware(f"{SHARES}:{kind}"), Request(260, phase=Phase.NONCE, **FULL))
    found = {one.data["component"] for one in check.findings if one.kind == "leak"}
    assert (check.data["side_by_side"], found) == (260, {kind} - {"clean"})
    assert check.status == ("pass" if kind == "clean" else "info")


def test_the_noise_has_the_variance_that_was_asked_for(tmp_path):
    snippet = Snippet(tmp_path, ["movs r0, #0"] * 100)
    _, replay = snippet.recorded(snippet.blank)
    pivots, sums = np.zeros(500), np.zeros((4, 500))
    replay.add_powers(np.tile(snippet.blank, (100, 1)), 3, 1, pivots, list(sums), True)
    assert sums[1].mean() / 100 == pytest.approx(9 + 1 / 12, rel=0.05)


@pytest.mark.slow
def test_a_rare_branch_and_a_rare_wrong_signature_are_left_to_unicorn(always):
    check, path = assessed(planted("rare-branch"), Request(200, samples=600, **FULL))
    assert (check.data["side_by_side"], path.status) == (0, "fail")
    request = Request(100, Plan.FIXED_VS_RANDOM_MESSAGE, samples=600, **FULL)
    assert [one.status for one in assessed(planted("seldom-wrong"), request)] == ["fail"]


@pytest.mark.slow
@pytest.mark.parametrize("plan", [Plan.FIXED_VS_RANDOM_KEY, Plan.FIXED_VS_RANDOM_MESSAGE])
def test_masked_signing_leaks_no_secret_at_first_order(plan):
    check, path = assessed(firmware("edlab:masked"), Request(920, plan, Phase.ALL, noise=0, **FULL))
    assert check.data["max_t_secret"] < check.data["threshold"] and check.data["secret"]
    assert "by no kind at first order" in check.summary and path.status == "pass"


@pytest.mark.slow
@pytest.mark.parametrize("control", ["no-shares", "no-assembly"])
def test_its_controls_do(control):
    request = Request(460, phase=Phase.NONCE, samples=30_000, **FULL)
    check, _ = assessed(firmware(f"edlab:masked+{control}"), request)
    assert check.data["secret_1"] > 100 and "no kind at first order" not in check.summary
    assert bool(check.data["components"]["weight"]["secret_1"]) == (control == "no-shares")
