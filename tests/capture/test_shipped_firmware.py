"""Code that the lab did not build: a linked ELF file, a hard-float archive, a Rust crate."""

import os
import re
import subprocess
from pathlib import Path

import pytest
from firmware_kit import PLANTED, rfc8032_vectors
from in_process import run

from edlab.binary import symbols
from edlab.build.assets import asset
from edlab.build.platforms import PLATFORMS
from edlab.core.context import Context
from edlab.core.errors import BuildError, InputError, MissingToolError
from edlab.core.hashes import file_hash
from edlab.resolve import resolve
from edlab.target.protocol import Outcome, Signed
from edlab.target.session import Session
from edlab.traces.capture.plans import Plan
from edlab.traces.capture.request import Request
from edlab.traces.capture.run import capture
from edlab.traces.emulator.machine import Leakage
from edlab.traces.emulator.signer import Signer
from edlab.traces.faults import verification
from edlab.traces.faults.campaign import Campaign
from edlab.traces.firmware.device import Phase
from edlab.traces.firmware.target import firmware_for, firmware_of
from edlab.traces.store import open_set

APP = Path(__file__).parent / "shipped"
GCC = ["arm-none-eabi-gcc", "-mcpu=cortex-m4", "-mthumb", "-g", "-O2"]
HARD = ["-mfloat-abi=hard", "-mfpu=fpv4-sp-d16"]
ROOTS = ("app_start", "app_load", "app_sign", "edlab_verify", "reset")
CALLS = {
    "start": '["app_start() == 0"]',
    "load": '["app_load(public_key, seed)"]',
    "sign": '["app_sign(out, ref(2200), message, u64(length)) != -1", "copy(signature, out, 64)"]',
    "verify": '["edlab_verify(public_key, signature, message, length) == 1"]',
    "buffers": "{ out = 2200 }",
}
SEED, KEY, MESSAGE, SIGNATURE = rfc8032_vectors()[2]


def link(path, *flags):
    """The library's objects pass no floats, so they serve under either ABI."""
    library = resolve(PLANTED).objects(PLATFORMS["cortex-m4"].toolchain(), ["-DEDLAB_PHASE_HOOKS"])
    kept = [f"-Wl,--undefined={name}" for name in ROOTS]
    linker = "-Wl,--gc-sections,--no-warn-mismatch,-e,reset,--defsym=edlab_phase=nothing"
    (stub := path.with_name("stub.c")).write_text("void nothing(void) {}")
    inputs = [APP / "app.c", stub, *library[2:], f"-I{asset('impl/include')}"]
    subprocess.run([*GCC, *flags, "-nostartfiles", *inputs, *kept, linker, "-o", path], check=True)
    return path


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    return link(tmp_path_factory.mktemp("app") / "app.elf", f"-T{APP / 'app.ld'}", *HARD)


def described(folder, elf, **changes):
    lines = (f"{key} = {text}" for key, text in (CALLS | changes).items() if text)
    (path := folder / "app.toml").write_text("\n".join(["[elf]", f'file = "{elf}"', *lines]))
    return str(path)


def test_a_linked_file_signs_and_verifies_and_the_report_names_it(app, tmp_path):
    target = resolve(described(tmp_path, app))
    with Session(target) as session:
        assert session.sign(SEED, MESSAGE).fields == (KEY, SIGNATURE)
        assert session.verify(Signed(KEY, SIGNATURE, MESSAGE)).accepted
        assert session.verify(Signed(KEY, SIGNATURE, b"other")).refused
        assert session.verify(Signed(KEY, SIGNATURE + b"\0", b"")).outcome is Outcome.UNSUPPORTED
    assert "`power.path` compares" in run("ct", target.argument)[1]
    assert [one.sha256 for one in firmware_for(target).describe().files] == [file_hash(app)]


def test_a_file_from_the_linker_s_own_script_runs_too(tmp_path):
    elf = link(tmp_path / "app.elf")
    signer = Signer(firmware_for(resolve(described(tmp_path, elf))), Phase.ALL)
    assert signer.public_key(SEED) == KEY


def test_its_traces_have_its_own_functions_and_lines(app, tmp_path):
    built = firmware_for(resolve(described(tmp_path, app)))
    request = Request(3, Plan.RANDOM_MESSAGE, "edlab_scalar_mul_add", leakage=Leakage.FULL)
    assert capture(built, request, tmp_path / "set", Context())[0].status == "info"
    place = open_set(tmp_path / "set").sample_map.locate(0)
    assert (place.module, Path(place.file).name) == ("app.elf", "scalar.c")
    with pytest.raises(InputError, match="only the emulator runs"):
        capture(built, Request(1, board="lite"), tmp_path / "other", Context())


def test_faults_strike_only_its_own_code_and_repeat(app, tmp_path):
    built = firmware_for(resolve(path := described(tmp_path, app, load="", sign="")))
    check = verification.run_campaign(built, Campaign(count=40, function="edlab_verify"), Context())
    assert check.data["total"] == 40
    assert built.arguments == [path]
    with pytest.raises(InputError, match="runs no function named"):
        verification.run_campaign(built, Campaign(function="edlab_target_verify"), Context())
    with pytest.raises(InputError, match="already linked"):
        firmware_of(resolve(path).origin, "sam4s")


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"load": '["app_lode(public_key, seed)"]'}, "no symbol app_lode"),
        ({"load": '["app_load(public_key, seed, message)"]'}, "no symbol message"),
        ({"load": '["calibration(public_key, seed)"]'}, "only code in flash"),
        ({"load": '["app_load(public_key, seed"]'}, "write FUNCTION"),
        ({"load": '["app_load(2 * 3)"]'}, "is not a name"),
        ({"load": "[\"__import__('os').system('id')\"]"}, "write FUNCTION"),
        ({"verify": '["edlab_verify(public_key)"]'}, "must say what accepts"),
        ({"verify": '["edlab_verify(0, signature, message) == 1"]'}, "names `public_key`"),
        ({"load": ""}, "give `load` and `sign`"),
        ({"buffers": "{ out = 99999 }"}, "32,768 bytes"),
        ({"buffers": "{ out = 9, seed = 32 }"}, "gives `seed` itself"),
    ],
)
def test_a_wrong_call_is_refused_with_its_cause(app, tmp_path, changes, said):
    with pytest.raises(InputError, match=said):
        firmware_for(resolve(described(tmp_path, app, **changes)))


