"""The presets: what a study holds before it says anything."""

from pathlib import Path
from typing import Any, Literal

from pydantic import TypeAdapter

from hypersim.data.dataset_config import AnyDataset
from hypersim.data.mixture_config import MixtureSettings
from hypersim.policy.config import FULL_ACT, PI0
from hypersim.sim.config import RandomisationSettings
from hypersim.yaml_files import read_yaml

Preset = Literal["smoke", "cpu", "demo", "gpu", "paper"]
PRESETS = Path(__file__).parent / "presets"

_ABLATIONS = read_yaml(PRESETS / "ablations.yaml")
PAPER_DATASETS = TypeAdapter(dict[str, AnyDataset]).validate_python(_ABLATIONS["datasets"])
PAPER_MIXTURES = TypeAdapter(dict[str, MixtureSettings]).validate_python(_ABLATIONS["mixtures"])
CORRECTED_MIXTURES = TypeAdapter(dict[str, MixtureSettings]).validate_python(read_yaml(PRESETS / "corrected.yaml"))


def preset_values(preset: str) -> dict[str, Any]:
    """How a preset differs from the settings' own defaults, which are those of `cpu`."""
    if preset == "cpu":
        return {}
    values = read_yaml(PRESETS / f"{preset}.yaml")
    if preset == "gpu":
        policies = {"act": FULL_ACT, "pi0": PI0}
        values["policies"] = {name: policy.model_dump(exclude_unset=True) for name, policy in policies.items()}
    if preset == "paper":
        values["randomisation"] = RandomisationSettings.none().model_dump()
    return values
