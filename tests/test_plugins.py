import functools
import shutil
import sys

import pytest
from pydantic import ValidationError

from hypersim.errors import HyperSimError, InputError
from hypersim.plugins import Plugin
from hypersim.processes import Processes
from hypersim.settings import Settings


class Holder(Settings):
    code: Plugin


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return root


def project(root, factor=2):
    main = "import jobs\nimport resources.units\n\ndef scale(x):\n    from lab import offset\n"
    main += "    return jobs.FACTOR * resources.units.MM * x + offset.VALUE\n"
    files = {
        "mine.py": main,
        "jobs.py": f"FACTOR = {factor}\n",
        "resources/units.py": "MM = 1000\n",
        "lab/__init__.py": "",
        "lab/offset.py": "from .base import VALUE\n",
        "lab/base.py": "VALUE = 1\n",
        "unused.py": "raise SystemExit\n",
    }
    return write(root, files)


def test_a_projects_modules_meet_neither_ours_nor_another_projects(tmp_path):
    import jobs

    first = Plugin.find("mine:scale", project(tmp_path / "a", factor=2))
    second = Plugin.find("mine:scale", project(tmp_path / "b", factor=3))
    assert (first.load()(1), second.load()(1)) == (2001, 3001)
    assert sys.modules["jobs"] is jobs and "mine" not in sys.modules


def test_the_checksum_follows_imported_source_and_nothing_else(tmp_path):
    root = project(tmp_path / "a")
    before = Plugin.find("mine:scale", root)
    write(root, {"unused.py": "x = 1\n"})
    assert Plugin.find("mine:scale", shutil.copytree(root, tmp_path / "moved")).checksum == before.checksum
    write(root, {"lab/base.py": "VALUE = 5\n"})
    after = Plugin.find("mine:scale", root)
    assert after.checksum != before.checksum
    assert (before.load()(0), after.load()(0)) == (1, 5)


def test_a_worker_needs_none_of_the_projects_files(tmp_path):
    plugin = Plugin.find("mine:scale", project(tmp_path / "a"))
    shutil.rmtree(tmp_path / "a")
    with Processes(1) as compute:
        assert list(compute.map(functools.partial(Plugin.load, plugin), [1, 2])) == [2001, 4001]


def test_a_setting_is_text_and_reading_it_runs_nothing(tmp_path):
    holder = Holder.model_validate({"code": "unused:x"}, context={"root": project(tmp_path)})
    assert holder.model_dump() == {"code": "unused:x"}
    assert "string" in str(Holder.model_json_schema())
    with pytest.raises(ValidationError, match="no space after the colon"):
        Holder.model_validate({"code": {"mine": "scale"}})


def test_saved_source_is_the_same_plugin(tmp_path):
    plugin = Plugin.find("mine:scale", project(tmp_path / "a"))
    plugin.save_source(tmp_path / "saved")
    assert Plugin.find("mine:scale", tmp_path / "saved").checksum == plugin.checksum


def test_an_installed_module_is_found_too(tmp_path):
    assert Plugin.find("json:dumps", tmp_path).load()([1]) == "[1]"


def test_mistakes_name_the_file_and_the_cause(tmp_path):
    write(tmp_path, {"broken.py": "def f(:\n", "fails.py": "x = 1\nimport not_installed\n", "fine.py": "push = 1\n"})
    with pytest.raises(InputError, match=r"there is no .*absent\.py"):
        Plugin.find("absent:f", tmp_path)
    with pytest.raises(InputError, match="not of the form"):
        Plugin.find("../fine:push", tmp_path)
    with pytest.raises(InputError, match=r"broken\.py.*line 1"):
        Plugin.find("broken:f", tmp_path)
    with pytest.raises(HyperSimError, match=r"fails\.py, line 2: ModuleNotFoundError"):
        Plugin.find("fails:x", tmp_path).load()
    with pytest.raises(InputError, match="Did you mean 'push'"):
        Plugin.find("fine:Push", tmp_path).load()
