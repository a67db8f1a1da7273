import numpy as np
import pytest
from PIL import Image

from hypersim.calibration.photographs import read_photographs
from hypersim.calibration.shape import RobotShape
from hypersim.errors import InputError
from tests.sim.factories import shipped_robot


@pytest.fixture(scope="module")
def shape():
    return RobotShape(shipped_robot("so101").settings, "side")


@pytest.fixture
def read(tmp_path, shape):
    (tmp_path / "images").mkdir()
    Image.new("RGB", (64, 48)).save(tmp_path / "images" / "a.png")
    (tmp_path / "camera_info.yaml").write_text("{width: 64, height: 48, k: [50, 0, 32, 0, 50, 24, 0, 0, 1], d: []}")

    def with_table(text):
        (tmp_path / "joints.csv").write_text(text.replace("JOINTS", ",".join(shape.arms[0].joints)))
        return read_photographs(tmp_path, shape)

    return with_table


def test_a_table_as_a_spreadsheet_saves_it_gives_the_same_joints(read, shape):
    clean = read("image,JOINTS\na.png,-0.1,0.2,0.3,0.4,0.5\n")
    header = ";".join(reversed(shape.arms[0].joints)).upper()
    saved = read(
        f"\ufeffMonday's poses\r\n\r\n{header};Image;Notes\r\n0,5;0,4;0,3;0,2;\N{MINUS SIGN}0,1;a;fine\r\n;;;;;;\r\n"
    )
    np.testing.assert_array_equal(saved.positions, clean.positions)


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("image,JOINTS\na.png,10,20,30,40,50", "line 2: shoulder_pan is 10.*radians"),
        ("image,JOINTS\na.png,0,0,0,0", "line 2: wrist_roll is ''"),
        ("image,JOINTS\na.png,0,1,0,0,0,0", "more values"),
        ("image,JOINTS\nb.png,0,0,0,0,0", "'b.png'"),
        ("image,shoulder_pan\na.png,0", "no column 'shoulder_lift'"),
        ("image,JOINTS\n", "no rows"),
    ],
)
def test_a_faulty_table_is_refused_with_the_cause(read, table, cause):
    with pytest.raises(InputError, match=f"joints.csv.*{cause}"):
        read(table)


def test_the_shape_moves_as_the_simulated_robot_does(shape, rng):
    robot = shipped_robot("so101")
    state = np.append(rng.uniform(robot.lower, robot.upper), 0.3)
    positions = shape.positions(dict(zip(robot.groups.joint_names, state[:-1, None], strict=True)), [state[-1:]])
    faces = shape.faces(with_hand=True)
    poses = shape.link_poses(positions)[0, shape.links[faces]]
    centres = np.einsum("fij,fj->fi", poses[:, :3, :3], shape.centres[faces]) + poses[:, :3, 3]
    posed = [
        mesh.moved(pose) for meshes, pose in zip(robot.meshes, robot.link_poses(state), strict=True) for mesh in meshes
    ]
    expected = np.concatenate([mesh.vertices[mesh.faces].mean(axis=1) for mesh in posed])
    np.testing.assert_allclose(np.sort(centres, axis=0), np.sort(expected, axis=0), atol=1e-5)
