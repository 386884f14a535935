"""A bare shared library is recognised by its symbols, and that very file is the one tested."""

import subprocess
from dataclasses import replace
from pathlib import Path

import pytest

from edlab.build.assets import asset
from edlab.core.errors import BuildError, InputError
from edlab.target import catalog
from edlab.target.protocol import Outcome
from edlab.target.session import Session, honest_signature

HONEST = honest_signature()

# Each ABI's prototypes, over libsodium's arithmetic.
PRELUDE = """
#include <stddef.h>
#include <string.h>
typedef unsigned char u8; typedef const u8 *in; typedef unsigned long long big;
int crypto_sign_ed25519_seed_keypair(u8 *, u8 *, in);
int crypto_sign_ed25519_detached(u8 *, void *, in, big, in);
int crypto_sign_ed25519_verify_detached(in, in, big, in);
static void derive(u8 *pk, in seed) { u8 sk[64]; crypto_sign_ed25519_seed_keypair(pk, sk, seed); }
static void sign(u8 *s, in seed, in m, size_t n) {
    u8 pk[32], sk[64];
    crypto_sign_ed25519_seed_keypair(pk, sk, seed);
    crypto_sign_ed25519_detached(s, 0, m, n, sk);
}
#define bad crypto_sign_ed25519_verify_detached
"""
NACL = """
%s void randombytes(u8 *x, big n) { memset(x, 7, n); }
int crypto_sign_x_keypair(u8 *pk, u8 *sk) { randombytes(sk, 32); derive(pk, sk); return 0; }
int crypto_sign_x(u8 *sm, big *l, in m, big n, in sk) {
    sign(sm, sk, m, n); memcpy(sm + 64, m, n); *l = n + 64; return 0;
}
int crypto_sign_x_open(u8 *m, big *l, in sm, big n, in pk) {
    memcpy(m, sm, n); *l = n - 64; return bad(sm, sm + 64, n - 64, pk);
}
"""
SODIUM = """
int crypto_sign_seed_keypair(u8 *pk, u8 *sk, in seed) {
    derive(pk, seed); memcpy(sk, seed, 32); return 0;
}
int crypto_sign_detached(u8 *s, big *l, in m, big n, in sk) { sign(s, sk, m, n); return 0; }
int crypto_sign_verify_detached(in s, in m, big n, in pk) { return bad(s, m, n, pk); }
"""
MONOCYPHER_CHECK = "int crypto_ed25519_check(in s, in pk, in m, size_t n) { return bad(s,m,n,pk); }"
LIBRARIES = {
    "libsodium": SODIUM,
    "NaCl": NACL % "",
    "ed25519-donna": """
void ed25519_publickey_sse2(in seed, u8 *pk) { derive(pk, seed); }
void ed25519_sign_sse2(in m, size_t n, in seed, in pk, u8 *s) { sign(s, seed, m, n); }
int ed25519_sign_open_sse2(in m, size_t n, in pk, in s) { return bad(s, m, n, pk); }
""",
    "orlp": """
void ed25519_create_keypair(u8 *pk, u8 *sk, in seed) { derive(pk, seed); memcpy(sk, seed, 32); }
void ed25519_sign(u8 *s, in m, size_t n, in pk, in sk) { sign(s, sk, m, n); }
int ed25519_verify(in s, in m, size_t n, in pk) { return !bad(s, m, n, pk); }
""",
    "Monocypher 4": """
void crypto_ed25519_key_pair(u8 *sk, u8 *pk, u8 *seed) {
    derive(pk, seed); memcpy(sk, seed, 32); memset(seed, 0, 32);
}
void crypto_ed25519_sign(u8 *s, in sk, in m, size_t n) { sign(s, sk, m, n); }
"""
    + MONOCYPHER_CHECK,
    "Monocypher 3": """
void crypto_ed25519_public_key(u8 *pk, in seed) { derive(pk, seed); }
void crypto_ed25519_sign(u8 *s, in seed, in pk, in m, size_t n) { sign(s, seed, m, n); }
"""
    + MONOCYPHER_CHECK,
}


def build(folder, source, *flags):
    path = folder / "lib mine, v1.so"
    command = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", path, *flags]
    subprocess.run(command, input=source, text=True, check=True)
    return str(path)


def system_library(name):
    found = subprocess.run(["cc", f"-print-file-name={name}"], capture_output=True, text=True)
    return found.stdout.strip()


def assert_works(path, abi):
    target = catalog.resolve(path)
    assert f"Recognised as {abi}" in target.file.description
    with Session(target) as session:
        assert session.verify(HONEST).accepted
        assert session.verify(replace(HONEST, message=b"")).refused
        made = session.sign(bytes(range(32)), HONEST.message)
        assert made.fields == (HONEST.public_key, HONEST.signature)


@pytest.mark.parametrize("abi", LIBRARIES)
def test_each_abi_is_recognised(tmp_path, abi):
    assert_works(build(tmp_path, PRELUDE + LIBRARIES[abi], "-lsodium"), abi)


@pytest.mark.parametrize(
    ("name", "abi"),
    [("sodium", "libsodium"), ("crypto", "OpenSSL"), ("hogweed", "Nettle"), ("wolfssl", "wolfSSL")],
)
def test_debians_libraries_are_recognised(name, abi):
    assert_works(system_library(f"lib{name}.so"), abi)


def test_libedlab_is_recognised(tmp_path):
    options = [f"BUILD={tmp_path}", "CFLAGS=-O0", "CPPFLAGS=-DEDLAB_PROFILE_SMALL"]
    subprocess.run(["make", "-s", "-C", asset("impl"), *options], check=True)
    assert_works(str(tmp_path / "libedlab.so.0"), "libedlab")


