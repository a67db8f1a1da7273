import json
import re
import runpy
from pathlib import Path

import jsonschema
import pytest

from hypersim.errors import InputError
from hypersim.study.load import load_study, make_study
from hypersim.study.template import start_project
from hypersim.yaml_files import read_document


@pytest.mark.parametrize("preset", ["smoke", "cpu", "demo", "gpu", "paper"])
def test_the_written_study_is_its_preset_with_or_without_its_comments_and_fits_the_schema(tmp_path, preset):
    path, expected = start_project(tmp_path, preset), make_study({"preset": preset})
    validator = jsonschema.Draft202012Validator(json.loads((tmp_path / "study.schema.json").read_text()))
    assert load_study(path).model_dump() == expected.model_dump()
    validator.validate(read_document(path).values)
    assert len(path.read_text().splitlines()) < 50
    path.write_text(re.sub(r"(?m)^( +)# ", r"\1", path.read_text()))
    assert load_study(path).model_dump() == expected.model_dump()
    validator.validate(read_document(path).values)
    assert not validator.is_valid({"dataset": {"episods": 3}})


def test_an_existing_study_is_never_replaced(tmp_path):
    (tmp_path / "study.yaml").write_text("seed: 5")
    with pytest.raises(InputError, match="exists already"):
        start_project(tmp_path, "cpu")
    assert (tmp_path / "study.yaml").read_text() == "seed: 5"


def test_the_page_of_settings_is_current_and_lists_nested_ones():
    script = runpy.run_path(str(Path(__file__).parents[2] / "scripts/settings_reference.py"))
    page = script["Reference"]().page()
    assert "| `mixtures.NAME.data[].weight` | number > 0" in page
    assert script["PAGE"].read_text("utf-8") == page, "run `python scripts/settings_reference.py`"
