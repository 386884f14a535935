"""Small signers around libsodium with a snippet of C in them, and a quick way to examine one."""

import platform
import subprocess
from contextlib import contextmanager
from functools import cache

import pytest

from edlab.core.context import Context
from edlab.ct.sites import cases, cells, code, harness, run
from edlab.ct.sites.evidence import Sites
from edlab.ct.sites.examine import start_engine
from edlab.ct.sites.study import SiteStudy
from edlab.ct.sites.tracer import Tracer
from edlab.resolve import resolve

FEW_KEYS = 8
# The oldest that is installed.
CLANG = next(iter(cells.compilers()[1:]), None)
needs_clang = pytest.mark.skipif(not CLANG, reason="clang is not installed")
needs_native = pytest.mark.skipif(platform.machine() != "x86_64", reason="it needs x86-64")

APART = "static __attribute__((noipa))"
LOOK = APART + " void %s(const uint8_t *s) { sink = table[*s]; }\n"
GLUE = """\
#include "edlab_target.h"
#include <assert.h>
#include <sodium.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

static uint8_t secret[64];
volatile unsigned sink, table[256];
%(top)s

edlab_status edlab_target_load(uint8_t public_key[32], const uint8_t seed[32]) {
    crypto_sign_ed25519_seed_keypair(public_key, secret, seed);
    %(load)s
    return EDLAB_OK;
}

edlab_status edlab_target_sign(uint8_t signature[64], const uint8_t *message, size_t length) {
    %(signer)s
    %(sign)s
    return EDLAB_OK;
}

edlab_status edlab_target_verify(const uint8_t *key, size_t key_length, const uint8_t *signature,
                                 size_t signature_length, const uint8_t *message, size_t length) {
    return crypto_sign_verify_detached(signature, message, length, key) ? EDLAB_REJECT : EDLAB_OK;
}
"""
# For a signer with handlers: libsodium keeps the prefix for a while where the public key will be.
WHOLE_PAIRS = """
    static uint8_t made[64];
    #define crypto_sign_ed25519_seed_keypair(key, pair, seed) \\
        memcpy(pair, (crypto_sign_seed_keypair(key, made, seed), made), 64)
"""
DETERMINISTIC = "crypto_sign_ed25519_detached(signature, NULL, message, length, secret);"
# %s fills `noise` with 32 random bytes.
HEDGED = """
    uint8_t noise[32], a[64], wide[64], r[32], h[32];
    crypto_hash_sha512_state state;
    %s
    crypto_hash_sha512(a, secret, 32);
    crypto_hash_sha512_init(&state);
    crypto_hash_sha512_update(&state, noise, 32);
    crypto_hash_sha512_update(&state, a + 32, 32);
    crypto_hash_sha512_update(&state, message, length);
    crypto_hash_sha512_final(&state, wide);
    crypto_core_ed25519_scalar_reduce(r, wide);
    crypto_scalarmult_ed25519_base_noclamp(signature, r);
    crypto_hash_sha512_init(&state);
    crypto_hash_sha512_update(&state, signature, 32);
    crypto_hash_sha512_update(&state, secret + 32, 32);
    crypto_hash_sha512_update(&state, message, length);
    crypto_hash_sha512_final(&state, wide);
    crypto_core_ed25519_scalar_reduce(h, wide);
    a[0] &= 248, a[31] = (a[31] & 63) | 64;
    crypto_core_ed25519_scalar_mul(h, h, a);
    crypto_core_ed25519_scalar_add(signature + 32, h, r);
"""


def signer(folder, *, top="", load="", sign="", signer=DETERMINISTIC, toml="", libs='"-lsodium"'):
    """Write a target, and return the path of its file."""
    folder.mkdir(exist_ok=True)
    (folder / "glue.c").write_text(
        GLUE % {"top": top, "load": load, "sign": sign, "signer": signer}
    )
    (folder / "target.toml").write_text(f'sources = ["glue.c"]\nlibs = [{libs}]\n{toml}')
    return str(folder / "target.toml")


def shared_library(folder, source, name="own", symbols="-s"):
    """Build one, stripped by default, and return the `libs` of a signer that uses it."""
    (folder / "own.c").write_text(source)
    command = ["cc", "-O2", symbols, "-shared", "-fPIC", "own.c", "-o", f"lib{name}.so"]
    subprocess.run(command, cwd=folder, check=True)
    return f'"-lsodium", "-L.", "-l{name}"'


@cache
def inputs(keys, thorough):
    return cases.case_set(Context(), keys, is_thorough=thorough or keys >= cases.KEYS)


def examine(name, tools=run.TOOLS, keys=FEW_KEYS, thorough=False):
    """The checks, in the order of `tools`."""
    return list(run.run(resolve(name), Context(), tools, inputs(keys, thorough)))


@contextmanager
def studied(path, keys=2, thorough=False):
    """A study that has traced the first case of each sequence."""
    target = resolve(path)
    with start_engine(target, harness.build(target)) as engine:
        study = SiteStudy(Tracer(engine), inputs(keys, thorough), Sites())
        study.begin()
        yield study


def kinds(*checks):
    return {finding.kind for check in checks for finding in check.findings}


def functions(kind, *checks):
    found = (finding for check in checks for finding in check.findings)
    return {one.location.function for one in found if one.kind == kind and one.location}


def leaks(study):
    study.run(lambda _: None)
    return {code.function_name(at) for at, site in study.sites.items() if site.witness}


def on_signals(body):
    return f"""{LOOK % "look"}
        #include <signal.h>
        #include <stdlib.h>
        {WHOLE_PAIRS}
        static volatile int is_asked;
        static void handle(int number) {{ {body}; }}
        __attribute__((constructor)) static void start(void) {{
            signal(SIGUSR1, handle), signal(SIGTERM, handle), signal(SIGHUP, SIG_IGN);
        }}
    """
