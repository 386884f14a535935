"""Captures and fault campaigns on a Dask worker with two threads, and Ctrl-C."""

import os
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from distributed import LocalCluster
from firmware_kit import firmware

from edlab.core.context import Context
from edlab.traces.capture import emulated
from edlab.traces.capture.request import Request
from edlab.traces.capture.run import capture
from edlab.traces.faults.campaign import Campaign
from edlab.traces.faults.signing import run_campaign
from edlab.traces.store import open_set
from edlab.traces.streaming.run import assess


@pytest.fixture(scope="module")
def scheduler():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp"}
    with LocalCluster(n_workers=1, threads_per_worker=2, processes=False, **options) as cluster:
        yield cluster.scheduler_address


def test_a_cluster_captures_the_same_set(tmp_path, scheduler, monkeypatch):
    monkeypatch.setattr(emulated, "_BATCH_SECONDS", 0)
    sets = []
    for name, address in (("here", None), ("there", scheduler)):
        request = Request(12, phase="response", scheduler=address)
        capture(firmware(), request, tmp_path / name, Context())
        sets.append(open_set(tmp_path / name).read(slice(None), slice(None)))
    np.testing.assert_array_equal(*sets)


def test_a_cluster_gives_the_same_t(scheduler, monkeypatch):
    monkeypatch.setattr(emulated, "_BATCH_SECONDS", 0)
    requests = (Request(16, samples=200, scheduler=address) for address in (None, scheduler))
    here, there = (next(assess(firmware(), one, None, Context(), "")) for one in requests)
    assert here.data["max_t"] == there.data["max_t"] > 0


def test_a_cluster_finds_the_same_faults(scheduler):
    here, there = (
        run_campaign(firmware(), Campaign(count=300, scheduler=address), Context())
        for address in (None, scheduler)
    )
    assert here.findings and here == there


@pytest.mark.slow
def test_ctrl_c_keeps_the_traces_and_says_how_to_go_on(tmp_path):
    command = [sys.executable, "-m", "edlab.cli", "capture", "edlab", "--phase", "response"]
    command += ["-n", "1000000", "-o", tmp_path / "set"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(command, start_new_session=True, **pipes) as child:
        while child.poll() is None and not (tmp_path / "set/traces/c").exists():
            time.sleep(0.05)
        time.sleep(2)
        os.killpg(child.pid, signal.SIGINT)
        said = child.communicate()[0]
    assert child.returncode == 130 and "--resume" in said
    assert open_set(tmp_path / "set").count > 0
