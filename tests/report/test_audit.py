import json
import shutil

import pytest

from hypersim.data.mixture_config import MixtureSettings
from hypersim.report.audit import audit
from hypersim.report.cells import load_results, venues_of
from hypersim.report.comparisons import compare
from tests.report.factories import Lab


@pytest.fixture
def lab(tmp_path):
    return Lab(tmp_path)


def comparisons(lab):
    [venue] = venues_of(load_results(lab.cells(), lab.store.resolve))
    return [(one.first.mixture, one.second.mixture, one.ablated, one.confounds) for one in compare(venue)]


def test_lineage_reaches_the_scan_the_demonstrations_and_the_seeds(lab):
    found = audit(lab.evaluate("demos35_3dgs_ad_sim", 9, seed=3), lab.store.resolve)
    text, document = found.as_text(), json.loads(json.dumps(found.as_json()))
    assert found.problems == [] and document["intact"]
    assert all(
        part in text for part in ("scan/capture [lab]", "sort/dataset/demos", "seed 3", "seed 7", "scan sha256:")
    )
    assert [one["asset"] for one in document["artifacts"]].count("sort/layouts") == 1


@pytest.mark.parametrize(
    ("harm", "problem"),
    [
        (lambda folder: (folder / "content").write_text("else"), "content was altered"),
        (lambda folder: (folder / "content").unlink(), "content is missing"),
        (lambda folder: (folder / "manifest.json").write_text("{"), "no readable manifest"),
        (shutil.rmtree, "no longer holds it"),
    ],
)
def test_harm_to_a_distant_ancestor_fails_the_audit(lab, harm, problem):
    evaluation = lab.evaluate("base_sim", 9)
    harm(lab.layouts.folder)
    found = audit(evaluation, lab.store.resolve)
    [only] = found.problems
    assert only.startswith("sort/layouts") and problem in only
    assert "Verified" not in found.as_text()


def test_clean_ablations_are_not_flagged(lab):
    for mixture in ("base_sim", "ad_sim", "3dgs_ad_sim", "demos35", "demos35_ad_sim"):
        lab.evaluate(mixture, 9)
    assert comparisons(lab) == [
        ("base_sim", "ad_sim", ("adversary",), []),
        ("base_sim", "3dgs_ad_sim", ("adversary", "background"), []),
        ("ad_sim", "3dgs_ad_sim", ("background",), []),
        ("ad_sim", "demos35_ad_sim", ("demonstrations",), []),
        ("demos35", "demos35_ad_sim", ("simulation",), []),
    ]


@pytest.mark.parametrize(
    ("change", "confound"),
    [
        ({"seed": 1}, "training seed"),
        ({"steps": 9}, "policy: steps"),
        ({"episodes": 3}, "dataset: dataset.episodes"),
        ({"data": MixtureSettings(sim="ad_sim", demos=5)}, "demonstrations"),
    ],
)
def test_anything_else_that_differs_is_flagged_here_and_by_lineage(lab, change, confound):
    first, second = lab.evaluate("base_sim", 9), lab.evaluate("ad_sim", 9, **change)
    assert comparisons(lab) == [("base_sim", "ad_sim", ("adversary",), [confound])]
    found = audit(lab.build("sort/report", first=first, second=second), lab.store.resolve)
    assert f"also differs in: {confound}." in found.as_text()
    assert (len(found.flags), found.problems) == (1, [])


def test_a_comparison_that_cannot_be_checked_is_flagged(lab):
    lab.evaluate("base_sim", 9), lab.evaluate("ad_sim", 9)
    shutil.rmtree(lab.dataset("ad_sim").folder)
    assert comparisons(lab)[0][3] == ["possibly sort/dataset/ad_sim, which is no longer stored"]


def test_seeds_and_the_user_s_own_mixtures_are_compared_too(lab):
    lab.evaluate("demos35_ad_sim", 9)
    lab.evaluate("demos35_ad_sim", 9, policy="act_1", seed=1)
    lab.evaluate("half", 9, data=MixtureSettings(sim="ad_sim", demos=35, alpha=0.5))
    assert [found[1:] for found in comparisons(lab)] == [
        ("half", ("co-training ratio",), []),
        ("demos35_ad_sim", ("training seed",), []),
    ]
