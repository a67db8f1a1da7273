"""The `hypersim` command. It imports nothing heavy until a command is known, so that `--help` is instant."""

import argparse
import atexit
import gc
import importlib
import logging
import os
import signal
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hypersim.errors import HyperSimError

RUN_EXAMPLES = """\
examples:
  hypersim run                                    the study's headline cells, then the report
  hypersim run scan/mesh --scan lab               one asset
  hypersim run table_ii                           a table of the paper: table_i, _ii, _iii, _iv or _vi
  hypersim run 'bin_sort/robot_eval/act/*'        all that match a pattern
  hypersim run 'tag:mixture=ad_sim and tag:stage=sim_eval'    any Dagster selection
"""


def main(argv: Sequence[str] | None = None) -> int:
    arguments = vars(build_parser().parse_args(argv))
    module, function = arguments.pop("command").split(":")
    _log_to_terminal()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    _collect_less_garbage()
    try:
        return getattr(importlib.import_module(f"hypersim_assets.commands.{module}"), function)(**arguments) or 0
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (HyperSimError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("Interrupted. Nothing finished is lost, and the same command resumes.", file=sys.stderr)
        return 130


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "hypersim", description="From a room scan to a robot policy, with every artifact versioned."
    )
    parser.add_argument("-C", dest="root", metavar="DIR", type=Path, default=Path(), help="the project (default: .)")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    _add_inputs(commands)
    _add_building(commands)
    _add_sharing(commands)
    _add_outputs(commands)
    return parser


def _add_inputs(commands: Any) -> None:
    init = _command(commands, "init", "project:init", "Write a commented study that runs as it is.")
    init.add_argument("folder", metavar="DIR", type=Path, help="the new project's folder")
    presets = ("smoke", "cpu", "demo", "gpu", "paper")
    init.add_argument("--preset", choices=presets, default="cpu", help="(default: cpu)")

    scan = _add_command(commands, "scan", "Validate a capture and copy it into the project.")
    scan.add_argument("path", type=Path, help="a phone app's export, a mesh, a ROS bag, splats and more; or a zip")
    scan.add_argument("--id", dest="scan", metavar="ID", required=True, help="its name; a used one gets a new version")

    _add_demos(commands)
    _add_calibrate(commands)
    _add_register(commands)

    weights = _add_command(commands, "checkpoint", "Register weights trained elsewhere, which their own server runs.")
    weights.add_argument("path", type=Path, help="the weights' file or folder, which is hashed and not copied")
    weights.add_argument("--policy", required=True, help="a name for the policy, other than those in the study")
    weights.add_argument("--mixture", help="the mixture that was exported to train them; leave it out for other data")
    weights.add_argument("--action", choices=("joint", "tool"), default="joint", help="their output (default: joint)")
    _task(weights)
    _scan(weights)


def _add_demos(commands: Any) -> None:
    noun = commands.add_parser("demos", help="add, overlay: Add recordings of the robot, or see its model over them.")
    verbs = noun.add_subparsers(metavar="add | overlay", required=True)
    add = _command(verbs, "add", "add:demos", "Validate recordings of the robot and copy them into the project.")
    overlay = _command(verbs, "overlay", "add:demos_overlay", "Draw the simulated robot over a recording's video.")
    for parser in (add, overlay):
        parser.add_argument("path", type=Path, help="a LeRobot dataset, a ROS 1 or ROS 2 bag, or a folder of them")
        _task(parser)
    add.add_argument("--replace", action="store_true", help="use them instead of earlier ones of the same name")
    overlay.add_argument("--episode", metavar="NAME", help="its name or number (default: the first)")
    overlay.add_argument("--out", type=Path, metavar="FILE", required=True, help="a new MP4 file")


def _add_calibrate(commands: Any) -> None:
    summary = "Find a still camera's pose, and the robot's delays, from images of the robot."
    calibrate = _command(commands, "calibrate", "calibrate:calibrate", summary)
    calibrate.add_argument("path", type=Path, metavar="PHOTOS", help="a folder with joints.csv, or a recording")
    calibrate.add_argument("--camera", metavar="NAME", required=True, help="one of the study's, or a new name")
    calibrate.add_argument("--out", type=Path, metavar="FILE", required=True, help="the pose, as YAML for `hand_eye`")
    calibrate.add_argument("--apply", action="store_true", help="also put what was found into the study")
    calibrate.add_argument("--task", help="whose robot and `demos` mapping to use (default: the first with a mapping)")


