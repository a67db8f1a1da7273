"""The rasterisers: numba kernels for the CPU, gsplat for CUDA, and a plain reference in torch."""
