"""SIMD vector types for numba kernels."""
