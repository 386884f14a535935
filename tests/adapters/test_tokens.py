"""The built-in targets for tokens and agents, on a SoftHSM and an agent that the tests start."""

import os
import subprocess
import time
from pathlib import Path
from socket import AF_UNIX, MSG_WAITALL, socket
from tempfile import TemporaryDirectory

import pytest

from edlab import api
from edlab.core.curve import KeyPair
from edlab.target import catalog
from edlab.target.session import Session

MODULE = "/usr/lib/softhsm/libsofthsm2.so"
PIN = "pin-of-the-test"
QUICK = ["classify", "timing"]


def sh(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, check=False, **options).stdout


@pytest.fixture
def agent(tmp_path):
    """Its socket, and the fingerprint of the one key that it holds, before and after."""
    with TemporaryDirectory() as folder:  # A socket's path must be short.
        path = Path(folder, "agent")
        env = {**os.environ, "SSH_AUTH_SOCK": str(path)}
        with subprocess.Popen(["ssh-agent", "-D", "-a", path], stdout=subprocess.DEVNULL) as own:
            try:
                while own.poll() is None and not path.exists():
                    time.sleep(0.01)
                sh("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", tmp_path / "id")
                sh("ssh-add", tmp_path / "id", env=env)
                listed = sh("ssh-add", "-l", env=env)
                yield path, listed.split()[1]
                assert sh("ssh-add", "-l", env=env) == listed
            finally:
                own.terminate()


@pytest.fixture
def token(tmp_path, monkeypatch):
    """A token labelled `my test`, with a stored key pair labelled `release`."""
    (tmp_path / "tokens").mkdir()
    (tmp_path / "conf").write_text(f"directories.tokendir = {tmp_path / 'tokens'}\n")
    monkeypatch.setenv("SOFTHSM2_CONF", str(tmp_path / "conf"))
    monkeypatch.setenv("EDLAB_PKCS11_PIN", PIN)
    sh(
        "softhsm2-util",
        "--init-token",
        "--free",
        "--label=my test",
        f"--pin={PIN}",
        "--so-pin=0000",
    )
    sh("openssl", "genpkey", "-algorithm", "ed25519", "-out", tmp_path / "key.pem")
    importing = ["--import", tmp_path / "key.pem", "--token=my test", "--label=release", "--id=01"]
    sh("softhsm2-util", *importing, f"--pin={PIN}")
    stored = sorted((tmp_path / "tokens").rglob("*.object"))
    yield
    assert sorted((tmp_path / "tokens").rglob("*.object")) == stored


def uri(more="", label="my%20test"):
    return f"pkcs11:token={label}{more}?module-path={MODULE}"


@pytest.mark.parametrize("skip", [QUICK, pytest.param([], marks=pytest.mark.slow)])
def test_an_agent_passes_with_test_keys_and_keeps_none(agent, skip):
    result = api.audit(f"ssh-agent:{agent[0]}", skip=skip)
    assert result.passed, str(result)
    assert result.check("vectors.rfc8032")["data"]["signed"] == 5


def test_a_key_that_a_stopped_run_left_is_not_taken_for_the_users(agent):
    left = KeyPair.from_seed(bytes(32))
    parts = b"ssh-ed25519", left.public_key, left.seed + left.public_key
    body = b"".join(len(part).to_bytes(4) + part for part in (*parts, b"edlab temporary test key"))
    with socket(AF_UNIX) as connection:
        connection.connect(str(agent[0]))
        connection.sendall((1 + len(body)).to_bytes(4) + b"\x11" + body)
        assert connection.recv(5, MSG_WAITALL)[4] == 6
    with Session(catalog.resolve(f"ssh-agent:{agent[0]}")) as session:
        assert session.sign(left.seed, b"").accepted  # The fixture sees that the key is gone.


def test_an_agent_signs_with_the_key_that_is_named_and_no_other(agent):
    result = api.audit(f"ssh-agent:{agent[0]}?key={agent[1]}")
    assert result.passed, str(result)
    assert result.report["targets"][0]["roles"] == ["key-holder"]
    wrong = api.audit(f"ssh-agent:{agent[0]}?key=SHA256:other")
    assert wrong.exit_code == 3
    assert agent[1] in wrong.check("target.start")["summary"]


@pytest.mark.parametrize("skip", [QUICK, pytest.param([], marks=pytest.mark.slow)])
def test_a_token_passes_with_test_keys_and_its_pin_is_in_no_report(token, tmp_path, skip):
    result = api.audit(uri(), skip=skip, output=tmp_path / "out")
    assert result.passed, str(result)
    assert result.check("vectors.rfc8032")["data"]["signed"] == 5
    assert result.report["targets"][0]["files"][0]["path"] == str(Path(MODULE).resolve())
    assert all(PIN.encode() not in path.read_bytes() for path in (tmp_path / "out").iterdir())


@pytest.mark.slow
def test_a_token_signs_with_the_key_that_is_named(token):
    result = api.audit(uri(";object=release"))
    assert result.passed, str(result)
    assert result.report["targets"][0]["roles"] == ["verifier", "key-holder"]
    assert result.check("classify.signer")["status"] == "pass"


@pytest.mark.parametrize(
    ("target", "pin", "said"),
    [
        (uri(label="other"), PIN, "the module has my test"),
        (f"pkcs11:?module-path={MODULE}", PIN, "must name one token"),
        (uri(";object=absent"), PIN, "NoSuchKey"),
        (uri(), "wrong-pin", "PinIncorrect"),
        ("pkcs11:token=x", PIN, "must end in ?module-path"),
    ],
)
def test_a_token_that_cannot_be_used_says_why(token, monkeypatch, target, pin, said):
    monkeypatch.setenv("EDLAB_PKCS11_PIN", pin)
    result = api.audit(target)
    assert result.exit_code == 3
    assert said in result.check("target.start")["summary"]


@pytest.mark.parametrize(
    ("target", "said"),
    [
        *((f"{uri()}&{name}=4711", "command line") for name in ("pin-value", "PIN", "p%69n-value")),
        ("ssh-agent", "SOCKET"),
    ],
)
def test_a_pin_or_a_want_of_a_socket_is_refused_before_anything_starts(target, said):
    with pytest.raises(api.LabError, match=said) as refusal:
        api.audit(target)
    assert "4711" not in str(refusal.value)
