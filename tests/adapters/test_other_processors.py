"""Libraries and target files for other processors run under emulation, and say so."""

import json
import subprocess

import pytest

from edlab import api
from edlab.build.assets import asset
from edlab.build.platforms import PLATFORMS
from edlab.core.errors import MissingToolError
from edlab.target import catalog

slow = pytest.mark.slow


def gcc_for(name):
    try:
        return PLATFORMS[name].gcc
    except MissingToolError as error:
        pytest.skip(str(error))


@pytest.mark.parametrize(
    ("name", "skip"),
    [
        ("aarch64", ["classify", "ct"]),
        *(pytest.param(name, [], marks=slow) for name in ("aarch64", "armv7", "i386")),
    ],
)
def test_libedlab_passes_with_no_glue(tmp_path, name, skip):
    library = tmp_path / "libedlab.so"
    flags = ["-O1", "-shared", "-fPIC", f"-I{asset('impl/include')}", "-o", library]
    subprocess.run([gcc_for(name), *flags, *asset("impl/src").glob("*.c")], check=True)
    result = api.audit(library, skip=skip)
    assert result.passed, str(result)
    (target,) = result.report["targets"]
    assert target["platform"] == (None if PLATFORMS[name].is_host else name)
    assert target["files"][0]["path"] == str(library)
    assert result.check("ct.trace")["status"] == ("skipped" if skip else "pass")


@slow
def test_a_leaky_control_fails_at_its_function(edlab, tmp_path):
    gcc_for("aarch64")
    control = catalog.resolve("control:indexed-table")
    fields = {
        "platform": "aarch64",
        "sources": [str(path) for path in control.sources],
        "cflags": control.cflags,
    }
    lines = (f"{name} = {json.dumps(value)}\n" for name, value in fields.items())
    (tmp_path / "target.toml").write_text("".join(lines))
    run = edlab("ct", "target.toml", "--tool", "trace", report=True)
    assert run.code == 1, run.said
    leaks = [one for one in run.check("ct.trace")["findings"] if one["kind"] == "leak"]
    assert "indexed_table.c" in json.dumps([(one["location"], one["data"]) for one in leaks])
