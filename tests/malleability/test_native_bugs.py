"""Rare values, memory, threads and length, on native targets with one planted fault each."""

from pathlib import Path

import pytest
from modelled import CONTEXT, corpus
from releases import need_release

from edlab.core.curve import KeyPair
from edlab.malleability import suite
from edlab.report.gate import Gate
from edlab.runner import Runner
from edlab.target import catalog
from edlab.target.session import Session

GLUE = Path(__file__).with_name("faulty.c")


@pytest.fixture
def examine(monkeypatch, tmp_path):
    monkeypatch.setattr(suite, "corpus_for", lambda _: corpus())

    def examine(check, fault="", target=None, *, fields="", require=False, **options):
        monkeypatch.setenv("FAULT", fault)
        path = tmp_path / "faulty.toml"
        path.write_text(f'sources = ["{GLUE}"]\nlibs = ["-lsodium"]\n{fields}')
        target, wanted = catalog.resolve(target or str(path)), [f"classify.{check}"]
        steps = [step for step in suite.steps(target, CONTEXT, **options) if step.ids == wanted]
        (result,) = Runner(CONTEXT).examine(target, steps, Gate(wanted * require)).checks
        return result

    return examine


def keys(check):
    return {finding.key for finding in check.findings}


@pytest.mark.parametrize("check", ["state", "memory", "limits"])
def test_the_glue_without_a_fault_passes(examine, check):
    result = examine(check, fields="thread_safe = true", require=True)
    assert (result.status, result.findings) == ("pass", [])
    assert {"sign", "verify"} <= {*result.data["coverage"]["operations"]}


@pytest.mark.parametrize(
    ("fault", "key", "words"),
    [
        ("carry-in-key", "sign:wrong-key:A.y", "the y of A has"),
        pytest.param("short-s", "sign:invalid:S", "zeros below bit 252", marks=pytest.mark.slow),
    ],
)
def test_a_fault_on_one_input_in_a_million_is_found_with_its_property(examine, fault, key, words):
    result = examine("values", fault)
    assert (result.status, keys(result)) == ("fail", {key})
    (finding,) = result.findings
    assert any(words in text for text in finding.data["properties"])
    (inputs,) = ({name: bytes.fromhex(text) for name, text in i.items()} for i in finding.inputs)
    model = KeyPair.from_seed(inputs["seed"])
    right = model.public_key, model.sign(inputs["message"])
    assert (inputs["public_key"], inputs["signature"]) != right


@pytest.mark.parametrize(
    ("fault", "status", "key"),
    [
        ("reads-past-message", "fail", "verify:read-after:message"),
        ("reads-before-signature", "fail", "verify:read-before:signature"),
        ("writes-past-key", "fail", "sign:wrote-after:output-key"),
        ("writes-to-signature", "info", "verify:wrote-into:signature"),
        ("early-output", "info", "overlap"),
    ],
)
def test_a_trespass_is_named(examine, fault, status, key):
    result = examine("memory", fault)
    assert result.status == status and key in keys(result)
    assert all(finding.inputs for finding in result.findings)


def test_a_crash_at_an_odd_address_shows_the_line_that_says_why(examine):
    (finding,) = examine("memory", "needs-alignment").findings[:1]
    assert (finding.key, finding.status) == ("verify:crash:placed", "fail")
    assert "runtime error: load of misaligned address" in finding.summary
    assert "#3" not in finding.summary


@pytest.mark.parametrize(
    ("fault", "fields", "status", "key"),
    [
        ("shared-key", "", "info", "race:verify"),
        ("shared-scratch", "thread_safe = true", "fail", "race:sign"),
    ],
)
def test_a_race_fails_only_a_target_that_claims_to_be_safe(examine, fault, fields, status, key):
    result = examine("state", fault, fields=fields)
    assert (result.status, keys(result)) == (status, {key})


def test_a_length_in_24_bits_is_found(examine):
    result = examine("limits", "length-in-24-bits")
    assert (result.status, keys(result)) == ("fail", {f"sign-long:invalid:{2**24}"})


@pytest.mark.parametrize(
    ("check", "fault", "key"),
    [
        ("state", "shared-scratch", "race:sign"),
        ("limits", "length-in-24-bits", f"sign-long:invalid:{2**24}"),
    ],
)
def test_a_target_that_only_signs_is_spared_nothing(examine, monkeypatch, check, fault, key):
    monkeypatch.setenv("ONLY_SIGNS", "1")
    result = examine(check, fault, fields="thread_safe = true")
    assert (result.status, keys(result)) == ("fail", {key})


@pytest.mark.slow
def test_a_thorough_run_reaches_4_gibibytes(examine):
    result = examine("limits", thorough=True)
    assert result.status == "pass" and max(result.data["coverage"]["lengths"]) > 2**32


def test_what_the_budget_left_out_is_no_pass(examine):
    result = examine("limits", seconds=1e-9)
    assert (result.status, keys(result)) == ("inconclusive", {"out-of-time"})
    assert result.data["coverage"]["declined"]["left out for want of time"] > 20


def test_a_protocol_target_has_no_buffers_to_place(examine, tmp_path):
    (tmp_path / "piped.toml").write_text(f"command = {catalog.resolve('libsodium').command}")
    result = examine("memory", target=str(tmp_path / "piped.toml"))
    assert (result.status, result.required) == ("skipped", False)


def test_botan_2_19_keeps_the_message_of_a_signature_of_the_wrong_length(examine):
    need_release("botan", "2.19.3")
    result = examine("state", target="botan")
    assert result.status == "fail"
    (forgery,) = (f for f in result.findings if f.key.startswith("verify:accepted:split"))
    with Session(catalog.resolve("botan")) as session:
        calls = [list(map(bytes.fromhex, inputs.values())) for inputs in forgery.inputs]
        assert not session.request("verify", *calls[-1]).accepted
        assert [session.request("verify", *call).accepted for call in calls][-1]
