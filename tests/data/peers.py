"""Running scripts under other projects' code, in the environments that `.ci/peers` builds."""

import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def peer_python(name):
    """The Python of `.venv-NAME`. Without it the test is skipped, or fails in CI."""
    python = ROOT / f".venv-{name}/bin/python"
    if not python.exists():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"`.ci/peers {name}` has not built .venv-{name}")
    return python


def run_in_peer(name, folder, *arguments):
    """Runs `python ARGUMENTS` in `.venv-NAME`, offline, with its caches in `folder`, and returns all it printed."""
    python = peer_python(name)
    offline = {"HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_TELEMETRY": "1", "HF_HOME": str(folder / "hub")}
    environment = os.environ | offline | {"PYTHONPATH": str(ROOT), "CUDA_VISIBLE_DEVICES": ""}
    done = subprocess.run([python, *map(str, arguments)], cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-6000:]
    return done.stdout + done.stderr
