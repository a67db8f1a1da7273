"""The schedule and the sensors, tick by tick. tests/hypersim_assets/test_ui.py runs them under the daemon."""

import dagster as dg
import pytest

from hypersim.pipeline.plan import Plan
from hypersim.pipeline.project import Project
from jobs import inbox, sensors
from jobs.requests import ATTEMPTS, request
from resources.instance import SCANS, open_instance
from resources.store import StoreResource
from tests.pipeline.factories import plan_of, pretend, register, type_trials, write_capture

CHECKPOINT = "bin_sort/checkpoint/act/base_sim"


@pytest.fixture
def instance(tmp_path_factory):
    with open_instance(plan_of(tmp_path_factory.mktemp("history")).project) as instance:
        yield instance


def tick(sensor, plan, instance):
    """The assets of each run that a sensor asks for."""
    store = StoreResource(root=str(plan.project.root))
    with dg.build_sensor_context(instance, resources={"store": store}) as context:
        requests = [asked for asked in sensor(context) if isinstance(asked, dg.RunRequest)]
    return [[key.to_user_string() for key in asked.asset_selection] for asked in requests]


def test_a_checkpoint_leads_to_stand_in_trials_their_evaluation_and_the_report(tmp_path, instance):
    plan = pretend(plan_of(tmp_path), CHECKPOINT, "bin_sort/workcell")
    chain = (sensors.evaluation_request, sensors.finished_trials, sensors.report)
    for due, key in zip(chain, ("trials/act/base_sim", "robot_eval/act/base_sim", "report"), strict=True):
        assert [tick(sensor, plan, instance) for sensor in chain] == [[[f"bin_sort/{key}"]] * (s is due) for s in chain]
        plan = pretend(plan, f"bin_sort/{key}")
    assert [tick(sensor, plan, instance) for sensor in chain] == [[], [], []]


def test_a_physical_robot_gets_a_sheet_and_only_finished_records_are_evaluated(tmp_path, instance):
    plan = pretend(register(plan_of(tmp_path / "project"), "lab"), CHECKPOINT)
    assert tick(sensors.evaluation_request, plan, instance) == []
    assert len(list(plan.project.trials("bin_sort").glob("requests/act-base_sim-*.csv"))) == 1
    type_trials(plan, CHECKPOINT, 19, 5)
    assert tick(sensors.finished_trials, plan, instance) == []
    type_trials(plan, CHECKPOINT, 20, 5)
    assert tick(sensors.finished_trials, plan, instance) == [
        ["bin_sort/trials/act/base_sim", "bin_sort/robot_eval/act/base_sim"]
    ]


def test_a_scan_in_the_inbox_is_registered_and_only_what_depends_on_it_is_rebuilt(tmp_path, instance):
    plan = plan_of(tmp_path, runtime={"inbox_quiet_seconds": 0}, headline={"sim_eval": ["base_sim"]})
    plan, resources = pretend(plan, CHECKPOINT, "bin_sort/eval_layouts"), {"store": StoreResource(root=str(tmp_path))}
    write_capture(plan.project.inbox / "lab")
    with dg.build_schedule_context(instance, resources=resources) as context:
        (asked,) = inbox.inbox(context)
    assert inbox.register_scan.execute_in_process(asked.run_config, instance, resources=resources).success
    (rebuilt,) = tick(inbox.new_scan, plan, instance)
    assert sorted(rebuilt) == [
        *("bin_sort/dataset/3dgs_ad_sim", "bin_sort/sim_eval/act/base_sim", "bin_sort/workcell"),
        *("scan/capture", "scan/gaussians", "scan/mesh"),
    ]
    assert "lab" in instance.get_dynamic_partitions(SCANS.name)
    pretend(Plan(Project(tmp_path)), *rebuilt)
    assert tick(inbox.new_scan, plan, instance) == []
    assert tick(inbox.new_scan, plan_of(tmp_path, gaussians={"passes": 1}), instance) == []


def test_failed_work_is_retried_a_bounded_number_of_times_and_never_twice_at_once(instance):
    keys = []
    while asked := next(request(instance, "work"), None):
        keys.append(asked.run_key)
        run = instance.add_run(dg.DagsterRun("job", tags=asked.tags))
        assert list(request(instance, "work")) == []
        instance.report_run_failed(run)
    assert len(set(keys)) == len(keys) == ATTEMPTS
