# ruff: noqa: E501
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hypersim.errors import InputError
from hypersim.study.load import load_study, make_study
from hypersim.yaml_files import read_document


@pytest.fixture
def load(tmp_path):
    def load(text):
        (tmp_path / "study.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_study(tmp_path / "study.yaml")

    return load


BOMB = "a0: &a0 [1, 1]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}, *a{n - 1}]\n" for n in range(1, 25))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("seed: 1\ndataset:\n  episods: 3", "line 3: dataset.episods: unknown setting 'episods'. Did you mean 'episodes'?"),
        ("datset: {}", "line 1: datset: unknown setting 'datset'. Did you mean 'dataset'?"),
        ("policies:\n  act:\n    act:\n      widht: 8", "line 4: policies.act.act.widht: unknown setting 'widht'. Did you mean 'width'?"),
        ("tasks:\n  bin_sort:\n    layout:\n      - place_to_lft: {}", "line 4: tasks.bin_sort.layout[0].place_to_lft: unknown"),
        ("tasks:\n  mine: {base: bin_srt}", "line 2: tasks.mine: unknown task 'bin_srt'. Did you mean 'bin_sort'?"),
        ("deploy:\n  connection:\n    driver: ros\n    silenc: 1", "line 4: deploy.connection.silenc: unknown setting 'silenc'. Did you mean 'silence'?"),
        ("preset: smok", "line 1: preset: unknown value 'smok'. Did you mean 'smoke'?"),
        ("dataset:\n  episodes: 0", "line 2: dataset.episodes: input should be greater than or equal to 1, not 0"),
        ("dataset:\n  episodes: yes", "line 2: dataset.episodes: input should be a valid integer"),
        ("surface:\n  height: 0,76", "line 2: surface.height: input should be a valid number"),
        ("headline:\n  sim_eval:\n    - base_sim\n    - adsim", "line 4: headline.sim_eval[1]: unknown mixture 'adsim'. Did you mean 'ad_sim'?"),
        ("mixtures:\n  demos35: {demos: 3}", "line 2: mixtures.demos35: one of the paper's mixtures"),
        ("datasets:\n  mine: {backgrund: plain}", "line 2: datasets.mine.backgrund: unknown setting 'backgrund'. Did you mean 'background'?"),
        ("datasets:\n  mine: {task: bin_sort}", "line 2: datasets.mine.folder: this is required"),
        ("datasets:\n  ad_sim:", "line 2: datasets.ad_sim: one of the paper's datasets"),
        ("datasets:\n  big: {episodes: 9000}", "line 2: datasets.big.episodes: 9000 needs as many layouts"),
        ("mixtures:\n  m:\n    data:\n      - {dataset: adsim}", "line 4: mixtures.m.data[0].dataset: unknown dataset 'adsim'. Did you mean 'ad_sim'?"),
        ("mixtures:\n  m: {data: [{dataset: ad_sim, task: stack}]}", "unknown task 'stack'"),
        ("mixtures:\n  m: {data: [{dataset: ad_sim, scan: lab}]}", "ad_sim has no scanned background"),
        ("mixtures:\n  m: {data: [{dataset: ad_sim}], demos: 5}", "give either `data`"),
        ("mixtures:\n  m: {data: [{dataset: ad_sim}, {dataset: ad_sim}]}", "ad_sim is listed twice"),
        ("policies:\n  act: {seeds: 2}\n  act_seed1:", "line 2: policies.act.seeds: this trains act-seed1, so rename act_seed1"),
        ("policies:\n  mine: {model: absent:Net}", "absent.py"),
        ("external_policies:\n  pi: {server: 'ws://127.0.0.1:1'}", "add `revision: NAME`"),
        ("external_policies:\n  pi: {action: tool}", "exactly one of"),
        ("alpha_sweeps:\n  ad_sim: [0.5]", "line 2: alpha_sweeps.ad_sim: unknown co-trained mixture"),
        ("demos:\n  binsort: {}", "line 2: demos.binsort: unknown task 'binsort'. Did you mean 'bin_sort'?"),
        ("evaluation:\n  trials: 500\nlayouts: {eval: 100}", "line 2: evaluation.trials: 500 needs as many layouts, but `layouts.eval` is 100"),
        ("policies:\n  ../x: {}", "line 2: policies.../x: '../x' cannot be a name"),
        ("library:\n  folder: nowhere", "nowhere does not exist"),
        ("seed: 1\nseed: 2", "line 2: 'seed' is given twice, first on line 1"),
        ("dataset:\n\tepisodes: 3", "Indent with spaces"),
        ("preset:\xa0smoke\nseed: 1", "no-break space"),
        ("preset: SMOKE", "Did you mean 'smoke'?"),
        ("seed: [1\n", "line 2"),
        ("- 1", "must hold settings as `name: value`"),
        ("seed: !!python/object/apply:os.getpid []", "line 1: seed"),
        (b"# caf\xe9\nseed: 1", "is not UTF-8 text"),
        pytest.param("#" * 2**20, "larger than 512 KiB", id="oversized"),
        pytest.param("seed: " + "[" * 5000, "line 1", id="deep"),
        pytest.param(BOMB, "aliases expand", id="aliases"),
        ("seed: &a [*a]", "aliases expand"),
    ],
)  # fmt: skip
def test_a_bad_study_is_refused_with_key_line_and_nearest_name(load, text, message):
    with pytest.raises(InputError) as refusal:
        load(text)
    assert message in str(refusal.value)
    assert "study.yaml" in str(refusal.value)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_study_reads_the_same_as_windows_saves_it(load, encoding):
    text = "# Café\r\n\r\nsurface:\r\n  height: 8e-1\r\nmesh:\r\n"
    assert load(text.encode(encoding)) == make_study({"surface": {"height": 0.8}})


