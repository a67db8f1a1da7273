import polars as pl
import pytest
import torch
from pydantic import ValidationError

import hypersim
from hypersim.data.generate import read_attempts
from hypersim.data.mixture_config import MixtureSettings
from hypersim.data.reader import Dataset
from hypersim.errors import InputError
from hypersim.expert.corrections import Correction
from hypersim.policy.card import WEIGHTS
from hypersim.policy.weights import read_weights
from hypersim.scene.layouts import layout_seed
from tests.pipeline.factories import plan_of

BETTER = {"sim": "base_sim", "corrects": "base_sim"}


def open_lab(root):
    mixtures = {"better": BETTER, "twice": BETTER | {"corrects": "better"}}
    plan_of(root, preset="smoke", runtime={"workers": 0}, mixtures=mixtures)
    return hypersim.open(root)


def test_each_seed_is_corrected_by_itself_and_the_control_needs_no_corrections(tmp_path):
    mixtures = {"better": BETTER, "longer": BETTER | {"correction_share": 0}}
    plan = plan_of(tmp_path, mixtures=mixtures, policies={"act": {"seeds": 2}})

    def parents(key):
        return {role: parent.key.partition("/")[2] for role, parent in plan.node(f"bin_sort/{key}").parents.items()}

    start = {"sim": "dataset/base_sim", "start": "checkpoint/act-seed1/base_sim"}
    assert parents("checkpoint/act-seed1/longer") == start
    assert parents("checkpoint/act-seed1/better") == start | {"corrections": "corrections/act-seed1/base_sim"}
    assert parents("corrections/act-seed1/base_sim") == {"checkpoint": start["start"], "layouts": "corrections_layouts"}
    with pytest.raises(InputError, match="use base_sim instead"):
        plan.mixture("bin_sort", "better", None)
    assert not [key for key in plan_of(tmp_path, preset="paper").graph if "correct" in key]


def test_a_second_round_has_new_layouts_and_keeps_the_first_rounds_corrections(tmp_path):
    once = plan_of(tmp_path, mixtures={"better": BETTER})
    twice = plan_of(tmp_path, mixtures={"better": BETTER, "twice": BETTER | {"corrects": "better"}})
    parents = twice.node("bin_sort/checkpoint/act/twice").parents
    assert parents["corrections"].key == "bin_sort/corrections/act/better"
    assert parents["corrections-round1"].key == "bin_sort/corrections/act/base_sim"
    layouts = twice.node(parents["corrections"].key).parents["layouts"].key
    assert twice.node(layouts).settings["first"] == twice.project.study.corrections.rollouts
    key = "bin_sort/checkpoint/act/better"
    assert once.find(key, None).version == twice.find(key, None).version


@pytest.mark.parametrize(
    ("mixtures", "message"),
    [
        ({"a": {"demos": 5, "corrects": "basesim"}}, "base_sim"),
        ({"a": {"demos": 5, "corrects": "b"}, "b": {"demos": 5, "corrects": "a"}}, "a from b from a"),
        ({"a": {"demos": 5, "further_steps": 2}}, "goes with `corrects`"),
        ({f"a{n}": {"demos": 5, "corrects": f"a{n - 1}" if n else "ad_sim"} for n in range(11)}, "10 rounds"),
    ],
)
def test_a_mixture_that_has_nothing_to_start_from_is_refused(tmp_path, mixtures, message):
    with pytest.raises(ValidationError, match=message):
        plan_of(tmp_path, mixtures=mixtures)


def test_corrections_take_their_share_from_simulation_and_a_handful_take_less():
    mixture = MixtureSettings(sim="ad_sim", demos=35, alpha=0.8, corrects="ad_sim")
    many, few = (
        {name: part.weight for name, part in mixture.with_corrections({"corrections": n}).items()} for n in (100, 4)
    )
    assert many == pytest.approx({"sim": 0.4, "demos": 0.2, "corrections": 0.4})
    assert few == pytest.approx({"sim": 0.76, "demos": 0.2, "corrections": 0.04})
    rounds = mixture.with_corrections({"corrections": 30, "corrections-round1": 90})
    assert [part.weight for part in rounds.values()] == pytest.approx([0.4, 0.2, 0.1, 0.3])


def test_a_mixture_that_was_stored_with_other_defaults_opens():
    stored = MixtureSettings(sim="ad_sim").model_dump() | {"correction_share": 0.25, "further_steps": 0.5}
    assert MixtureSettings.from_manifest(stored) == MixtureSettings(sim="ad_sim")
    assert MixtureSettings.from_manifest(stored | {"corrects": "ad_sim"}).further_steps == 0.5


@pytest.mark.integration
def test_a_corrected_mixture_trains_on_from_its_start_with_the_experts_episodes(tmp_path):
    lab = open_lab(tmp_path)
    better = lab.build("bin_sort/checkpoint/act/better")
    start, corrections = (lab.build(f"bin_sort/{kind}/act/base_sim") for kind in ("checkpoint", "corrections"))
    attempts = read_attempts(corrections.path)
    assert attempts["seed"].to_list() == [layout_seed(0, "corrections", index) for index in range(3)]
    assert len(Dataset(corrections.path)) == len(attempts.filter(pl.col("episode").is_not_null())) > 0
    assert corrections.metrics["weights"] == start.metrics["checksum"] != better.metrics["checksum"]
    assert better.metrics["steps"] == start.metrics["steps"] * 2.5 and better.metrics["corrections_episodes"] > 0
    before, after = (read_weights(each.path / WEIGHTS) for each in (start, better))
    # The normalisation is the start's, where a new training would take its own from the other data.
    assert all(torch.equal(before[name], after[name]) for name in before if name.endswith(".mean"))
    assert any(name.endswith(".mean") for name in before)

    twice = lab.build("bin_sort/checkpoint/act/twice")
    seeds = read_attempts(lab.get("bin_sort/corrections/act/better").path)["seed"]
    assert seeds.to_list() == [layout_seed(0, "corrections", index) for index in range(3, 6)]
    assert twice.metrics["corrections_episodes"] > 0 and twice.metrics["corrections-round1_episodes"] > 0


@pytest.mark.integration
def test_a_policy_that_the_expert_never_took_over_from_is_trained_on_without_corrections(tmp_path, monkeypatch):
    monkeypatch.setattr("hypersim.evaluation.corrections.correct", lambda *arguments: Correction(True, None))
    lab = open_lab(tmp_path)
    better = lab.build("bin_sort/checkpoint/act/better")
    metrics = lab.build("bin_sort/corrections/act/base_sim").metrics
    assert (metrics["episodes"], metrics["unaided"]) == (0, 3) and "corrections_episodes" not in better.metrics