def test_a_signer_whose_seed_the_lab_cannot_choose_only_verifies(tmp_path):
    target = catalog.resolve(build(tmp_path, PRELUDE + NACL % "static", "-lsodium"))
    with Session(target) as session:
        assert session.verify(HONEST).accepted
        assert session.sign(bytes(32), b"").outcome is Outcome.UNSUPPORTED


def test_the_file_is_tested_and_not_the_system_copy_with_its_soname(tmp_path):
    original = Path(system_library("libsodium.so")).read_bytes()
    with Session(catalog.resolve("libsodium")) as session:
        version = session.request("version").detail.encode()
    copy = tmp_path / "copy.so"
    copy.write_bytes(original.replace(version + b"\0", b"9" * len(version) + b"\0"))
    with Session(catalog.resolve(str(copy))) as session:
        assert session.request("version").detail == "9" * len(version)


def test_a_faulty_verifier_is_still_audited_if_the_signer_confirms_the_guess(tmp_path):
    source = PRELUDE + SODIUM.replace("bad(s, m, n, pk)", "0")
    with Session(catalog.resolve(build(tmp_path, source, "-lsodium"))) as session:
        assert session.verify(replace(HONEST, message=b"forged")).accepted


def test_the_right_names_on_other_functions_fail_the_known_answer(tmp_path):
    names = ("create_keypair", "sign", "verify")
    source = "".join(f"int ed25519_{name}(void) {{ return 1; }}" for name in names)
    with pytest.raises(BuildError, match=r"symbols of orlp.*failed a known answer"):
        catalog.resolve(build(tmp_path, source))


def test_an_unknown_library_gets_its_symbols_listed_and_the_next_step(edlab, tmp_path):
    run = edlab("audit", build(tmp_path, "void acme_eddsa_check(void) {} void other(void) {}"))
    assert run.code == 3
    assert "acme_eddsa_check" in run.said and "edlab init c" in run.said
    assert "other" not in run.said


def test_a_truncated_library_is_bad_input(tmp_path):
    path = tmp_path / "cut.so"
    path.write_bytes(Path(system_library("libsodium.so")).read_bytes()[:3000])
    with pytest.raises(InputError, match="damaged or truncated"):
        catalog.resolve(str(path))


@pytest.mark.parametrize(("name", "abi"), [("sodium", "libsodium"), ("hogweed", "Nettle")])
def test_debians_archives_are_recognised(name, abi):
    assert_works(system_library(f"lib{name}.a"), abi)


def test_an_archive_that_is_not_position_independent_is_recognised(tmp_path):
    sources = [
        asset("impl/src").glob("*.c"),
        ["-DEDLAB_PROFILE_SMALL", f"-I{asset('impl/include')}"],
    ]
    subprocess.run(["cc", "-c", "-fno-pic", *sources[0], *sources[1]], cwd=tmp_path, check=True)
    subprocess.run(["ar", "rcs", "lib.a", *tmp_path.glob("*.o")], cwd=tmp_path, check=True)
    assert_works(str(tmp_path / "lib.a"), "libedlab")


def test_a_python_module_is_tested_through_functions_that_it_hides(tmp_path):
    module = """
    extern void *PyExc_TypeError, *PyModule_Create2(void *, int);
    __attribute__((visibility("default"))) void *PyInit_x(void) {
        return PyModule_Create2(PyExc_TypeError, 3);
    }"""
    hidden = f"#pragma GCC visibility push(hidden)\n{SODIUM}\n#pragma GCC visibility pop"
    source = PRELUDE + hidden + module
    assert_works(build(tmp_path, source, "-lsodium", "-Wl,-z,now"), "libsodium")
    with pytest.raises(BuildError, match=r"takes crypto_sign_ed25519\w+ from another library"):
        catalog.resolve(build(tmp_path, source, "-lsodium", "-s"))


def test_a_key_pair_from_a_seed_is_bound_where_randombytes_cannot_be(tmp_path):
    seeded = """int crypto_sign_x_keypair_from_seed(u8 *pk, u8 *sk, in seed) {
        derive(pk, seed); memcpy(sk, seed, 32); return 0;
    }"""
    assert_works(build(tmp_path, PRELUDE + NACL % "static" + seeded, "-lsodium"), "NaCl")


def test_donnas_batch_call_is_bound(tmp_path):
    batch = """
    int ed25519_sign_open_batch_sse2(in *m, size_t *n, in *pk, in *s, size_t k, int *ok) {
        for (size_t i = 0; i < k; i++) { ok[i] = i == 2 || !bad(s[i], m[i], n[i], pk[i]); }
        return 2;
    }"""
    path = build(tmp_path, PRELUDE + LIBRARIES["ed25519-donna"] + batch, "-lsodium")
    false = replace(HONEST, message=b"")
    with Session(catalog.resolve(path)) as session:
        assert session.batch([HONEST, HONEST]).accepted
        assert session.batch([HONEST, false]).refused
        assert session.batch([HONEST, HONEST, false]).accepted  # The fault that was planted.


def test_when_loading_fails_the_cause_comes_first(tmp_path):
    (tmp_path / "gone").mkdir()
    needed = build(tmp_path / "gone", "", "-Wl,-soname,libgone.so.1")
    path = build(tmp_path, PRELUDE + SODIUM, "-lsodium", "-Wl,--no-as-needed", "-xnone", needed)
    with pytest.raises(BuildError) as failure:
        catalog.resolve(path)
    first = str(failure.value).splitlines()[0]
    assert "could not be loaded" in first and "libgone.so.1" in first
