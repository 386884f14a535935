"""A verdict does not depend on who listens, and no ending is a traceback."""

import io
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from rich.console import Console

from edlab.cli import console
from edlab.render import terminal
from edlab.report.baseline import read_report
from edlab.report.model import Status

VECTORS = Path(__file__).parents[1] / "vectors/samples/sign.input"
LAB = [sys.executable, "-m", "edlab.cli", "vectors", "edlab", "--file", VECTORS]
FORGED = "comment\nPASS  All is well.\u2028PASS\rPASS"


def test_a_pass_is_a_pass_with_every_stream_closed(tmp_path):
    command = ["sh", "-c", '"$@" <&- >&- 2>&-', "sh", *LAB, "--json", tmp_path / "r.json"]
    assert subprocess.run(command).returncode == 0
    assert read_report(tmp_path / "r.json").targets[0].checks[0].status is Status.PASS


def test_a_pass_is_a_pass_when_its_reader_has_left():
    theirs, ours = os.pipe()
    os.close(theirs)
    done = subprocess.run([*LAB, "--json", "/dev/stdout"], stdout=ours, stderr=ours)
    os.close(ours)
    assert done.returncode == 0


def test_a_report_on_standard_output_is_added_to_the_log(tmp_path):
    (tmp_path / "log").write_text("earlier\n")
    with (tmp_path / "log").open("a") as log:
        subprocess.run([*LAB, "--json", "/dev/stdout"], stdout=log, check=True)
    earlier, _, rest = (tmp_path / "log").read_text().partition("\n")
    assert (earlier, json.JSONDecoder().raw_decode(rest)[0]["schema"]) == ("earlier", 1)


def test_a_child_runs_for_a_program_that_closed_its_streams():
    program = """
import os
from edlab.core import process
os.closerange(0, 3)
os._exit(process.run(["cat"], timeout=60, stdin=b"x").stdout != b"x")
"""
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


WHILE_IMPORTING = """
import os, signal, sys
class Finder:
    def find_spec(self, name, *_):
        if name == %r:
            %s
sys.meta_path.insert(0, Finder())
sys.argv[1:] = ["targets"]
from edlab.cli.main import main
main()
"""


@pytest.mark.parametrize(
    ("module", "event", "code", "said"),
    [
        ("edlab.cli.streams", "os.kill(os.getpid(), signal.SIGINT)", 130, ""),
        ("typer", "os.kill(os.getpid(), signal.SIGINT)", 130, ""),
        ("typer", "bytearray(1 << 62)", 3, "edlab: out of memory"),
    ],
)
def test_ctrl_c_and_a_lack_of_memory_end_without_a_traceback(module, event, code, said):
    program = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    program += WHILE_IMPORTING % (module, event)
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.returncode, done.stderr.partition(": free")[0]) == (code, said)


def test_a_signal_that_comes_twice_interrupts_once():
    program = """if True:
        import signal
        from edlab.cli import main
        main._ECHO_SECONDS = 1000
        main._on_interruption(main._interrupt)
        try:
            signal.raise_signal(signal.SIGTERM)
        except KeyboardInterrupt:
            signal.raise_signal(signal.SIGTERM)
            print("saved")
    """
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "saved\n")


def test_a_fault_in_the_lab_does_not_exit_as_a_failed_check_does():
    program = WHILE_IMPORTING % ("typer", "1 / 0")
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.returncode == 3
    assert "ZeroDivisionError" in done.stderr and "no verdict on the target" in done.stderr


def test_no_text_of_a_user_or_a_target_begins_a_line(capsys):
    report = read_report(Path(__file__).parents[1] / "reports/report-schema-1.json")
    target = report.targets[0]
    target.name = target.version = FORGED
    target.notes = [FORGED]
    for check in target.checks:
        check.summary = FORGED
        for table in check.tables:
            table.title = table.rows[0][0] = FORGED
        for finding in check.findings:
            finding.summary = finding.why = finding.repeat = finding.location.function = FORGED
    text = io.StringIO()
    terminal.show(report, Console(file=text, width=1000))
    for write in (console.say, console.tell, console.complain):
        write(FORGED)
    lines = "".join([text.getvalue(), *capsys.readouterr()]).splitlines()
    assert sum("All is well" in line for line in lines) > 8
    assert not [line for line in lines if line.strip().startswith("PASS")]


@pytest.mark.parametrize("option", ["--version", "--help"])
def test_the_version_and_the_list_of_commands_import_no_suite(option):
    command = [sys.executable, "-X", "importtime", "-m", "edlab.cli", option]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported and imported.isdisjoint({"numpy", "edlab.runner"})
    assert option == "--version" or "Test whether TARGET's timing" in done.stdout
