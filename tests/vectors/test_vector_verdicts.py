import json
from pathlib import Path

import pytest
from misbehaving import planted

from edlab.core.context import Context
from edlab.runner import Runner
from edlab.target import catalog
from edlab.vectors import suite

SAMPLES = Path(__file__).with_name("samples")
LAX_S = """
if operation == "verify" and len(fields[1]) == 64:
    s = curve.to_bytes(curve.to_int(fields[1][32:]) % curve.L)
    return honest(operation, [fields[0], fields[1][:32] + s, fields[2]])
"""
OWN_NONCE = """
if operation == "sign":
    import dataclasses
    keys = dataclasses.replace(curve.KeyPair.from_seed(fields[0]), prefix={})
    return f"ok {{keys.public_key.hex()}} {{keys.sign(fields[1]).hex()}}"
"""


@pytest.fixture
def run(tmp_path):
    def run(body, *paths, policy=None, timeout=60):
        target = catalog.resolve(str(planted(tmp_path, body, timeout=timeout)))
        steps = suite.file_steps(target, Context(), [SAMPLES / p for p in paths], policy=policy)
        return Runner(Context()).examine(target, steps).checks[-1]

    return run


def kinds(check):
    return [finding.kind for finding in check.findings]


def test_a_sound_target_passes_every_format(run):
    check = run("pass", *sorted(path.name for path in SAMPLES.iterdir()))
    assert (check.status, check.data["total"], check.data["mismatched"]) == ("pass", 14, [])
    assert (check.data["unsupported"], check.data["signed"]) == (1, 3)


def test_a_fault_shows_even_if_the_file_states_no_results(run):
    check = run(LAX_S, "speccheck.json")
    assert (check.status, check.data["mismatched"], kinds(check)) == ("fail", [2], ["fault"])
    assert "S ≥ L" in check.findings[0].summary


def test_edge_cases_without_results_are_no_pass(run, tmp_path):
    path = tmp_path / "edges.json"
    path.write_text(json.dumps(json.loads((SAMPLES / "cctv.json").read_text())[1:]))
    assert run("pass", path).status == "info"
    assert run("pass", path, policy="openssl").status == "pass"
    assert run("pass", path, policy="strict").status == "fail"


def test_a_wrong_label_is_blamed_on_the_file(run, tmp_path):
    path = tmp_path / "wrong.json"
    path.write_text((SAMPLES / "wycheproof.json").read_text().replace('"valid"', '"invalid"'))
    path.write_text(path.read_text().replace('"comment": ""', r'"comment": "\ud800"'))
    check = run("pass", path)
    assert r"case 1 (\\ud800)" in check.model_dump_json()
    assert (check.status, check.data["mismatched"], kinds(check)) == ("fail", [1], ["file"])


def test_a_target_that_decides_nothing_does_not_pass(run):
    check = run('return "unsupported" if operation == "verify" else None', "wycheproof.json")
    assert (check.status, check.data["unsupported"], check.data["mismatched"]) == (
        "inconclusive",
        3,
        [],
    )


def test_a_verifier_that_never_refuses_does_not_pass(run):
    body = 'if operation == "verify" and not curve.verify(*fields): return "unsupported"'
    check = run(body, "speccheck.json")
    assert (check.status, kinds(check)) == ("inconclusive", ["undecided"])
    assert check.data["coverage"]["declined"] == {"well-formed, but declined": 1}


def test_wrong_lengths_that_an_api_cannot_take_are_counted_apart(run):
    body = 'if operation == "verify" and len(fields[1]) != 64: return "unsupported"'
    check = run(body, "wycheproof.json")
    assert check.status == "pass"
    assert check.data["coverage"]["declined"] == {"a length that the API cannot take": 1}


def test_an_exception_is_a_refusal_and_is_noted(run):
    body = 'return "error bad" if operation == "verify" and len(fields[1]) > 64 else None'
    check = run(body, "wycheproof.json")
    assert (check.status, check.data["errors"]) == ("pass", 1)


def test_a_crash_is_a_finding_and_the_next_case_runs(run):
    check = run('if operation == "verify" and fields[2] == b"": os.abort()', "speccheck.json")
    assert (check.status, kinds(check), check.data["accepted"]) == ("fail", ["crash"], 1)


def test_the_run_stops_after_a_few_hangs(run, monkeypatch):
    monkeypatch.setattr(suite, "_HANGS", 1)
    body = 'if operation == "verify" and fields[2] == b"one": time.sleep(600)'
    check = run(body, "wycheproof.json", timeout=4)
    assert (check.status, kinds(check)[0], check.data["not_run"]) == ("fail", "hang", 2)
    assert "After crashes or hangs, the lab left out 2 requests." in check.summary


@pytest.mark.parametrize(
    ("prefix", "status", "kind"), [("os.urandom(32)", "info", "hedged"), ("b''", "fail", "fault")]
)
def test_only_a_hedged_signer_may_miss_the_known_answer(run, prefix, status, kind):
    check = run(OWN_NONCE.format(prefix), "sign.input")
    assert (check.status, set(kinds(check))) == (status, {kind})


def test_a_bad_file_is_bad_input(edlab, tmp_path):
    (tmp_path / "empty.json").write_text("[]")
    run = edlab("vectors", "libsodium", "--file", SAMPLES / "cctv.json", "empty.json")
    assert run.code == 2
    assert "empty.json: no Ed25519 cases" in run.said
