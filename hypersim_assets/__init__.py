"""Dagster assets and checks, their definitions, and the command line."""

import importlib.machinery
import importlib.util
import sys
from pathlib import Path


def _import_beside(package: str) -> None:
    """Imports one of HyperSim's top-level packages, although the current folder may have a module of that name."""
    spec = importlib.machinery.PathFinder.find_spec(package, [str(Path(__file__).parents[1])])
    if package not in sys.modules and spec and spec.loader:
        sys.modules[package] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[package])


_import_beside("jobs")
_import_beside("resources")
