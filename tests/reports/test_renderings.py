"""Every format says what the JSON says, and a target's text stays text in all of them."""

import html
import io
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import jsonschema
import junitparser
import pytest
from rich.console import Console
from sarif_pydantic import Sarif

from edlab.render import folder, terminal
from edlab.report.baseline import read_report
from edlab.report.model import Series

ROOT = Path(__file__).parents[2]
SAMPLE = Path(__file__).with_name("report-schema-1.json")
HOSTILE = "<script>alert(1)</script>[/bold]\x1b[2J\x00&{0}$\\frac$:smile:" + "x" * 300


@pytest.fixture(scope="module")
def hostile(tmp_path_factory):
    """The sample, with hostile text in every field that is free text; and its folder."""
    report = read_report(SAMPLE)
    target = report.targets[0]
    target.name = target.version = HOSTILE
    for check in target.checks:
        check.summary = HOSTILE
        for table in check.tables:
            table.rows[0][0] = HOSTILE
        for plot in check.plots:
            plot.title = HOSTILE[:80]
        for finding in check.findings:
            finding.summary = finding.repeat = finding.location.function = HOSTILE
            finding.location.excerpt = HOSTILE
    saved = tmp_path_factory.mktemp("a report")
    folder.save(report, saved)
    return report, saved


def test_schema_1_opens_whole():
    def contains(saved, original):
        if isinstance(original, dict):
            return all(contains(saved[key], value) for key, value in original.items())
        if isinstance(original, list):
            return len(saved) == len(original) and all(map(contains, saved, original))
        return saved == original

    assert contains(json.loads(folder.to_json(read_report(SAMPLE))), json.loads(SAMPLE.read_text()))


def test_a_curve_with_infinities_can_be_read_back():
    series = Series(label="t", x=[1, 2, 3], y=[float("nan"), 5, float("inf")])
    assert Series.model_validate_json(series.model_dump_json()).y == [5]


def test_the_published_schema_is_current_and_describes_reports(hostile):
    published = (ROOT / "docs/report.schema.json").read_text()
    made = subprocess.check_output([sys.executable, ROOT / "scripts/generate_schema.py"])
    assert json.loads(made) == json.loads(published)
    report = json.loads((hostile[1] / "report.json").read_text())
    jsonschema.validate(report, json.loads(published))
    report["targets"][0]["checks"][0]["status"] = "fine"
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(report, json.loads(published))


def test_the_terminal_gives_the_verdict_then_findings_then_what_was_not_run(hostile):
    text = io.StringIO()
    terminal.show(hostile[0], Console(file=text, width=1000))
    shown = text.getvalue()
    assert shown.startswith("FAIL  Its timing depends on the key (ct.taint).")
    assert shown.index("high  Its timing depends") < shown.index("Not run")
    assert r"[/bold]\x1b[2J\x00&{0}$\frac$:smile:" in shown
    assert "\x1b" not in shown


@pytest.mark.parametrize(("added", "times"), [("", 1), (" Reached from elsewhere.", 2)])
def test_the_terminal_shows_once_what_two_checks_both_found(added, times):
    report, text = read_report(SAMPLE), io.StringIO()
    checks = report.targets[0].checks
    checks[2] = checks[1].model_copy(update={"id": "ct.trace"}, deep=True)
    checks[2].findings[0].summary += added
    terminal.show(report, Console(file=text, width=1000))
    assert text.getvalue().count(f"leak  {checks[1].findings[0].summary}") == times


def test_junit_loads_in_an_independent_parser(hostile):
    (suite,) = junitparser.JUnitXml.fromfile(str(hostile[1] / "junit.xml"))
    assert {case.name: [type(result) for result in case.result] for case in suite} == {
        "vectors.chalkias": [],
        "ct.taint": [junitparser.Failure],
        "ct.trace": [junitparser.Error],
        "power.tvla": [junitparser.Skipped],
    }
    assert (suite.tests, suite.failures, suite.errors, suite.skipped) == (4, 1, 1, 1)
    assert "<script>" in suite.name


def test_sarif_loads_in_an_independent_parser(hostile):
    (run,) = Sarif.model_validate_json((hostile[1] / "report.sarif").read_text()).runs
    result, gap = run.results
    assert gap.rule_id == "ct.trace/incomplete"
    place = result.locations[0].physical_location
    assert (result.rule_id, result.level.value) == ("ct.taint/leak", "error")
    assert (place.artifact_location.uri, place.region.start_line) == ("src/my%20sign.c", 12)


def test_the_page_escapes_text_and_loads_nothing(hostile):
    page = (hostile[1] / "report.html").read_text()
    assert "<script" not in page and "&lt;script&gt;" in page
    assert all(link.startswith(("#", "data:")) for link in re.findall('(?:src|href)="(.*?)"', page))


# The page's own policy forbids scripts, so the measuring is done from a frame around it.
FRAME = """<iframe src="report.html" style="width: %dpx; border: 0" onload="
  const page = this.contentDocument, root = page.documentElement;
  document.body.textContent = JSON.stringify({
    verdict: page.querySelector('h1').textContent,
    overflow: root.scrollWidth - root.clientWidth,
    scripts: page.scripts.length,
    pictures: [...page.images].map(image => image.naturalWidth > 0),
  })"></iframe>"""


@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not installed")
@pytest.mark.parametrize("width", [360, 1280])
def test_the_page_fits_in_a_browser(hostile, tmp_path, width):
    frame = hostile[1] / f"frame-{width}.html"
    frame.write_text(FRAME % width)
    flags = [
        *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
        *("--disable-background-networking", "--disable-component-update"),
        *("--allow-file-access-from-files", "--dump-dom"),
        *["--no-sandbox"] * (os.geteuid() == 0),
    ]
    command = ["chromium", *flags, f"--user-data-dir={tmp_path}", frame.as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, check=True, timeout=300).stdout
    measured = json.loads(html.unescape(re.search(r"<body>(\{.*\})", dom)[1]))
    assert measured == {"verdict": "FAIL", "overflow": 0, "scripts": 0, "pictures": [True]}
