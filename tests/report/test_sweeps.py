import pytest

from hypersim.data.mixture_config import MixtureSettings
from hypersim.report.cells import load_results, venues_of
from hypersim.report.sweeps import alpha_sweeps
from tests.report.factories import Lab


@pytest.mark.parametrize(("split", "chosen", "words"), [("dev", 0.75, "choose 0.75"), ("eval", None, "split: dev")])
def test_only_the_development_layouts_choose_an_alpha(tmp_path, split, chosen, words):
    lab = Lab(tmp_path)
    lab.evaluate("demos35_ad_sim", 12, split=split)
    lab.evaluate("demos20_ad_sim", 20, split=split)
    for name, alpha, wins in (("high", 0.99, 10), ("low", 0.75, 16)):
        lab.evaluate(name, wins, split=split, data=MixtureSettings(sim="ad_sim", demos=35, alpha=alpha))
    (venue,) = venues_of(load_results(lab.cells(), lab.store.resolve))
    (sweep,) = alpha_sweeps(venue)
    assert sweep.chosen == chosen and words in sweep.conclusion
    assert "80% at 0.75, 60% at 0.9, 50% at 0.99" in sweep.conclusion


def test_equal_results_choose_nothing(tmp_path):
    lab = Lab(tmp_path)
    lab.evaluate("demos35_ad_sim", 0, split="dev")
    lab.evaluate("high", 0, split="dev", data=MixtureSettings(sim="ad_sim", demos=35, alpha=0.99))
    (sweep,) = alpha_sweeps(venues_of(load_results(lab.cells(), lab.store.resolve))[0])
    assert sweep.chosen is None and "do not tell them apart" in sweep.conclusion
