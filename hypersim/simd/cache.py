"""numba's `njit`, with a cache on disk that follows all the code that a kernel is compiled from.

numba keys a cached kernel on the kernel's own file, so it goes on running old machine code after a change to a function
or a constant that the kernel takes from another file. Here the key also covers whatever the kernel reaches, and nothing
else: editing one kernel recompiles only those that call it.
"""

import fcntl
import functools
import gc
import hashlib
import inspect
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numba
import numpy as np
from numba.core.caching import FunctionCache
from numba.core.compiler import Compiler
from numba.core.compiler_lock import global_compiler_lock
from numba.core.dispatcher import Dispatcher
from numba.core.runtime import rtsys

# Operators on lanes are found by type and not by name, so every kernel depends on all of this package.
_SIMD_SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))


def njit(cache: bool = False, **options: Any) -> Callable[[Any], Any]:
    """Use it in place of `numba.njit(...)`, with the same options."""

    options.setdefault("pipeline_class", _KernelCompiler)
    options.setdefault("no_cfunc_wrapper", True)

    def decorate(function: FunctionType) -> Any:
        dispatcher = numba.njit(**options)(function)
        if cache and isinstance(dispatcher, Dispatcher):
            dispatcher._cache = _KernelCache(function)  # type: ignore[attr-defined]
            dispatcher.compile = functools.partial(_compile_alone, dispatcher)  # type: ignore[method-assign]
        return dispatcher

    return decorate


def _compile_alone(dispatcher: Any, signature: Any) -> Any:
    """Loads or compiles a kernel under a lock. Workers that start together then wait for one of them to compile it."""
    with global_compiler_lock, ExitStack() as held:
        with suppress(OSError):  # Without a lock, each compiles for itself.
            lock_file = Path(dispatcher._cache._cache_file._index_path).with_suffix(".lock")
            fcntl.flock(held.enter_context(lock_file.open("ab")), fcntl.LOCK_EX)
        return Dispatcher.compile(dispatcher, signature)


def fingerprint(kernel: FunctionType) -> str:
    """A checksum of the functions and constants that `kernel` uses, directly or through others of its package."""
    package = kernel.__module__.partition(".")[0]
    digest = hashlib.sha256(_SIMD_SOURCES)
    for part in _describe(kernel, package, set()):
        digest.update(part.encode())
    return digest.hexdigest()


class _KernelCompiler(Compiler):
    """Pauses the garbage collector, which would take a tenth of the time and find little."""

    def compile_extra(self, function: FunctionType) -> Any:
        was_collecting = gc.isenabled()
        gc.disable()
        try:
            return super().compile_extra(function)
        finally:
            if was_collecting:
                gc.enable()


class _KernelCache(FunctionCache):
    """Takes the fingerprint at the first call, when the functions below the kernel in its file are defined too."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        own_file = self._impl.locator.get_source_stamp()
        self._cache_file._source_stamp = own_file, fingerprint(self._py_func)
        # numba's own method first imports all that its compiler knows, though machine code needs only its runtime.
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)


def _describe(value: object, package: str, seen: set[object]) -> Iterator[str]:
    if isinstance(value, Dispatcher):
        yield from _describe(sorted(value.targetoptions.items()), package, seen)
    if callable(value):
        value = inspect.unwrap(value)
    if isinstance(value, FunctionType):
        if value not in seen and value.__module__.partition(".")[0] == package:
            seen.add(value)
            yield from _describe_function(value, package, seen)
    elif isinstance(value, CodeType):
        yield repr((value.co_code, value.co_names))
        yield from _describe(value.co_consts, package, seen)
    elif isinstance(value, np.ndarray):
        yield repr((value.dtype, value.shape, value.tobytes()))
    elif isinstance(value, tuple | list):
        for item in value:
            yield from _describe(item, package, seen)
    elif isinstance(value, set | frozenset):
        yield repr(sorted(map(repr, value)))
    elif isinstance(value, int | float | complex | str | bytes | np.generic | np.dtype):
        yield repr(value)
    elif isinstance(value, type):
        yield repr((value.__qualname__, getattr(value, "_fields", None)))


def _describe_function(function: FunctionType, package: str, seen: set[object]) -> Iterator[str]:
    names = list(_names(function.__code__))
    used = [function.__globals__[name] for name in names if name in function.__globals__]
    modules = [value for value in used if isinstance(value, ModuleType) and value.__name__.startswith(f"{package}.")]
    used += [vars(module)[name] for module in modules for name in names if name in vars(module)]
    used += [cell.cell_contents for cell in function.__closure__ or ()]
    yield from _describe([function.__code__, function.__defaults__, used], package, seen)


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)
