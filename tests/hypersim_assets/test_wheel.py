"""The package as users install it, run outside the checkout on this environment's libraries."""

import os
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

pytestmark = pytest.mark.integration

ROOT = Path(__file__).parents[2]
UV = Path(sys.executable).with_name("uv")


def call(*words, cwd):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    result = subprocess.run(words, cwd=cwd, env=environment, capture_output=True, text=True, timeout=900)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def install(source, folder):
    """A path in a `.pth` file is searched, but its own `.pth` files, which lead to the checkout, are not read."""
    python = folder / "venv/bin/python"
    call(UV, "venv", "--python", sys.executable, "venv", cwd=folder)
    call(UV, "pip", "install", "--python", python, "--no-deps", source, cwd=folder)
    (next(folder.glob("venv/lib/*/site-packages")) / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    assert call(python, "-c", "import hypersim; print(hypersim.__file__)", cwd=folder).startswith(str(folder))
    return python.with_name("hypersim")


def test_the_wheel_runs_the_whole_pipeline(tmp_path):
    call(UV, "build", "--wheel", "--python", sys.executable, "--out-dir", tmp_path, cwd=ROOT)
    command = install(next(tmp_path.glob("*.whl")), tmp_path)
    call(command, "init", "project", "--preset", "smoke", cwd=tmp_path)
    assert "report.html" in call(command, "-C", "project", "run", "--workers", "1", cwd=tmp_path)


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="this is not a git checkout")
def test_an_install_from_a_git_url_runs(tmp_path):
    command = install(f"hypersim @ git+{ROOT.as_uri()}", tmp_path)
    call(command, "init", "project", "--preset", "smoke", cwd=tmp_path)
    assert "store/bin_sort/layouts" in call(command, "-C", "project", "run", "bin_sort/layouts", cwd=tmp_path)
