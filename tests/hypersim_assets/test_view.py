"""`hypersim view` in Chromium."""

import re
import signal
import subprocess

import numpy as np
import psutil
import pytest
import viser
from playwright.sync_api import expect
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

import hypersim
from hypersim.geometry.camera import Camera
from hypersim.geometry.transforms import apply, invert, look_at
from hypersim.viewer.app import FIELD_OF_VIEW
from hypersim.viewer.editor import WorkcellEditor
from hypersim.viewer.nodes import BASE_HANDLE, CAMERA_HANDLE
from tests.hypersim_assets.factories import HYPERSIM, browser_page

pytestmark = [pytest.mark.integration, pytest.mark.isolated]


@pytest.fixture
def url(project):
    """The viewer's address. It must listen on loopback alone, and end cleanly on Ctrl-C."""
    words = [HYPERSIM, "-C", project, "view", "--port", "0", "--no-browser"]
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as command:
        try:
            address = next(match[0] for line in command.stdout if (match := re.search(r"http\S+", line)))
            sockets = psutil.Process(command.pid).net_connections()
            assert {each.laddr.ip for each in sockets} == {"127.0.0.1"}
            yield address
        finally:
            command.send_signal(signal.SIGINT)
        assert command.wait(60) == 0


def drag_arrow(page, editor, cell_from_handle, length):
    """Pulls the x arrow of a handle out by 10 cm with the mouse."""
    canvas = page.locator("canvas").first.bounding_box()
    width, height = canvas["width"], canvas["height"]
    focal = height / 2 / np.tan(FIELD_OF_VIEW / 2)
    camera = Camera(width, height, focal, focal, canvas["x"] + width / 2, canvas["y"] + height / 2)
    eye_from_handle = invert(look_at(*editor.overview())) @ cell_from_handle
    start, end = camera.project(apply(eye_from_handle, np.array([(0.9 * length, 0, 0), (0.9 * length + 0.1, 0, 0)])))
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(*end, steps=2)
    page.mouse.up()


def test_a_camera_and_the_base_are_dragged_and_saved(project, url):
    lab = hypersim.open(project, workers=0)
    before = WorkcellEditor(lab)
    comments = re.findall("#.*", (project / "study.yaml").read_text())
    with browser_page(1100, 700) as page:
        fetched = []
        page.on("request", lambda request: fetched.append(request.url))
        errors = []
        page.on("console", lambda message: errors.append(message.text) if message.type == "error" else None)
        page.goto(url)
        status, images = page.get_by_role("status").filter(has_text="."), page.locator("figure img")
        expect(images).to_have_count(2)
        page.get_by_role("alert").get_by_role("button").click()
        expect(page.locator(".tabler-icon-adjustments")).to_be_visible()
        assert not page.locator(".tabler-icon-share").count()

        for cell_from_handle, length, said in [
            (before.camera_views["head"].world_from_camera, CAMERA_HANDLE, "'head' has moved"),
            (before.setup.cell_from_base, BASE_HANDLE, "table"),
        ]:
            shown = images.first.get_attribute("src")
            page.screenshot()
            drag_arrow(page, before, cell_from_handle, length)
            expect(status).to_contain_text(re.compile(f"{said}.*not saved yet"))
            expect(images.first).not_to_have_attribute("src", shown)

        page.get_by_role("button", name="Save to study.yaml").click()
        expect(status).to_contain_text(re.compile("Saved robot.cameras.head and scans.example.placement.*table"))
    assert {each for each in fetched if not each.startswith(("blob:", "data:"))} == {f"{url}/"}
    # viser's quad for a splat has two coordinates a corner, of which three.js cannot take a bounding sphere.
    assert [error for error in errors if "computeBoundingSphere" not in error] == []

    after = WorkcellEditor(lab)
    assert re.findall("#.*", (project / "study.yaml").read_text()) == comments
    base_move = invert(before.workcell.scan_from_cell) @ after.workcell.scan_from_cell
    assert base_move[:2, 3] == pytest.approx((0.1, 0), abs=0.02)
    heads = [editor.camera_views["head"].world_from_camera for editor in (before, after)]
    assert (invert(heads[0]) @ heads[1])[:3, 3] == pytest.approx((0.1, 0, 0), abs=0.02)


def test_only_its_own_page_may_connect(url):
    address, protocols = url.replace("http", "ws"), [f"viser-v{viser.__version__}"]
    with connect(address, origin=url, subprotocols=protocols, proxy=None, max_size=None) as own:
        assert own.recv(60)
    with pytest.raises(InvalidStatus, match="403"):
        connect(address, origin="https://elsewhere.example", subprotocols=protocols, proxy=None)