def test_dates_and_numbers_name_scans(load):
    assert list(load("scans:\n  2027-01-05: {axes: opencv}\n  007:\n").scans) == ["2027-01-05", "007"]


def test_merge_keys_share_settings_between_policies(load):
    policies = load("policies:\n  a: &a {steps: 7, seed: 1}\n  b: {<<: *a, seed: 2}").policies
    assert [(policy.steps, policy.seed) for policy in policies.values()] == [(7, 1), (7, 2)]


def test_the_study_lies_over_its_preset_and_alone_names_the_policies():
    assert list(make_study({"preset": "gpu"}).policies) == ["act", "pi0"]
    policies = make_study({"preset": "gpu", "policies": {"act": {"ensemble_decay": None}}}).policies
    assert list(policies) == ["act"]
    assert (policies["act"].act.backbone, policies["act"].ensemble_decay) == ("resnet18", None)


@pytest.mark.parametrize("original", ["act", "pi0"])
@pytest.mark.parametrize("preset", ["smoke", "gpu"])
def test_a_copy_of_a_policy_with_another_seed_differs_in_the_seed_alone(load, preset, original):
    text = f"preset: {preset}\npolicies:\n  {original}: &a {{steps: 5}}\n  b: &b {{<<: *a, seed: 1}}\n  c: *b"
    first, *copies = load(text).policies.values()
    assert copies == [first.model_copy(update={"seed": 1})] * 2


def test_a_policy_under_any_name_has_its_presets_size():
    assert make_study({"preset": "gpu", "policies": {"mine": None}}).policies["mine"].act.backbone == "resnet18"


def test_layouts_grow_with_the_dataset_unless_given():
    assert make_study({"dataset": {"episodes": 4000}}).layout_counts.train == 5200
    assert make_study({"evaluation": {"trials": 500}}).layout_counts.eval == 500
    assert make_study({"dataset": {"episodes": 4000}, "layouts": {"train": 9000}}).layout_counts.train == 9000


def test_a_sweep_adds_a_mixture_for_each_alpha():
    mixtures = make_study({"alpha_sweeps": {"demos35_ad_sim": [0.5, 0.75]}}).all_mixtures
    assert len(mixtures) == 16
    assert mixtures["demos35_ad_sim_alpha0_75"] == mixtures["demos35_ad_sim"].model_copy(update={"alpha": 0.75})


NAMES = st.text("abcdefgh_0123", min_size=1, max_size=6)
SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | NAMES
VALUES = st.recursive(SCALARS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(NAMES, inner, max_size=3))


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.dictionaries(NAMES, VALUES, max_size=4))
def test_any_json_reads_back_with_the_line_of_each_key(tmp_path_factory, values):
    path = tmp_path_factory.getbasetemp() / "any.yaml"
    path.write_text(json.dumps(values, indent=1))
    document, lines = read_document(path), path.read_text().splitlines()
    assert document.values == values
    assert all(lines[document.lines[(name,)] - 1].startswith(f' "{name}":') for name in values)
