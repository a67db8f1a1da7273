import pytest

from hypersim.errors import InputError
from hypersim.study.edit import edit_study
from hypersim.study.load import load_study
from hypersim.study.template import start_project

BASE = ("scans", "007", "placement", "base")
POSE = {(*BASE, "xyz"): [1.5, -2.0, 1e-05], (*BASE, "rpy"): [0.0, 0.0, 0.25]}


def comments(text):
    return [line.partition("#")[2] for line in text.splitlines() if "#" in line]


def test_a_new_project_only_gains_lines(tmp_path):
    path = start_project(tmp_path, "smoke")
    before = path.read_text().splitlines()
    edit_study(path, POSE | {("robot", "cameras", "head", "position"): [0.0, 0.1, 0.0]})
    after = iter(path.read_text().splitlines())
    assert all(line in after for line in before)
    study = load_study(path)
    assert study.scan("007").placement.base.xyz == (1.5, -2, 1e-05)
    assert study.robot.cameras["head"].position == (0, 0.1, 0)


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    "text",
    [
        "",
        "# only a comment",
        "\ufeffscans:  # mine, é\n# the next section\nseed: 3",
        "scans: null  # none yet\n",
        "scans: {}  # none yet\n",
        "{scans: , seed: 3}  # all on one line\n",
        "---\nscans:\n    # by id\n    other: {axes: opencv}  # the first\n",
        "scans:\n  007: {axes: opencv, placement: {clearance: 0.1}}  # the lab\n",
        "scans:\n 007:\n  placement:\n   base:\n    xyz:\n    - 1  # x\n    - 2  # y\n    - 3\n",
    ],
)
def test_any_way_of_writing_a_study_keeps_its_comments_and_other_settings(tmp_path, text, newline):
    path = tmp_path / "study.yaml"
    path.write_bytes(text.replace("\n", newline).encode())
    before = load_study(path)
    edit_study(path, POSE)
    after = load_study(path)
    placement = after.scan("007").placement
    assert (placement.base.xyz, placement.base.rpy) == ((1.5, -2, 1e-05), (0, 0, 0.25))
    assert (placement.clearance, after.seed) == (before.scan("007").placement.clearance, before.seed)
    assert comments(path.read_text()) == comments(text)
    if "\n" in text:
        assert path.read_bytes().count(b"\n") == path.read_bytes().count(newline.encode())


@pytest.mark.parametrize(
    ("text", "change"),
    [
        ("scans:\n  other: &same {axes: opencv}\n  007: *same\n", POSE),
        ("seed: 3\n", {("surface", "height"): -1.0}),
    ],
)
def test_an_edit_that_would_do_harm_changes_nothing(tmp_path, text, change):
    path = tmp_path / "study.yaml"
    path.write_text(text)
    with pytest.raises(InputError, match="is unchanged"):
        edit_study(path, change)
    assert path.read_text() == text
    assert list(tmp_path.iterdir()) == [path]
