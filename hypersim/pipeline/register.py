"""Validates a user's capture, recordings or weights, and registers them in the project."""

import contextlib
import tempfile
from collections.abc import Iterator
from pathlib import Path

from hypersim.data.mixture_config import UNKNOWN_MIXTURE
from hypersim.data.recordings.config import DemoSettings
from hypersim.errors import InputError, unknown_name
from hypersim.mesh.sidecar_files import copy_with_sidecar_files, with_sidecar_files
from hypersim.pipeline.node import Stage
from hypersim.pipeline.plan import Plan
from hypersim.pipeline.project import Project
from hypersim.pipeline.versions import version_of
from hypersim.robot.declaration import ActionType
from hypersim.scan.config import ScanSettings
from hypersim.stage import Metrics
from hypersim.store.files import write_atomically
from hypersim.store.manifest import Artifact
from hypersim.store.store import Recipe
from hypersim.study.sections import EXAMPLE_SCAN, check_name, check_scan_id

CAPTURE_INDEXES = ("transforms.json", "metadata.json", "meta.json")
"""Files that stand for the folder that holds them: nerfstudio's, Record3D's and an unbundled SOG's."""


def add_scan(project: Project, source: Path, scan: str) -> tuple[Metrics, bool]:
    """Returns what was found in the capture, and whether it differs from what the id stood for."""
    check_scan_id(scan)
    if scan.casefold() == EXAMPLE_SCAN:
        raise InputError(f"{EXAMPLE_SCAN!r} is the generated room's id; give the scan another.")
    if twin := next((own for own in project.own_scans if own != scan and own.casefold() == scan.casefold()), None):
        raise InputError(f"{scan!r} differs from the scan {twin!r} only in case, which some disks do not keep apart.")
    from hypersim.scan.ingest import validate

    if source.name != source.resolve().name:  # The copy takes the name that a link leads to, and is read under it.
        source = source.resolve()
    if source.is_file() and source.suffix.lower() == ".json":
        if source.name not in CAPTURE_INDEXES:
            raise InputError(f"{source}: name it transforms.json, and give the folder that holds it and its images.")
        source = source.parent
    try:
        found = validate(source, ScanSettings.part_of(project.study.scan(scan)), project.cache)
    except InputError as error:
        if "`" not in str(error):
            raise
        raise InputError(f"{error}\nThis scan's settings go in study.yaml, under `scans: {{{scan}: ...}}`.") from error
    with _with_its_textures(source) as complete:
        return found, project.captures.add(complete, scan, follow_links=False)


def add_demos(project: Project, source: Path, task: str, replace: bool = False) -> tuple[Metrics, bool]:
    """Recordings add up, under the names of their files or folders. Returns the same as `add_scan`.

    The study may already exclude episodes of recordings that lie beside `source` and are yet to be added. The metrics
    name those as `still_to_add`, since the dataset cannot be built without them.
    """
    from hypersim.data.demos import validate_demos
    from hypersim.robot.model import load_robot

    study = project.study
    recordings = project.recordings(task)
    name = source.resolve().name
    earlier = [recordings.path(other) for other in recordings.names() if other != name]
    settings = study.demos.get(task, DemoSettings())
    added = {spelling for path in (*earlier, source.resolve()) for spelling in (path.name, path.stem)}
    waiting = {path.stem if path.is_file() else path.name for path in source.resolve().parent.glob("*")} - added
    awaited = {pattern: first for pattern in settings.exclude if (first := str(pattern).split("/")[0]) in waiting}
    exclude = tuple(pattern for pattern in settings.exclude if pattern not in awaited)
    robot = load_robot(study.robot_for(task), project.cache)
    instructions = study.tasks[task].instructions
    found = validate_demos(source, robot, instructions, settings.model_copy(update={"exclude": exclude}), earlier)
    found["still_to_add"] = " and ".join(sorted(set(awaited.values()))) or None
    return found, recordings.add(source, name, follow_links=True, replace=replace, unique=True)


@contextlib.contextmanager
def _with_its_textures(source: Path) -> Iterator[Path]:
    """`source`; or, for a mesh file that names other files, a temporary folder with copies of them all."""
    if not source.is_file() or with_sidecar_files(source) == [source]:
        yield source
        return
    with tempfile.TemporaryDirectory(prefix="hypersim-") as temporary:
        folder = Path(temporary, source.stem)
        copy_with_sidecar_files(source, folder)
        yield folder


def add_checkpoint(
    plan: Plan, weights: Path, task: str, policy: str, mixture: str | None, scan: str | None, action: ActionType
) -> Artifact:
    """Registers weights that were trained elsewhere: on a mixture's datasets as those are now, or on unknown data."""
    from hypersim.policy.outside import register_weights
    from hypersim.robot.model import load_robot

    project, study = plan.project, plan.project.study
    if check_name(policy) in study.policies or policy in study.external_policies:
        raise InputError(f"The study has a policy named {policy!r} itself; give these weights another name.")
    datasets: dict[str, Artifact] = {}
    settings: dict[str, object] = {"action": action}
    if mixture is None:
        mixture, scan = UNKNOWN_MIXTURE, None
    elif mixture in study.all_mixtures:
        trained_here = plan.mixture(task, mixture, scan)
        datasets = {role: parent.fresh() for role, parent in trained_here.parents.items()}
        settings["mixture"] = study.all_mixtures[mixture]
        scan = trained_here.scan
    else:
        raise unknown_name("mixture", mixture, study.all_mixtures)
    key = f"{task}/checkpoint/{policy}/{mixture}"
    inputs = {role: artifact.manifest.reference for role, artifact in datasets.items()}
    sources = {"weights": project.checksums.of(weights)}
    described = plan.versions.described(settings)
    checksums = [reference.checksum for reference in inputs.values()]
    version = version_of(key, scan, Stage.OUTSIDE_CHECKPOINT.value, described, sources, checksums)

    def register(out: Path) -> Metrics:
        from hypersim.data.mixture import demonstrations_source
        from hypersim.data.reader import Dataset

        source = demonstrations_source([Dataset(artifact.folder) for artifact in datasets.values()])
        declaration = load_robot(study.robot_for(task), project.cache).declaration(action)
        metrics = register_weights(weights, declaration, source, out)
        return metrics if datasets else metrics | {"training_data": UNKNOWN_MIXTURE}

    artifact, _ = project.store.build(Recipe(key, scan, version, version, described, inputs, sources), register)
    pointer = project.outside_weights / task / policy / mixture / f"{scan or 'weights'}.json"
    write_atomically(pointer, artifact.manifest.reference.model_dump_json(indent=2))
    return artifact
