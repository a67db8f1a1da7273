import av
import cv2
import numpy as np
import pytest
from PIL import ExifTags, Image

from hypersim.errors import InputError
from hypersim.geometry.camera import Camera, View
from hypersim.geometry.transforms import look_at
from hypersim.scan.config import ScanSettings
from hypersim.scan.ingest import ingest, validate
from hypersim.scan.photos import geometry
from hypersim.scan.photos.sources import read_photos
from hypersim.scan.raw import DroppedFrames
from hypersim.scan.stored import open_capture
from tests.splat.factories import ROOM, grainy_color, photograph

LENS = Camera.from_fov(400, 300, 1.1)
BOARD = {"squares": (5, 4), "square": 0.16, "marker": 0.12, "dictionary": "DICT_4X4_50"}
VIEWS = [
    View(LENS, look_at((0.1 * i - 0.3, 0.4 - 0.12 * i, 0.15 * np.sin(i)), (ROOM[0], 0.7 + 0.1 * np.cos(2 * i), -0.6)))
    for i in range(7)
]


def settings(**photos):
    return ScanSettings.model_validate({"photos": photos})


def wall_with_a_board(points):
    dictionary = cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_4X4_50)
    page = cv2.aruco.CharucoBoard((5, 4), 0.16, 0.12, dictionary).generateImage((220, 180), marginSize=10)
    x, y = ((0.95 - points[..., 1]) / 0.004).astype("f4"), ((-0.1 - points[..., 2]) / 0.004).astype("f4")
    on_page = np.isclose(points[..., 0], ROOM[0]) & (x > 0) & (x < 219) & (y > 0) & (y < 179)
    printed = cv2.remap(cv2.GaussianBlur(page, (0, 0), 0.6), x, y, cv2.INTER_LINEAR) / 255
    return np.where(on_page[..., None], printed[..., None], grainy_color(points))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scan") / "photos"
    folder.mkdir()
    for index, view in enumerate(VIEWS):
        pixels = np.rint(photograph(view, wall_with_a_board)[0] * 255).astype(np.uint8)
        Image.fromarray(pixels).save(folder / f"IMG_{index + 7}.PNG")
    return folder


def length_in(view, name, ends=((90, 60), (300, 200))):
    depth = photograph(view)[1]
    first, second = (LENS.rays()[y, x] * depth[y, x] for x, y in ends)
    return {"image": name, "ends": ends, "metres": float(np.linalg.norm(first - second))}


@pytest.mark.integration
def test_photographs_get_true_depth_from_a_board_or_a_length_and_are_posed_once(folder, tmp_path, monkeypatch):
    cache = tmp_path / "cache"
    assert validate(folder, settings(board=BOARD), cache)["frames"] == len(VIEWS)
    monkeypatch.delattr(geometry, "reconstruct")
    for name, ruler in (("board", BOARD), ("length", length_in(VIEWS[3], "img_10.png"))):
        metrics = ingest(folder, settings(**{name: ruler}), tmp_path / name, cache)
        frames = open_capture(tmp_path / name).frames
        walked = [
            np.linalg.norm(each[0].world_from_camera[:3, 3] - each[-1].world_from_camera[:3, 3])
            for each in (VIEWS, [f.view for f in frames])
        ]
        assert walked[1] == pytest.approx(walked[0], rel=0.03)
        depth, truth = frames[3].depth(), photograph(View(frames[3].view.camera, VIEWS[3].world_from_camera))[1]
        assert np.median(np.abs(depth / truth - 1)[depth > 0]) < 0.03
        assert metrics["depth_coverage"] > 0.6

    for photos, cause in [
        ({"board": BOARD | {"dictionary": "DICT_6X6_50"}}, "no 5 × 4 ChArUco board"),
        ({"length": length_in(VIEWS[3], "IMG_10.PNG") | {"ends": [[500, 1], [90, 60]]}}, "lies outside IMG_10.PNG"),
    ]:
        with pytest.raises(InputError, match=cause):
            validate(folder, settings(**photos), cache)


def test_what_can_be_known_early_is_refused_before_any_posing(folder, monkeypatch):
    monkeypatch.delattr(geometry, "reconstruct")
    with pytest.raises(InputError, match=r"no metric scale.*`photos\.board`"):
        validate(folder, settings())
    with pytest.raises(InputError, match="name of one of its photographs"):
        validate(folder, settings(length=length_in(VIEWS[0], "absent.png")))


def test_photographs_without_features_are_refused(tmp_path):
    for index in range(3):
        Image.new("RGB", (64, 48), "grey").save(tmp_path / f"{index}.jpg")
    with pytest.raises(InputError, match="share too few features"):
        validate(tmp_path, settings(board=BOARD))


def test_a_folder_is_read_upright_in_counting_order_with_its_focal_length(tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.FocalLengthIn35mmFilm] = 24
    for name in ("10.JPG", "9.jpeg"):
        Image.new("RGB", (2400, 1600)).save(tmp_path / name, "jpeg", exif=exif)
    (tmp_path / "broken.jpg").write_bytes(b"no")
    photos = read_photos(tmp_path, ScanSettings(max_size=600), dropped := DroppedFrames())

    assert [(photo.name, photo.size) for photo in photos] == [("9.jpeg", (400, 600)), ("10.JPG", (400, 600))]
    assert photos[0].focal == pytest.approx(400)
    assert dropped.counts.total() == 1


def test_a_video_gives_the_sharpest_frame_of_each_stretch_and_the_measured_one(tmp_path, rng):
    path, sharp = tmp_path / "walk.MOV", rng.integers(0, 256, (48, 64, 3), np.uint8)
    with av.open(path, "w", format="mp4") as container:
        stream = container.add_stream("mpeg4", rate=10, width=64, height=48, bit_rate=10**7)
        for index in range(12):
            pixels = sharp if index % 4 == 2 else cv2.blur(sharp, (5, 5))
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, format="rgb24")))
        container.mux(stream.encode())
    photos = read_photos(tmp_path, settings(max_photos=3, length=length_in(VIEWS[0], 0.9)), DroppedFrames())

    assert [photo.name for photo in photos] == [f"walk.MOV at {time} s" for time in ("0.20", "0.60", "0.90")]
    assert [photo.shows_length for photo in photos] == [False, False, True]
    path.write_bytes(path.read_bytes()[:2000])
    with pytest.raises(InputError, match="cannot be read as a video"):
        validate(path, settings(board=BOARD))
