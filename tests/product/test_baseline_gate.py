"""A baseline survives a rebuild, and lets through nothing new."""

import subprocess

import pytest

LIBRARY = """
#include <stddef.h>
typedef unsigned char u8; typedef const u8 *in; typedef unsigned long long big;
int crypto_sign_ed25519_seed_keypair(u8 *, u8 *, in);
int crypto_sign_ed25519_detached(u8 *, big *, in, big, in);
int crypto_sign_ed25519_verify_detached(in, in, big, in);
static volatile u8 table[256], sink;
%(padding)s
__attribute__((noinline)) static void old_lookup(in secret) { sink = table[secret[0]]; }
__attribute__((noinline)) static void new_branch(in secret) { if (secret[1] & 1) sink = 1; }
int crypto_sign_seed_keypair(u8 *pk, u8 *sk, in seed) {
    return crypto_sign_ed25519_seed_keypair(pk, sk, seed);
}
int crypto_sign_detached(u8 *s, big *l, in m, big n, in sk) {
    old_lookup(sk);
    %(more)s
    return crypto_sign_ed25519_detached(s, l, m, n, sk);
}
int crypto_sign_verify_detached(in s, in m, big n, in pk) {
    return crypto_sign_ed25519_verify_detached(s, m, n, pk);
}
"""
MOVED = "\n\nint unrelated(int x) { return x * x + table[3]; }\n\n"


@pytest.mark.slow
def test_a_rebuild_passes_and_a_new_leak_alone_is_named(edlab, tmp_path):
    def audit(name, *arguments, padding="", more="", level="-O2"):
        folder = tmp_path / name
        folder.mkdir()
        (folder / "lib.c").write_text(LIBRARY % {"padding": padding, "more": more})
        command = ["cc", "-g", level, "-shared", "-fPIC", "lib.c", "-o", "libmine.so", "-lsodium"]
        subprocess.run(command, cwd=folder, check=True)
        skip = ("--skip", "vectors,classify,timing,power")
        return edlab("audit", folder / "libmine.so", *skip, *arguments, report=True)

    assert audit("first", "-o", "old").code == 1
    gate = ("--baseline", "old/report.json")
    rebuilt = audit("rebuilt", *gate, "--seed", "9", padding=MOVED, level="-O1")
    assert rebuilt.code == 0, rebuilt.said
    worse = audit("worse", *gate, padding=MOVED, more="new_branch(sk);")
    assert worse.code == 1
    assert "new_branch" in worse.said and "old_lookup" not in worse.said
