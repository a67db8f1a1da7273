import os
from pathlib import Path

import numpy as np
import pytest

pytest_plugins = ["tests.isolation"]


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
