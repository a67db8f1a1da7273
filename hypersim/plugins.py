"""The user's own code, which a study names as `module:name`.

Reading a study runs none of that code. It only collects the source of the module and of the project's modules that
the module imports. `Plugin.load` runs that source inside a package named after its checksum, and leaves `sys.path`
alone. So a user's `jobs.py` never meets ours, two projects never meet each other, and edited code is loaded afresh.
"""

import ast
import builtins
import hashlib
import importlib
import importlib.abc
import importlib.util
import json
import sys
import traceback
from collections.abc import Iterator, Mapping, Sequence
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

from pydantic import GetJsonSchemaHandler, PrivateAttr, ValidationInfo, model_serializer, model_validator
from pydantic_core import CoreSchema

from hypersim.errors import HyperSimError, InputError, unknown_name
from hypersim.settings import Settings

PACKAGE_PREFIX = "hypersim_project_"


class Plugin(Settings):
    """A class or function of the user's, written `module:name`, such as `my_skills:Push` or `lab.drivers:Arm`.

    The module is looked for in the project's folder, and then among the installed packages. A plug-in carries the
    project's source with it when it is pickled, so send the `Plugin` to a worker and call `load` there.
    """

    reference: str
    """The text `module:name`."""
    checksum: str
    """The SHA-256 of the source, which makes the source part of a version."""
    _root: Path = PrivateAttr()
    _sources: dict[str, str] = PrivateAttr()

    @classmethod
    def find(cls, reference: str, root: Path) -> "Plugin":
        """The plug-in that `reference` names in the folder `root`. Raises `InputError` if there is no such module."""
        module, _, name = reference.partition(":")
        if not all(part.isidentifier() for part in (*module.split("."), *name.split("."))):
            raise InputError(f"{reference!r} is not of the form `module:name`, such as `my_code:Push` for my_code.py")
        root = root.resolve()
        sources = _project_sources(root, module)
        hashed = sources or _installed_sources(module)
        if not hashed:
            file = root / f"{module.replace('.', '/')}.py"
            raise InputError(f"{reference}: there is no {file}, and no installed module is named {module!r}")
        checksum = hashlib.sha256(json.dumps(hashed, sort_keys=True).encode()).hexdigest()
        plugin = cls.model_construct(reference=reference, checksum=checksum)
        plugin._root = root
        plugin._sources = sources
        return plugin

    def load(self) -> Any:
        """Imports the module, once in each process, and returns the named object."""
        found: Any = self.load_module()
        for name in self.reference.partition(":")[2].split("."):
            if not hasattr(found, name):
                public = [each for each in dir(found) if not each.startswith("_")]
                raise InputError(f"{self}: {unknown_name('name', name, public)}")
            found = getattr(found, name)
        return found

    def load_module(self) -> ModuleType:
        """Imports the module. An error in the user's code is reported with its file and line."""
        module = self.reference.partition(":")[0]
        if self._sources:
            module = f"{_install(self._root, self._sources, self.checksum)}.{module}"
        try:
            return importlib.import_module(module)
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            own = [frame for frame in frames if Path(frame.filename).is_relative_to(self._root)]
            place = f"{own[-1].filename}, line {own[-1].lineno}: " if own else ""
            raise HyperSimError(f"{self} could not be imported. {place}{type(error).__name__}: {error}") from error

    def save_source(self, folder: Path) -> None:
        """Writes the project's source files under `folder`, where `Plugin.find` finds the same plug-in again."""
        for file, text in self._sources.items():
            (folder / file).parent.mkdir(parents=True, exist_ok=True)
            (folder / file).write_text(text, "utf-8")

    def __str__(self) -> str:
        return self.reference

    @model_validator(mode="wrap")
    @classmethod
    def _from_text(cls, value: Any, _handler: Any, info: ValidationInfo) -> "Plugin":
        if isinstance(value, cls):
            return value
        if not isinstance(value, str):
            raise InputError(f"expected `module:name`, with no space after the colon, not {value!r:.60}")
        return cls.find(value, Path((info.context or {}).get("root", ".")))

    @model_serializer
    def _to_text(self) -> str:
        return self.reference

    @classmethod
    def __get_pydantic_json_schema__(cls, _schema: CoreSchema, _handler: GetJsonSchemaHandler) -> dict[str, Any]:
        return {"type": "string", "pattern": r"^[\w.]+:[\w.]+$", "description": "Your own code, as `module:name`."}


