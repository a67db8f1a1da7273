"""Runs tests that start a browser, ROS or Ray in a network namespace that has only loopback.

Mark a test or a module with `pytest.mark.isolated`. A module's marked tests then run together in a second pytest
process inside the namespace, with their fixtures, and are reported here as usual. Where the system allows no such
namespace, they run in this process. `python tests/isolation.py COMMAND...` runs any command in one.
"""

import fcntl
import functools
import json
import os
import shutil
import socket
import struct
import subprocess
import sys
import uuid
from pathlib import Path

import pytest

REPORTS_VARIABLE = "HYPERSIM_ISOLATED_REPORTS"
"""Set inside the namespace, where it names the file that takes the tests' reports."""
UNSHARE = ["unshare", "--map-root-user", "--net"]
SET_INTERFACE_FLAGS = 0x8914
INTERFACE_UP = 0x1

_reports = pytest.StashKey[list]()


@functools.cache
def is_available():
    """Whether this system lets a process make a network namespace."""
    return bool(shutil.which("unshare")) and subprocess.run([*UNSHARE, "true"], capture_output=True).returncode == 0


def isolated(command):
    """The command line that runs `command` in a new namespace."""
    return [*UNSHARE, sys.executable, "-P", __file__, "--inside", *command]


def pytest_configure(config):
    config.addinivalue_line("markers", "isolated: runs in a network namespace that has only loopback")


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_protocol(item, nextitem):
    if not item.get_closest_marker("isolated") or REPORTS_VARIABLE in os.environ or not is_available():
        return None
    if _reports not in item.stash:
        _run_module_of(item)
    item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
    for report in item.stash[_reports]:
        item.ihook.pytest_runtest_logreport(report=report)
    # Fixtures that earlier tests of this module left in this process end as they would have after this test.
    item.session._setupstate.teardown_exact(nextitem)
    item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
    return True


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(item):
    report = yield
    if path := os.environ.get(REPORTS_VARIABLE):
        serialised = item.config.hook.pytest_report_to_serializable(config=item.config, report=report)
        with Path(path).open("a") as file:
            print(json.dumps(serialised), file=file)
    return report


def _run_module_of(first):
    """Runs the selected, marked tests of a module in the namespace, and gives each its reports."""
    config = first.config
    items = [item for item in first.session.items if item.path == first.path and item.get_closest_marker("isolated")]
    # Beside the folders of xdist's workers, so that what they build once for all is shared with this process too.
    base = config._tmp_path_factory.getbasetemp()
    folder = (base.parent if base.name.startswith("popen-") else base) / f"popen-{uuid.uuid4().hex[:6]}"
    log = folder.with_suffix(".jsonl")
    log.touch()
    command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", f"--basetemp={folder}"]
    result = subprocess.run(
        isolated([*command, *(item.nodeid for item in items)]),
        cwd=config.rootpath,
        env=os.environ | {REPORTS_VARIABLE: str(log)},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    lines = map(json.loads, log.read_text().splitlines())
    reports = [config.hook.pytest_report_from_serializable(config=config, data=line) for line in lines]
    for item in items:
        own = [report for report in reports if report.nodeid == item.nodeid]
        for report in own:
            if isinstance(report.longrepr, list):
                report.longrepr = tuple(report.longrepr)
        if not any(report.when == "teardown" for report in own):
            message = f"The isolated pytest ended with status {result.returncode}:\n{result.stdout}"
            own.append(pytest.TestReport(item.nodeid, item.location, {}, "failed", message, "call"))
        item.stash[_reports] = own


def _bring_loopback_up():
    with socket.socket() as control:
        fcntl.ioctl(control, SET_INTERFACE_FLAGS, struct.pack("16sH14x", b"lo", INTERFACE_UP))


if __name__ == "__main__":
    if sys.argv[1] == "--inside":
        _bring_loopback_up()
        os.execvp(sys.argv[2], sys.argv[2:])
    os.execvp(UNSHARE[0], isolated(sys.argv[1:]))
