import subprocess
import sys

import dagster as dg
import pytest

from hypersim.errors import InputError
from hypersim_assets import selection as selections
from hypersim_assets.cli import build_parser, main
from hypersim_assets.factory import build_definitions
from tests.pipeline.factories import plan_of

ROOM = {"scan/gaussians", "scan/mesh", "bin_sort/workcell"}


def select(plan, words):
    return selections.select(plan, build_definitions(plan.project), words).ours


def imported_by(code, *arguments):
    script = f"import sys\ntry:\n    {code}\nfinally:\n    print(*sys.modules)"
    output = subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, text=True, check=True)
    return set(output.stdout.splitlines()[-1].split())


def test_the_graph_reads_from_scan_to_report(tmp_path):
    definitions = build_definitions(plan_of(tmp_path, stand_in={"enabled": False}).project)
    dg.Definitions.validate_loadable(definitions)
    specs = {spec.key.to_user_string(): spec for spec in definitions.resolve_all_asset_specs()}
    graph = {
        key.removeprefix("bin_sort/"): (
            {dep.asset_key.to_user_string() for dep in spec.deps},
            bool(spec.partitions_def),
        )
        for key, spec in specs.items()
    }
    layouts, checkpoint = "bin_sort/train_layouts", "bin_sort/checkpoint/act/demos35_ad_sim"
    expected = {
        "scan/capture": (set(), True),
        "scan/gaussians": ({"scan/capture"}, True),
        "scan/mesh": ({"scan/capture", "scan/gaussians"}, True),
        "workcell": ({"scan/capture", "scan/gaussians", "scan/mesh"}, True),
        "train_layouts": (set(), False),
        "layouts": ({layouts, "bin_sort/demos_layouts", "bin_sort/eval_layouts"}, False),
        "dataset/base_sim": ({layouts}, False),
        "dataset/ad_sim": ({layouts}, False),
        "dataset/3dgs_ad_sim": ({layouts, *ROOM}, True),
        "dataset/demos": (set(), False),
        "checkpoint/act/3dgs_ad_sim": ({"bin_sort/dataset/3dgs_ad_sim"}, True),
        "checkpoint/act/demos35_ad_sim": ({"bin_sort/dataset/ad_sim", "bin_sort/dataset/demos"}, False),
        "sim_eval/act/demos35_ad_sim": ({checkpoint, "bin_sort/eval_layouts", *ROOM}, True),
        "robustness/act/demos35_ad_sim": ({checkpoint, "bin_sort/eval_layouts", *ROOM}, True),
        "trials/act/demos35_ad_sim": ({checkpoint}, False),
        "robot_eval/act/demos35_ad_sim": ({"bin_sort/trials/act/demos35_ad_sim"}, False),
        "corrections/act/3dgs_ad_sim": (
            {"bin_sort/checkpoint/act/3dgs_ad_sim", "bin_sort/corrections_layouts", *ROOM},
            True,
        ),
        "report": ({key for key in specs if "_eval/" in key or "/robustness/" in key}, False),
    }
    assert {key: graph[key] for key in expected} == expected
    assert len(graph) == 15 + 14 * 5 + 3
    assert all(spec.description and spec.code_version and spec.group_name != "default" for spec in specs.values())
    jobs = {job.name for job in definitions.resolve_all_job_defs()}
    assert {"headline", "table_i", "table_ii", "table_iii", "table_iv", "table_vi"} <= jobs


def test_loading_the_definitions_imports_no_heavy_library(tmp_path):
    plan_of(tmp_path, preset="gpu")
    code = "import os; os.chdir(sys.argv[1]); from hypersim_assets.definitions import defs; defs().get_repository_def()"
    assert not imported_by(code, tmp_path) & {"torch", "open3d", "pybullet", "numba", "mlflow", "polars", "ray"}


def test_help_imports_no_library_and_status_no_dagster(tmp_path):
    plan_of(tmp_path)
    code = "from hypersim_assets.cli import main; main(sys.argv[1:])"
    assert not imported_by(code, "--help") & {"numpy", "pydantic", "dagster"}
    assert not imported_by(code, "-C", tmp_path, "status") & {"dagster", "torch", "polars", "numba"}


@pytest.mark.parametrize(
    ("selection", "expected"),
    [
        ("scan/mesh", ["scan/mesh"]),
        ("*/dataset/*ad_sim", ["bin_sort/dataset/ad_sim", "bin_sort/dataset/3dgs_ad_sim"]),
        ("tag:mixture=ad_sim and tag:stage=sim_eval", ["bin_sort/sim_eval/act/ad_sim"]),
        ("tag:table_iii and tag:stage=trials", ["bin_sort/trials/act/demos35"]),
        ("table_iii", [f"bin_sort/{kind}/act/demos35" for kind in ("checkpoint", "sim_eval", "trials", "robot_eval")]),
        ('+key:"bin_sort/report"', ["bin_sort/report"]),
        ("+scan/gaussians", ["scan/capture", "scan/gaussians"]),
    ],
)
def test_selections(tmp_path, selection, expected):
    assert select(plan_of(tmp_path), [selection]) == expected


@pytest.mark.parametrize(
    ("selection", "message"),
    [("scan/msh", "Did you mean 'scan/mesh'"), ("tag:mixture=none", "selects no asset"), ("(((", "not a selection")],
)
def test_a_selection_of_nothing_is_refused(tmp_path, selection, message):
    with pytest.raises(InputError, match=message):
        select(plan_of(tmp_path), [selection])


def test_every_command_and_argument_has_help():
    parsers = [build_parser()]
    for parser in parsers:
        for action in parser._actions:
            if isinstance(action.choices, dict):
                parsers += action.choices.values()
            else:
                assert action.help, f"{parser.prog} {action.dest}"
    assert len(parsers) > 15


def test_an_error_is_a_message_without_a_traceback(tmp_path, capsys):
    assert main(["-C", str(tmp_path), "status"]) == 1
    assert capsys.readouterr().err.startswith(f"error: {tmp_path} has no study.yaml")
