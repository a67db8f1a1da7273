import pytest

from hypersim.scene.config import LibrarySettings, ObjectSettings
from hypersim.scene.model_search import ModelIndex

FILES = ["fruit/011_banana", "fruit/013_apple", "006_mustard_bottle", "CupHolder", "cup", "M6Bolt", "M8Bolt", "thing"]


@pytest.fixture
def index(tmp_path):
    (tmp_path / "fruit").mkdir()
    for name in FILES:
        (tmp_path / f"{name}.obj").touch()
    models = {"thing": {"description": "Two red boxes of batteries."}, "011_banana": {"tags": ["yellow"]}}
    return ModelIndex(LibrarySettings(folder=tmp_path, models=models))


@pytest.mark.parametrize(
    ("prompt", "expected"),
    [
        ("a bottle of Mustard", ["006_mustard_bottle"]),
        ("some yellow fruit", ["011_banana"]),
        ("fruit", ["011_banana", "013_apple"]),
        ("the cups", ["cup"]),
        ("an M6 bolt", ["M6Bolt"]),
        ("red battery box", ["thing"]),
        ("a tray", ["tray"]),
        ("a green banana", []),
        ("the", []),
    ],
)
def test_a_prompt_finds_the_models_that_have_all_its_words(index, prompt, expected):
    assert sorted(model.name for model in index.find(ObjectSettings(prompt=prompt))) == expected


def test_a_prompt_without_a_match_is_told_the_nearest_and_that_no_generator_is_shipped(index):
    message = str(index.not_found(ObjectSettings(prompt="a green banana")))
    assert "011_banana lacks: green." in message and "`library.generator`" in message and "ships none" in message
