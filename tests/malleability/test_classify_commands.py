import pytest
from misbehaving import planted
from modelled import CONTEXT, Modelled, corpus, policy_with
from releases import need_release

from edlab.malleability import comparison, diff, matrix, suite
from edlab.report.gate import Gate
from edlab.report.model import TargetReport
from edlab.runner import Runner
from edlab.target import catalog


@pytest.fixture
def examine(monkeypatch):
    """Run the suite's first step on a real process, with few random cases."""
    for module in (suite, diff):
        monkeypatch.setattr(module, "corpus_for", lambda _: corpus())

    def examine(name, steps=None, require=(), **options):
        target = catalog.resolve(str(name))
        steps = steps or suite.steps(target, CONTEXT, **options)[:1]
        entry = Runner(CONTEXT).examine(target, steps, Gate(require))
        return {check.id.removeprefix("classify."): check for check in entry.checks}

    return examine


@pytest.mark.slow
def test_our_strict_policy_has_no_counterexample_singly_or_in_batches(edlab):
    run = edlab("classify", "edlab", "--policy", "strict", report=True)
    assert run.code == 0
    assert [check["status"] for check in run.report["targets"][0]["checks"]] == ["pass"] * 11
    assert run.check("classify.rule")["data"]["name"] == "strict"
    assert run.check("classify.batch")["data"]["trials"] > 5000


@pytest.mark.slow
@pytest.mark.parametrize("policy", ["rfc8032", "zip215", "libsodium", "openssl", "ref10"])
def test_each_of_our_policies_is_what_it_says(examine, policy):
    checks = examine(f"edlab:{policy}", policy=policy)
    assert (checks["rule"].data["name"], checks["batch"].status) == (policy, "pass")


@pytest.mark.slow
def test_broken_binding_fails_only_if_required_or_against_the_policy(examine):
    checks = examine("openssl", policy="openssl", require=["classify.sbs", "classify.batch"])
    assert [checks[name].status for name in ("rule", "bs", "sbs")] == ["pass", "info", "fail"]
    assert (checks["batch"].status, checks["batch"].required) == ("skipped", True)
    assert not checks["signer"].required
    (finding,) = checks["sbs"].findings
    assert finding.why and finding.fix
    assert finding.repeat.endswith("edlab classify openssl --policy openssl --seed 0")


@pytest.mark.slow
def test_a_target_that_is_lost_still_has_its_crash_reported(examine, tmp_path):
    body = """
    if os.path.exists("dead") and operation == "verify":
        return "reject"
    if operation == "verify" and curve.to_int(fields[1][32:]) > curve.L:
        open("dead", "w").close()
        os.abort()
    """
    checks = examine(planted(tmp_path, body))
    assert checks["target.restart"].status == checks["robustness"].status == "fail"
    assert {checks[name].status for name in ("rule", "suf-cma")} == {"inconclusive"}


def verifier(rule, fault=None):
    return suite.observe(Modelled(rule, fault).transcript(str(rule)))


@pytest.mark.parametrize(
    ("first", "second", "axes"),
    [
        ("libsodium", "openssl", {"a_small_order", "r_small_order"}),
        ("strict", "ref10", {"s", "a_small_order", "equation"}),
        (
            "openssl",
            policy_with("openssl", h="all 512 bits", a_hashed="re-encoded"),
            {"h", "a_hashed"},
        ),
        ("zip215", "zip215", set()),
    ],
)
def test_each_differing_axis_gets_a_signature(first, second, axes):
    first, second = verifier(first), verifier(second)
    found = {
        difference.axis: difference.cases[0] for difference in comparison.differences(first, second)
    }
    assert set(found) == axes
    assert all(first.verdicts[case] != second.verdicts[case] for case in found.values())


def test_a_difference_on_no_axis_is_shown_too():
    odd = corpus().training[3]
    other = verifier("strict", lambda facts: False if facts.signed == odd.signed else None)
    assert list(comparison.differences(verifier("strict"), other)) == [
        comparison.Difference(None, [odd])
    ]


def run_diff(examine, *names):
    pair = diff.Diff(*map(catalog.resolve, names), CONTEXT)
    return [examine(name, pair.steps(index)) for index, name in enumerate(names)][1][
        "diff.verdicts"
    ]


def test_diff_fails_with_signatures_that_split_two_libraries(examine):
    check = run_diff(examine, "libsodium", "edlab")
    assert check.status == "fail"
    assert {finding.data["axis"] for finding in check.findings} == {"r_small_order", "equation"}
    for finding in check.findings:
        assert finding.data["accepted_by"] == "edlab"
        assert Modelled("strict").accepts_both(finding.inputs)
        assert not Modelled("libsodium").accepts_both(finding.inputs)


def test_diff_counts_the_cases_on_which_two_libraries_agree(examine):
    check = run_diff(examine, "libsodium", "libsodium")
    assert (check.status, check.data["differed"]) == ("pass", 0)
    assert check.data["agreed"] + check.data["not_compared"] == len(corpus().cases)


def test_the_matrix_groups_targets_by_what_they_accept():
    rules = {"one": "openssl", "two": "strict", "three": "openssl"}
    reports = [
        TargetReport(name=n, checks=list(Modelled(r).classify().values())) for n, r in rules.items()
    ]
    assert matrix.table([TargetReport(name="dead"), *reports]).rows == [
        ["1", "one", "VVVVXXXXXXXV", "yes", "no", "no", "no", "openssl"],
        ["1", "three", "VVVVXXXXXXXV", "yes", "no", "no", "no", "openssl"],
        ["2", "two", "XXVVVVXXXXXX", "yes", "yes", "yes", "yes", "strict"],
        ["–", "dead", "?", "?", "?", "?", "?", "not classified"],
    ]


@pytest.mark.slow
@pytest.mark.parametrize("malleable", ["wolfssl", "dalek:legacy"])
def test_the_commands_run_end_to_end_and_keys_survive_another_seed(edlab, malleable):
    if malleable == "wolfssl":
        need_release("wolfssl", "5.5.4")
    keys = []
    for seed in (1, 2):
        run = edlab("classify", malleable, "dalek", "--seed", seed, report=True)
        assert (run.code, len(run.report["tables"][0]["rows"])) == (1, 2)
        checks = [check for target in run.report["targets"] for check in target["checks"]]
        keys.append([{finding["key"] for finding in check["findings"]} for check in checks])
    assert keys[0] == keys[1]
    assert edlab("diff", "openssl", malleable).code == 1
    assert edlab("diff", "libsodium", "edlab:libsodium").code == 0
