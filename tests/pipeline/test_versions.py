import fnmatch
import shutil

import pytest

from hypersim.robot.config import MODELS
from hypersim.splat.config import FitSettings
from tests.pipeline.factories import plan_of, register

EVALUATIONS = ["*/sim_eval/*", "*/robustness/*", "*/trials/*", "*/robot_eval/*"]
ROBOT = ["*/trials/*", "*/robot_eval/*"]
CORRECTED = ["*/corrections/*", "*_corrected"]
CELLS = ["*/checkpoint/*", *CORRECTED, *EVALUATIONS]
DEMOS = ["*/dataset/demos", "*/checkpoint/act/demos*", "*/corrections/act/demos*"]
WORKCELL = ["*/workcell", "*/dataset/3dgs_ad_sim", "*/checkpoint/*3dgs*", *CORRECTED, *DEMOS, *EVALUATIONS]


def versions(plan):
    return {status.label: status.version for status in plan if status.node.kind != "report"}


def changed(before, after):
    return {label.split()[0] for label in before if before[label] != after[label]}


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"runtime": {"workers": 7, "device": "cpu", "ray": "auto"}}, []),
        ({"headline": {"sim_eval": []}, "mixtures": {"mine": {"demos": 3}}}, []),
        ({"policies": {"act": {"seed": 0}, "other": {"seed": 1}}, "tasks": {"bin_sort": None, "stack": None}}, []),
        ({"scans": {"other": {"axes": "opencv"}}}, []),
        ({"deploy": {"slowdown": 2}}, ROBOT),
        ({"evaluation": {"physical_trials": 10}, "stand_in": {"enabled": True}}, []),
        ({"gaussians": FitSettings().model_dump(), "layouts": {"train": 1040}, "surface": {"height": 0.760}}, []),
        ({"deploy": {"safety": {"jump": 0.5}}}, ROBOT),
        ({"evaluation": {"trials": 50}}, EVALUATIONS),
        ({"evaluation": {"trials": 200}}, ["*/layouts", "*/eval_layouts", *EVALUATIONS]),
        ({"layouts": {"eval": 200}}, ["*/layouts", "*/eval_layouts", *EVALUATIONS]),
        ({"corrections": {"seconds": 1}}, CORRECTED),
        ({"corrections": {"rollouts": 9}}, ["*/corrections_layouts", "*/corrections_round2_layouts", *CORRECTED]),
        ({"evaluation": {"split": "dev"}}, EVALUATIONS),
        ({"dataset": {"min_success_rate": 0.5}}, []),
        ({"policies": {"act": {"seed": 1}}}, CELLS),
        ({"policies": {"act": {"steps": 5}}}, CELLS),
        ({"stand_in": {"latency": 0.2}}, [*DEMOS, "*/sim_eval/act/demos*", "*/robustness/act/demos*", *ROBOT]),
        ({"adversary": {"most": 2}}, ["*/dataset/*ad_sim", "*/checkpoint/*ad_sim", *CORRECTED, *EVALUATIONS]),
        ({"dataset": {"video": {"crf": 30}}}, ["*/dataset/*_sim", "*/act/*_sim", *CORRECTED]),
        ({"render": {"shadows": False}}, ["*/dataset/*", *CELLS]),
        ({"tasks": {"bin_sort": {"instruction": "Sort it"}}}, ["*/workcell", "*/dataset/*", *CELLS]),
        ({"seed": 1}, ["*layouts", "*/dataset/*", *CELLS]),
        ({"robot": {"rate": 20}}, ["*/workcell", "*/dataset/*", *CELLS]),
        ({"scans": {"example": {"placement": {"clearance": 0.1}}}}, WORKCELL),
        ({"mesh": {"resolution": 99}}, ["scan/mesh", *WORKCELL]),
        ({"gaussians": {"passes": 3}}, ["scan/gaussians", "scan/mesh", *WORKCELL]),
        ({"stand_in": {"scan": {"seed": 1}}}, ["scan/*", *WORKCELL]),
    ],
)
def test_a_setting_changes_exactly_the_versions_that_depend_on_it(tmp_path, change, expected):
    before = plan_of(tmp_path)
    matching = {key for pattern in expected for key in fnmatch.filter(before.graph, pattern)}
    assert changed(versions(before), versions(plan_of(tmp_path, **change))) == matching


def test_a_rescan_changes_only_that_scans_versions(tmp_path):
    plan = register(register(plan_of(tmp_path / "project"), "lab"), "kitchen")
    before, after = versions(plan), versions(register(plan, "lab", "rescanned"))
    different = {label for label in before if before[label] != after[label]}
    assert different == {label for label, version in before.items() if label.endswith("[lab]") and version}
    assert "bin_sort/sim_eval/act/base_sim [lab]" in different


def test_a_users_file_counts_by_its_content_and_not_its_name_or_place(tmp_path):
    def with_urdf(root, name, extra=""):
        root.mkdir()
        shutil.copy(MODELS / "r1.urdf", root / name)
        with (root / name).open("a") as file:
            file.write(extra)
        return versions(plan_of(root, robot={"base": "r1", "urdf": name}))

    original = with_urdf(tmp_path / "a", "robot.urdf")
    assert with_urdf(tmp_path / "b", "renamed.urdf") == original
    edited = changed(original, with_urdf(tmp_path / "c", "robot.urdf", "<!-- -->"))
    assert {"bin_sort/workcell", "bin_sort/dataset/base_sim"} <= edited
    assert not {"scan/mesh", "bin_sort/layouts"} & edited


def test_only_the_library_files_that_a_task_uses_change_its_versions(tmp_path):
    def with_files(files):
        for name, text in files.items():
            (tmp_path / "things" / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "things" / name).write_text(text)
        task = {"objects": {"mug": {"model": "mug"}, "toy": {"tag": "toys"}}}
        return versions(plan_of(tmp_path, library={"folder": "things"}, tasks={"bin_sort": task, "stack": None}))

    before = with_files({"mug.obj": "mtllib mug.mtl", "mug.mtl": "Kd 1 0 0", "toys/car.stl": "solid"})
    assert with_files({"notes.txt": "stray", "unused.obj": "v 0 0 0", "toys/notes.txt": "stray"}) == before
    for edit in ({"mug.mtl": "Kd 0 1 0"}, {"toys/boat.stl": "solid"}):
        after = with_files(edit)
        assert "bin_sort/checkpoint/act/base_sim" in changed(before, after)
        assert not any(key.startswith("stack/") for key in changed(before, after))
        before = after
