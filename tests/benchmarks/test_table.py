from benchmarks.table import Comparison, Figure, Generator, Limit, markdown


def test_a_ratio_is_of_the_medians_and_its_spread_of_the_extremes():
    row = Comparison("Work", "units", Figure([90, 100, 120], 2_000_000), "peer", Figure([20, 25, 30]), target=4.5)
    assert row.cells()[2:] == ("100 (90–120)", "peer", "25 (20–30)", "**4 ×** (3–6)", "≥ 4.5 ×, **missed**", "2 / –")


def test_a_peer_that_did_not_run_gives_its_reason_and_no_verdict():
    row = Comparison("Work", "units", Figure([1]), "peer", "no | driver", target=2)
    assert row.met is None
    assert r"| not run: no \| driver | – | ≥ 2 × |" in markdown([row])


def test_a_limit_is_an_upper_or_a_lower_bound():
    assert Limit("Answer", "ms", Figure([9]), 10).met
    assert not Limit("Rate", "images", Figure([9]), 10, at_least=True).met


def test_a_generator_shows_episodes_beside_images_once():
    row = Generator("Peer", Figure([90], facts={"images_an_episode": 30, "triangles": 67063, "splats": 0}))
    assert markdown([row, row]).count("| Peer | 90 | 3 | 67,063 | 0 |") == 1


def test_a_note_that_two_rows_share_is_printed_once():
    peer = Figure([1], note="The peer's version.")
    assert markdown([Comparison(work, "units", Figure([2]), "peer", peer, 2) for work in "ab"]).count("version") == 1
