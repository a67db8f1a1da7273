import os
from pathlib import Path

import numpy as np
import pytest

pytest_plugins = ["tests.isolation"]

SLOWEST_FIRST = [
    "hypersim_assets/test_smoke.py",
    "hypersim_assets/test_wheel.py",
    "expert/test_expert.py",
    "scene/test_placement.py",
    "calibration/test_calibrate.py",
    "hypersim_assets/test_runs.py",
    "hypersim_assets/test_reproducible.py",
    "hypersim_assets/test_faults.py",
    "hypersim_assets/test_ui.py",
    "resources/test_ray_cluster.py",
    "examples/test_examples.py",
]
"""A file runs in one process. These start first, so that none is left to run alone at the end."""


def pytest_collection_modifyitems(items):
    ranks = {Path(__file__).parent / name: rank for rank, name in enumerate(SLOWEST_FIRST)}
    items.sort(key=lambda item: ranks.get(item.path, len(ranks)))


@pytest.fixture(scope="session")
def real_data():
    """The folder of real scans, robots, objects and recordings, which the project does not ship."""
    folder = os.environ.get("HYPERSIM_TEST_DATA")
    if not folder:
        pytest.skip("HYPERSIM_TEST_DATA does not name the folder of real test data")
    return Path(folder).resolve()


@pytest.fixture
def rng():
    return np.random.default_rng(0)
