import json
import shutil

import pytest

from hypersim.errors import InputError
from hypersim.pipeline.inbox import arrivals, receive, unbuilt
from hypersim.pipeline.project import Project
from hypersim.pipeline.register import add_demos, add_scan
from hypersim.robot.config import RobotSettings
from hypersim.robot.model import load_robot
from hypersim.scan.config import ScanSettings
from hypersim.scan.ingest import validate
from tests.data.recordings import states_of, write_v3
from tests.pipeline.factories import plan_of, write_capture
from tests.scan.factories import write_room


@pytest.fixture
def project(tmp_path):
    return plan_of(tmp_path / "project", runtime={"inbox_quiet_seconds": 0}).project


@pytest.fixture
def capture(tmp_path):
    return write_capture(tmp_path / "capture")


def test_a_scan_is_copied_in_and_a_changed_one_keeps_the_old(project, capture):
    assert add_scan(project, capture / "transforms.json", "Küche-2")[1]
    first = project.captures.path("Küche-2")
    assert not add_scan(project, capture, "Küche-2")[1]
    assert add_scan(project, write_capture(capture, 1200), "Küche-2")[1]
    assert project.captures.path("Küche-2") != first
    assert add_scan(project, write_capture(capture), "Küche-2")[1]
    shutil.rmtree(capture)
    assert project.captures.path("Küche-2") == first
    assert (first / "depth0.png").exists()


@pytest.mark.parametrize(
    "scan", ["../x", "/tmp/x", "a/b", "a\\b", "..", ".hidden", "", "a b", "x" * 99, "Example", "a\n"]
)
def test_an_id_that_is_no_plain_name_is_refused(project, capture, scan):
    with pytest.raises(InputError, match="id"):
        add_scan(project, capture, scan)
    assert not project.captures.folder.exists()


def test_a_path_or_link_out_of_the_capture_is_refused(project, capture, tmp_path):
    (capture / "notes.txt").symlink_to(shutil.copy(capture / "0.png", tmp_path / "private.png"))
    with pytest.raises(InputError, match="leads out"):
        add_scan(project, capture, "lab")
    (capture / "notes.txt").unlink()
    index = json.loads((capture / "transforms.json").read_text())
    index["frames"][0]["file_path"] = "../private.png"
    (capture / "transforms.json").write_text(json.dumps(index))
    with pytest.raises(InputError, match="outside"):
        add_scan(project, capture, "lab")
    assert project.captures.names() == []


def test_a_folder_that_holds_the_project_is_not_copied_into_itself(project, tmp_path):
    with pytest.raises(InputError, match="holds the project"):
        add_scan(project, write_capture(tmp_path), "lab")


def test_recordings_are_never_silently_replaced_or_counted_twice(project, capture, tmp_path):
    recordings = project.recordings("bin_sort")
    assert recordings.add(capture, "monday", True, replace=False, unique=True)
    assert not recordings.add(capture, "tuesday", True, replace=False, unique=True)
    with pytest.raises(InputError, match="--replace"):
        recordings.add(write_capture(capture, 1200), "monday", True, replace=False, unique=True)
    assert recordings.names() == ["monday"]


def test_a_copy_in_progress_waits(project):
    folder = write_capture(project.inbox / "lab")
    assert arrivals(plan_of(project.root, runtime={"inbox_quiet_seconds": 600}).project) == []
    (folder / "9.png.part").touch()
    assert arrivals(project) == []
    (folder / "9.png.part").unlink()
    assert [arrival.scan for arrival in arrivals(project)] == ["lab"]


def test_a_bad_arrival_is_reported_once_blocks_no_other_and_is_taken_when_mended(project):
    write_capture(project.inbox / "good")
    (write_capture(project.inbox / "bad") / "transforms.json").write_text("{")
    with pytest.raises(InputError):
        receive(project, "bad")
    assert "not valid JSON" in (project.inbox / "bad.rejected.txt").read_text()
    assert receive(project, "good") == "good"
    assert arrivals(project) == []
    write_capture(project.inbox / "bad")
    assert receive(project, "bad") == "bad"
    assert not (project.inbox / "bad.rejected.txt").exists()
    assert list(unbuilt(Project(project.root))) == ["bad", "good"]


def test_a_mesh_is_copied_in_with_its_textures_and_nothing_else(project, tmp_path):
    mesh = write_room(tmp_path / "downloads/room.obj")
    (mesh.parent / "taxes.pdf").touch()
    found, _ = add_scan(project, mesh, "room")
    shutil.rmtree(mesh.parent)
    copy = project.captures.path("room")
    assert sorted(path.suffix for path in copy.iterdir()) == [".mtl", ".obj", ".png"]
    assert validate(copy, ScanSettings()) == found


def test_recordings_are_added_only_if_they_can_be_built_with_the_earlier_ones(tmp_path):
    def add(name, exclude):
        project = plan_of(tmp_path / "project", demos={"bin_sort": {"exclude": exclude}}).project
        return add_demos(project, tmp_path / "recorded" / name, "bin_sort")[0]

    robot = load_robot(RobotSettings())
    for name, count in (("monday", 2), ("sunday", 3)):
        write_v3(tmp_path / "recorded" / name, robot.groups.names, states_of(robot, count), ["sort"] * count)
    with pytest.raises(InputError, match="unknown episode to exclude 'mondy/1'"):
        add("monday", ["mondy/1"])
    assert add("monday", ["monday/1", "sunday/2"]) == {"episodes": 1, "source": "physical", "still_to_add": "sunday"}
    with pytest.raises(InputError, match="1 could be in monday or sunday"):
        add("sunday", [1])
    assert add("sunday", ["monday/1", "sunday/2"]) == {"episodes": 2, "source": "physical", "still_to_add": None}
