"""The time, memory and disk of a long t-test on the plain signer: `make bench-tvla`."""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path


def memory_of(session):
    """Of the command and its workers together, with shared pages divided among them."""
    total = 0
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError, IndexError):
            if os.getsid(int(process.name)) == session:
                total += int((process / "smaps_rollup").read_text().split("Pss:")[1].split()[0])
    return 1024 * total


def main(count="100000"):
    with tempfile.TemporaryDirectory() as folder:
        command = [
            sys.executable,
            "-m",
            "edlab.cli",
            "tvla",
            "edlab",
            "--phase",
            "all",
            "-n",
            count,
        ]
        memory = disk = 0
        quiet = {"stdout": subprocess.DEVNULL, "start_new_session": True}
        with subprocess.Popen([*command, "-o", folder], **quiet) as child:
            while child.poll() is None:
                memory = max(memory, memory_of(child.pid))
                with suppress(OSError):
                    disk = max(disk, sum(path.stat().st_size for path in Path(folder).rglob("*")))
                time.sleep(0.25)
        report = json.loads(Path(folder, "report.json").read_text())
        disk = max(disk, sum(path.stat().st_size for path in Path(folder).rglob("*")))
    data, seconds = report["targets"][0]["checks"][0]["data"], sum(os.times()[2:4])
    print(f"{data['traces']:,} emulated traces of {data['samples']:,} instructions")
    print(
        f"{data['traces'] * data['samples'] / seconds / 1e6:.1f} million instructions a CPU second"
    )
    print(
        f"{seconds:.0f} CPU seconds, {memory / 1e6:.0f} MB of memory, {disk / 1e6:.0f} MB of disk"
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
