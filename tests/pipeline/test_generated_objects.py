import pytest

from hypersim.errors import HyperSimError
from hypersim.pipeline.build import build
from hypersim.pipeline.context import StageContext
from hypersim.report.lineage import trace
from tests.pipeline.factories import plan_of

GENERATOR = """
import pathlib, tempfile, trimesh

def make(prompt, calls, returns="mesh"):
    with open(calls, "a") as file:
        print(prompt, file=file)
    mesh = trimesh.creation.box((2, 1, 1.5))
    if returns == "path":
        mesh.export(path := pathlib.Path(calls).with_name("made.obj"))
        return str(path)
    return {"mesh": mesh, "bytes": mesh.export(file_type="glb"), "nothing": None}[returns]
"""


def planned(root, prompt="a wooden brick", count=2, **options):
    root.mkdir(exist_ok=True)
    (root / "maker.py").write_text(GENERATOR)
    library = {"generator": "maker:make", "generator_options": {"calls": str(root / "calls.txt"), **options}}
    objects = {"red_block": {"model": None, "prompt": prompt, "length": 0.04}}
    tasks = {"stack": {"objects": objects}}
    return plan_of(
        root, preset="smoke", library=library, tasks=tasks, layouts={"eval": count}, evaluation={"trials": 2}
    )


def built(plan, key):
    for todo in plan.work([plan.find(key)]):
        artifact, _ = build(plan, plan.again().status(todo.node.key, todo.scan))
    return artifact


@pytest.mark.parametrize("returns", ["mesh", "bytes", "path"])
def test_an_object_that_no_model_matches_is_generated_upright_and_to_size(tmp_path, returns):
    plan = planned(tmp_path, returns=returns)
    built(plan, "stack/object/red_block")
    context = StageContext(plan.project, plan.again().find("stack/eval_layouts"))
    points = context.catalog(context["scene"])["red_block"].solid.points
    assert points.max(axis=0) - points.min(axis=0) == pytest.approx((0.04, 0.03, 0.02), abs=1e-4)


def test_a_generated_object_is_made_once_and_its_prompt_is_in_the_lineage(tmp_path):
    built(planned(tmp_path), "stack/eval_layouts")
    plan = planned(tmp_path, count=3)
    layouts = built(plan, "stack/eval_layouts")
    assert (tmp_path / "calls.txt").read_text() == "a wooden brick\n"
    assert "prompt a wooden brick, generator maker:make" in trace(layouts, plan.project.store.resolve).as_text()
    assert planned(tmp_path, "a stone brick", count=3).find("stack/eval_layouts").state != "fresh"


def test_a_prompt_that_a_model_matches_is_not_generated(tmp_path):
    assert "stack/object/red_block" not in planned(tmp_path, "a cube").graph


@pytest.mark.parametrize(("returns", "cause"), [("nothing", "returned NoneType"), ("other", "failed for .*KeyError")])
def test_a_generator_that_fails_is_named(tmp_path, returns, cause):
    with pytest.raises(HyperSimError, match=f"maker:make.*{cause}"):
        built(planned(tmp_path, returns=returns), "stack/object/red_block")