def _add_register(commands: Any) -> None:
    summary = "Find the robot's base in a scan that shows the robot, or that its wrist camera took."
    register = _command(commands, "register", "register:register", summary)
    register.add_argument("path", type=Path, metavar="JOINTS", help="a sheet of joint positions, or a ROS bag")
    register.add_argument("--camera", metavar="NAME", help="the robot's camera that took the scan, if one did")
    register.add_argument("--out", type=Path, metavar="FILE", required=True, help="the base's pose, as YAML")
    register.add_argument("--apply", action="store_true", help="also put what was found into the study")
    register.add_argument("--task", help="whose robot to use (default: the first)")
    _scan(register)


def _add_building(commands: Any) -> None:
    run = _command(commands, "run", "run:run", "Build a selection of assets and whatever it lacks upstream.")
    run.epilog, run.formatter_class = RUN_EXAMPLES, argparse.RawDescriptionHelpFormatter
    run.add_argument("selection", metavar="SELECTION", nargs="*", help="keys, patterns, jobs or Dagster selections")
    run.add_argument("--workers", type=_count, metavar="N", help="in place of the study's `runtime.workers`")
    run.add_argument("--dry-run", action="store_true", help="show what would be built, with its time and disk")
    _scan(run)

    _json(_command(commands, "status", "inspect:status", "Show every asset's state."))

    lineage = _command(commands, "lineage", "inspect:lineage", "Show what an artifact was built from, verifying it.")
    lineage.add_argument("asset", help="an asset's key")
    _scan(lineage)
    _json(lineage)

    _command(commands, "ui", "ui:ui", "Serve Dagster's UI and daemon, and MLflow's UI, on loopback until Ctrl-C.")

    gc = _command(commands, "gc", "project:gc", "List the versions that nothing refers to, then offer to remove them.")
    gc.add_argument("--yes", action="store_true", help="remove them without asking")
    gc.add_argument("--stand-in-trials", action="store_true", help="also let go of the stand-in's outdated trials")

    _json(_command(commands, "tasks", "tasks:tasks", "List the shipped tasks."))
    describe = _command(commands, "describe", "describe:describe", "Print the robot's description, and draw the robot.")
    describe.add_argument("--out", type=Path, metavar="FILE", help="the PNG to write (default: .hypersim/robot.png)")
    describe.add_argument("--task", help="the task to draw it at (default: the first)")

    _command(commands, "schema", "project:schema", "Print the study's JSON schema, for editors.")


def _add_sharing(commands: Any) -> None:
    push = _command(commands, "push", "share:push", "Copy fresh artifacts and their ancestors to a folder or S3.")
    pull = _command(commands, "pull", "share:pull", "Copy what the study asks for from a folder or S3.")
    for parser in (push, pull):
        parser.add_argument(
            "url", metavar="URL", nargs="?", help="a folder or s3://BUCKET/PREFIX (default: the study's)"
        )
        parser.add_argument("selection", metavar="SELECTION", nargs="*", help="keys, patterns or jobs (default: all)")
        parser.add_argument("--scan", metavar="ID", help="only this scan's artifacts")
        parser.add_argument("--all", dest="everything", action="store_true", help="other versions and studies too")
    push.add_argument("--repair", action="store_true", help="copy every file again, over any damaged one")