def names_plugin(value: object) -> bool:
    """Whether a setting that takes either a shipped name or `module:name` holds the second."""
    return isinstance(value, Plugin) or (isinstance(value, str) and ":" in value)


def _file_of(root: Path, module: str) -> str | None:
    """A module's source file, relative to `root`, if it is there. HyperSim itself is never the user's code."""
    parts = module.split(".")
    if parts[0] == "hypersim":
        return None
    stem = "/".join(parts)
    return next((file for file in (f"{stem}/__init__.py", f"{stem}.py") if (root / file).is_file()), None)


def _project_sources(root: Path, module: str) -> dict[str, str]:
    """The text, by relative path, of a module in `root` and of all the modules there that it imports."""
    sources: dict[str, str] = {}
    pending = [module] if _file_of(root, module) else []
    while pending:
        name = pending.pop()
        if parent := name.rpartition(".")[0]:
            pending.append(parent)
        file = _file_of(root, name)
        if file is None or file in sources:
            continue
        try:
            sources[file] = importlib.util.decode_source((root / file).read_bytes())
            tree = ast.parse(sources[file], str(root / file))
        except (SyntaxError, ValueError, OSError) as error:
            raise InputError(f"{root / file} cannot be read as Python: {error}") from error
        pending.extend(_imported_names(tree, package=file.split("/")[:-1]))
    return sources


def _imported_names(tree: ast.AST, package: list[str]) -> Iterator[str]:
    """Every dotted name that an import statement may load, also one inside a function."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = package[: len(package) - node.level + 1] if node.level else []
            if node.module:
                base = [*base, node.module]
            yield from (".".join([*base, alias.name]) for alias in node.names)


def _installed_sources(module: str) -> dict[str, str]:
    """The checksum of each Python file of the installed package that holds a module. Nothing is imported."""
    spec = importlib.util.find_spec(module.partition(".")[0])
    if spec is None:
        return {}
    folders = [Path(folder) for folder in spec.submodule_search_locations or ()]
    files = {path.relative_to(folder).as_posix(): path for folder in folders for path in folder.rglob("*.py")}
    if not folders and spec.has_location and spec.origin:
        files = {Path(spec.origin).name: Path(spec.origin)}
    return {name: hashlib.sha256(path.read_bytes()).hexdigest() for name, path in files.items()}


def _install(root: Path, sources: Mapping[str, str], checksum: str) -> str:
    """Makes the sources importable under a package of their own, and returns that package's name."""
    package = PACKAGE_PREFIX + hashlib.sha256(f"{root}\n{checksum}".encode()).hexdigest()[:16]
    if not any(isinstance(finder, _Importer) and finder.package == package for finder in sys.meta_path):
        sys.meta_path.insert(0, _Importer(package, root, sources))
    return package


class _Importer(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """Imports collected sources from memory, as modules of one package."""

    def __init__(self, package: str, root: Path, sources: Mapping[str, str]) -> None:
        self.package = package
        self._root = root
        self._sources = sources
        self._top_level = {file.split("/")[0].removesuffix(".py") for file in sources}

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        package, *parts = name.split(".")
        if package != self.package:
            return None
        folder = "".join(f"{part}/" for part in parts)
        is_package = any(file.startswith(folder) for file in self._sources)
        file = f"{folder}__init__.py" if is_package else f"{'/'.join(parts)}.py"
        if file not in self._sources:
            return ModuleSpec(name, self, is_package=True) if is_package else None
        spec = ModuleSpec(name, self, origin=str(self._root / file), loader_state=file, is_package=is_package)
        spec.has_location = True
        return spec

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__ is not None
        if file := module.__spec__.loader_state:
            vars(module)["__builtins__"] = vars(builtins) | {"__import__": self._import}
            exec(compile(self._sources[file], str(self._root / file), "exec", dont_inherit=True), vars(module))

    def _import(
        self, name: str, globals: Any = None, locals: Any = None, fromlist: Sequence[str] = (), level: int = 0
    ) -> ModuleType:
        """The `import` statement of the user's modules, which finds their neighbours inside the package."""
        top = name.partition(".")[0]
        if level > 0 or top not in self._top_level:
            return builtins.__import__(name, globals, locals, fromlist, level)
        module = builtins.__import__(f"{self.package}.{name}", globals, locals, fromlist)
        return module if fromlist else sys.modules[f"{self.package}.{top}"]
