import csv
import re
from html.parser import HTMLParser

import pytest

from hypersim.errors import HyperSimError
from hypersim.evaluation.records import Source
from hypersim.report.figures import approached_poses, target_poses
from hypersim.report.html import build_report
from hypersim.report.summary import summary_table
from hypersim.report.tables import percent
from tests.report.factories import Lab


def report(lab, out, **options):
    build_report("sort", lab.cells(), lab.store.resolve, out, **options)
    return (out / "report.html").read_text("utf-8")


def rows(out, name):
    with (out / "tables" / f"{name}.csv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.addresses = [], []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.addresses += [value for name, value in attributes if name in ("src", "href")]


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    lab, out = Lab(tmp_path_factory.mktemp("store")), tmp_path_factory.mktemp("report")
    for mixture, wins in {"base_sim": 3, "ad_sim": 11, "3dgs_ad_sim": 13, "demos35_3dgs_ad_sim": 17}.items():
        lab.evaluate(mixture, wins)
    lab.evaluate("base_sim", 19, Source.SIMULATION)
    lab.evaluate("base_sim", 1, Source.PHYSICAL)
    return lab, out, report(lab, out, notes=["<script>alert(1)</script>"])


def test_the_page_needs_no_other_file_and_users_text_stays_text(study):
    page = Page(study[2])
    assert all(address.startswith(("data:", "#")) for address in page.addresses)
    assert "script" not in page.tags and "&lt;script&gt;" in study[2]
    assert page.tags.count("video") == 6


def test_every_table_of_the_paper_is_there_for_each_source(study):
    names = {path.name for path in (study[1] / "tables").iterdir()}
    for number in ("i", "ii", "iii", "iv", "vi"):
        for source in Source:
            assert {f"table_{number}_{source}.csv", f"table_{number}_{source}.tex"} <= names


def test_the_page_leaves_out_the_rows_and_tables_that_never_ran(study):
    assert 'id="table_ii_stand-in"' in study[2] and 'id="table_ii_simulation"' not in study[2]
    assert ">not run<" not in study[2]


def test_the_page_opens_with_its_conclusion_in_words(study):
    header = study[2].partition("<header>")[2].partition("</header>")[0]
    assert "stand-in robot, act trained on StandIn35 &amp; 3DGS-ADSim succeeded within three attempts in 85%" in header
    assert "70 points, from act trained on BaseSim to act trained on StandIn35 &amp; 3DGS-ADSim." in header
    assert "Of 5 paired comparisons, 3 are significant." in header


def test_three_seeds_are_one_row_whose_interval_covers_their_spread(tmp_path):
    lab = Lab(tmp_path)
    for seed, (policy, wins) in enumerate({"act": 6, "act-seed1": 12, "act-seed2": 18}.items()):
        lab.evaluate("ad_sim", wins, policy=policy, seed=seed)
        lab.evaluate("base_sim", 1, policy=policy, seed=seed)
    page = report(lab, tmp_path)
    row, _ = (row for row in rows(tmp_path, "results") if row["mixture"] == "ad_sim")
    assert (row["policy"], row["seeds"], row["sr3"], row["sr3_trials"]) == ("act", "3", "0.6", "60")
    assert float(row["sr3_low"]) < 0.3 < 0.8 < float(row["sr3_high"])
    assert [row["policy"] for row in rows(tmp_path, "table_iii_stand-in")] == ["act"]
    assert {row["also_differs"] for row in rows(tmp_path, "comparisons")} == {""}
    assert page.count('<details class="trace">') == 6
    assert "act/ad_sim (3 seeds)" in summary_table(lab.cells())


def test_a_seed_that_was_trained_otherwise_is_not_pooled(tmp_path):
    lab = Lab(tmp_path)
    lab.evaluate("ad_sim", 6)
    lab.evaluate("ad_sim", 18, policy="act-seed1", seed=1, steps=9)
    report(lab, tmp_path)
    assert {row["policy"] for row in rows(tmp_path, "results")} == {"act", "act-seed1"}


def test_simulation_and_the_robot_are_held_against_each_other(tmp_path):
    lab = Lab(tmp_path)
    for mixture, simulated, real in (("base_sim", 4, 2), ("ad_sim", 10, 14), ("demos35", 16, 8)):
        lab.evaluate(mixture, simulated, Source.SIMULATION)
        lab.evaluate(mixture, real)
    report(lab, tmp_path)
    [row] = rows(tmp_path, "agreement")
    assert (row["source"], row["cells"], row["pearson"], row["mmrv"]) == ("stand-in", "3", "0.5", "0.2")


def test_ours_stand_beside_the_paper_s_and_what_has_not_run_says_so(study):
    _, not_run, _, full = rows(study[1], "table_ii_stand-in")
    assert (not_run["sr3"], not_run["sr3_trials"], not_run["paper_sr3"]) == ("", "0", "0.75")
    ours = [full[f"sr3{part}"] for part in ("", "_successes", "_trials", "_low", "_high")]
    assert (ours, full["paper_policy"], full["paper_sr3"]) == (["0.85", "17", "20", "0.6396", "0.9476"], "ACT", "0.8")
    latex = (study[1] / "tables" / "table_ii_stand-in.tex").read_text("utf-8")
    assert r"StandIn35 \& 3DGS-ADSim & act & \shortstack[r]{85\%\\\scriptsize(17/20; 64--95)} &" in latex
    assert r"StandIn35 \& ADSim & act & not run" in latex and latex.isascii()


def test_table_iv_is_of_perturbed_trials_and_names_the_paper_s_other_policy(study):
    full = rows(study[1], "table_iv_stand-in")[-1]
    assert (full["condition"], full["sr1"], full["paper_policy"], full["paper_sr1"]) == (
        "perturbed",
        "0.4",
        "π0",
        "0.6",
    )


def test_sources_are_not_pooled(study):
    assert [rows(study[1], f"table_i_{source}")[0]["sr3_successes"] for source in Source] == ["19", "3", "1"]


def test_only_physical_demonstrations_are_called_real(study, tmp_path):
    assert not re.search(r"Real\d", re.sub(r'"data:[^"]*"|<dl>.*</dl>', "", study[2], flags=re.DOTALL))
    lab = Lab(tmp_path, demos_source="physical")
    lab.evaluate("demos35", 9)
    page = report(lab, tmp_path / "out")
    assert rows(tmp_path / "out", "table_ii_stand-in")[1]["training_data"] == "Real35 & ADSim"
    assert "act trained on Real35" in page and "None of our trials was on a physical robot" in page


def test_a_difference_within_noise_is_called_so(study):
    verdicts = {
        (row["first"], row["second"]): (row["difference"], row["within_noise"])
        for row in rows(study[1], "comparisons")
        if row["measure"] == "sr3"
    }
    assert verdicts["act/base_sim", "act/ad_sim"] == ("0.4", "no")
    assert verdicts["act/ad_sim", "act/3dgs_ad_sim"] == ("0.1", "yes")


def test_each_scan_has_its_own_tables(tmp_path):
    lab = Lab(tmp_path)
    lab.evaluate("demos10", 2)
    lab.evaluate("3dgs_ad_sim", 5, scan="before")
    lab.evaluate("3dgs_ad_sim", 9, scan="after")
    report(lab, tmp_path)
    assert [rows(tmp_path, f"table_i_stand-in_{scan}")[2]["sr3_successes"] for scan in ("before", "after")] == [
        "5",
        "9",
    ]
    assert [rows(tmp_path, f"table_vi_stand-in_{scan}")[0]["sr3_successes"] for scan in ("before", "after")] == [
        "2",
        "2",
    ]


def test_a_report_of_nothing_says_so(tmp_path):
    lab = Lab(tmp_path)
    assert "No evaluation has run yet" in report(lab, tmp_path)
    assert summary_table(lab.cells()) == "No evaluation has run yet."


def test_an_altered_evaluation_is_not_reported(tmp_path):
    lab = Lab(tmp_path)
    next(lab.evaluate("demos10", 2).folder.rglob("*.parquet")).write_bytes(b"better numbers")
    with pytest.raises(HyperSimError, match="parquet was altered"):
        report(lab, tmp_path)


def test_the_summary_has_a_line_for_each_evaluation(study):
    lines = summary_table(study[0].cells()).splitlines()
    assert len(lines) == 1 + 6 + 1
    assert re.split(r"\s\s+", lines[-2]) == [
        *("act/demos35_3dgs_ad_sim", "stand-in"),
        *["85% (17/20; 64–95)"] * 3,
        "40% (8/20; 22–61)",
    ]


def test_rounding_never_makes_a_rate_perfect():
    assert [percent(share) for share in (0, 0.004, 0.855, 0.996, 1)] == ["0", "0.4", "86", "99.6", "100"]


def test_figure_7_counts_the_start_and_each_move(study, tmp_path):
    plain, moved = (study[0].dataset(name).folder for name in ("base_sim", "ad_sim"))
    assert (len(approached_poses(plain)), len(approached_poses(moved))) == (2, 4)
    assert target_poses({"BaseSim": plain}, tmp_path / "poses.png") == {"BaseSim": round(2 / 288, 4)}
