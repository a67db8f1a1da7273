"""The parts of a study that belong to no stage."""

import re
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from hypersim.errors import InputError
from hypersim.policy.config import PolicySettings
from hypersim.scan.config import ScanSettings
from hypersim.scene.config import PlacementSettings
from hypersim.settings import Settings
from hypersim.standin.config import StandInSettings

EXAMPLE_SCAN = "example"
LOOPBACK = "127.0.0.1"


def check_name(name: str) -> str:
    """Refuses a name of a task, policy, dataset or mixture that could not be part of a folder or an asset key."""
    if len(name) > 48 or not re.fullmatch(r"[a-z0-9]+(_[a-z0-9]+)*", name):
        raise InputError(f"{name!r} cannot be a name: use up to 48 lower-case letters, digits and single underscores")
    return name


def check_scan_id(name: str) -> str:
    """Refuses a scan's id that could not name a folder or a Dagster partition."""
    if not re.fullmatch(r"[^\W_]([\w.-]{0,58}\w)?", name) or ".." in name:
        raise InputError(
            f"{name!r} cannot be a scan's id: use up to 60 letters and digits, with '_', '-' or '.' between them"
        )
    return name


Name = Annotated[str, AfterValidator(check_name)]
ScanId = Annotated[str, AfterValidator(check_scan_id)]
Port = Annotated[int, Field(ge=1, le=65535)]
WebAddress = Annotated[str, Field(pattern=r"^https?://[^\s@]+$")]


class ScanEntry(ScanSettings):
    """How to read one scan, and where the workcell stands in it."""

    placement: PlacementSettings = PlacementSettings()
    """Where the workcell stands in this scan."""


class PolicyEntry(PolicySettings):
    """A policy, trained once on each mixture."""

    seed: int = Field(0, ge=0, lt=2**32)
    """Seeds the first weights, the order of samples and their augmentation."""
    seeds: int = Field(1, ge=1, le=20)
    """How many times to train it, from `seed` upwards. The report shows the trainings as one row."""


class StandInEntry(StandInSettings):
    """The simulated robot that takes a physical one's place."""

    enabled: bool | Literal["auto"] = "auto"
    """`auto` uses it only while the project has no scan, robot or recordings of its own."""
    demonstrations: int = Field(40, ge=1, le=100_000)
    """How many demonstrations the stand-in records. Those that a mixture does not train on validate it."""


class HeadlineSettings(Settings):
    """What `hypersim run` builds when it is given no selection, for every task and policy."""

    datasets: tuple[str, ...] = ("base_sim", "ad_sim", "3dgs_ad_sim")
    """Datasets to build, whether or not a policy is trained on them."""
    sim_eval: tuple[str, ...] = ("base_sim", "3dgs_ad_sim", "demos35_3dgs_ad_sim")
    """Mixtures to train on and evaluate in simulation."""
    robot_eval: tuple[str, ...] = ("base_sim", "demos35_3dgs_ad_sim")
    """Mixtures to train on and evaluate on the robot or the stand-in."""


class RuntimeSettings(Settings):
    """Where the work runs. Nothing here changes a version."""

    workers: int | None = Field(None, ge=0, le=4096)
    """How many cores a run uses: by default all, as far as the memory goes. With 0, the main process does all."""
    ray: str | None = None
    """The address of a running Ray cluster, such as `auto` or `head:6379`, to use in place of local processes."""
    device: str = Field("auto", pattern=r"^(auto|cpu|cuda(:\d+)?)$")
    """Where Gaussians are fitted and policies trained: `auto`, `cpu`, `cuda` or `cuda:N`."""
    servers: dict[str, str] = Field(default_factory=dict)
    """For weights trained elsewhere: the websocket address of each one's server, by `POLICY/MIXTURE`."""
    remote: str | None = Field(None, min_length=1)
    """A folder or `s3://BUCKET/PREFIX`, from which `run` pulls what a colleague has pushed in place of building it."""
    check_disk: bool = True
    """Whether a run is refused if its estimated size exceeds the free disk."""
    mlflow_server: WebAddress | None = None
    """The address of your own MLflow tracking server, to log to in place of the project's database."""
    dagster_server: WebAddress | None = None
    """The address of your own Dagster web server, to which MLflow's runs then link."""
    dagster_port: Port = 3000
    """The port on which `hypersim ui` serves Dagster."""
    mlflow_port: Port = 5000
    """The port on which `hypersim ui` serves MLflow."""
    inbox_quiet_seconds: float = Field(30, ge=0, le=86_400)
    """A capture in the inbox counts as copied once none of its files has changed for this long."""

    @property
    def dagster_url(self) -> str:
        return (self.dagster_server or f"http://{LOOPBACK}:{self.dagster_port}").rstrip("/")

    @property
    def mlflow_url(self) -> str:
        return (self.mlflow_server or f"http://{LOOPBACK}:{self.mlflow_port}").rstrip("/")
