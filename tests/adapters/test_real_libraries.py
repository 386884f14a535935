"""Each adapter signs rightly and gives its library's measured row of the Chalkias vectors."""

import pytest
import releases

from edlab.core.curve import KeyPair
from edlab.target import catalog
from edlab.target.session import Session

ROWS = {
    "libsodium": "XXXVXXXXXXXX",
    "openssl": "VVVVXXXXXXXV",
    "nettle": "VVVVXXXXXXXX",
    "wolfssl": "VVVVXXXXXXXV",
    "libgcrypt": "XXVXXXVVXXXX",
    "go": "VVVVXXXXXXXV",
    "jdk": "VVVVXXXXXXXX",
    "pynacl": "XXXVXXXXXXXX",
    "node": "VVVVXXXXXXXV",
}
SLOW_ROWS = {
    "cryptopp": "VVVVXXVXXXXV",
    "botan": "VVVVXXVXXXXV",
    "dalek": "VVVVXXXXXXXV",
    "tweetnacl": "VVVVXXVVXXXV",
    "dalek:strict": "XXXVXXXXXXXX",
    "dalek:legacy": "VVVVXXVXXXXV",
    "zebra": "VVVVVVXXXVVV",
    "bouncycastle": "XXVVVVXXXXXX",
    "bouncycastle:1.66": "VVVVXXXXXXXX",
    "i2p": "VVVVXXVVXXVX",
    "pyca": "VVVVXXXXXXXV",
    "pycryptodome": "VVVVVVXXXXXX",
    "python-ecdsa": "XXVXXXXXXXXX",
    "noble": "VVVVVVXXXVVV",
}
CHANGED_ROWS = {("botan", "2.19.5"): "VVVVXXXXXXXV"}


@pytest.mark.parametrize(
    ("name", "row"),
    [*ROWS.items(), *(pytest.param(*item, marks=pytest.mark.slow) for item in SLOW_ROWS.items())],
)
def test_row_and_signatures(edlab, name, row):
    run = edlab("vectors", name, report=True)
    assert run.report["targets"][0]["version"]
    keys = KeyPair.from_seed(bytes(32))
    with Session(catalog.resolve(name)) as session:
        assert session.sign(keys.seed, b"").fields == (keys.public_key, keys.sign(b""))
    row = CHANGED_ROWS.get((name, releases.need_release(name)), row)
    assert run.check("vectors.chalkias")["data"]["row"] == row


def test_only_another_release_than_the_pinned_ones_skips(monkeypatch):
    assert releases.installed("libsodium").startswith("1.0.")
    monkeypatch.setattr(releases, "installed", lambda name: "3.10.1")
    try:
        assert releases.need_release("nettle", "3.8", "3.10") == "3.10"
        assert releases.need_release("dalek") is None
    except pytest.skip.Exception as skipped:
        pytest.fail(str(skipped))
    with pytest.raises(pytest.skip.Exception, match=r"nettle 3\.1 does, not 3\.10\.1"):
        releases.need_release("nettle", "3.1")


def test_every_built_in_library_has_a_row_and_is_listed(edlab):
    assert set(catalog.builtins()) - {*ROWS, *SLOW_ROWS} <= {
        "edlab",
        "control",
        "firmware",
        "pkcs11",
        "ssh-agent",
    }
    listed = edlab("targets").stdout
    assert all(name in listed for name in catalog.builtins())
