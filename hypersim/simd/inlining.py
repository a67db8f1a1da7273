"""A quicker compiler for functions that only kernels call.

numba optimises every function and makes machine code of it, with all that it calls. Kernels are made of steps that are
nested many levels deep, so the same code would be compiled once for each level. Here only the kernel is.
"""

from typing import Any

import llvmlite.binding as llvm
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class InlineCompiler(Compiler):
    """A `pipeline_class` for numba. What it compiles can be linked into a kernel, and cannot be called from Python."""

    def __init__(self, typing_context: Any, target_context: Any, library: Any, *arguments: Any) -> None:
        library = _LinkOnlyLibrary(target_context.codegen(), "inline")
        super().__init__(typing_context, target_context, library, *arguments)


class _LinkOnlyLibrary(JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        """The kernel that links it does that."""

    def _finalize_final_module(self) -> None:
        """Makes no code, but only the variables in which numba goes on to store the functions' environments."""
        self._finalize_dynamic_globals()
        environments = [str(each) for each in self._final_module.global_variables if "NumbaEnv" in each.name]
        variables = llvm.parse_assembly("\n".join(environments))
        variables.triple = self._final_module.triple
        self._codegen._add_module(variables)
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0
