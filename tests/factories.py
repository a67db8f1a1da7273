"""Workers for any `Compute`, and a way to see that processes have ended."""

import os
import signal
import socket
import tempfile
import time
from pathlib import Path

import psutil

from hypersim.errors import InputError


class Probe:
    """Answers with its item, its process and how many probes that process has made. Some items tell it to fail."""

    made = 0

    def __init__(self):
        Probe.made += 1

    def __call__(self, item):
        match item:
            case "refuse":
                raise InputError("no such thing")
            case "die":
                os.kill(os.getpid(), signal.SIGKILL)
            case "hang":
                time.sleep(120)
            case ("die once", Path() as marker) if not marker.exists():
                marker.touch()
                os.kill(os.getpid(), signal.SIGKILL)
            case ("touch", Path() as marker):
                marker.touch()
            case "litter":
                item = tempfile.mkdtemp()
        return item, os.getpid(), Probe.made, os.environ.get("OMP_NUM_THREADS")


def eventually(condition, seconds=60, interval=0.05):
    """The condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"not within {seconds} s"
        time.sleep(interval)
    return value


def has_ended(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def writable(folder):
    """Lets a test damage a published artifact."""
    for path in folder.rglob("*"):
        path.chmod(path.stat().st_mode | 0o200)
    return folder


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def is_listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0