@pytest.mark.parametrize(("elf", "said"), [("/bin/sh", "for a Cortex-M"), ("none", "No such")])
def test_another_file_is_refused(tmp_path, elf, said):
    with pytest.raises(InputError, match=said):
        firmware_for(resolve(described(tmp_path, elf)))


def test_a_use_of_hardware_is_a_crash_in_its_function(app, tmp_path):
    built = firmware_for(resolve(described(tmp_path, app, start='["app_feed_watchdog()"]')))
    with pytest.raises(BuildError, match=r"crashed at \w+ in app_feed_watchdog"):
        Signer(built, Phase.ALL)


def test_a_wrong_description_is_named_and_not_only_the_firmware(app, tmp_path):
    built = firmware_for(resolve(described(tmp_path, app, buffers="{ out = 100 }")))
    (check,) = capture(built, Request(1, samples=9), tmp_path / "set", Context())
    assert "in the_buffer_out_is_too_small" in check.summary and "[elf]" in check.findings[0].fix
    built = firmware_for(resolve(described(tmp_path, app, start='["app_start() == 1"]')))
    with pytest.raises(BuildError, match="a_comparison_in_start_does_not_hold"):
        Signer(built, Phase.ALL)


def test_a_stripped_file_s_calls_are_found_and_named_by_address(app, tmp_path):
    named = {one.name: hex(one.address) for one in symbols.load(app).symbols}
    calls = {
        key: re.sub(r"\w+(?=\()", lambda f: named.get(f[0], f[0]), v) for key, v in CALLS.items()
    }
    elf = tmp_path / "bare.elf"
    subprocess.run(["arm-none-eabi-objcopy", "-S", "--set-start=0", app, elf], check=True)
    lengths = []
    for file, changes, phase in (
        (app, {}, "edlab_hash_to_scalar"),
        (elf, calls, named["edlab_hash_to_scalar"]),
    ):
        built = firmware_for(resolve(described(tmp_path, file, **changes)))
        request = Request(1, Plan.RANDOM_KEY, f"{phase}:2")
        lengths.append(capture(built, request, tmp_path / phase, Context())[0].data["samples"])
    assert lengths[0] == lengths[1] > 1000


@pytest.mark.parametrize("abi", ["hard", "softfp"])
def test_an_archive_that_uses_the_fpu_links_where_there_is_one(tmp_path, abi):
    (tmp_path / "glue.c").write_text(
        "static volatile float half = 0.5f;\n"
        "int edlab_target_load(char *key) { *key = half * 14; return 0x4f; }\n"
        "int edlab_target_sign(void) { return 0x55; }\n"
        "int edlab_target_verify(void) { return 0x55; }\n"
    )
    subprocess.run([*GCC, *HARD, f"-mfloat-abi={abi}", "-c", "glue.c"], cwd=tmp_path, check=True)
    subprocess.run(["ar", "rcs", "libglue.a", "glue.o"], cwd=tmp_path, check=True)
    (tmp_path / "target.toml").write_text('libs = ["libglue.a"]')
    target = resolve(str(tmp_path))
    assert Signer(firmware_for(target), Phase.ALL).public_key(SEED)[0] == 7
    with pytest.raises(MissingToolError, match="floating-point unit, which the SAM4S lacks"):
        firmware_of(target.origin, "sam4s")
    with pytest.raises(MissingToolError, match="a larger core than the stm32f030"):
        firmware_of(target.origin, "stm32f030")


def recovered_prefix(folder, target, *options):
    for plan in (Plan.RANDOM_KEY, Plan.RANDOM_MESSAGE):
        command = ["capture", target, "--plan", plan, "-n", 400, *options, "-o", folder / plan]
        assert run(*command)[0] == 0
    return run("analyse", folder / "random-message", "--profile", folder / "random-key")[1]


@pytest.mark.slow
def test_a_linked_file_goes_from_capture_to_its_prefix(app, tmp_path):
    said = recovered_prefix(tmp_path, described(tmp_path, app), "--phase", "edlab_hash_to_scalar")
    assert "recovered the prefix" in said


@pytest.mark.slow
def test_the_no_std_template_goes_from_capture_to_its_prefix(tmp_path, monkeypatch):
    if not Path("/usr/lib/rustlib/src/rust/library").is_dir():
        pytest.skip("Debian's Rust and its sources are not installed")
    monkeypatch.setenv("PATH", f"/usr/bin:{os.environ['PATH']}")
    monkeypatch.setenv("RUSTC_BOOTSTRAP", "1")
    monkeypatch.setenv("CARGO_UNSTABLE_BUILD_STD", "core")
    assert run("init", "rust-no-std", tmp_path / "crate")[0] == 0
    assert "recovered the prefix" in recovered_prefix(
        tmp_path, tmp_path / "crate", "--thin", 99_000
    )
