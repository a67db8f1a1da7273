"""The command line, as a user calls it."""

import json
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock
from playwright.sync_api import expect, sync_playwright

HYPERSIM = str(Path(sys.executable).with_name("hypersim"))
CHROMIUM_FLAGS = [
    *("--use-angle=swiftshader", "--enable-unsafe-swiftshader"),
    *("--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
]


def hypersim(root, *words, check=True):
    result = subprocess.run([HYPERSIM, "-C", root, *words], capture_output=True, text=True, timeout=900)
    assert not check or result.returncode == 0, result.stdout + result.stderr
    return result


def status(root):
    return {row["asset"]: row for row in json.loads(hypersim(root, "status", "--json").stdout)}


def write_study(root, **values):
    root.mkdir(parents=True, exist_ok=True)
    (root / "study.yaml").write_text(json.dumps({"preset": "smoke", **values}))
    return root


@contextmanager
def browser_page(width=1600, height=900):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=CHROMIUM_FLAGS)
        page = browser.new_page(viewport={"width": width, "height": height})
        page.set_default_timeout(120_000)
        expect.set_options(timeout=120_000)
        yield page
        browser.close()


def smoke_project(tmp_path_factory):
    """The default selection of the `smoke` preset, built once for all test processes, and what `run` printed."""
    base = tmp_path_factory.getbasetemp()
    shared = base.parent if base.name.startswith("popen-") else base
    root, log = shared / "mon projet d'été", shared / "smoke.log"
    with FileLock(shared / "smoke.lock"):
        if not log.exists():
            shutil.rmtree(root, ignore_errors=True)
            hypersim(shared, "init", root.name, "--preset", "smoke")
            result = hypersim(root, "run")
            log.write_text(result.stderr + result.stdout)
    return root, log.read_text()
