import shutil

import pytest

from tests.hypersim_assets.factories import smoke_project


@pytest.fixture(scope="session")
def smoke(tmp_path_factory):
    return smoke_project(tmp_path_factory)


@pytest.fixture
def project(smoke, tmp_path):
    """The built project, moved to another folder."""
    return shutil.copytree(smoke[0], tmp_path / "déplacé 100%")
