"""What `edlab init` writes is short, works as written, and hides none of its library's faults."""

from typing import get_args

import pytest

from edlab.cli.commands.init import Language

slow = pytest.mark.slow


@pytest.mark.parametrize("language", get_args(Language))
def test_every_file_is_under_40_lines(edlab, tmp_path, language):
    run = edlab("init", language)
    written = [tmp_path / name for name in run.stdout.splitlines()]
    assert tmp_path / "target.toml" in written
    assert all(0 < len(path.read_text().splitlines()) < 40 for path in written)


@pytest.mark.parametrize(
    ("language", "rule", "native"),
    [
        pytest.param("c", "libsodium", True, marks=slow),
        pytest.param("rust", "openssl", True, marks=slow),
        pytest.param("go", "openssl", False, marks=slow),
        pytest.param("python", "openssl", False, marks=slow),
        pytest.param("node", "openssl", False, marks=slow),
    ],
)
def test_a_template_completes_an_audit(edlab, language, rule, native):
    assert edlab("init", language, "my lib").code == 0
    run = edlab("audit", "my lib/target.toml", "--skip", "timing", report=True)
    assert run.code == 0, run.said
    assert run.check("classify.rule")["data"]["name"] == rule
    assert run.check("ct.taint")["status"] == ("pass" if native else "skipped")


@pytest.mark.parametrize("language", ["c", "go", "node", pytest.param("go-native", marks=slow)])
def test_a_template_passes_the_vectors(edlab, language):
    edlab("init", language, "my lib")
    assert edlab("vectors", "my lib").code == 0


@slow
def test_the_java_template_shows_that_the_jdk_ignores_a_trailing_byte(edlab):
    edlab("init", "java")
    run = edlab("audit", "target.toml", "--skip", "timing", report=True)
    assert run.code == 1
    witness = run.check("classify.suf-cma")["data"]["witness"]
    assert sorted(len(item["signature"]) // 2 for item in witness) == [64, 65]


def test_nothing_is_overwritten(edlab, tmp_path):
    (tmp_path / "target.toml").write_text("mine")
    run = edlab("init", "c")
    assert run.code == 2 and "would be overwritten" in run.said
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