def _add_outputs(commands: Any) -> None:
    view = _command(commands, "view", "view:view", "See the workcell in its scan in 3D, and drag its base and cameras.")
    view.add_argument("--port", type=_count, default=8080, help="or the next free one (default: 8080)")
    view.add_argument("--no-browser", dest="open_browser", action="store_false", help="only print the address")
    _task(view)
    _scan(view)

    render = _command(commands, "render", "outputs:render", "Render a scan's splats from given cameras.")
    render.add_argument("--cameras", type=Path, metavar="FILE", required=True, help="a transforms.json")
    render.add_argument("--out", type=Path, metavar="DIR", required=True, help="images go to DIR/<file_path>")
    _scan(render)

    export = _command(commands, "export", "outputs:export", "Write a dataset, a mixture or a checkpoint to a folder.")
    export.add_argument("asset", help="TASK/dataset/NAME, TASK/mixture/NAME or TASK/checkpoint/POLICY/MIXTURE")
    export.add_argument("out", type=Path, metavar="DIR", help="a new or empty folder")
    export.add_argument(
        "--format",
        dest="layout",
        choices=("lerobot-v2.1", "lerobot-v3.0", "hypersim"),
        help="for data, v2.1 for openpi (the default) or v3.0 for LeRobot and the Hub; `hypersim` is for checkpoints",
    )
    _scan(export)

    report = _command(commands, "report", "outputs:report", "Build the report of a past campaign from stored weights.")
    report.add_argument("out", type=Path, metavar="DIR", help="a new or empty folder")
    report.add_argument("--as-of", metavar="TIME", help="leave out weights built after it, such as 2027-03-01T18:00")
    _task(report)
    _scan(report)

    replay = _command(commands, "replay", "outputs:replay", "Show a trial's set-up and video, or list failed trials.")
    replay.add_argument("asset", help="the key of a sim_eval, robustness, trials or robot_eval asset")
    replay.add_argument("--trial", type=int, metavar="N", help="its number, from 1; leave it out to list the failures")
    replay.add_argument("--perturbed", action="store_true", help="the trial in which the target was moved")
    replay.add_argument("--shift", metavar="NAME", help="for a robustness asset: the shift (default: all)")
    replay.add_argument("--out", type=Path, metavar="FILE", help="a new MP4 file (default: under .hypersim/replays)")
    _scan(replay)

    serve = _command(commands, "serve", "deploy:serve", "Serve a checkpoint over openpi's websocket protocol.")
    serve.add_argument("checkpoint", help="a checkpoint's key or folder")
    serve.add_argument("--host", default="127.0.0.1", help="any but loopback needs a key in HYPERSIM_API_KEY")
    serve.add_argument("--port", type=_count, default=8000, help="(default: 8000)")
    serve.add_argument("--device", default="cpu", help="cpu or cuda (default: cpu)")
    _scan(serve)

    robot = _command(commands, "robot", "deploy:robot", "Lead an operator through trials on a physical robot.")
    robot.add_argument("checkpoints", metavar="CHECKPOINT", nargs="+", help="keys; their trials are interleaved blind")
    robot.add_argument("--dry-run", action="store_true", help="read the robot and run the policies, but do not move")
    robot.add_argument("--stand-in", action="store_true", help="rehearse on the stand-in; no record counts as physical")
    _scan(robot)

    bridge = _command(commands, "bridge", "deploy:bridge", "Write the one file that connects a robot under ROS 1 or 2.")
    bridge.add_argument(
        "out", type=Path, metavar="FILE", nargs="?", default="hypersim_bridge.py", help="(default: hypersim_bridge.py)"
    )


def _command(commands: Any, name: str, target: str, summary: str) -> argparse.ArgumentParser:
    parser = commands.add_parser(name, help=summary, description=summary)
    parser.set_defaults(command=target)
    return parser


def _add_command(commands: Any, noun: str, summary: str) -> argparse.ArgumentParser:
    verbs = commands.add_parser(noun, help=f"add: {summary}").add_subparsers(metavar="add", required=True)
    return _command(verbs, "add", f"add:{noun}", summary)


def _scan(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--scan", metavar="ID", help="may be left out where there is only one")


def _task(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--task", help="may be left out where there is only one")


def _json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", dest="as_json", action="store_true", help="print JSON")


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) > 65535:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 0 to 65535")
    return int(text)


def _collect_less_garbage() -> None:
    """Imports make most of a command's objects. Searching them for cycles, then and at the end, takes half a second."""
    gc.set_threshold(50_000)
    # OMPL's bindings complain at length of whatever is not collected.
    atexit.register(lambda: None if "ompl" in sys.modules else gc.freeze())


def _log_to_terminal() -> None:
    logger = logging.getLogger("hypersim")
    logger.handlers = [logging.StreamHandler()]
    logger.setLevel(logging.INFO)
