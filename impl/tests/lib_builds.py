"""Builds of libedlab for the tests, and its public API through ctypes."""

import ctypes
import shutil
import subprocess
from ctypes import c_bool, c_char_p, c_size_t, create_string_buffer
from functools import cache
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from edlab.build.toolchain import Toolchain

IMPL = Path(__file__).resolve().parents[1]
SOURCES = sorted((IMPL / "src").glob("*.c"))
COMMON = ("-std=c11", f"-I{IMPL / 'include'}", f"-I{IMPL / 'src'}")
WARNINGS = ("-Wall", "-Wextra", "-Wpedantic", "-Wshadow", "-Wconversion", "-Wvla", "-Werror")

PROCESSOR = set(Path("/proc/cpuinfo").read_text().split())


def _real_or_emulated(backend, *needs):
    emulated = () if set(needs) <= PROCESSOR else (f"-DEDLAB_EMULATE_{backend}",)
    return (f"-DEDLAB_BACKEND_{backend}", "-DSHIM_ADX", *emulated)


# Each is a checked build. Between them they hold every field, word size, profile and backend.
BUILDS = {
    "field51": ("-DEDLAB_FIELD_51", "-DEDLAB_MASKED"),
    "field25": ("-DEDLAB_FIELD_25",),
    "medium": ("-DEDLAB_PROFILE_MEDIUM", "-DEDLAB_FIELD_32"),
    "small": ("-DEDLAB_PROFILE_SMALL",),
    "adx": ("-DEDLAB_BACKEND_ADX", "-DSHIM_ADX"),
    "avx2": ("-DEDLAB_BACKEND_AVX2", "-DSHIM_ADX"),
    "ifma": _real_or_emulated("IFMA", "avx512ifma", "avx512vl"),
    "avx512": _real_or_emulated("AVX512", "avx512f"),
}
VECTOR_BUILDS = ("avx2", "ifma", "avx512")
CPU_NEEDS = {"adx": {"bmi2", "adx"}} | {build: {"bmi2", "adx", "avx2"} for build in VECTOR_BUILDS}
POLICIES = {
    "strict": 0x02,
    "rfc8032": 0x03,
    "zip215": 0x0F,
    "libsodium": 0x20,
    "openssl": 0x27,
    "ref10": 0x37,
}
STRICT = POLICIES["strict"]

# "avx512" differs from "avx2" only in its batches, and "ifma" only in verifying.
every_build = pytest.mark.parametrize("build", list(BUILDS)[:-2])
every_verifying_build = pytest.mark.parametrize("build", list(BUILDS)[:-1])
every_batch_build = pytest.mark.parametrize("build", BUILDS)
every_vector_build = pytest.mark.parametrize("build", VECTOR_BUILDS)


def seeded(examples):
    return settings(
        max_examples=examples,
        derandomize=True,
        deadline=None,
        database=None,
        suppress_health_check=list(HealthCheck),
    )


def need_cpu(backend):
    missing = CPU_NEEDS.get(backend, set()) - PROCESSOR
    if missing:
        pytest.skip(f"this processor lacks {', '.join(sorted(missing))}")


def need_programs(*names):
    for name in names:
        if not shutil.which(name):
            pytest.skip(f"{name} is not installed")


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def program(source, *flags, cc="cc", link=()):
    """One of the C programs in this folder, linked with the library. No warning is tolerated."""
    need_programs(cc)
    toolchain = Toolchain((cc,))
    objects = toolchain.compile([*SOURCES, IMPL / "tests" / source], [*COMMON, *WARNINGS, *flags])
    return toolchain.link(objects, [*flags, *link])


def _checked(build, more_flags, shim, *shim_flags):
    need_cpu(build)
    flags = [*COMMON, "-O1", "-fPIC", "-DEDLAB_CHECKED", *BUILDS[build], *more_flags]
    toolchain = Toolchain()
    objects = toolchain.compile(SOURCES, flags)
    objects += toolchain.compile([IMPL / "tests" / shim], [*flags, *shim_flags])
    return Library(toolchain.link(objects, ["-shared", "-Wl,-Bsymbolic"], name="checked.so"))


@cache
def load(build, *more_flags):
    return _checked(build, more_flags, "shim.c")


@cache
def load_lanes(build, lanes):
    """The build's vector field, in that many lanes."""
    field = ["-DLANES_IFMA"] if build == "ifma" else []
    return _checked(build, (), "shim_lanes.c", f"-DLANES={lanes}", *field)


class Item(ctypes.Structure):
    _fields_ = (
        ("public_key", c_char_p),
        ("signature", c_char_p),
        ("message", c_char_p),
        ("length", c_size_t),
    )


def sized(data):
    return data, c_size_t(len(data))


class Library:
    def __init__(self, path):
        self.path = path
        self.c = ctypes.CDLL(str(path))

    def ask(self, name, *arguments):
        """Call a function that returns a bool."""
        function = getattr(self.c, name)
        function.restype = c_bool
        return function(*arguments)

    def output(self, name, size, *arguments):
        """Call a function whose first argument is its output."""
        result = create_string_buffer(size)
        getattr(self.c, name)(result, *arguments)
        return result.raw

    def keypair(self, seed):
        return self.output("edlab_keypair_from_seed", 96, seed)

    def public_key(self, keypair):
        return self.output("edlab_keypair_public", 32, keypair)

    def sign(self, keypair, message):
        return self.output("edlab_sign", 64, keypair, *sized(message))

    def try_sign(self, name, keypair, *arguments):
        signature = create_string_buffer(b"\xaa" * 64, 64)
        return self.ask(name, signature, keypair, *arguments), signature.raw

    def verify(self, key, signature, message, policy=None):
        if policy is None:
            return self.ask("edlab_verify", key, signature, *sized(message))
        return self.ask("edlab_verify_with", key, signature, *sized(message), policy)

    def reason(self, key, signature, message, policy):
        return self.c.edlab_refusal_reason(key, signature, *sized(message), policy)

    def prehash(self, *pieces):
        state = create_string_buffer(200)
        self.c.edlab_prehash_init(state)
        for piece in pieces:
            self.c.edlab_prehash_update(state, *sized(piece))
        return state

    def prepare(self, key, policy):
        """Whether the key is valid, and a function that verifies under it."""
        prepared = create_string_buffer(1 << 15)
        valid = self.ask("edlab_prepare_key", prepared, key, policy)
        return valid, lambda signature, message: self.ask(
            "edlab_verify_prepared", prepared, signature, *sized(message)
        )

    def scratch_size(self, count):
        self.c.edlab_batch_scratch_size.restype = c_size_t
        return self.c.edlab_batch_scratch_size(c_size_t(count))

    def batch(self, cases, policy=STRICT, *, each=False, random=None, scratch_size=None):
        """The verdict on all the cases, or with `each` the list of verdicts."""
        items = (Item * len(cases))(*(Item(*case, len(case[2])) for case in cases))
        valid = (c_bool * len(cases))() if each else None
        size = self.scratch_size(len(cases)) if scratch_size is None else scratch_size
        fence = b"\xa5" * 64
        scratch = create_string_buffer(b"\xff" * size + fence, size + len(fence))
        arguments = (items, c_size_t(len(cases)), policy, random, scratch, c_size_t(size))
        verdict = self.ask("edlab_verify_batch", valid, *arguments)
        assert scratch[size:] == fence
        assert not each or verdict == all(valid)
        return list(valid) if each else verdict
